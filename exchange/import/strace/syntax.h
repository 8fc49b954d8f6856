/* How strace writes a call: its arguments, strings, descriptors and result. */
#pragma once

#include "../calls/calls.h"

#define SYNTAX_MAX_ARGUMENTS 6

/* NAME(ARGUMENTS) = RESULT */
struct syntax {
	struct word arguments[SYNTAX_MAX_ARGUMENTS]; /* empty beyond the last */
	struct word result;			     /* and all that follows it */
};

/* From what follows the opening bracket. False if it has no result. */
bool syntax_split(struct word text, struct syntax *syntax);
/* Takes the next of a list's members off `rest`, which stops at the list's closing bracket. */
struct word syntax_take(struct word *rest);
/* What follows a key that is outside any string. Empty if there is none. */
struct word syntax_after(struct word text, const char *key);

/* Takes a number off the front: decimal, octal or hexadecimal. One over 63 bits is the greatest. */
bool syntax_number(struct word *text, int64_t *number);
/* Takes a result, with a failure as a negative errno. False if the call never returned. */
bool syntax_result(struct word *text, int64_t *result);
/* The name of a quoted path; 0 if it is empty or none; or a negative errno. */
int syntax_path(struct input *input, struct word text, struct error *err);
/* Sets a call's subject and label from what -y put at the front of `text`, if anything. */
int syntax_label(struct input *input, struct word text, struct call *call, struct error *err);

static inline bool syntax_starts(struct word text, const char *start)
{
	return word_length(text) >= strlen(start) && !memcmp(text.start, start, strlen(start));
}

static inline bool syntax_ends(struct word text, const char *end)
{
	return word_length(text) >= strlen(end) &&
	       !memcmp(text.end - strlen(end), end, strlen(end));
}

static inline bool syntax_has(struct word text, const char *part)
{
	return memmem(text.start, word_length(text), part, strlen(part));
}

static inline bool syntax_is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}
