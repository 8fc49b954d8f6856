/*
 * The one model of an accelerator's queue: a step's work begins once all ranks have their batches
 * and the step before is done, and takes the compute time. Each observation bounds that time.
 */
#pragma once

#include "timing.h"

/* A queue holds about 1,000 launches, and a step makes 60 or more. */
#define QUEUE_MOST_STEPS 16
#define LEAST_SAMPLES 3

/* One step of all ranks, each time by the last of them. */
struct joint_times {
	double begun_ns, ended_ns;
	double wait_ns;	   /* for data, since the step before ended */
	double drained_ns; /* by then the steps before it were done; or 0 */
	bool first;	   /* of its epoch */
	bool plain;	   /* seen to end, with nothing else in it */
	bool finished, awaits_event;
};

struct queue {
	const struct timing *timing;
	const struct census *census;
	TABLE(struct joint_times) steps;
	double last_ns; /* of the trace */
};

struct bounds {
	double least_ns, greatest_ns;
};

static inline bool joint_drains(const struct joint_times *step)
{
	return step->drained_ns && step->drained_ns <= step->ended_ns;
}

/* Of an epoch's first step. */
static inline bool joint_starts_empty(const struct queue *queue, uint64_t step)
{
	return step || !queue->timing->log->mid_epoch;
}

void queue_fill(struct queue *queue);
/* Takes no step to be finished. */
void queue_unfinish(struct queue *queue);
void queue_free(struct queue *queue);
/* What the trainers' synchronizations allow, and the queue's length. */
struct bounds queue_host_bounds(const struct queue *queue);
/*
 * What the GPUs' counters allow; from 0 to infinity where there are none. A compute time under
 * `surely_ns` leaves out enough of their work to matter.
 */
struct bounds queue_counter_bounds(const struct queue *queue, double *surely_ns);
