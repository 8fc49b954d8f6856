/* The threads engine: plain system calls, of which all that may block are made by the pool. */
#include "threads.h"

#include <semaphore.h>

struct threads {
	struct real_engine real;
	sem_t wakeup;
};

static int threads_open(struct real_engine *real, const struct engine_setup *setup,
			struct error *err)
{
	(void)setup;
	if (sem_init(&((struct threads *)real)->wakeup, 0, 0))
		return fail(err, errno, "cannot make a semaphore: %m");
	return 0;
}

static bool threads_sleep(struct real_engine *real, int64_t until_ns)
{
	struct timespec until = { until_ns / NS_PER_S, until_ns % NS_PER_S };

	return !sem_clockwait(&((struct threads *)real)->wakeup, CLOCK_MONOTONIC, &until);
}

static void threads_nudge(struct real_engine *real)
{
	sem_post(&((struct threads *)real)->wakeup);
}

static void threads_close(struct real_engine *real)
{
	sem_destroy(&((struct threads *)real)->wakeup);
}

const struct backend backend_threads = {
	.name = "threads",
	.size_bytes = sizeof(struct threads),
	.open = threads_open,
	.sleep = threads_sleep,
	.nudge = threads_nudge,
	.close = threads_close,
};
