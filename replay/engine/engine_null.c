/* The null engine: a perfect drive, in real time. */
#include <poll.h>
#include <sys/eventfd.h>

#include "engines.h"
#include "request_queue.h"

struct null {
	struct engine engine;
	struct request_queue done;
	int wake_fd;
	bool sharp_timers;
};

static int null_queue(struct engine *engine, struct request *request, struct error *err)
{
	(void)err;
	request->result = engine_job_bytes(&request->op);
	request->issued_ns = request->done_ns = clock_now_ns();
	request_queue_push(&((struct null *)engine)->done, request);
	return 0;
}

static int null_wait(struct engine *engine, int64_t until_ns, struct request **done, int capacity,
		     struct error *err)
{
	struct null *null = (struct null *)engine;
	struct pollfd wake = { .fd = null->wake_fd, .events = POLLIN };
	eventfd_t wakes;
	int64_t left_ns;

	if (null->done.count)
		return request_queue_take(&null->done, done, capacity);
	engine_sharpen_timers(&null->sharp_timers);
	while ((left_ns = until_ns - clock_now_ns()) > 0) {
		/* Whatever the timer slack, ppoll may be late by up to 0.5% of its timeout. */
		int64_t sleep_ns = left_ns > NS_PER_MS ? left_ns - left_ns / 128 : left_ns;
		struct timespec timeout = { sleep_ns / NS_PER_S, sleep_ns % NS_PER_S };
		int ready = ppoll(&wake, 1, &timeout, NULL);

		if (ready < 0)
			return errno == EINTR ? 0 : fail(err, errno, "cannot wait: %m");
		if (ready) {
			eventfd_read(null->wake_fd, &wakes);
			break;
		}
	}
	return 0;
}

static void null_wake(struct engine *engine)
{
	eventfd_write(((struct null *)engine)->wake_fd, 1);
}

static void null_rest(struct engine *engine)
{
	(void)engine;
}

static void null_close(struct engine *engine)
{
	struct null *null = (struct null *)engine;

	request_queue_free(&null->done);
	close(null->wake_fd);
	free(null);
}

static const struct engine_calls null_calls = {
	.name = "null",
	.now_ns = engine_real_now_ns,
	.queue = null_queue,
	.wait = null_wait,
	.wake = null_wake,
	.rest = null_rest,
	.close = null_close,
};

int engine_null_open(const struct engine_setup *setup, struct engine **engine, struct error *err)
{
	AUTO_FD int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	AUTO_FREE struct null *null = NULL;

	if (wake_fd < 0)
		return fail(err, errno, "cannot make an eventfd: %m");
	null = calloc(1, sizeof(*null));
	if (!null || !request_queue_init(&null->done, setup))
		return fail_memory(err);
	null->engine.calls = &null_calls;
	null->wake_fd = take_fd(&wake_fd);
	*engine = &take_pointer(&null)->engine;
	return 0;
}
