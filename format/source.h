/* The outer layer of a trace being read: the file, its records and its compressed frames. */
#pragma once

#include <zstd.h>

#include "bytes.h"
#include "layout.h"

struct source_position {
	uint64_t offset;
	uint32_t records, digest;
};

struct trace_source {
	int fd;
	char *name;
	ZSTD_DCtx *zstd;
	struct source_position position;
	struct buffer record, stored, content;
};

/* Valid until the next is read. */
struct stored_record {
	uint32_t type, size;
	const uint8_t *body;
};

/* Opens a file that begins as a trace does, or says what else it is. */
int source_open(struct trace_source *source, const char *path, struct error *err);
uint64_t source_size(const struct trace_source *source);
/* Of these two, -ENODATA is a cut, and -EBADMSG says what is damaged. */
int source_record(struct trace_source *source, struct stored_record *record, struct error *err);
/* Decompresses the frame that a record announces into source->content. */
int source_frame(struct trace_source *source, const struct stored_record *record,
		 struct error *err);
/* Moves past that frame without reading it. */
void source_skip_frame(struct trace_source *source, const struct stored_record *record);
void source_free(struct trace_source *source);
