/*
 * An operation as the real engines, io_uring and threads, carry it out in system calls. A call that
 * cannot wait for the drive is made on the spot, because a hand-off would cost more than the call
 * did in the job. The rest go to the pool or the ring, so that they stall their own lane alone.
 */
#pragma once

#include <fcntl.h>

#include "../../store/store.h"
#include "../engines.h"
#include "../open_files.h"
#include "../request_queue.h"
#include "base/arith.h"
#include "base/vector.h"
#include "mappings.h"
#include "pool.h"

/* Closes that no request waits for. They hold descriptors beyond the table's, so they are few. */
#define MOST_STRAY_CLOSES 16

struct real_engine;
struct io_task;

typedef void task_step(struct real_engine *real, struct io_task *task);

/* The engine's side of a request. */
struct io_task {
	struct pool_job job;
	struct real_engine *real;
	struct request *request;
	struct workload_file traits;
	struct open_file *file; /* that it uses, or NULL */
	int fd;			/* that it uses or closes */
	/* While it is with the pool or the ring. */
	int64_t (*call)(struct io_task *task);
	void (*resume)(struct real_engine *real, struct io_task *task, int64_t result);
	int64_t sent_ns;
	bool drive_started; /* the drive works on it during the hand-off, so that counts */
	/* While it opens a file: with which flags, and the tasks that wait, linked by `next`. */
	int open_flags;
	struct io_task *next, *last;
	task_step *when_open;
	/* A transfer or a fault: its range, how far it has come, and the piece under way. */
	uint64_t start, at, end, piece_bytes;
	bool direct, writes;
	void *buffer; /* its own, or NULL */
	struct mapping *mapping, *displaced;
};

/* What differs between the engines. */
struct backend {
	const char *name;
	size_t size_bytes; /* of its own struct, which begins with a struct real_engine */
	int (*open)(struct real_engine *real, const struct engine_setup *setup, struct error *err);
	/* Starts a task's piece, and later calls its `resume`. NULL where the pool does so too. */
	void (*transfer)(struct real_engine *real, struct io_task *task, void *buffer,
			 int rw_flags);
	/* Submits those, and resumes the ones that have ended. NULL likewise. */
	void (*poll)(struct real_engine *real);
	/* Until a transfer ends or a nudge comes. False when the time came, or a signal. */
	bool (*sleep)(struct real_engine *real, int64_t until_ns);
	void (*nudge)(struct real_engine *real); /* from any thread */
	void (*close)(struct real_engine *real); /* only after an `open` that succeeded */
};

struct real_engine {
	struct engine engine;
	struct engine_calls calls;
	const struct backend *backend;
	struct engine_folder folder;
	const struct workload *workload;
	struct io_task *tasks;	  /* by slot */
	struct io_task **openers; /* by open file: the task that is opening it */
	struct io_task strays[MOST_STRAY_CLOSES];
	struct open_files files;
	struct shared_fds *shared;
	struct mappings mappings;
	struct pool pool;
	struct request_queue done;
	struct request_queue starved; /* waiting for a descriptor */
	uint32_t unfinished, pooled;
	int failure;  /* of the backend itself: a negative errno */
	int no_atime; /* O_NOATIME, until it is refused */
	bool alone;   /* it never has two requests at once */
	bool direct, sharp_timers, lacks_nowait, lacks_openat2;
	atomic_bool asleep, woken;

	size_t buffer_bytes;
	void *(*make_buffer)(size_t size_bytes);
	void *sink; /* what reads land in, unless something checks them there */
	VECTOR(void *) spare_buffers;
};

static inline int64_t real_errno(int64_t rc)
{
	return rc < 0 ? -errno : rc;
}

static inline bool task_is_block(const struct io_task *task)
{
	return task->request->op.kind >= EVENT_BLOCK_READ;
}

static inline bool task_size_is_fixed(const struct io_task *task)
{
	return task->traits.existed && !task->traits.written;
}

/* Whether the job's changes to a mapping reached the file. Private copies are not made. */
static inline bool task_maps_for_writing(const struct io_task *task)
{
	const struct op *op = &task->request->op;

	if (op->kind == EVENT_MAP)
		return (op->flags & MAP_FOR_WRITING) && (op->flags & MAP_FOR_SHARING);
	return op->kind == EVENT_FAULT && (op->flags & FAULT_WRITE) && task->traits.written;
}

/*
 * Makes `call` on a thread of the pool, where it may change nothing but its task. `resume` is then
 * given its result on the loop's thread.
 */
void real_send(struct real_engine *real, struct io_task *task,
	       int64_t (*call)(struct io_task *task),
	       void (*resume)(struct real_engine *real, struct io_task *task, int64_t result));
void real_finish(struct real_engine *real, struct io_task *task, int64_t result);
/* Closing a written file may flush it, and on a network any close may ask the server. */
bool real_close_may_block(const struct real_engine *real, int flags);
void real_release_file(struct real_engine *real, struct open_file *file);
int64_t task_close(struct io_task *task);
/* By the file's name. It may block. */
int64_t task_file_bytes(struct io_task *task);
