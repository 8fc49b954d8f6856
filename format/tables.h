/* Definitions of drives, threads and files as columns, each coded against the row before. */
#pragma once

#include "bytes.h"
#include "layout.h"

#define TABLE_MAX_TEXTS 3

/* The previous row. Zeroed at the start of each frame. */
struct table_history {
	uint64_t numbers[GROUP_COLUMNS];
	char texts[TABLE_MAX_TEXTS][TRACE_MAX_PATH + 1];
};

/*
 * Checks a struct trace_drive, trace_thread or trace_file, and counts its id in `defined`.
 * Returns what it adds to the trace's expansion, or -EINVAL.
 */
int table_admit(enum table table, const void *row, uint32_t defined[TABLES], struct error *err);
void table_encode(enum table table, struct buffer sections[SECTIONS], struct table_history *history,
		  const void *row);

/* One frame's definitions. */
struct table_rows {
	struct buffer of[TABLES];
	VECTOR(char) texts; /* rows point into it, so it grows only between frames */
};

struct table_decoder {
	struct table_rows rows;
	size_t counts[TABLES];
	uint32_t defined[TABLES]; /* over all frames */
	uint64_t expanded_bytes;
};

/* -EBADMSG says how the definitions are wrong. */
int tables_decode(struct table_decoder *decoder, struct byte_cursor sections[SECTIONS],
		  struct error *err);
void table_rows_free(struct table_rows *rows);
