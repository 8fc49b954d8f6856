/* How each engine is made, and what engines share. */
#pragma once

#include <sys/prctl.h>

#include "../host/mount.h"
#include "../host/raw.h"
#include "base/clock.h"
#include "engine.h"
#include "replay/target.h"
#include "sim/model.h"

/* A prepared data set. It outlasts the engine. */
struct engine_folder {
	int fd;
	const struct mount *mount;
	uint32_t sector_bytes; /* to which direct I/O is aligned */
	/* On a block device, where raw_place() says each request goes, and `fd` is no folder. */
	struct raw_device *raw;
	uint64_t unsplit_bytes; /* the longest direct request that the drives take as one */
	bool verifies_reads;	/* a direct read may be checked in the buffer that it landed in */
};

/* The names that engine_setup.engine may hold, and then NULL. */
const char *engine_drive_name(size_t index);
/* Opens the io_uring or the threads engine. */
int engine_drive_open(const struct engine_folder *folder, const struct engine_setup *setup,
		      struct engine **engine, struct error *err);
/* Adds what its drives do to the counters. They and the model outlast the engine. */
int engine_sim_open(const struct sim_model *model, struct drive_counters *counters,
		    const struct engine_setup *setup, struct engine **engine, struct error *err);
/* Between epochs: its page cache gets what the memory holds, and from then on forgets nothing. */
int engine_sim_hold(struct engine *engine, const struct memory *memory, struct error *err);
int engine_null_open(const struct engine_setup *setup, struct engine **engine, struct error *err);

/* What the job's own call moved: the result where there is no real drive. */
static inline uint32_t engine_job_bytes(const struct op *op)
{
	bool moves = op->kind == EVENT_READ || op->kind == EVENT_WRITE || op->kind == EVENT_FAULT ||
		     op->kind == EVENT_BLOCK_READ || op->kind == EVENT_BLOCK_WRITE;

	return moves ? op->moved_bytes : 0;
}

/* Of a read or a write: whether the job's went past the page cache. */
static inline bool op_is_direct(const struct op *op)
{
	return (op->flags & IO_DIRECT) || (op->flags & IO_METHOD_MASK) == IO_CUFILE;
}

static inline int64_t engine_real_now_ns(struct engine *engine)
{
	(void)engine;
	return clock_now_ns();
}

/* Timers fire 50 us late by default. The setting is a thread's, so the one that waits calls this.
 */
static inline void engine_sharpen_timers(bool *done)
{
	if (!*done)
		prctl(PR_SET_TIMERSLACK, 1UL);
	*done = true;
}
