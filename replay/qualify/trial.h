/* One timed test: threads that each write or read a file of their own. */
#pragma once

#include <stdbool.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/progress.h"

struct trial_plan {
	int folder_fd; /* holds the store's files 0 to threads - 1, unless they are to be written */
	uint32_t threads, block_bytes;
	bool direct, writes, random;
	int64_t duration_ns;
	/* For each thread: the blocks that its file holds or is to hold; how many of them to move.
	 */
	const uint64_t *file_blocks, *wanted_blocks;
	const struct progress *progress;
	const char *what;
};

struct trial;

/* Does all that is not timed. These two give a negative errno, and the caller words it. */
int trial_open(struct trial **trial, const struct trial_plan *plan);
/*
 * Gives the time until the last thread ended, writes synced, and the blocks that each moved. A
 * thread's order is the same in each trial, so one that moves as many again moves the same ones.
 */
int trial_run(struct trial *trial, uint64_t *moved_blocks, double *seconds);
void trial_close(struct trial *trial);
DEFINE_CLEANUP(trial)

/* The block at a place in a seeded order, which holds each of `blocks` once. */
uint64_t trial_shuffle(uint64_t place, uint64_t blocks, uint64_t seed);
