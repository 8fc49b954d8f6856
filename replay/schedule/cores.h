/*
 * The job's cores on one host, for which its lanes and trainers take turns. They are a model, so
 * the replayer's own host may have more or fewer. Times are from the start of the epoch.
 */
#pragma once

#include <pthread.h>

#include "base/heap.h"

/* Work that takes cores from the lanes. Nothing waits for it, and it is dropped at its end. */
struct trainer_work {
	int64_t left_ns, end_ns;
};

struct cores {
	pthread_mutex_t lock;
	double count;
	double load;	   /* a core's time that goes with a lane's work, over that work */
	int64_t turn_ns;   /* on a core */
	struct heap free;  /* when each is */
	struct heap ready; /* the trainers' work, by when it next wants a core */
	VECTOR(struct trainer_work) works;
	VECTOR(uint64_t) vacant; /* among those */
	double trainers_ns;	 /* spent on them, and not yet in `perfect_ns` */
	/* With a perfect drive: */
	int64_t perfect_ns;	 /* the soonest that the work so far could be done */
	int64_t perfect_idle_ns; /* for how long they had none until then */
	int64_t perfect_woke_ns; /* and when they last had none */
};

/* A lane's turn: so much work, once it has waited. */
struct turn {
	int64_t wait_ns, work_ns;
};

/* Each of these three is false when memory ran out. `step_ns` is a usual step's length. */
bool cores_init(struct cores *cores, double count, double load, int64_t step_ns);
bool cores_begin_epoch(struct cores *cores);
/* A trainer wants so many cores, on average, for the length of a step. */
bool cores_add_step(struct cores *cores, int64_t start_ns, int64_t length_ns, double wanted);
/* Lanes must come in the order of their times, or nearly. `whole_ns` is all the work at hand. */
struct turn cores_take_turn(struct cores *cores, int64_t now_ns, int64_t whole_ns);
/* With a perfect drive: the soonest that a task can end, given when it began and its work. */
int64_t cores_perfect_end_ns(struct cores *cores, int64_t start_ns, int64_t work_ns);
void cores_free(struct cores *cores);
