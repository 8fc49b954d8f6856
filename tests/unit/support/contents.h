/* For the format's tests: a trace's contents, and its bytes, in memory. */
#pragma once

#include "../../../format/bytes.h"
#include "format/trace.h"

/* Zeroed is empty. */
struct contents {
	VECTOR(struct event) events;
	uint64_t definitions; /* a hash of all of them, in order */
	struct trace_status status;
	struct error err;
};

/*
 * Replaces the contents with a trace's, through the sorter if asked. Checks that every id is
 * defined before it is named. Returns the reader's error, if any.
 */
int contents_read(struct contents *contents, const char *path, bool sorted);
bool events_equal(const struct event *a, const struct event *b);

/* Opens a writer with threads, files and drives from 1 to `ids`. */
struct trace_writer *contents_start(const char *path, uint32_t ids);
void contents_finish(struct trace_writer *writer);

struct buffer bytes_load(const char *path);
void bytes_save(const char *path, const void *bytes, size_t size);
