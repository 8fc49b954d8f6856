/* Reading a thread's signs by time. */
#pragma once

#include "census.h"

/* A place among a thread's signs, which only moves on. */
struct sign_walk {
	const struct thread_facts *thread;
	uint64_t place;
};

/* The next sign that lies between the two times. Those that began earlier are passed over. */
static inline bool sign_walk_next(struct sign_walk *walk, int64_t from_ns, int64_t to_ns,
				  struct event *sign)
{
	while (walk->place < walk->thread->signs.count) {
		*sign = table_get(&walk->thread->signs, walk->place);
		if (event_end_ns(sign) > to_ns)
			return false;
		walk->place++;
		if (sign->start_ns >= from_ns)
			return true;
	}
	return false;
}

/* Moves to the first sign that ends after a time. */
static inline void sign_walk_seek(struct sign_walk *walk, int64_t ns)
{
	walk->place = thread_place_after(walk->thread, walk->place, ns);
}

static inline bool sign_is_span(const struct event *sign, enum mark mark)
{
	return sign->kind == EVENT_MARK && sign->flags == mark;
}

/* The call of a framework that it is, or -1. */
static inline int sign_framework_call(const struct event *sign)
{
	return sign->kind == EVENT_FRAMEWORK ? sign->flags & FRAMEWORK_CALL_MASK : -1;
}

/* How many tensors it stacked. */
static inline uint32_t stack_length(const struct event *sign)
{
	return min(sign->length, (uint64_t)INT32_MAX);
}

/* Until it was woken. For the rest, it wanted a core. */
static inline int64_t wait_asleep_ns(const struct event *wait)
{
	return (int64_t)min(wait->length, (uint64_t)wait->duration_ns);
}

static inline bool sign_sleeps(const struct event *sign)
{
	return sign->kind == EVENT_WAIT && sign->flags == WAIT_SLEEP;
}

/* A wait that the network ended, or a thread that uses it, or another process by a lock. */
static inline bool sign_waits_for_ranks(const struct census *census, const struct event *sign)
{
	if (sign->kind == EVENT_RECEIVE)
		return sign->flags & CHANNEL_NETWORK;
	if (sign->kind != EVENT_WAIT || !sign->object)
		return false;
	return census->threads.items[sign->object].networks ||
	       census_process(census, sign->object) != census_process(census, sign->thread);
}
