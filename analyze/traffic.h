/* A trace's I/O statistics, at the file and the block layer. They need no steps. */
#pragma once

#include "base/json.h"
#include "census.h"
#include "depth.h"

struct layer {
	uint64_t read_ops, read_bytes, write_ops, write_bytes;
};

/* Zeroed is empty. */
struct traffic {
	struct layer file, block;
	struct depth depth;
	bool *in_depth; /* by drive */
};

/* After the roles are set. */
int traffic_start(struct traffic *traffic, const struct census *census, struct error *err);
int traffic_add(struct traffic *traffic, const struct census *census,
		const struct trace_frame *frame, struct error *err);
int traffic_finish(struct traffic *traffic, struct error *err);
void traffic_write(const struct traffic *traffic, json_object *report);
void traffic_free(struct traffic *traffic);
