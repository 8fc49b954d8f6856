/*
 * The job's page cache under --memory. It is run an epoch ahead of the replay, to tell which data
 * that epoch will find there. The target is then left with just that in its own cache.
 */
#pragma once

#include "workload/workload.h"

struct memory;

/* Sums over the epochs, of the data set's pages. */
struct memory_counts {
	uint64_t steps;
	double first_bytes; /* that an epoch came to for the first time */
	double held_bytes;  /* those of them that were in memory */
	double again_bytes; /* that it came to again after they had left, where a replay has a hit
			     */
	bool coarse;	    /* it kept track of more than a page at a time */
};

struct held_run {
	uint32_t file;
	uint64_t offset, bytes;
};

int memory_open(struct memory **memory, const struct workload *workload, uint64_t bytes,
		struct error *err);
/* Goes through the next epoch. */
int memory_plan_epoch(struct memory *memory, struct error *err);
/* Walks what that epoch finds in memory. Start with *position at 0; false at the end. */
bool memory_next_held(const struct memory *memory, size_t *position, struct held_run *run);
struct memory_counts memory_counts(const struct memory *memory);
void memory_close(struct memory *memory);
DEFINE_CLEANUP(memory)
