/* Mutations of numbers, of JSON and of lines of text, which keep the syntax around them. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "fuzz.h"

uint64_t mutate_number(uint64_t value, uint64_t *random)
{
	/* The limits of the format and of the integer types. */
	static const unsigned edges[] = { 16, 20, 24, 30, 31, 32, 40, 50, 55, 56, 59, 60, 62, 63 };
	uint64_t any = random_next(random), step = random_below(random, 3) - 1;

	switch (random_below(random, 8)) {
	case 0:
		return 0;
	case 1:
		return any % 20;
	case 2:
		return value + step;
	case 3:
		return value << any % 24;
	case 4:
		return value >> any % 12;
	case 5:
		return (1ULL << any % 64) + step;
	default:
		return (1ULL << random_item(random, edges)) + step;
	}
}

static json_object *mutate_value(json_object *old, uint64_t *random)
{
	static const char *const others[] = {
		"null",	     "true",	   "false", "[]",    "{}",     "[[]]",
		"[{},null]", "\"\"",	   "-1",    "0.5",   "1e-320", "1e308",
		"-1e308",    "1e999",	   "1e19",  "86400", "1e-9",   "\"<b>\\u001b[2J%s%n\"",
		"\"none\"",  "\"stream\"",
	};
	char text[512];
	size_t length;

	if (!random_below(random, 4))
		return json_tokener_parse(random_item(random, others));
	if (!json_object_is_type(old, json_type_string))
		return json_object_new_uint64(mutate_number(json_object_get_uint64(old), random));
	length = min((size_t)json_object_get_string_len(old), sizeof(text));
	memcpy(text, json_object_get_string(old), length);
	return json_object_new_string_len(
		text, (int)LLVMFuzzerMutate((uint8_t *)text, length, sizeof(text)));
}

/* Changes one member, or gives it for the change to be made further down. */
static json_object *mutate_member(json_object *parent, uint64_t *random)
{
	bool list = json_object_is_type(parent, json_type_array);
	size_t count = list ? json_length(parent) : (size_t)json_object_object_length(parent);
	size_t place = count ? random_below(random, count) : 0;
	struct json_object_iterator at;
	json_object *member;

	if (!count)
		return NULL;
	if (!list) {
		at = json_object_iter_begin(parent);
		for (size_t i = 0; i < place; i++)
			json_object_iter_next(&at);
	}
	member = list ? json_object_array_get_idx(parent, place) : json_object_iter_peek_value(&at);
	if ((json_object_is_type(member, json_type_object) ||
	     json_object_is_type(member, json_type_array)) &&
	    random_below(random, 16))
		return member;
	if (list)
		json_object_array_put_idx(parent, place, mutate_value(member, random));
	else
		json_object_object_add(parent, json_object_iter_peek_name(&at),
				       mutate_value(member, random));
	return NULL;
}

void mutate_json(json_object *root, uint64_t *random)
{
	while (root)
		root = mutate_member(root, random);
}

/* Puts `text` in the place of the bytes from `from` to `to`. */
static size_t splice(uint8_t *bytes, size_t size, size_t room, size_t from, size_t to,
		     const char *text, size_t length)
{
	if (size - (to - from) + length > room)
		return 0;
	memmove(bytes + from + length, bytes + to, size - to);
	memcpy(bytes + from, text, length);
	return size - (to - from) + length;
}

static size_t line_start(const uint8_t *bytes, size_t at)
{
	const uint8_t *before = memrchr(bytes, '\n', at);

	return before ? before + 1 - bytes : 0;
}

static size_t line_end(const uint8_t *bytes, size_t size, size_t at)
{
	const uint8_t *end = memchr(bytes + at, '\n', size - at);

	return end ? (size_t)(end + 1 - bytes) : size;
}

static size_t mutate_digits(uint8_t *bytes, size_t size, size_t room, size_t from, uint64_t *random)
{
	uint64_t value = 0;
	char text[32];
	size_t to;

	while (from < size && !isdigit(bytes[from]))
		from++;
	while (from && isdigit(bytes[from - 1]))
		from--;
	for (to = from; to < size && isdigit(bytes[to]); to++)
		value = value * 10 + bytes[to] - '0';
	snprintf(text, sizeof(text), "%s%" PRIu64, random_below(random, 16) ? "" : "-",
		 mutate_number(value, random));
	return splice(bytes, size, room, from, to, text, strlen(text));
}

size_t mutate_text(uint8_t *bytes, size_t size, size_t room, uint64_t *random)
{
	size_t at = random_below(random, size + 1);
	size_t start = line_start(bytes, at), end = line_end(bytes, size, at);
	size_t other = line_start(bytes, random_below(random, size + 1));
	char line[1024];
	size_t length = min(end - start, sizeof(line));

	memcpy(line, bytes + start, length);
	switch (random_below(random, 8)) {
	case 0:
		return splice(bytes, size, room, start, end, "", 0);
	case 1:
		return splice(bytes, size, room, other, other, line, length);
	case 2:
	case 3:
	case 4:
		return mutate_digits(bytes, size, room, at, random);
	default:
		return 0;
	}
}

/* Of two results, the first is changed as JSON. */
size_t mutate_result(uint8_t *bytes, size_t size, size_t room, uint64_t *random)
{
	AUTO_FREE char *old = strndup((char *)bytes, size);
	char *cut = old ? strchrnul(old, '\f') : NULL;
	AUTO_JSON json_object *result = NULL;
	const char *text;

	if (!old || !random_below(random, 4))
		return mutate_text(bytes, size, room, random);
	*cut = 0;
	result = json_tokener_parse(old);
	if (!json_object_is_type(result, json_type_object))
		return 0;
	for (uint64_t count = 1 + random_below(random, 6); count; count--)
		mutate_json(result, random);
	text = json_object_to_json_string_ext(result, JSON_C_TO_STRING_PLAIN);
	return splice(bytes, size, room, 0, cut - old - 1, text, strlen(text));
}
