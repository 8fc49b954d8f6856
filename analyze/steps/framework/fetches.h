/* The times in which a PyTorch trainer got its data, and the backward passes between them. */
#pragma once

#include "../../scan/signs.h"
#include "base/clock.h"

/* A forward pass takes longer than this, and a loop that only fetches less. */
#define FORWARD_LEAST_NS (200 * NS_PER_US)
/* A batch's samples are stacked within this time of the last one, beyond its decoding. */
#define STACKING_NS NS_PER_MS
/* Fewer backward passes than this show no pattern. */
#define LEAST_BACKWARDS 3

struct fetch {
	int64_t start_ns, end_ns;
	int64_t blocked_ns; /* of that: waiting for other threads */
	bool workers;	    /* others read for it */
	bool empty;	    /* it has no sign of data, so the loader may have had no more */
	bool evaluates;	    /* that is known, and it may stand for many batches */
};

struct backward {
	int64_t ns;
	int64_t zeroed_ns, updated_ns; /* the zero_grad before it, and the update after; or 0 */
	/* The first stacking since the last fetch, update or pass, and how many it stacked; or 0.
	 */
	int64_t stacked_ns;
	uint32_t stacked;
	bool after_update; /* the optimizer has stepped since the one before */
};

/* Zeroed but for the first two members, it is ready. Both tables are in the order of time. */
struct trainer_calls {
	const struct census *census;
	uint32_t trainer;
	TABLE(struct backward) backwards;
	TABLE(struct fetch) fetches;
	/* It trains on a DataLoader's fetches, and not on its own reads and waits. */
	bool probed;
	bool began_in_fetch; /* the trace did: it has that fetch's end alone */
};

/* False when memory ran out. */
bool trainer_calls_read(struct trainer_calls *calls);
void trainer_calls_free(struct trainer_calls *calls);

/* The framework's call that a sign is, unless it lies within another of its kind; else -1. */
static inline int sign_outer_call(const struct event *sign)
{
	return sign->flags & FRAMEWORK_NESTED ? -1 : sign_framework_call(sign);
}

static inline struct fetch calls_fetch(const struct trainer_calls *calls, uint64_t place)
{
	return table_get(&calls->fetches, place);
}

static inline struct backward calls_backward(const struct trainer_calls *calls, uint64_t place)
{
	return table_get(&calls->backwards, place);
}

/* From the end of a fetch until the next, which there must be. */
static inline int64_t calls_gap_ns(const struct trainer_calls *calls, uint64_t place)
{
	return calls_fetch(calls, place + 1).start_ns - calls_fetch(calls, place).end_ns;
}
