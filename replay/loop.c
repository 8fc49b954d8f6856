/* The event loop: wakes lanes when their operations are due, and feeds them their completions. */
#include "loop.h"

#include "base/clock.h"
#include "base/heap.h"
#include "engine.h"
#include "lane.h"

#define LOOP_REAP 64
/* A wait ends this often, for the progress bar. */
#define LOOP_TICK_NS (100 * NS_PER_MS)
#define LOOP_MAX_REQUESTS (1U << 22)

struct loop {
	struct pipeline *pipeline;
	const struct workload *workload;
	struct engine *engine;
	struct lane *lanes;
	struct heap timers; /* lanes, by when their next operation is due */
	struct request *requests;
	int64_t *due_ns; /* of each request */
	uint32_t *spare; /* a stack of the requests not in flight */
	uint32_t spare_count;
	uint32_t transfers; /* reads and writes in flight */
	int64_t epoch_ns, now_ns;
	struct loop_counts counts;
};

int loop_open(struct loop **out, struct pipeline *pipeline, const struct workload *workload,
	      struct target *target, struct error *err)
{
	AUTO(loop_cleanup) struct loop *loop = calloc(1, sizeof(*loop));
	uint32_t lanes = pipeline_lanes(pipeline);
	uint64_t requests = (uint64_t)lanes * max(workload->most_in_flight, 1U);
	struct engine_setup setup = { .workload = workload, .lanes = lanes, .requests = requests };
	int rc;

	if (requests > LOOP_MAX_REQUESTS)
		return fail(err, E2BIG, "the workload has over %u operations in flight, the limit",
			    LOOP_MAX_REQUESTS);
	if (!loop)
		return fail_memory(err);
	loop->pipeline = pipeline;
	loop->workload = workload;
	loop->lanes = calloc(lanes, sizeof(*loop->lanes));
	loop->requests = calloc(requests, sizeof(*loop->requests));
	loop->due_ns = calloc(requests, sizeof(*loop->due_ns));
	loop->spare = calloc(requests, sizeof(*loop->spare));
	if (!loop->lanes || !loop->requests || !loop->due_ns || !loop->spare ||
	    !heap_reserve(&loop->timers, lanes))
		return fail_memory(err);
	while (requests)
		loop->spare[loop->spare_count++] = --requests;
	rc = target_engine(target, &setup, &loop->engine, err);
	if (!rc)
		*out = take_pointer(&loop);
	return rc;
}

static bool op_reads(const struct op *op)
{
	return op->kind == EVENT_READ || op->kind == EVENT_FAULT || op->kind == EVENT_BLOCK_READ;
}

static bool op_writes(const struct op *op)
{
	return op->kind == EVENT_WRITE || op->kind == EVENT_BLOCK_WRITE;
}

static int loop_issue(struct loop *loop, uint32_t index, struct error *err)
{
	struct lane *lane = &loop->lanes[index];
	struct request *request;
	uint32_t slot;

	if (!loop->spare_count)
		return fail(err, EPROTO, "the workload has more in flight than it declared");
	slot = loop->spare[--loop->spare_count];
	request = &loop->requests[slot];
	*request = (struct request){ .op = lane->op, .lane = index, .slot = slot };
	loop->due_ns[slot] = lane->clock_ns;
	loop->transfers += op_reads(&lane->op) || op_writes(&lane->op);
	lane_issued(lane);
	return loop->engine->calls->queue(loop->engine, request, err);
}

/* Runs a lane until it has to wait. It must have no timer. */
static int loop_drive(struct loop *loop, uint32_t index, bool may_issue, struct error *err)
{
	struct lane *lane = &loop->lanes[index];

	for (;;) {
		int rc = lane_advance(lane, loop->workload, err);

		if (rc < 0 || rc == LANE_WAITS)
			return min(rc, 0);
		if (rc == LANE_FINISHED)
			return pipeline_finish_task(loop->pipeline, index, &lane->effort, err);
		if (!may_issue || lane->clock_ns > loop->now_ns) {
			heap_push(&loop->timers, lane->clock_ns, index);
			return 0;
		}
		rc = loop_issue(loop, index, err);
		if (rc)
			return rc;
	}
}

/* Starts the pipeline's new tasks, and issues what is due in the order in which it fell due. */
static int loop_dispatch(struct loop *loop, struct error *err)
{
	struct task task;
	int rc = 0;

	while (!rc) {
		if (pipeline_next_task(loop->pipeline, &task)) {
			rc = lane_start(&loop->lanes[task.lane], loop->workload, &task,
					loop->epoch_ns, err);
			if (!rc)
				rc = loop_drive(loop, task.lane, false, err);
		} else if (heap_first(&loop->timers) <= loop->now_ns) {
			rc = loop_drive(loop, heap_pop(&loop->timers).value, true, err);
		} else {
			break;
		}
	}
	return rc;
}

/* A result that differs from the job's would make the drive's work, and so the number, false. */
static int loop_check(const struct request *request, struct error *err)
{
	const struct op *op = &request->op;

	if (request->result < 0)
		return fail(err, (int)-request->result, "a replayed %s of file %u failed: %m",
			    event_kind_name(op->kind), op->file);
	if ((op->kind == EVENT_READ || op->kind == EVENT_WRITE) &&
	    request->result < op->moved_bytes)
		return fail(
			err, op_writes(op) ? ENOSPC : EIO,
			"a replayed %s of file %u moved %lld bytes where the job's moved %u: %s",
			event_kind_name(op->kind), op->file, (long long)request->result,
			op->moved_bytes,
			op_writes(op) ? "the target is full"
				      : "the data set was changed; run traintrace clean");
	return 0;
}

static int loop_complete(struct loop *loop, const struct request *request, struct error *err)
{
	struct loop_counts *counts = &loop->counts;
	struct lane *lane = &loop->lanes[request->lane];
	int64_t due_ns = loop->due_ns[request->slot];
	const struct op *op = &request->op;
	int rc = loop_check(request, err);

	if (rc)
		return rc;
	counts->ops++;
	histogram_add(&counts->lateness_ns, max(request->issued_ns - due_ns, 0));
	if (op_reads(op)) {
		counts->read_ops++;
		counts->read_bytes += op->moved_bytes;
		histogram_add(&counts->read_latency_ns, request->done_ns - request->issued_ns);
	} else if (op_writes(op)) {
		counts->write_ops++;
		counts->write_bytes += op->moved_bytes;
	}
	loop->transfers -= op_reads(op) || op_writes(op);
	loop->spare[loop->spare_count++] = request->slot;
	lane_completed(lane, due_ns, request->issued_ns, request->done_ns);
	/* A lane that is thinking has its timer. */
	return lane->thinking ? 0 : loop_drive(loop, request->lane, true, err);
}

static int loop_wait(struct loop *loop, int64_t until_ns, struct error *err)
{
	const struct engine_calls *calls = loop->engine->calls;
	struct request *done[LOOP_REAP];
	int64_t before_ns = loop->now_ns;
	int count, rc = 0;

	if (!calls->virtual_time)
		until_ns = min(until_ns, before_ns + LOOP_TICK_NS);
	count = calls->wait(loop->engine, until_ns, done, LOOP_REAP, err);
	loop->now_ns = calls->now_ns(loop->engine);
	if (loop->now_ns >= MOMENT_MAX_NS)
		return fail(err, ERANGE, "the replay would last for decades; check the target");
	histogram_add_weighted(&loop->counts.depth, loop->transfers, loop->now_ns - before_ns);
	for (int i = 0; i < count && !rc; i++)
		rc = loop_complete(loop, done[i], err);
	return count < 0 ? count : rc;
}

int loop_run_epoch(struct loop *loop, const struct progress *progress, struct error *err)
{
	const struct engine_calls *calls = loop->engine->calls;
	uint64_t reported = UINT64_MAX;
	int rc;

	loop->epoch_ns = loop->now_ns = calls->now_ns(loop->engine);
	while (!(rc = loop_dispatch(loop, err)) && !stop_requested) {
		int64_t end_ns = pipeline_epoch_end_ns(loop->pipeline);
		uint64_t steps = pipeline_steps_ended(loop->pipeline);

		if (steps != reported)
			progress_report(progress, "Replaying", steps, loop->workload->steps);
		reported = steps;
		/* The last steps' compute is waited out too: the drive had that rest in the job. */
		if (end_ns >= 0 && loop->now_ns - loop->epoch_ns >= end_ns) {
			calls->rest(loop->engine);
			break;
		}
		rc = loop_wait(loop,
			       end_ns >= 0 ? loop->epoch_ns + end_ns : heap_first(&loop->timers),
			       err);
		if (rc)
			break;
	}
	return rc;
}

const struct loop_counts *loop_counts(const struct loop *loop)
{
	return &loop->counts;
}

const char *loop_engine_name(const struct loop *loop)
{
	return loop->engine->calls->name;
}

void loop_close(struct loop *loop)
{
	if (!loop)
		return;
	if (loop->engine)
		loop->engine->calls->close(loop->engine);
	heap_free(&loop->timers);
	free(loop->lanes);
	free(loop->requests);
	free(loop->due_ns);
	free(loop->spare);
	free(loop);
}
