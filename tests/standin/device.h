/* The stand-in's queue, which its driver and its NCCL share. */
#pragma once

#include "standin.h"

#define QUEUE_DEPTH_MAX 1024
#define RANKS_MAX 64
/* A rank can be a queue ahead of what another has published, and that one a queue behind itself. */
#define MEETINGS (4 * QUEUE_DEPTH_MAX)

/* A rank reaches a meeting `work_ns` after the last one ended, but not before `earliest_ns`. */
struct arrival {
	int64_t earliest_ns, work_ns;
};

/* Shared by the ranks. */
struct meetings {
	uint32_t joined;
	uint64_t published[RANKS_MAX];
	struct arrival arrivals[RANKS_MAX][MEETINGS];
};

struct standin_group {
	struct meetings *meetings;
	int rank, ranks;
};

/* Queues a kernel, or with a group a meeting. Returns 0 or a CUDA error. */
int device_queue(int64_t duration_ns, const struct standin_group *group);
/* How many operations have been queued. */
size_t device_position(void);
int device_has_reached(size_t position);
void device_await(size_t position);
