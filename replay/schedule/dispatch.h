/* What event loops share: the pipeline, behind a lock, and the tasks that it has for each. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "../engine/engine.h"
#include "pipeline.h"
#include "replay/team.h"

/* One loop's place, on cache lines of its own. */
struct desk {
	_Alignas(64) atomic_bool has_mail;
	struct task_list inbox; /* with room for all its lanes */
	struct engine *engine;
	_Alignas(64) atomic_uint transfers; /* its reads and writes in flight, a moment ago */
};

struct dispatch {
	pthread_mutex_t lock;
	struct pipeline *pipeline;
	struct desk *desks;
	uint32_t loops, lanes_given;
	uint16_t *lane_loops; /* plus one; a lane goes to the next loop in turn when it is first
				 used */

	/* Of the epoch under way, by the engines' clock. */
	int64_t epoch_ns;
	_Atomic int64_t end_ns; /* when the loops may stop: the deadline, until the end is known */
	_Atomic uint64_t steps_ended;
	atomic_bool halted;

	/* Where other hosts run other ranks. */
	struct share share;
	struct team *team;
	atomic_bool asking;	  /* they have this host's part of a barrier */
	bool parted;		  /* no more barriers are held in this epoch */
	int64_t offset_ns;	  /* of host 0's clock, when the epoch began */
	_Atomic int64_t drift_ns; /* what this host's has gained on it since */
};

/* Hands out the pipeline's first tasks. */
void dispatch_begin_epoch(struct dispatch *dispatch, int64_t now_ns, int64_t most_ns);
int dispatch_finish_task(struct dispatch *dispatch, uint32_t loop, uint32_t lane,
			 const struct effort *effort, struct error *err);
/* Swaps the loop's inbox for an empty list of the same room. */
void dispatch_collect(struct dispatch *dispatch, uint32_t loop, struct task_list *mail);
/*
 * For the first loop: goes on from a barrier of hosts, if it is over. Virtual time must not pass
 * what that may set off, so there it waits.
 */
int dispatch_hear(struct dispatch *dispatch, struct error *err);
/* Once the loops have stopped, with `rc`: leaves the epoch together with the other hosts. */
int dispatch_leave(struct dispatch *dispatch, int rc, struct error *err);
/* Ends the epoch early, for every loop. */
void dispatch_halt(struct dispatch *dispatch);
