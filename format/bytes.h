/* Varints and fixed-width integers, in buffers that remember a failure until it is asked for. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "base/vector.h"

#define VARINT_MAX_BYTES 10

/* Zeroed is empty. */
struct buffer {
	uint8_t *items;
	size_t count, capacity;
	bool failed; /* memory ran out */
};

/* A read past the end gives 0 and leaves the cursor past it, so that cursor_failed tells. */
struct byte_cursor {
	const uint8_t *bytes;
	uint32_t at, size;
};

static inline uint64_t zigzag(uint64_t value)
{
	return value << 1 ^ -(value >> 63);
}

static inline uint64_t unzigzag(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}

static inline uint32_t load_u32(const uint8_t *bytes)
{
	uint32_t value;

	memcpy(&value, bytes, sizeof(value));
	return le32toh(value);
}

static inline uint64_t load_u64(const uint8_t *bytes)
{
	return load_u32(bytes) | (uint64_t)load_u32(bytes + 4) << 32;
}

static inline bool buffer_room(struct buffer *buffer, size_t size)
{
	if (__builtin_expect(vector_reserve(buffer, buffer->count + size), true))
		return true;
	buffer->failed = true;
	return false;
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
	if (!size || !buffer_room(buffer, size))
		return;
	memcpy(buffer->items + buffer->count, bytes, size);
	buffer->count += size;
}

static inline void buffer_byte(struct buffer *buffer, uint8_t byte)
{
	if (buffer_room(buffer, 1))
		buffer->items[buffer->count++] = byte;
}

static inline void buffer_u32(struct buffer *buffer, uint32_t value)
{
	value = htole32(value);
	buffer_add(buffer, &value, sizeof(value));
}

static inline void buffer_u64(struct buffer *buffer, uint64_t value)
{
	buffer_u32(buffer, (uint32_t)value);
	buffer_u32(buffer, value >> 32);
}

static inline void buffer_varint(struct buffer *buffer, uint64_t value)
{
	uint8_t *at;

	if (!buffer_room(buffer, VARINT_MAX_BYTES))
		return;
	for (at = buffer->items + buffer->count; value >= 0x80; value >>= 7)
		*at++ = value | 0x80;
	*at++ = value;
	buffer->count = at - buffer->items;
}

static inline bool cursor_failed(const struct byte_cursor *cursor)
{
	return cursor->at > cursor->size;
}

static inline uint64_t cursor_fail(struct byte_cursor *cursor)
{
	cursor->at = cursor->size + 1;
	return 0;
}

/* Joins the low seven bits of each of eight bytes. */
static inline uint64_t varint_pack(uint64_t word)
{
	word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
	word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
	return (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
}

__attribute__((always_inline)) static inline uint64_t cursor_varint(struct byte_cursor *cursor)
{
	uint64_t value = 0;

	/* Without a branch on the length, which random offsets and times would make the CPU miss.
	 */
	if ((uint64_t)cursor->at + sizeof(value) <= cursor->size) {
		uint64_t word = load_u64(cursor->bytes + cursor->at);
		uint64_t last_bits = ~word & 0x8080808080808080;

		if (last_bits) {
			cursor->at += __builtin_ctzll(last_bits) / 8 + 1;
			return varint_pack(word & (last_bits ^ (last_bits - 1)));
		}
	}
	for (unsigned shift = 0; shift < 64 && cursor->at < cursor->size; shift += 7) {
		uint64_t byte = cursor->bytes[cursor->at++];

		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return shift == 63 && byte > 1 ? cursor_fail(cursor) : value;
	}
	return cursor_fail(cursor);
}

/* The same, and faster where nearly all take one byte. */
__attribute__((always_inline)) static inline uint64_t
cursor_small_varint(struct byte_cursor *cursor)
{
	if (__builtin_expect(cursor->at < cursor->size && cursor->bytes[cursor->at] < 0x80, true))
		return cursor->bytes[cursor->at++];
	return cursor_varint(cursor);
}

/* The text up to the next NUL, or NULL. */
static inline const char *cursor_text(struct byte_cursor *cursor, size_t *length)
{
	const char *text;

	if (cursor->at >= cursor->size)
		return NULL;
	text = (const char *)cursor->bytes + cursor->at;
	*length = strnlen(text, cursor->size - cursor->at);
	cursor->at += *length + 1;
	return cursor_failed(cursor) ? NULL : text;
}
