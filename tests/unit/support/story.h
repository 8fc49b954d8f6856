/* A trace written out by a test, in any order, and its analysis. */
#pragma once

#include "analyze/analysis.h"
#include "base/vector.h"

struct story {
	VECTOR(struct event) events;
	VECTOR(struct trace_file) files;
	VECTOR(struct trace_thread) threads;
	int64_t from_ns, to_ns; /* only what ends between them is captured; 0 is no limit */
	uint64_t lost;
	json_object *header; /* NULL for an empty one; it becomes the story's */
	struct analysis_options options;
	struct warnings warnings;
	struct analysis *analysis;
	json_object *report;
};

/* Each gives the new id. A thread whose process is NO_ID is the first of a new one. */
uint32_t story_thread(struct story *story, uint32_t process, uint32_t parent, int64_t start_ns);
uint32_t story_file(struct story *story, uint64_t size_bytes, const char *format, ...)
	PRINTF_LIKE(3);
/* Each returns the end of what it added. */
int64_t story_add(struct story *story, struct event event);
/* An open, one read and a close, of which only the read takes time. */
int64_t story_read(struct story *story, uint32_t thread, uint32_t file, uint64_t offset,
		   uint64_t bytes, int64_t start_ns, int64_t duration_ns);
/* Writes the trace, analyzes it for a replay, and gives the report, which stays the story's. */
json_object *story_analyze(struct story *story);
/* The result of a replay, which the caller puts. */
json_object *story_replay(struct story *story, const char *target);
void story_free(struct story *story);
