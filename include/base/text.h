/* Making a stranger's bytes safe to show. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* The length of the UTF-8 character at `text`, and its code point; 0 if it is not one. */
size_t text_decode(const char *text, uint32_t *code);
/* Whether a code point can move the cursor, start an escape or reorder the text around it. */
bool text_is_control(uint32_t code);
/* A new string in which each byte that is not UTF-8 is U+FFFD. NULL when memory ran out. */
char *text_as_utf8(const char *text);
/* Writes text for a terminal: control characters and stray bytes become \xNN. */
void text_print(FILE *out, const char *text);
/* Whether `path` is `folder` or lies under it. Both are compared as written. */
bool text_path_under(const char *path, const char *folder);
