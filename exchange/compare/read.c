/* Reads a result file and names its entry. */
#include <string.h>

#include "base/json_file.h"
#include "dlio.h"
#include "entry.h"

#define NAME_MOST_BYTES 36

static const struct json_file_kind result_kind = {
	"result", "save the output of replay, sweep or qualify with --json"
};

static bool name_is_taken(json_object *results, json_object *entry)
{
	for (size_t i = 0; i < json_length(results); i++)
		if (json_object_equal(json_get(list_item(results, i), "name"),
				      json_get(entry, "name")))
			return true;
	return false;
}

static void name_set(json_object *entry, const char *path)
{
	AUTO_FREE char *name = strdup(path);
	char *dot = name ? strrchr(name, '.') : NULL;

	if (dot && dot > name && !strcasecmp(dot, ".json"))
		*dot = '\0';
	/* Long names differ at either end, so the middle goes. */
	if (name && strlen(name) > NAME_MOST_BYTES) {
		char *head_end = name + NAME_MOST_BYTES / 2 - 3;
		const char *tail = name + strlen(name) - NAME_MOST_BYTES / 2;

		while (head_end > name && (*head_end & 0xc0) == 0x80)
			head_end--;
		while ((*tail & 0xc0) == 0x80)
			tail++;
		memmove(mempcpy(head_end, "...", 3), tail, strlen(tail) + 1);
	}
	json_set_text(entry, "name", name ?: "");
}

/* The last folder and the file, for files that have one name in several folders. */
static const char *name_with_folder(const char *file)
{
	const char *start = basename(file);

	if (start > file)
		start--;
	while (start > file && start[-1] != '/')
		start--;
	return start;
}

static void name_entry(json_object *results, json_object *entry, const char *file)
{
	bool shared = false;
	char numbered[3 * NAME_MOST_BYTES + 32];

	for (size_t i = 0; i < json_length(results); i++) {
		json_object *other = list_item(results, i);
		const char *other_file = json_get_text(other, "file") ?: "";

		if (strcmp(basename(other_file), basename(file)) != 0)
			continue;
		if (!shared)
			name_set(other, name_with_folder(other_file));
		shared = true;
	}
	name_set(entry, shared ? name_with_folder(file) : basename(file));
	snprintf(numbered, sizeof(numbered), "%s (%zu)", json_get_text(entry, "name") ?: "",
		 json_length(results) + 1);
	if (name_is_taken(results, entry))
		json_set_text(entry, "name", numbered);
	json_set_text(entry, "file", file);
}

static int read_entry(json_object *results, const char *file, json_object *result,
		      struct error *err)
{
	AUTO_JSON json_object *entry = json_object_new_object();
	int rc;

	if (!entry)
		return fail_memory(err);
	name_entry(results, entry, file);
	rc = entry_fill(entry, result, file, err);
	if (!rc)
		json_set(results, NULL, take_pointer(&entry));
	return rc;
}

int compare_parse(json_object *results, const char *file, const void *bytes, size_t size,
		  struct error *err)
{
	AUTO_JSON json_object *result = NULL;

	return json_file_parse(file, bytes, size, result_kind, &result, err)
		       ?: read_entry(results, file, result, err);
}

int compare_read(json_object *results, const char *file, struct error *err)
{
	AUTO_JSON json_object *result = NULL;

	return json_file_read(file, result_kind, &result, err)
		       ?: read_entry(results, strcmp(file, "-") ? file : "standard input", result,
				     err);
}

int compare_check(const char *file, json_object *result, struct error *err)
{
	AUTO_JSON json_object *results = json_object_new_array();
	int rc = read_entry(results, file, result, err);

	if (!rc && dlio_is_summary(result))
		return fail(err, EINVAL, "%s is DLIO's summary, which only compare takes", file);
	return rc;
}

int compare_load(const char *file, json_object **result, struct error *err)
{
	return json_file_read(file, result_kind, result, err) ?: compare_check(file, *result, err);
}
