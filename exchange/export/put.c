/* Writes numbers and JSON strings into a line. */
#include "put.h"

#include "base/text.h"
#include "flags.h"

char *put_digits(char *at, uint64_t value)
{
	char digits[20];
	size_t first = sizeof(digits);

	do {
		digits[--first] = (char)('0' + value % 10);
		value /= 10;
	} while (value);
	return mempcpy(at, digits + first, sizeof(digits) - first);
}

char *put_known(char *at, uint64_t value)
{
	return value ? put_digits(at, value) : put_literal(at, "null");
}

char *put_string(char *at, const char *text)
{
	*at++ = '"';
	while (*text) {
		uint32_t code;
		size_t length = text_decode(text, &code);

		if (!length)
			at = put_literal(at, "\\ufffd");
		else if (text_is_control(code))
			at += sprintf(at, "\\u%04x", code);
		else if (code == '"' || code == '\\')
			at += sprintf(at, "\\%c", *text);
		else
			at = mempcpy(at, text, length);
		text += length ? length : 1;
	}
	*at++ = '"';
	return at;
}

char *put_signed(char *at, int64_t value)
{
	return put_digits(value < 0 ? put_literal(at, "-") : at, llabs(value));
}

char *put_flag_names(char *at, const struct event *event)
{
	const char *names[FLAG_NAMES_MAX];
	size_t count = flags_name(event, names);

	for (size_t i = 0; i < count; i++)
		at = stpcpy(i ? put_literal(at, " ") : at, names[i]);
	return at;
}
