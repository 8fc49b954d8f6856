/* Text in UTF-16 or UTF-32. Not through iconv, whose modules a static program cannot load. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct wide_encoding {
	const char *name;
	unsigned unit_bytes;
	bool big_endian;
};

/* Of a text that begins with a byte order mark or with ASCII. NULL if it is not wide. */
const struct wide_encoding *wide_find(const char *bytes, size_t size);
/*
 * Writes the whole characters among `*left` bytes as UTF-8, which takes up to one and a half times
 * as many. Leaves the number of bytes that remain. Returns the end of the output, or NULL where
 * the text is broken.
 */
char *wide_decode(const struct wide_encoding *encoding, const char *bytes, size_t *left, char *out);
