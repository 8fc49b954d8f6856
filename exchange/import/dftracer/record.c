/* Picks a record's fields out of its line. json-c, which builds a tree, is several times slower. */
#include "record.h"

#include <ctype.h>
#include <stddef.h>
#include <stdlib.h>

struct record_key {
	const char *name;
	size_t length, place;
};

#define KEY(name)                                                                                  \
	{                                                                                          \
#name, sizeof(#name) - 1, offsetof(struct dftracer_record, name)                   \
	}
#define ARG(name)                                                                                  \
	{                                                                                          \
#name, sizeof(#name) - 1, offsetof(struct dftracer_record, args.name)              \
	}

static const struct record_key record_keys[] = {
	KEY(name), KEY(cat), KEY(pid), KEY(tid), KEY(ts), KEY(dur), KEY(ph), { 0 },
};

static const struct record_key args_keys[] = {
	ARG(hhash),  ARG(fhash),	 ARG(fd),    ARG(ret),	    ARG(count),	   ARG(offset),
	ARG(name),   ARG(value),	 ARG(fname), ARG(hostname), ARG(pathname), ARG(size),
	ARG(length), ARG(whence),	 ARG(flags), ARG(mode),	    ARG(ppid),	   ARG(step),
	ARG(cfg),    ARG(pathname_hash), { 0 },
};

/* Takes a mark off the front, and the space around it. */
static bool take_mark(struct word *text, char mark)
{
	while (text->start < text->end && word_is_space(*text->start))
		text->start++;
	if (text->start == text->end || *text->start != mark)
		return false;
	for (text->start++; text->start < text->end && word_is_space(*text->start);)
		text->start++;
	return true;
}

static bool take_string(struct word *text, struct word *value)
{
	const char *at = text->start + 1;

	if (text->start == text->end || *text->start != '"')
		return false;
	while (at < text->end && *at != '"')
		at += *at == '\\' ? 2 : 1;
	if (at >= text->end)
		return false;
	*value = (struct word){ text->start + 1, at };
	text->start = at + 1;
	return true;
}

static bool take_value(struct word *text, struct word *value)
{
	struct word inner;
	int depth = 0;

	if (take_string(text, value))
		return true;
	value->start = text->start;
	while (text->start < text->end && (depth || (*text->start != ',' && *text->start != '}'))) {
		char byte = *text->start;

		if (byte == '"' && (!depth || !take_string(text, &inner)))
			return false;
		text->start += byte != '"';
		depth += (byte == '[' || byte == '{') - (byte == ']' || byte == '}');
	}
	value->end = text->start;
	*value = word_trim(*value);
	return word_length(*value);
}

static void record_set(struct dftracer_record *record, const struct record_key *keys,
		       struct word name, struct word value)
{
	for (; keys->name; keys++) {
		if (keys->length == word_length(name) && *keys->name == (*name.start | ' ') &&
		    !strncasecmp(keys->name, name.start, keys->length)) {
			memcpy((char *)record + keys->place, &value, sizeof(value));
			return;
		}
	}
}

bool record_take(struct word *text, struct dftracer_record *record)
{
	const struct record_key *keys = record_keys;
	struct word name, value;

	*record = (struct dftracer_record){ 0 };
	if (!take_mark(text, '{'))
		return false;
	for (;;) {
		bool closes = take_mark(text, '}');

		if (closes && keys == record_keys) {
			record->name = word_trim(record->name);
			record->cat = word_trim(record->cat);
			record->ph = word_trim(record->ph);
			return true;
		}
		if (!closes && (!take_string(text, &name) || !take_mark(text, ':')))
			return false;
		if (closes) {
			keys = record_keys;
		} else if (keys == record_keys && word_is(name, "args") && take_mark(text, '{')) {
			keys = args_keys;
		} else if (take_value(text, &value)) {
			record_set(record, keys, name, value);
		} else {
			return false;
		}
		take_mark(text, ',');
	}
}

bool record_integer(struct word value, int64_t *number)
{
	bool negative = word_length(value) && *value.start == '-';
	uint64_t whole, fraction = 0;

	if (!word_length(value))
		return false;
	value.start += negative;
	if ((!word_number(value, &whole) && !word_pair(value, '.', &whole, &fraction)) || fraction)
		return false;
	*number = (int64_t)min(whole, (uint64_t)INT64_MAX) * (negative ? -1 : 1);
	return true;
}

bool record_time(struct word value, int64_t unit_ns, int64_t *ns)
{
	long double count;
	uint64_t whole;
	char *end;

	if (word_number(value, &whole)) {
		if (__builtin_mul_overflow(whole, unit_ns, ns))
			*ns = INT64_MAX;
		return true;
	}
	if (!word_length(value) || !isdigit((unsigned char)*value.start))
		return false;
	count = strtold(value.start, &end) * unit_ns;
	*ns = count < (long double)INT64_MAX ? (int64_t)count : INT64_MAX;
	return end == value.end;
}

/* After the backslash. 0 if it is no \u escape. */
static uint32_t take_code(struct word *text)
{
	char digits[5] = "";

	if (word_length(*text) < sizeof(digits) || *text->start != 'u')
		return 0;
	memcpy(digits, text->start + 1, sizeof(digits) - 1);
	text->start += sizeof(digits);
	return strtoul(digits, NULL, 16) & 0xffff;
}

static char *put_utf8(char *out, uint32_t code)
{
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	*out++ = (char)(more ? 0xff80 >> more | code >> 6 * more : code);
	while (more--)
		*out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
	return out;
}

struct word record_text(struct word value, char *buffer, size_t size)
{
	static const char letters[] = "btn?fr";
	char *out = buffer;

	if (!memchr(value.start, '\\', word_length(value)))
		return value;
	while (value.start < value.end && out + 4 <= buffer + size) {
		char byte = *value.start++;
		uint32_t code = byte == '\\' ? take_code(&value) : 0;

		if (code >> 10 == 0xd800 >> 10 && value.start < value.end && *value.start == '\\') {
			value.start++;
			code = 0x10000 + ((code & 0x3ff) << 10 | (take_code(&value) & 0x3ff));
		}
		if (code) {
			out = put_utf8(out, code);
		} else if (byte == '\\' && value.start < value.end) {
			const char *letter = strchr(letters, *value.start);

			*out++ = (char)(letter ? '\b' + (letter - letters) : *value.start);
			value.start++;
		} else {
			*out++ = byte;
		}
	}
	return (struct word){ buffer, out };
}
