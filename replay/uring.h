/*
 * The parts of the io_uring engine. A call that cannot block is made on the spot, because a
 * hand-off to the kernel's threads would cost more than the call did in the job. The rest go
 * through the ring, so that they stall their own lane alone.
 */
#pragma once

#include <liburing.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/vector.h"
#include "engines.h"
#include "open_files.h"
#include "request_queue.h"
#include "store.h"

#define URING_OP_FTRUNCATE 55 /* Linux 6.9 */

struct uring;

/* The engine's side of a request. */
struct task {
	struct request *request;
	struct workload_file traits;
	struct open_file *file; /* that it uses, or NULL */
	void (*resume)(struct uring *uring, struct task *task, int result);
	/* While its open is in the ring: the tasks that wait for that file, linked by `next`. */
	struct task *next, *last;
	/* A transfer: the range that is left, and the size of the piece in the ring. */
	uint64_t at, end, piece_bytes;
	void *buffer;  /* its own, or NULL */
	int folder_fd; /* during an unlink */
	struct open_how how;
	struct store_name name;
};

struct uring {
	struct engine engine;
	struct io_uring ring;
	struct engine_folder folder;
	const struct workload *workload;
	struct task *tasks;    /* by slot */
	struct task **openers; /* by open file: the task that is opening it */
	struct open_files files;
	struct request_queue done;
	struct request_queue starved; /* waiting for a descriptor */
	uint32_t unfinished, stray_closes;
	int failure; /* of the ring itself: a negative errno */
	int wake_fd;
	int no_atime; /* O_NOATIME, until it is refused */
	bool has_ring, has_truncate, sharp_timers, wake_armed, lacks_nowait;

	size_t buffer_bytes;
	void *sink; /* what all reads land in */
	VECTOR(void *) spare_buffers;
	struct iovec vectors[IOV_MAX];
	struct statx ignored_stat;
};

/* What completions carry, when it is not a task. */
enum {
	URING_WAKE = 1,
	URING_STRAY_CLOSE
};

/* engine_uring.c */
/* Puts a call in the ring. `resume` is given its result. */
void uring_send(struct uring *uring, struct task *task, struct io_uring_sqe *sqe,
		void (*resume)(struct uring *uring, struct task *task, int result));
void uring_push(struct uring *uring, const struct io_uring_sqe *sqe);
void uring_submit(struct uring *uring);
void uring_finish(struct uring *uring, struct task *task, int64_t result);
/* A `resume` for calls whose result is the request's. */
void uring_finish_call(struct uring *uring, struct task *task, int result);

/* uring_files.c */
/* Gives the task its lane's open file, opening it if need be, and then calls uring_perform(). */
void uring_with_file(struct uring *uring, struct task *task);
void uring_close_file(struct uring *uring, struct task *task);
void uring_release_file(struct uring *uring, struct open_file *file);
/* Opens the task's file now. Gives -EAGAIN where that could block. */
int uring_open_cached(struct uring *uring, struct task *task, int flags);

/* uring_calls.c */
void uring_start(struct uring *uring, struct task *task);
void uring_perform(struct uring *uring, struct task *task);

/* uring_transfer.c */
bool uring_buffers_init(struct uring *uring, const struct engine_setup *setup);
void uring_buffers_free(struct uring *uring);
void uring_transfer(struct uring *uring, struct task *task);
