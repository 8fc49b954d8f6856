/* The interpreter's lock, known as a futex that both the trainer and another thread wait on. */
#pragma once

#include "census.h"

/* A waiter asks for the lock again after 5 ms. */
#define LOCK_TURN_MOST_NS (6 * NS_PER_MS)

/* Adds the futexes that a thread waited on. False when memory ran out. */
bool lock_gather(struct map *futexes, const struct thread_facts *trainer);
/* Whether a sign is a wait on one of those, no longer than a turn of the interpreter's lock. */
bool lock_is_awaited(const struct map *futexes, const struct event *sign);
/* 1 if the thread runs the trainer's interpreter too, 0 if not, or -1 when memory ran out. */
int lock_is_shared(const struct thread_facts *trainer, const struct thread_facts *thread);
/* A sleep stands for work; so does a wait for `locks`. Others are for a buffer or a task. */
bool sign_holds_back(const struct event *sign, const struct map *locks);
/*
 * The time that a thread was not held back between two times; with `at_once`, only until it first
 * was. Moves *place past the signs before the second time.
 */
int64_t thread_busy_ns(const struct thread_facts *thread, uint64_t *place, int64_t from_ns,
		       int64_t to_ns, bool at_once, const struct map *locks);
