/* What the pipeline asks of a lane, and what the lane reports back. */
#pragma once

#include "base/vector.h"
#include "cores.h"

/* One part of a batch, or a checkpoint, for a lane to carry out. */
struct task {
	uint32_t lane, rank, part;
	uint64_t step;
	int64_t start_ns;    /* from the start of the epoch */
	struct cores *cores; /* NULL if it never has to wait for one */
};

/* Tasks that wait for their lanes to pick them up. It has room for one a lane. */
struct task_list {
	VECTOR(struct task) tasks;
};

/* Where a task's time went. It ended at its start plus these three. */
struct effort {
	int64_t think_ns, io_ns, late_ns;
	int64_t work_ns, core_wait_ns; /* of its think time */
	double captured_core_wait_ns, network_ns;
	uint64_t read_bytes;
	int64_t behind_ns; /* at the recorded pace: the most that an operation was late */
};
