/* Turns UTF-16 into UTF-8, with libunistring. */
#include "base/utf16.h"

#include <string.h>
#include <unistr.h>

#include "base/cleanup.h"

enum utf16_order utf16_mark(const char *bytes, size_t size)
{
	if (size >= 2 && !memcmp(bytes, "\xff\xfe", 2))
		return UTF16_LITTLE_ENDIAN;
	return size >= 2 && !memcmp(bytes, "\xfe\xff", 2) ? UTF16_BIG_ENDIAN : UTF16_NONE;
}

char *utf16_decode(enum utf16_order order, const char *bytes, size_t *left, char *out)
{
	size_t count = *left / 2, length = 3 * count, high = order == UTF16_LITTLE_ENDIAN;
	AUTO_FREE uint16_t *units = malloc(*left + 1);

	if (!units)
		return NULL;
	for (size_t i = 0; i < count; i++)
		units[i] = (uint8_t)bytes[2 * i + high] << 8 | (uint8_t)bytes[2 * i + !high];
	/* The first half of a surrogate pair waits for the second. */
	count -= count && (units[count - 1] & 0xfc00) == 0xd800;
	*left -= 2 * count;
	return u16_to_u8(units, count, (uint8_t *)out, &length) ? out + length : NULL;
}
