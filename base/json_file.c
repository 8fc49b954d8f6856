/* Reads a JSON file in any of the encodings that shells and editors give it. */
#include "base/json_file.h"

#include <string.h>

#include "base/units.h"
#include "base/utf16.h"

/* json-c takes about 1 KiB for an object and 100 bytes for a value, however short their text. */
#define MOST_CONTAINERS 100000
#define MOST_VALUES 1000000
#define SPACE " \t\r\n"

/* `text` has room for twice the size, and is zeroed. */
static int read_decode(const char *file, const char *bytes, size_t size, char *text,
		       struct json_file_kind kind, struct error *err)
{
	enum utf16_order order = utf16_mark(bytes, size);
	char *out = text;

	/* JSON begins with ASCII, so it needs no mark. */
	if (!order && size >= 2 && !bytes[0] != !bytes[1])
		order = bytes[0] ? UTF16_LITTLE_ENDIAN : UTF16_BIG_ENDIAN;
	if (order) {
		out = utf16_decode(order, bytes, &size, text);
		if (!out || size)
			return fail(err, EILSEQ, "%s: its UTF-16 is broken; save it as UTF-8",
				    file);
	} else if (size) {
		out = mempcpy(text, bytes, size);
	}
	if (strlen(text) < (size_t)(out - text))
		return fail(err, EINVAL, "%s is a trace or other data, not a %s; %s", file,
			    kind.name, kind.remedy);
	return 0;
}

static size_t read_count(const char *text, const char *end, const char *wanted)
{
	size_t count = 0;

	for (; text < end; text++)
		count += strchr(wanted, *text) != NULL;
	return count;
}

static int read_json(const char *file, const char *text, struct json_file_kind kind,
		     json_object **object, struct error *err)
{
	const char *start = text + (strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3);
	const char *end = start + strlen(start), *stop;
	struct json_tokener *tokener;
	enum json_tokener_error code;

	start += strspn(start, SPACE);
	if (*start != '{')
		return fail(err, EINVAL, "%s is %s; %s", file,
			    *start ? "not a JSON object" : "empty", kind.remedy);
	if (read_count(start, end, "{[") > MOST_CONTAINERS ||
	    read_count(start, end, ",") > MOST_VALUES)
		return fail(err, E2BIG, "%s holds more values than any %s; %s", file, kind.name,
			    kind.remedy);
	tokener = json_tokener_new();
	if (!tokener)
		return fail_memory(err);
	*object = json_tokener_parse_ex(tokener, start, (int)(end - start));
	code = json_tokener_get_error(tokener);
	stop = start + json_tokener_get_parse_end(tokener);
	json_tokener_free(tokener);
	if (code == json_tokener_continue)
		return fail(err, EINVAL, "%s is cut short; save or copy it again", file);
	if (code != json_tokener_success)
		return fail(err, EINVAL, "%s:%zu: its JSON is broken (%s); save it again", file,
			    read_count(text, stop, "\n") + 1, json_tokener_error_desc(code));
	stop += strspn(stop, SPACE "\x1a");
	if (*stop)
		return fail(err, EINVAL,
			    "%s:%zu: more follows the %s; keep one %s a file, without "
			    "standard error",
			    file, read_count(text, stop, "\n") + 1, kind.name, kind.name);
	return 0;
}

int json_file_parse(const char *file, const void *bytes, size_t size, struct json_file_kind kind,
		    json_object **object, struct error *err)
{
	AUTO_FREE char *text = NULL;

	if (size > JSON_FILE_MAX_BYTES)
		return fail(err, EFBIG, "%s is over %s, and so no %s; %s", file,
			    units_size(JSON_FILE_MAX_BYTES).text, kind.name, kind.remedy);
	text = calloc(2 * size + 1, 1);
	if (!text)
		return fail_memory(err);
	return read_decode(file, bytes, size, text, kind, err)
		       ?: read_json(file, text, kind, object, err);
}

int json_file_read(const char *path, struct json_file_kind kind, json_object **object,
		   struct error *err)
{
	bool piped = !strcmp(path, "-");
	AUTO_FILE FILE *opened = piped ? NULL : fopen(path, "re");
	FILE *in = piped ? stdin : opened;
	AUTO_FREE char *bytes = NULL;
	size_t size;

	if (!in)
		return fail(err, errno, "cannot open %s: %m", path);
	bytes = malloc(JSON_FILE_MAX_BYTES + 1);
	if (!bytes)
		return fail_memory(err);
	size = fread(bytes, 1, JSON_FILE_MAX_BYTES + 1, in);
	if (ferror(in))
		return fail(err, errno, "cannot read %s: %m", path);
	return json_file_parse(piped ? "standard input" : path, bytes, size, kind, object, err);
}
