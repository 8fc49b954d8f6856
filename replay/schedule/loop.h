/* An event loop: it carries out tasks that are dispatched to it on one engine. */
#pragma once

#include "base/histogram.h"
#include "dispatch.h"

/* What a loop has done, over all epochs. */
struct loop_counts {
	uint64_t ops, read_ops, read_bytes, write_ops, write_bytes;
	uint64_t direct_read_bytes;
	uint64_t syncs;		/* and synced writes */
	uint64_t padding_bytes; /* that direct I/O added */
	double transfer_ns;	/* summed over reads and writes */
	int64_t cpu_ns;
	struct histogram read_latency_ns;
	struct histogram lateness_ns; /* from when an operation was due until it was issued */
	struct histogram depth;	      /* all loops' reads and writes in flight, weighted by time */
	/* The same with other hosts' on a modelled drive; and by the bytes of the reads that then
	 * ended. */
	struct histogram target_depth, read_depth;
};

struct loop;

/* Takes the desk of that index. The setup lacks only its count of requests. */
int loop_open(struct loop **loop, struct dispatch *dispatch, uint32_t index, struct target *target,
	      struct engine_setup setup, struct error *err);
/*
 * Runs until the epoch is over or halted, and leaves nothing in flight. One loop is
 * given the settings, and reports progress.
 */
int loop_run_epoch(struct loop *loop, const struct replay_settings *settings, struct error *err);
const struct loop_counts *loop_counts(const struct loop *loop);
/* `cpu_ns` becomes the greater of the two. */
void loop_counts_add(struct loop_counts *sum, const struct loop_counts *counts);
void loop_close(struct loop *loop);
DEFINE_CLEANUP(loop)
