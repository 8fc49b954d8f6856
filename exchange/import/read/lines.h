/* Reading a text file by lines, however it was saved: UTF-16, a BOM, CRLF or CR. */
#pragma once

#include "unpack.h"
#include "words.h"

#define LINES_MAX_BYTES 16384
#define LINES_MAX_LONG_BYTES (1 << 20)
/* Comments and lines without a digit, in a row: a few kB of zstd hold billions. */
#define LINES_MAX_IDLE (1 << 22)
#define LINES_MAX_IDLE_BYTES (1 << 28)

struct lines;

struct line {
	char *text; /* without space at either end; it may be changed, and lasts until the next */
	uint64_t number; /* from 1 */
	bool unended;	 /* the file ends within it, so it may be cut short */
	bool binary;	 /* it holds a NUL, and its text must not be read */
};

/* The bytes and the path must outlive the reader. */
int lines_open(struct lines **lines, struct unpack *bytes, const char *path, struct error *err);
/* From now on, lines that begin with # are handed out too. */
void lines_keep_comments(struct lines *lines);
void lines_allow_long(struct lines *lines);
/* 1 with a line that is neither blank nor a comment, or 0 at the end. */
int lines_next(struct lines *lines, struct line *line, struct error *err);
/* Before the first lines_next: whether `test` is true of one of the file's first lines. */
bool lines_any(const struct lines *lines, bool (*test)(const char *line), bool comments);
/* Likewise: the first line, for a message. */
struct word lines_first(const struct lines *lines);
void lines_close(struct lines *lines);
DEFINE_CLEANUP(lines)
