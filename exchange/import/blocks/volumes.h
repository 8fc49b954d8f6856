/* Importing a CSV file of block requests, a row each, by a table of its columns. */
#pragma once

#include "block_records.h"

enum column {
	COLUMN_TIME,
	COLUMN_HOST,
	COLUMN_VOLUME,
	COLUMN_KIND,
	COLUMN_OFFSET,
	COLUMN_LENGTH,
	COLUMN_DURATION,
	COLUMNS
};

struct dialect {
	struct {
		enum column column;
		const char *name;
	} columns[COLUMNS]; /* in their usual order */
	unsigned count;
	int64_t tick_ns;
	uint32_t unit_bytes;
	bool numbered_kinds; /* 0 reads and 1 writes */
	/* Without a header, the format is recognized only where its times lie between these. */
	uint64_t least_time, most_time;
	const char *note; /* may be NULL */
};

/* Where a file has its columns. */
struct column_layout {
	unsigned places[COLUMNS];
	unsigned count;
	char separator; /* 0 until a header or a row comes */
};

struct volumes {
	struct merge_sort records;
	const struct input *input; /* whose layout this is */
	struct column_layout layout;
	size_t widest_last; /* of the rows' last cells */
	uint64_t rows, empty_rows;
	int64_t first_ticks, last_ticks, tick_ns;
	VECTOR(uint32_t) threads; /* by drive */
};

bool volumes_recognize(const struct dialect *dialect, const char *line);
int volumes_line(const struct dialect *dialect, struct input *input, const char *line,
		 struct error *err);
int volumes_finish(const struct dialect *dialect, struct input *input, struct error *err);
void volumes_release(void *state);
