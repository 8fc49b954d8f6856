/* What is said of the keys that a generator does not obey, and how a header holds them. */
#include "workload/approximations.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define KEY_BYTES 64
#define MORE "..."

static const struct {
	const char *code, *text;
} kinds[APPROXIMATIONS] = {
	[APPROXIMATION_UNKNOWN_KEY] = { "unknown_key", "ignored, since DLIO has no such key there; "
						       "check the spelling and the section" },
	[APPROXIMATION_EVALUATION] = { "evaluation", "evaluation is outside training's "
						     "utilization, and is not replayed; for its "
						     "own, give synth --set workflow.train=false" },
	[APPROXIMATION_CORES] = { "cores",
				  "MLPerf Storage 3.0 replaces 1 with the cores per rank, up to 8, "
				  "so 8 is used; give synth --set read_threads=N for another" },
	[APPROXIMATION_ROUND] = { "round",
				  "samples are shuffled as in MLPerf Storage 1.0, but later DLIO "
				  "reads them in order; for that, give synth --mlperf 2.0" },
	[APPROXIMATION_ROW_GROUP] = { "row_group", "not given, so the data is taken to have been "
						   "generated with DLIO's 1,024 rows per group" },
	[APPROXIMATION_FEW_STEPS] = { "few_steps", "ignored, as it is under 3% of an epoch; "
						   "utilization counts all steps but the first" },
	[APPROXIMATION_MANY_STEPS] = { "many_steps", "utilization counts all steps but the first, "
						     "and DLIO would count others" },
	[APPROXIMATION_OBJECT_STORE] = { "object_store",
					 "an object store is read here as local files" },
	[APPROXIMATION_OTHER_CODE] = { "other_code", "this loader, reader or writer is not "
						     "modelled, and DLIO's default one is used" },
	[APPROXIMATION_COMPRESSION] = { "compression", "the time to decompress is left out" },
	[APPROXIMATION_LAYOUT] = { "layout", "DLIO's files would have another size or layout than "
					     "those that are read here" },
	[APPROXIMATION_IN_MEMORY] = { "in_memory", "DLIO would keep its files in memory, and here "
						   "they are read again" },
	[APPROXIMATION_SHORT_FILES] = { "short_files",
					"tf.data reads much of each file before its turn, which "
					"more readers only roughly stand for" },
};

void approximations_add(struct approximations *approximations, enum approximation kind,
			const char *key)
{
	char *keys = approximations->keys[kind], plain[KEY_BYTES];
	size_t length = strlen(keys), room = sizeof(approximations->keys[kind]) - length;

	snprintf(plain, sizeof(plain), "%s", *key ? key : "?");
	for (char *at = plain; *at; at++)
		if (!isascii(*at) || (!isalnum((unsigned char)*at) && !strchr("_.-", *at)))
			*at = '?';
	if (room <= strlen(", " MORE) || strstr(keys, ", " MORE))
		return;
	snprintf(keys + length, room, "%s%s", length ? ", " : "",
		 strlen(plain) + strlen(", , " MORE) < room ? plain : MORE);
}

void approximations_warn(const struct approximations *approximations, bool not_valid,
			 struct warnings *warnings)
{
	for (int kind = 0; kind < APPROXIMATIONS; kind++)
		if (*approximations->keys[kind] && not_valid == (kind >= APPROXIMATION_MANY_STEPS))
			warnings_add_coded(
				warnings, not_valid ? "approximated" : "", "%s: %s%s",
				approximations->keys[kind], kinds[kind].text,
				not_valid ? ", so no result is valid until synth --set changes that"
					  : "");
}

void approximations_withhold(struct approximations *approximations, bool (*known)(const char *key))
{
	struct approximations old = *approximations;

	*approximations = (struct approximations){ 0 };
	for (int kind = 0; kind < APPROXIMATIONS; kind++)
		for (char *rest, *key = strtok_r(old.keys[kind], ", ", &rest); key;
		     key = strtok_r(NULL, ", ", &rest))
			approximations_add(approximations, kind, known(key) ? key : "anonymous");
}

void approximations_write(const struct approximations *approximations, json_object *object)
{
	struct approximations copy = *approximations;

	for (int kind = 0; kind < APPROXIMATIONS; kind++) {
		json_object *list =
			*copy.keys[kind] ? json_set_list(object, kinds[kind].code) : NULL;

		for (char *rest, *key = strtok_r(copy.keys[kind], ", ", &rest); key;
		     key = strtok_r(NULL, ", ", &rest))
			json_set_text(list, NULL, key);
	}
}

int approximations_read(struct approximations *approximations, json_object *object,
			struct error *err)
{
	int found = 0;

	for (int kind = 0; kind < APPROXIMATIONS; kind++) {
		json_object *list = json_get(object, kinds[kind].code);

		found += json_length(list) > 0;
		for (size_t i = 0; i < json_length(list); i++)
			approximations_add(approximations, kind,
					   json_get_text(json_object_array_get_idx(list, i), "")
						   ?: "");
	}
	if (object && (!json_object_is_type(object, json_type_object) ||
		       json_object_object_length(object) != found))
		return fail(err, ENOTSUP, "it has an approximation that is not known");
	return 0;
}
