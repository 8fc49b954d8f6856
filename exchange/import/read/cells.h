/* Taking a row of a CSV file apart, whatever stands between its cells. */
#pragma once

#include "words.h"

#define CELLS_MAX 32

struct cells {
	struct word at[CELLS_MAX]; /* without their quotes, or the space around them */
	unsigned count;		   /* less any empty ones at the end */
	unsigned all;
};

/* A tab, semicolon, bar or comma; else a space, which stands for any run of them. */
char cells_separator(const char *line);
/* False for a quote that is not closed, or too many cells. */
bool cells_split(struct cells *cells, const char *line, char separator);
/* A whole number, also as "4096.0", or with an exponent where that hides no digit. */
bool cell_number(struct word cell, uint64_t *number);
/* In any letter case, and whatever spaces and punctuation either has. */
bool cell_is_name(struct word cell, const char *name);
