/* Splits rows into cells without copying them. */
#include "cells.h"

#include <ctype.h>

char cells_separator(const char *line)
{
	static const char known[] = "\t;|,";
	unsigned counts[sizeof(known)] = { 0 }, best = 0;
	bool quoted = false;

	for (; *line; line++) {
		const char *found = strchr(known, *line);

		quoted ^= *line == '"';
		if (found && !quoted)
			counts[found - known]++;
	}
	/* Commas beside another separator may belong to numbers, and tabs may pad. */
	for (unsigned i = 1; known[i]; i++)
		if (counts[i] >= counts[best] && (known[i] != ',' || counts[best] < 2 || !best))
			best = i;
	return (char)(counts[best] ? known[best] : ' ');
}

bool cells_split(struct cells *cells, const char *line, char separator)
{
	cells->count = cells->all = 0;
	for (unsigned index = 0;; index++, line++) {
		struct word cell;

		while (*line == ' ' || (*line == '\t' && separator != '\t'))
			line++;
		cell.start = line;
		if (*line == '"' && !(line = strchr(line + 1, '"')))
			return false;
		while (*line && *line != separator)
			line++;
		cell = word_trim((struct word){ cell.start, line });
		if (word_length(cell) > 1 && *cell.start == '"' && cell.end[-1] == '"')
			cell = word_trim((struct word){ cell.start + 1, cell.end - 1 });
		if (index < CELLS_MAX)
			cells->at[index] = cell;
		if (word_length(cell))
			cells->count = index + 1;
		cells->all = index + 1;
		if (!*line || cells->count > CELLS_MAX)
			return cells->count <= CELLS_MAX;
	}
}

/* Spreadsheets and %g round to six digits. A double's fifteen or more are all that it had. */
static bool cell_scientific(struct word cell, uint64_t *number)
{
	const char *mark = cell.start;
	uint64_t power, value = 0;
	struct word exponent;
	unsigned digits = 0;

	for (; mark < cell.end && (isdigit((unsigned char)*mark) || mark == cell.start + 1);
	     mark++) {
		if (*mark == '.')
			continue;
		if (!isdigit((unsigned char)*mark))
			break;
		value = value * 10 + (*mark - '0');
		digits++;
	}
	if (!digits || digits > 19 || mark == cell.end || tolower((unsigned char)*mark) != 'e' ||
	    (digits > 1 && cell.start[1] != '.'))
		return false;
	exponent = (struct word){ mark + 1 + (mark + 1 < cell.end && mark[1] == '+'), cell.end };
	if (!word_number(exponent, &power) || power > 18 ||
	    (power >= max(digits, 6U) && digits < 15))
		return false;
	for (; digits <= power; digits++)
		value *= 10;
	for (; digits > power + 1 && value % 10 == 0; digits--)
		value /= 10;
	*number = value;
	return digits == power + 1;
}

bool cell_number(struct word cell, uint64_t *number)
{
	uint64_t fraction;

	/* 4.000 may be four thousand. */
	return word_number(cell, number) ||
	       (word_pair(cell, '.', number, &fraction) && !fraction &&
		(word_length(cell) < 5 || cell.end[-4] != '.')) ||
	       cell_scientific(cell, number);
}

bool cell_is_name(struct word cell, const char *name)
{
	for (;; cell.start++, name++) {
		while (cell.start < cell.end && isascii(*cell.start) && !isalnum(*cell.start))
			cell.start++;
		while (*name && !isalnum((unsigned char)*name))
			name++;
		if (cell.start == cell.end || !*name)
			return cell.start == cell.end && !*name;
		if (tolower((unsigned char)*cell.start) != tolower((unsigned char)*name))
			return false;
	}
}
