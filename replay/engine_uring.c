/* The io_uring engine: its ring, its waits and its life. */
#include <poll.h>
#include <sys/eventfd.h>

#include "base/arith.h"
#include "uring.h"

#define SUBMISSION_ENTRIES 256U

void uring_submit(struct uring *uring)
{
	int rc = io_uring_submit(&uring->ring);

	/* After these three the entries stay in the ring, for the next try. */
	if (rc < 0 && rc != -EINTR && rc != -EAGAIN && rc != -EBUSY)
		uring->failure = rc;
}

void uring_push(struct uring *uring, const struct io_uring_sqe *sqe)
{
	struct io_uring_sqe *entry = io_uring_get_sqe(&uring->ring);

	if (!entry) {
		uring_submit(uring);
		entry = io_uring_get_sqe(&uring->ring);
	}
	if (entry)
		*entry = *sqe;
	else if (!uring->failure)
		uring->failure = -EAGAIN;
}

void uring_send(struct uring *uring, struct task *task, struct io_uring_sqe *sqe,
		void (*resume)(struct uring *uring, struct task *task, int result))
{
	task->resume = resume;
	io_uring_sqe_set_data(sqe, task);
	uring_push(uring, sqe);
}

void uring_finish(struct uring *uring, struct task *task, int64_t result)
{
	task->request->result = result;
	task->request->done_ns = clock_now_ns();
	if (task->file)
		uring_release_file(uring, take_pointer(&task->file));
	uring->unfinished--;
	request_queue_push(&uring->done, task->request);
}

void uring_finish_call(struct uring *uring, struct task *task, int result)
{
	uring_finish(uring, task, result);
}

static int uring_queue(struct engine *engine, struct request *request, struct error *err)
{
	struct uring *uring = (struct uring *)engine;
	struct task *task = &uring->tasks[request->slot];

	(void)err;
	task->request = request;
	uring->unfinished++;
	uring_start(uring, task);
	return 0;
}

/* Handles the completions that are there, and says whether one was a wake. */
static bool uring_reap(struct uring *uring)
{
	struct io_uring_cqe *cqe;
	bool woken = false;

	while (!io_uring_peek_cqe(&uring->ring, &cqe)) {
		uint64_t tag = cqe->user_data;
		int result = cqe->res;

		io_uring_cqe_seen(&uring->ring, cqe);
		if (tag == URING_WAKE) {
			eventfd_read(uring->wake_fd, &(eventfd_t){ 0 });
			uring->wake_armed = false;
			woken = true;
		} else if (tag == URING_STRAY_CLOSE) {
			uring->stray_closes--;
		} else {
			struct task *task = (struct task *)(uintptr_t)tag;

			task->resume(uring, task, result);
		}
	}
	for (size_t left = uring->starved.count; left; left--) {
		if (!open_files_have_room(&uring->files) && TAILQ_EMPTY(&uring->files.idle))
			break;
		uring_with_file(uring, &uring->tasks[request_queue_pop(&uring->starved)->slot]);
	}
	return woken;
}

/* False when the time came, or a signal. */
static bool uring_sleep(struct uring *uring, int64_t until_ns)
{
	struct __kernel_timespec left;
	struct io_uring_cqe *cqe;
	int64_t left_ns;
	int rc;

	engine_sharpen_timers(&uring->sharp_timers);
	if (!uring->wake_armed) {
		struct io_uring_sqe sqe = { 0 };

		io_uring_prep_poll_add(&sqe, uring->wake_fd, POLLIN);
		io_uring_sqe_set_data64(&sqe, URING_WAKE);
		uring_push(uring, &sqe);
		uring->wake_armed = true;
		return true;
	}
	left_ns = until_ns - clock_now_ns();
	left = (struct __kernel_timespec){ left_ns / NS_PER_S, left_ns % NS_PER_S };
	if (left_ns <= 0)
		return false;
	rc = io_uring_wait_cqe_timeout(&uring->ring, &cqe, until_ns == INT64_MAX ? NULL : &left);
	if (rc < 0 && rc != -ETIME && rc != -EINTR && rc != -EAGAIN && rc != -EBUSY)
		uring->failure = rc;
	return rc != -EINTR;
}

static int uring_wait(struct engine *engine, int64_t until_ns, struct request **done, int capacity,
		      struct error *err)
{
	struct uring *uring = (struct uring *)engine;
	bool ended = false;

	for (;;) {
		/* A completion may queue the next call of its request. */
		do {
			if (io_uring_sq_ready(&uring->ring))
				uring_submit(uring);
			ended |= uring_reap(uring);
		} while (io_uring_sq_ready(&uring->ring) && !uring->failure);
		if (uring->failure)
			return fail(err, -uring->failure, "io_uring failed: %m");
		if (ended || uring->done.count)
			return request_queue_take(&uring->done, done, capacity);
		ended = !uring_sleep(uring, until_ns);
	}
}

static void uring_wake(struct engine *engine)
{
	eventfd_write(((struct uring *)engine)->wake_fd, 1);
}

static void uring_rest(struct engine *engine)
{
	open_files_close_all(&((struct uring *)engine)->files);
}

static void uring_close(struct engine *engine)
{
	struct uring *uring = (struct uring *)engine;
	struct request *done;
	struct error err;

	while ((uring->unfinished || uring->stray_closes) && !uring->failure)
		uring_wait(engine, uring->unfinished ? INT64_MAX : clock_now_ns() + NS_PER_MS,
			   &done, 1, &err);
	/* The kernel may still write to the memory of a ring that failed, so that is never freed.
	 */
	if (uring->has_ring)
		io_uring_queue_exit(&uring->ring);
	open_files_free(&uring->files);
	cleanup_fd(&uring->wake_fd);
	if (uring->unfinished)
		return;
	uring_buffers_free(uring);
	request_queue_free(&uring->done);
	request_queue_free(&uring->starved);
	free(uring->openers);
	free(uring->tasks);
	free(uring);
}

static const struct engine_calls uring_calls = {
	.name = "io_uring",
	.now_ns = engine_real_now_ns,
	.queue = uring_queue,
	.wait = uring_wait,
	.wake = uring_wake,
	.rest = uring_rest,
	.close = uring_close,
};

static int uring_open_ring(struct uring *uring, uint32_t requests, struct error *err)
{
	struct io_uring_params params = {
		.flags = IORING_SETUP_CQSIZE | IORING_SETUP_CLAMP,
		.cq_entries = min(requests, UINT32_MAX / 2) + SUBMISSION_ENTRIES,
	};
	unsigned threads[2] = { params.cq_entries, 0 };
	int rc = io_uring_queue_init_params(SUBMISSION_ENTRIES, &uring->ring, &params);
	struct io_uring_probe *probe;

	if (rc == -EPERM || rc == -EACCES || rc == -ENOSYS)
		return fail(
			err, -rc,
			"io_uring is denied or missing here (%m); set the sysctl "
			"kernel.io_uring_disabled to 0, or in a container allow io_uring in its "
			"seccomp profile");
	if (rc < 0)
		return fail(err, -rc, "cannot set up io_uring: %m; it needs Linux 5.14 or later");
	uring->has_ring = true;
	/* By default four calls a CPU may block at once, and further lanes would queue behind them.
	 */
	io_uring_register_iowq_max_workers(&uring->ring, threads);
	probe = io_uring_get_probe_ring(&uring->ring);
	uring->has_truncate = probe && io_uring_opcode_supported(probe, URING_OP_FTRUNCATE);
	io_uring_free_probe(probe);
	uring->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return uring->wake_fd < 0 ? fail(err, errno, "cannot make an eventfd: %m") : 0;
}

static bool uring_allocate(struct uring *uring, const struct engine_setup *setup)
{
	if (!open_files_init(&uring->files, setup, uring->folder.fd))
		return false;
	uring->tasks = calloc((size_t)setup->requests + 1, sizeof(*uring->tasks));
	uring->openers = calloc(uring->files.capacity, sizeof(struct task *));
	return uring->tasks && uring->openers && request_queue_init(&uring->done, setup) &&
	       request_queue_init(&uring->starved, setup) && uring_buffers_init(uring, setup);
}

int engine_uring_open(const struct engine_folder *folder, const struct engine_setup *setup,
		      struct engine **engine, struct error *err)
{
	struct uring *uring = calloc(1, sizeof(*uring));
	int rc;

	if (!uring)
		return fail_memory(err);
	uring->engine.calls = &uring_calls;
	uring->folder = *folder;
	uring->workload = setup->workload;
	uring->no_atime = O_NOATIME;
	uring->wake_fd = -1;
	rc = uring_allocate(uring, setup) ? uring_open_ring(uring, setup->requests, err)
					  : fail_memory(err);
	if (rc)
		uring_close(&uring->engine);
	else
		*engine = &uring->engine;
	return rc;
}
