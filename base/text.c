/* UTF-8, control characters and paths as text. */
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

size_t text_decode(const char *text, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length;

	*code = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;
	length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	*code &= 0x7f >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3f);
	}
	if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

bool text_is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069) || code == 0x200e || code == 0x200f ||
	       code == 0x61c;
}

char *text_as_utf8(const char *text)
{
	char *valid = malloc(3 * strlen(text) + 1);
	char *at = valid;

	if (!valid)
		return NULL;
	while (*text) {
		uint32_t code;
		size_t length = text_decode(text, &code);

		at = length ? mempcpy(at, text, length) : stpcpy(at, "\xef\xbf\xbd");
		text += length ? length : 1;
	}
	*at = '\0';
	return valid;
}

void text_print(FILE *out, const char *text)
{
	while (*text) {
		uint32_t code;
		size_t length = text_decode(text, &code);

		if (length && !text_is_control(code)) {
			fwrite(text, 1, length, out);
			text += length;
		} else {
			fprintf(out, "\\x%02x", (unsigned char)*text++);
		}
	}
}

bool text_path_under(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	while (length && folder[length - 1] == '/')
		length--;
	return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]);
}
