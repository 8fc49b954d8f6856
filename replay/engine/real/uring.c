/* The io_uring engine: reads and writes that need no thread go through a ring. */
#include "uring.h"

#include <liburing.h>
#include <poll.h>
#include <sys/eventfd.h>

#define SUBMISSION_ENTRIES 256U
/* In larger batches, requests travel as a convoy and the drive idles while the next one forms. */
#define SUBMISSION_BATCH 2U

struct uring {
	struct real_engine real;
	struct io_uring ring;
	int wakeup_fd; /* never read: each write to it makes the ring's poll complete once more */
	bool listens;
};

/* After the errors that are passed over, the entries stay in the ring for the next try. */
static void uring_check(struct uring *uring, int rc)
{
	if (rc < 0 && rc != -ETIME && rc != -EINTR && rc != -EAGAIN && rc != -EBUSY)
		uring->real.failure = rc;
}

static struct io_uring_sqe *uring_entry(struct uring *uring)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&uring->ring);

	if (sqe)
		return sqe;
	uring_check(uring, io_uring_submit(&uring->ring));
	sqe = io_uring_get_sqe(&uring->ring);
	if (!sqe && !uring->real.failure)
		uring->real.failure = -EAGAIN;
	return sqe;
}

static void uring_transfer(struct real_engine *real, struct io_task *task, void *buffer,
			   int rw_flags)
{
	struct uring *uring = (struct uring *)real;
	struct io_uring_sqe *sqe = uring_entry(uring);

	if (!sqe)
		return;
	io_uring_prep_rw(task->writes ? IORING_OP_WRITE : IORING_OP_READ, sqe, task->fd, buffer,
			 task->piece_bytes, task->at);
	sqe->rw_flags = rw_flags;
	io_uring_sqe_set_data(sqe, task);
	if (io_uring_sq_ready(&uring->ring) >= SUBMISSION_BATCH)
		uring_check(uring, io_uring_submit(&uring->ring));
}

static void uring_reap(struct uring *uring)
{
	struct io_uring_cqe *cqe;

	while (!io_uring_peek_cqe(&uring->ring, &cqe)) {
		struct io_task *task = io_uring_cqe_get_data(cqe);
		int result = cqe->res;

		if (!task)
			uring->listens = cqe->flags & IORING_CQE_F_MORE;
		io_uring_cqe_seen(&uring->ring, cqe);
		if (task)
			task->resume(&uring->real, task, result);
		else if (result != -ECANCELED)
			uring_check(uring, result);
	}
}

static void uring_poll(struct real_engine *real)
{
	struct uring *uring = (struct uring *)real;

	/* A completion may queue the next piece of its request. */
	do {
		if (io_uring_sq_ready(&uring->ring))
			uring_check(uring, io_uring_submit(&uring->ring));
		uring_reap(uring);
	} while (io_uring_sq_ready(&uring->ring) && !real->failure);
}

static bool uring_sleep(struct real_engine *real, int64_t until_ns)
{
	struct uring *uring = (struct uring *)real;
	int64_t left_ns = max(until_ns - clock_now_ns(), 0);
	struct __kernel_timespec left = { left_ns / NS_PER_S, left_ns % NS_PER_S };
	struct io_uring_sqe *sqe;
	struct io_uring_cqe *cqe;
	int rc;

	if (!uring->listens) {
		if ((sqe = uring_entry(uring))) {
			io_uring_prep_poll_multishot(sqe, uring->wakeup_fd, POLLIN);
			io_uring_sqe_set_data(sqe, NULL);
			uring->listens = true;
		}
		return true;
	}
	rc = io_uring_wait_cqe_timeout(&uring->ring, &cqe, until_ns == INT64_MAX ? NULL : &left);
	uring_check(uring, rc);
	return rc != -EINTR && rc != -ETIME;
}

static void uring_nudge(struct real_engine *real)
{
	eventfd_write(((struct uring *)real)->wakeup_fd, 1);
}

static void uring_close(struct real_engine *real)
{
	struct uring *uring = (struct uring *)real;

	io_uring_queue_exit(&uring->ring);
	close(uring->wakeup_fd);
}

/* A filter may allow a ring to be made and deny its use. */
static int uring_make_ring(struct io_uring *ring, uint32_t requests)
{
	struct io_uring_params params = {
		.flags = IORING_SETUP_CQSIZE | IORING_SETUP_CLAMP,
		.cq_entries = min(requests, UINT32_MAX / 2) + SUBMISSION_ENTRIES,
	};
	unsigned threads[2] = { params.cq_entries, 0 };
	int rc = io_uring_queue_init_params(SUBMISSION_ENTRIES, ring, &params);

	if (rc < 0)
		return rc;
	/* By default four calls a CPU may block at once, and more lanes would queue behind them. */
	rc = io_uring_register_iowq_max_workers(ring, threads);
	if (rc >= 0)
		rc = io_uring_get_events(ring);
	if (rc < 0)
		io_uring_queue_exit(ring);
	return rc;
}

static int uring_open(struct real_engine *real, const struct engine_setup *setup, struct error *err)
{
	struct uring *uring = (struct uring *)real;
	AUTO_FD int wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	int rc;

	if (wakeup_fd < 0)
		return fail(err, errno, "cannot make an eventfd: %m");
	rc = uring_make_ring(&uring->ring, setup->requests);
	if (rc == -EPERM || rc == -EACCES || rc == -ENOSYS)
		return fail(
			err, -rc,
			"io_uring is denied or missing here (%m); use --engine threads, set the "
			"sysctl kernel.io_uring_disabled to 0, or in a container allow io_uring "
			"in its seccomp profile");
	if (rc < 0)
		return fail(
			err, -rc,
			"cannot set up io_uring: %m; it needs Linux 5.15, so use --engine threads");
	uring->wakeup_fd = take_fd(&wakeup_fd);
	return 0;
}

const struct backend backend_uring = {
	.name = "io_uring",
	.size_bytes = sizeof(struct uring),
	.open = uring_open,
	.transfer = uring_transfer,
	.poll = uring_poll,
	.sleep = uring_sleep,
	.nudge = uring_nudge,
	.close = uring_close,
};
