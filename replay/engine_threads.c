/* The threads engine: plain system calls, of which all that may block are made by the pool. */
#include <semaphore.h>

#include "caller.h"

struct threads {
	struct caller caller;
	sem_t bell;
};

static int threads_open(struct caller *caller, const struct engine_setup *setup, struct error *err)
{
	(void)setup;
	if (sem_init(&((struct threads *)caller)->bell, 0, 0))
		return fail(err, errno, "cannot make a semaphore: %m");
	return 0;
}

static bool threads_sleep(struct caller *caller, int64_t until_ns)
{
	struct timespec until = { until_ns / NS_PER_S, until_ns % NS_PER_S };

	return !sem_clockwait(&((struct threads *)caller)->bell, CLOCK_MONOTONIC, &until);
}

static void threads_nudge(struct caller *caller)
{
	sem_post(&((struct threads *)caller)->bell);
}

static void threads_close(struct caller *caller)
{
	sem_destroy(&((struct threads *)caller)->bell);
}

const struct carrier carrier_threads = {
	.calls = CALLER_CALLS("threads"),
	.size_bytes = sizeof(struct threads),
	.open = threads_open,
	.sleep = threads_sleep,
	.nudge = threads_nudge,
	.close = threads_close,
};
