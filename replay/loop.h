/* An event loop: it carries out the pipeline's tasks on one engine. */
#pragma once

#include "base/histogram.h"
#include "pipeline.h"

/* What a loop has done, over all epochs. */
struct loop_counts {
	uint64_t ops, read_ops, read_bytes, write_ops, write_bytes;
	struct histogram read_latency_ns;
	struct histogram lateness_ns; /* from when an operation was due until it was issued */
	struct histogram depth;	      /* reads and writes in flight, weighted by time */
};

struct loop;

int loop_open(struct loop **loop, struct pipeline *pipeline, const struct workload *workload,
	      struct target *target, struct error *err);
/* Runs the epoch that the pipeline has begun, to its end or until a stop is requested. */
int loop_run_epoch(struct loop *loop, const struct progress *progress, struct error *err);
const struct loop_counts *loop_counts(const struct loop *loop);
const char *loop_engine_name(const struct loop *loop);
void loop_close(struct loop *loop);
DEFINE_CLEANUP(loop)
