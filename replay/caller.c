/* The life and the waits of the engines that make real calls, and the choice between them. */
#include "caller.h"

#include <string.h>
#include <sys/syscall.h>

/* In the order of preference. */
static const struct carrier *const carriers[] = { &carrier_uring, &carrier_threads };

const char *engine_drive_name(size_t index)
{
	return index < COUNT_OF(carriers) ? carriers[index]->calls.name : NULL;
}

static int64_t caller_run_job(struct pool_job *job)
{
	struct task *task = (struct task *)job;

	return task->call(task);
}

void caller_send(struct caller *caller, struct task *task, int64_t (*call)(struct task *task),
		 void (*resume)(struct caller *caller, struct task *task, int64_t result))
{
	task->job.call = caller_run_job;
	task->call = call;
	task->resume = resume;
	task->sent_ns = clock_now_ns();
	caller->pooled++;
	pool_send(&caller->pool, &task->job);
}

void caller_finish(struct caller *caller, struct task *task, int64_t result)
{
	task->request->result = result;
	task->request->done_ns = clock_now_ns();
	if (task->file)
		caller_release_file(caller, take_pointer(&task->file));
	caller->unfinished--;
	request_queue_push(&caller->done, task->request);
}

int caller_queue(struct engine *engine, struct request *request, struct error *err)
{
	struct caller *caller = (struct caller *)engine;
	struct task *task = &caller->tasks[request->slot];

	(void)err;
	task->caller = caller;
	task->request = request;
	task->drive_started = false;
	caller->unfinished++;
	caller_start(caller, task);
	return 0;
}

/* The hand-offs there and back move the request's start, so they show as lateness. */
static void caller_resume_pooled(struct caller *caller, struct task *task)
{
	int64_t start_ns = task->drive_started ? task->sent_ns : task->job.start_ns;

	caller->pooled--;
	if (task->request)
		task->request->issued_ns +=
			clock_now_ns() - task->sent_ns - (task->job.end_ns - start_ns);
	task->resume(caller, task, task->job.result);
}

static void caller_reap(struct caller *caller)
{
	struct pool_job *job;

	while (caller->pooled && (job = pool_take(&caller->pool)))
		caller_resume_pooled(caller, (struct task *)job);
	if (caller->carrier->poll)
		caller->carrier->poll(caller);
}

/* Says whether any request went on. */
static bool caller_feed_starved(struct caller *caller)
{
	size_t before = caller->starved.count;

	for (size_t left = before; left; left--) {
		if (!open_files_have_room(&caller->files) && TAILQ_EMPTY(&caller->files.idle))
			break;
		caller_with_file(caller, &caller->tasks[request_queue_pop(&caller->starved)->slot]);
	}
	return caller->starved.count < before;
}

/* A system call is spent on this only when the loop sleeps. */
static void caller_notify(void *context)
{
	struct caller *caller = context;

	if (atomic_exchange(&caller->asleep, false))
		caller->carrier->nudge(caller);
}

/* False when the time came, or a signal. */
static bool caller_sleep(struct caller *caller, int64_t until_ns)
{
	bool goes_on = true;

	engine_sharpen_timers(&caller->sharp_timers);
	if (until_ns <= clock_now_ns())
		return false;
	atomic_store(&caller->asleep, true);
	if (!pool_has_ended(&caller->pool) && !atomic_load(&caller->woken))
		goes_on = caller->carrier->sleep(caller, until_ns);
	atomic_store(&caller->asleep, false);
	return goes_on;
}

int caller_wait(struct engine *engine, int64_t until_ns, struct request **done, int capacity,
		struct error *err)
{
	struct caller *caller = (struct caller *)engine;
	bool ended = false;

	/* Cached reads end as they are queued, and leave nothing to reap. */
	if (caller->done.count && !caller->unfinished && !caller->pooled)
		return request_queue_take(&caller->done, done, capacity);
	for (;;) {
		do
			caller_reap(caller);
		while (caller_feed_starved(caller));
		if (caller->failure)
			return fail(err, -caller->failure, "%s failed: %m", engine->calls->name);
		ended |= atomic_load(&caller->woken) && atomic_exchange(&caller->woken, false);
		if (ended || caller->done.count)
			return request_queue_take(&caller->done, done, capacity);
		ended = !caller_sleep(caller, until_ns);
	}
}

void caller_wake(struct engine *engine)
{
	struct caller *caller = (struct caller *)engine;

	atomic_store(&caller->woken, true);
	caller_notify(caller);
}

void caller_rest(struct engine *engine)
{
	struct caller *caller = (struct caller *)engine;

	mappings_clear(&caller->mappings);
	open_files_close_all(&caller->files);
}

static void caller_free(struct caller *caller)
{
	mappings_clear(&caller->mappings);
	open_files_free(&caller->files);
	/* The kernel may still write to the memory of a ring that failed, so that is kept. */
	if (caller->unfinished)
		return;
	caller_buffers_free(caller);
	request_queue_free(&caller->done);
	request_queue_free(&caller->starved);
	free(caller->openers);
	free(caller->tasks);
	free(caller);
}

void caller_close(struct engine *engine)
{
	struct caller *caller = (struct caller *)engine;
	struct request *done;
	struct error err;

	while (caller->unfinished && !caller->failure)
		caller_wait(engine, INT64_MAX, &done, 1, &err);
	/* A stray close may be waiting for a thread. */
	while (caller->pooled && !caller->failure)
		caller_wait(engine, clock_now_ns() + NS_PER_MS, &done, 1, &err);
	pool_free(&caller->pool);
	caller->carrier->close(caller);
	caller_free(caller);
}

static bool caller_allocate(struct caller *caller, const struct engine_setup *setup)
{
	mappings_init(&caller->mappings, setup->loops);
	pool_init(&caller->pool, caller_notify, caller);
	if (!open_files_init(&caller->files, setup, caller->folder.fd))
		return false;
	caller->tasks = calloc((size_t)setup->requests + 1, sizeof(*caller->tasks));
	caller->openers = calloc(caller->files.capacity, sizeof(struct task *));
	return caller->tasks && caller->openers && request_queue_init(&caller->done, setup) &&
	       request_queue_init(&caller->starved, setup) && caller_buffers_init(caller, setup);
}

static int caller_open(const struct carrier *carrier, const struct engine_folder *folder,
		       const struct engine_setup *setup, struct engine **engine, struct error *err)
{
	struct caller *caller = calloc(1, carrier->size_bytes);
	int rc;

	if (!caller)
		return fail_memory(err);
	caller->engine.calls = &carrier->calls;
	caller->carrier = carrier;
	caller->folder = *folder;
	caller->workload = setup->workload;
	caller->alone = setup->requests == 1;
	caller->direct = setup->direct;
	caller->no_atime = O_NOATIME;
	/* The filters that deny io_uring are often older than openat2 too. */
	caller->lacks_openat2 = syscall(SYS_openat2, -1, "", NULL, 0) < 0 && errno != EINVAL;
	rc = caller_allocate(caller, setup) ? carrier->open(caller, setup, err) : fail_memory(err);
	if (rc)
		caller_free(caller);
	else
		*engine = &caller->engine;
	return rc;
}

int engine_drive_open(const struct engine_folder *folder, const struct engine_setup *setup,
		      struct engine **engine, struct error *err)
{
	int rc = fail(err, EINVAL, "no such engine; give io_uring or threads");
	int refusal = 0;

	for (size_t i = 0; i < COUNT_OF(carriers) && rc; i++) {
		if (setup->engine && strcmp(setup->engine, carriers[i]->calls.name) != 0)
			continue;
		rc = caller_open(carriers[i], folder, setup, engine, err);
		if (rc)
			refusal = -rc;
		else
			(*engine)->uring_refusal = refusal;
	}
	return rc;
}
