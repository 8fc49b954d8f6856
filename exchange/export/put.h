/* Writing numbers and JSON strings into a line. */
#pragma once

#include <string.h>

#include "format/trace.h"

/*
 * Lines are put together by hand, since json-c and printf are each several times slower. Every
 * put_ function returns the end of what it wrote.
 */
#define ESCAPED_BYTES(length) (6 * (size_t)(length) + 3)
#define LINE_MAX_BYTES (3 * ESCAPED_BYTES(TRACE_MAX_PATH) + 1024)
#define put_literal(at, text) ((char *)mempcpy((at), (text), sizeof(text) - 1))
#define put_count(at, key, value) put_digits(put_literal((at), ",\"" key "\":"), (value))
#define put_text(at, key, text) put_string(put_literal((at), ",\"" key "\":"), (text))
#define put_id(at, key, id) put_known(put_literal((at), ",\"" key "\":"), (id))

char *put_digits(char *at, uint64_t value);
char *put_signed(char *at, int64_t value);
/* Null for 0. */
char *put_known(char *at, uint64_t value);
/* In quotes, with control characters escaped and U+FFFD for stray bytes. */
char *put_string(char *at, const char *text);
/* The names of the flags, with spaces between. */
char *put_flag_names(char *at, const struct event *event);
