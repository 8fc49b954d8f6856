/* Threads for calls that may block. One thread owns the pool, and alone calls these functions. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct pool_job {
	int64_t (*call)(struct pool_job *job);
	/* Set by the pool. Where no thread could be made, the result is a negative errno. */
	int64_t result, start_ns, end_ns;
	struct pool_worker *worker;
	struct pool_job *next;
	STAILQ_ENTRY(pool_job) waiting;
};

struct pool {
	/* Called on a worker's thread, after its job has ended. */
	void (*notify)(void *context);
	void *context;
	struct pool_job *_Atomic ended; /* the latest first */
	struct pool_job *taken;		/* from `ended`, the earliest first */
	struct pool_worker *all, *idle;
	STAILQ_HEAD(, pool_job) backlog; /* only once the host refuses more threads */
};

void pool_init(struct pool *pool, void (*notify)(void *context), void *context);
/* Starts the job at once, on a new thread if none is idle. */
void pool_send(struct pool *pool, struct pool_job *job);
/* The next job that has ended, or NULL. */
struct pool_job *pool_take(struct pool *pool);
/* Waits for the calls under way, and ends the threads. */
void pool_free(struct pool *pool);

static inline bool pool_has_ended(struct pool *pool)
{
	return pool->taken || atomic_load(&pool->ended);
}
