/* Text in UTF-16. Not through iconv, whose modules a static program cannot load. */
#pragma once

#include <stddef.h>

enum utf16_order {
	UTF16_NONE,
	UTF16_LITTLE_ENDIAN,
	UTF16_BIG_ENDIAN,
};

/* What a text's byte order mark says. */
enum utf16_order utf16_mark(const char *bytes, size_t size);
/*
 * Writes the whole characters among `*left` bytes as UTF-8, which takes up to one and a half times
 * as many. Leaves the number of bytes that remain. Returns the end of the output, or NULL where
 * the text is broken.
 */
char *utf16_decode(enum utf16_order order, const char *bytes, size_t *left, char *out);
