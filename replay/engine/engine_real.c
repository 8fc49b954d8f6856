/* The life and the waits of the engines that make real calls, and the choice between them. */
#include <string.h>
#include <sys/syscall.h>

#include "real/calls.h"
#include "real/files.h"
#include "real/threads.h"
#include "real/transfer.h"
#include "real/uring.h"

/* In the order of preference. */
static const struct backend *const backends[] = { &backend_uring, &backend_threads };

const char *engine_drive_name(size_t index)
{
	return index < COUNT_OF(backends) ? backends[index]->name : NULL;
}

static int real_queue(struct engine *engine, struct request *request, struct error *err)
{
	struct real_engine *real = (struct real_engine *)engine;
	struct io_task *task = &real->tasks[request->slot];

	(void)err;
	task->real = real;
	task->request = request;
	task->drive_started = false;
	real->unfinished++;
	real_start(real, task);
	return 0;
}

/* The hand-offs there and back move the request's start, so they show as lateness. */
static void real_resume_pooled(struct real_engine *real, struct io_task *task)
{
	int64_t start_ns = task->drive_started ? task->sent_ns : task->job.start_ns;

	real->pooled--;
	if (task->request)
		task->request->issued_ns +=
			clock_now_ns() - task->sent_ns - (task->job.end_ns - start_ns);
	task->resume(real, task, task->job.result);
}

static void real_reap(struct real_engine *real)
{
	struct pool_job *job;

	while (real->pooled && (job = pool_take(&real->pool)))
		real_resume_pooled(real, (struct io_task *)job);
	if (real->backend->poll)
		real->backend->poll(real);
}

/* Says whether any request went on. */
static bool real_feed_starved(struct real_engine *real)
{
	size_t before = real->starved.count;

	for (size_t left = before; left; left--) {
		struct io_task *task;

		if (!open_files_have_room(&real->files) && TAILQ_EMPTY(&real->files.idle))
			break;
		task = &real->tasks[request_queue_pop(&real->starved)->slot];
		real_with_file(real, task, task->when_open);
	}
	return real->starved.count < before;
}

/* A system call is spent on this only when the loop sleeps. */
static void real_notify(void *context)
{
	struct real_engine *real = context;

	if (atomic_exchange(&real->asleep, false))
		real->backend->nudge(real);
}

/* False when the time came, or a signal. */
static bool real_sleep(struct real_engine *real, int64_t until_ns)
{
	bool goes_on = true;

	engine_sharpen_timers(&real->sharp_timers);
	if (until_ns <= clock_now_ns())
		return false;
	atomic_store(&real->asleep, true);
	if (!pool_has_ended(&real->pool) && !atomic_load(&real->woken))
		goes_on = real->backend->sleep(real, until_ns);
	atomic_store(&real->asleep, false);
	return goes_on;
}

static int real_wait(struct engine *engine, int64_t until_ns, struct request **done, int capacity,
		     struct error *err)
{
	struct real_engine *real = (struct real_engine *)engine;
	bool ended = false;

	/* Cached reads end as they are queued, and leave nothing to reap. */
	if (real->done.count && !real->unfinished && !real->pooled)
		return request_queue_take(&real->done, done, capacity);
	for (;;) {
		do
			real_reap(real);
		while (real_feed_starved(real));
		if (real->failure)
			return fail(err, -real->failure, "%s failed: %m", engine->calls->name);
		ended |= atomic_load(&real->woken) && atomic_exchange(&real->woken, false);
		if (ended || real->done.count)
			return request_queue_take(&real->done, done, capacity);
		ended = !real_sleep(real, until_ns);
	}
}

static void real_wake(struct engine *engine)
{
	struct real_engine *real = (struct real_engine *)engine;

	atomic_store(&real->woken, true);
	real_notify(real);
}

static void real_rest(struct engine *engine)
{
	struct real_engine *real = (struct real_engine *)engine;

	mappings_clear(&real->mappings);
	open_files_close_all(&real->files);
}

static void real_free(struct real_engine *real)
{
	mappings_clear(&real->mappings);
	open_files_free(&real->files);
	/* The kernel may still write to the memory of a ring that failed, so that is kept. */
	if (real->unfinished)
		return;
	real_buffers_free(real);
	request_queue_free(&real->done);
	request_queue_free(&real->starved);
	free(real->openers);
	free(real->tasks);
	free(real);
}

static void real_close(struct engine *engine)
{
	struct real_engine *real = (struct real_engine *)engine;
	struct request *done;
	struct error err;

	while (real->unfinished && !real->failure)
		real_wait(engine, INT64_MAX, &done, 1, &err);
	/* A stray close may be waiting for a thread. */
	while (real->pooled && !real->failure)
		real_wait(engine, clock_now_ns() + NS_PER_MS, &done, 1, &err);
	pool_free(&real->pool);
	real->backend->close(real);
	real_free(real);
}

static bool real_allocate(struct real_engine *real, const struct engine_setup *setup)
{
	mappings_init(&real->mappings, setup->loops);
	pool_init(&real->pool, real_notify, real);
	if (!open_files_init(&real->files, setup, real->folder.fd))
		return false;
	real->tasks = calloc((size_t)setup->requests + 1, sizeof(*real->tasks));
	real->openers = calloc(real->files.capacity, sizeof(struct io_task *));
	return real->tasks && real->openers && request_queue_init(&real->done, setup) &&
	       request_queue_init(&real->starved, setup) && real_buffers_init(real, setup);
}

static int real_open(const struct backend *backend, const struct engine_folder *folder,
		     const struct engine_setup *setup, struct engine **engine, struct error *err)
{
	struct real_engine *real = calloc(1, backend->size_bytes);
	int rc;

	if (!real)
		return fail_memory(err);
	real->calls = (struct engine_calls){
		.name = backend->name,
		.now_ns = engine_real_now_ns,
		.queue = real_queue,
		.wait = real_wait,
		.wake = real_wake,
		.rest = real_rest,
		.close = real_close,
	};
	real->engine.calls = &real->calls;
	real->backend = backend;
	real->folder = *folder;
	real->workload = setup->workload;
	real->shared = setup->shared;
	real->alone = setup->requests == 1;
	real->direct = setup->direct;
	real->no_atime = O_NOATIME;
	/* The filters that deny io_uring are often older than openat2 too. */
	real->lacks_openat2 = syscall(SYS_openat2, -1, "", NULL, 0) < 0 && errno != EINVAL;
	rc = real_allocate(real, setup) ? backend->open(real, setup, err) : fail_memory(err);
	if (rc)
		real_free(real);
	else
		*engine = &real->engine;
	return rc;
}

int engine_drive_open(const struct engine_folder *folder, const struct engine_setup *setup,
		      struct engine **engine, struct error *err)
{
	int rc = fail(err, EINVAL, "no such engine; give io_uring or threads");
	int refusal = 0;

	for (size_t i = 0; i < COUNT_OF(backends) && rc; i++) {
		if (setup->engine && strcmp(setup->engine, backends[i]->name) != 0)
			continue;
		rc = real_open(backends[i], folder, setup, engine, err);
		if (rc)
			refusal = -rc;
		else
			(*engine)->uring_refusal = refusal;
	}
	return rc;
}
