/* Turns UTF-16 and UTF-32 into UTF-8. */
#include "base/wide.h"

#include <stdint.h>
#include <string.h>

#define HIGH_SURROGATE 0xd800
#define LOW_SURROGATE 0xdc00
#define SURROGATES 0x400 /* of each kind */

const struct wide_encoding *wide_find(const char *bytes, size_t size)
{
	static const struct wide_encoding little = { "UTF-16LE", 2 }, big = { "UTF-16BE", 2, true },
					  widest = { "UTF-32LE", 4 };

	if (size < 4)
		return NULL;
	if (!memcmp(bytes, "\xff\xfe\0\0", 4))
		return &widest;
	if (!memcmp(bytes, "\xff\xfe", 2) || (bytes[0] && !bytes[1] && bytes[2] && !bytes[3]))
		return &little;
	if (!memcmp(bytes, "\xfe\xff", 2) || (!bytes[0] && bytes[1] && !bytes[2] && bytes[3]))
		return &big;
	return NULL;
}

static uint32_t wide_unit(const struct wide_encoding *encoding, const char *bytes)
{
	uint32_t unit = 0;

	for (unsigned i = 0; i < encoding->unit_bytes; i++)
		unit = unit << 8 |
		       (uint8_t)bytes[encoding->big_endian ? i : encoding->unit_bytes - 1 - i];
	return unit;
}

static char *wide_put(char *out, uint32_t code)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	*out++ = (char)(leads[more] | code >> 6 * more);
	while (more--)
		*out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
	return out;
}

char *wide_decode(const struct wide_encoding *encoding, const char *bytes, size_t *left, char *out)
{
	while (*left >= encoding->unit_bytes) {
		uint32_t code = wide_unit(encoding, bytes), low;
		size_t length = encoding->unit_bytes;

		if (length == 2 && code - HIGH_SURROGATE < SURROGATES) {
			if (*left < (length = 4))
				break;
			low = wide_unit(encoding, bytes + 2) - LOW_SURROGATE;
			if (low >= SURROGATES)
				return NULL;
			code = 0x10000 + (code - HIGH_SURROGATE) * SURROGATES + low;
		}
		if (code > 0x10ffff || code - HIGH_SURROGATE < 2 * SURROGATES)
			return NULL;
		out = wide_put(out, code);
		bytes += length;
		*left -= length;
	}
	return out;
}
