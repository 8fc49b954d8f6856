/* The outer layer of a trace being written: records, compressed frames, the index and the end. */
#pragma once

#include <zstd.h>

#include "bytes.h"
#include "layout.h"

#define INDEX_MAX_ENTRIES 4096

struct index_entry {
	uint64_t frame, offset, watermark_ticks;
};

struct sink {
	int fd;
	ZSTD_CCtx *zstd;
	struct buffer body, stored, out;
	uint64_t bytes, expanded_bytes;
	uint64_t frames, events, lost_events, watermark_ticks;
	uint32_t records, digest;
	/* Every 2^index_shift-th frame, so the index thins out as the trace grows. */
	struct index_entry index[INDEX_MAX_ENTRIES];
	size_t index_count;
	unsigned index_shift;
};

/* What a frame holds beside its sections' bytes. */
struct frame_summary {
	uint64_t watermark_ticks, lost_events, defined_bytes;
};

/* Each returns 0 or a negative errno. The sink starts zeroed but for `fd`. */
int sink_header(struct sink *sink, const char *json);
int sink_record(struct sink *sink, uint32_t type, const struct buffer *body);
/* Fills in the summary section, writes the frame, and empties the sections. */
int sink_frame(struct sink *sink, struct buffer sections[SECTIONS],
	       const struct frame_summary *summary);
/* Writes the index and the end record, and closes the file. */
int sink_finish(struct sink *sink);
void sink_free(struct sink *sink);
