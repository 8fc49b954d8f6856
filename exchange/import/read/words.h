/* Taking a line apart, without copying it. Inline, since it runs on every word of a log. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/arith.h"

struct word {
	const char *start, *end;
};

/* For "%.*s". */
#define WORD_SHOWN(word) (int)min(word_length(word), (size_t)60), (word).start

static inline bool word_is_space(char byte)
{
	return byte == ' ' || byte == '\t';
}

static inline size_t word_length(struct word word)
{
	return word.end - word.start;
}

static inline struct word word_of(const char *text)
{
	return (struct word){ text, text + strlen(text) };
}

static inline struct word word_trim(struct word word)
{
	while (word.start < word.end && word_is_space(*word.start))
		word.start++;
	while (word.start < word.end && word_is_space(word.end[-1]))
		word.end--;
	return word;
}

/* Each takes a word, and the space beside it, off one end of `rest`. Empty if there is none. */
static inline struct word word_take_first(struct word *rest)
{
	struct word word = { rest->start, rest->start };

	while (word.end < rest->end && !word_is_space(*word.end))
		word.end++;
	for (rest->start = word.end; rest->start < rest->end && word_is_space(*rest->start);)
		rest->start++;
	return word;
}

static inline struct word word_take_last(struct word *rest)
{
	struct word word = { rest->end, rest->end };

	while (word.start > rest->start && !word_is_space(word.start[-1]))
		word.start--;
	for (rest->end = word.start; rest->end > rest->start && word_is_space(rest->end[-1]);)
		rest->end--;
	return word;
}

/* In any letter case. */
static inline bool word_is(struct word word, const char *text)
{
	return word_length(word) == strlen(text) && !strncasecmp(word.start, text, strlen(text));
}

/* Digits alone. A number beyond 64 bits becomes UINT64_MAX, which is over every limit. */
static inline bool word_number(struct word word, uint64_t *number)
{
	uint64_t value = 0;

	for (const char *at = word.start; at < word.end; at++) {
		unsigned digit = (unsigned char)*at - '0';

		if (digit > 9)
			return false;
		value = value < UINT64_MAX / 10 ? value * 10 + digit : UINT64_MAX;
	}
	*number = value;
	return word.start < word.end;
}

/* Two numbers with one `separator` between them. */
static inline bool word_pair(struct word word, char separator, uint64_t *left, uint64_t *right)
{
	const char *at = memchr(word.start, separator, word_length(word));

	return at && word_number((struct word){ word.start, at }, left) &&
	       word_number((struct word){ at + 1, word.end }, right);
}
