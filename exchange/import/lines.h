/* Reading a text file by lines, however it was saved: gzip, UTF-16, a BOM, CRLF or CR. */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"

#define LINES_MAX_BYTES 16384

struct lines;

struct line {
	char *text; /* without space at either end; it may be changed, and lasts until the next */
	uint64_t number; /* from 1 */
	bool unended;	 /* the file ends within it, so it may be cut short */
};

/* "-" is standard input. The path must outlive the reader. */
int lines_open(struct lines **lines, const char *path, struct error *err);
/* 1 with a line that is neither blank nor a comment, or 0 at the end. */
int lines_next(struct lines *lines, struct line *line, struct error *err);
/* Before the first lines_next: whether `test` is true of one of the file's first lines. */
bool lines_any(const struct lines *lines, bool (*test)(const char *line));
/* Whether its compressed stream broke off. */
bool lines_cut(const struct lines *lines);
/* Of the file as it is stored. The size is 0 for a pipe. */
uint64_t lines_read_bytes(const struct lines *lines);
uint64_t lines_size_bytes(const struct lines *lines);
void lines_close(struct lines *lines);
DEFINE_CLEANUP(lines)
