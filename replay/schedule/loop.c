/* The event loop: wakes lanes when their operations are due, and feeds them their completions. */
#include "loop.h"

#include "base/clock.h"
#include "base/heap.h"
#include "lane.h"

#define LOOP_REAP 64
/* A wait ends this often, for the progress bar. */
#define LOOP_TICK_NS (100 * NS_PER_MS)
/* The other loops' depth is read this often. */
#define LOOP_GLANCE_NS (200 * NS_PER_US)
#define LOOP_MAX_REQUESTS (1U << 22)

struct loop {
	struct dispatch *dispatch;
	struct desk *desk;
	uint32_t index;
	struct task_list mail;
	const struct workload *workload;
	struct engine *engine;
	struct lane *lanes;
	struct heap timers; /* lanes, by when their next operation is due */
	struct request *requests;
	int64_t *due_ns; /* of each request */
	uint32_t *spare; /* a stack of the requests not in flight */
	uint32_t spare_count, request_count;
	uint32_t transfers; /* reads and writes in flight */
	uint32_t others_transfers, foreign_transfers;
	int64_t now_ns, glanced_ns;
	int64_t ran_ns; /* in earlier epochs */
	struct loop_counts counts;
};

int loop_open(struct loop **out, struct dispatch *dispatch, uint32_t index, struct target *target,
	      struct engine_setup setup, struct error *err)
{
	AUTO(loop_cleanup) struct loop *loop = calloc(1, sizeof(*loop));
	uint32_t lanes = divide_up(setup.lanes, dispatch->loops);
	/* Without a closed loop, the trainer's own lane has nothing to do. */
	uint32_t working = max(setup.lanes - (setup.workload->pace != PACE_CLOSED), 1U);
	uint64_t requests = (uint64_t)divide_up(working, dispatch->loops) *
			    max(setup.workload->most_in_flight, 1U);
	int rc;

	if (requests > LOOP_MAX_REQUESTS)
		return fail(err, E2BIG, "the workload has over %u operations in flight, the limit",
			    LOOP_MAX_REQUESTS);
	if (!loop)
		return fail_memory(err);
	loop->dispatch = dispatch;
	loop->desk = &dispatch->desks[index];
	loop->index = index;
	loop->workload = setup.workload;
	loop->request_count = setup.requests = requests;
	loop->lanes = calloc(setup.lanes, sizeof(*loop->lanes));
	loop->requests = calloc(requests, sizeof(*loop->requests));
	loop->due_ns = calloc(requests, sizeof(*loop->due_ns));
	loop->spare = calloc(requests, sizeof(*loop->spare));
	if (!loop->lanes || !loop->requests || !loop->due_ns || !loop->spare ||
	    !heap_reserve(&loop->timers, lanes) || !vector_reserve(&loop->mail.tasks, lanes) ||
	    !vector_reserve(&loop->desk->inbox.tasks, lanes))
		return fail_memory(err);
	while (requests)
		loop->spare[loop->spare_count++] = --requests;
	rc = target_engine(target, &setup, &loop->engine, err);
	loop->desk->engine = loop->engine;
	if (!rc)
		*out = take_pointer(&loop);
	return rc;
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
	*request =
		(struct request){ .op = lane->op, .lane = index, .rank = lane->rank, .slot = slot };
	loop->due_ns[slot] = lane->clock_ns;
	*(lane->foreign ? &loop->foreign_transfers : &loop->transfers) +=
		op_reads(&lane->op) || op_writes(&lane->op);
	lane_issued(lane);
	return loop->engine->calls->queue(loop->engine, request, err);
}

/* Runs a lane until it has to wait. It must have no timer. */
static int loop_drive(struct loop *loop, uint32_t index, bool may_issue, struct error *err)
{
	struct lane *lane = &loop->lanes[index];

	for (;;) {
		int rc = lane_advance(lane, loop->workload, loop->now_ns, err);

		if (rc < 0 || rc == LANE_WAITS)
			return min(rc, 0);
		if (rc == LANE_FINISHED)
			return dispatch_finish_task(loop->dispatch, loop->index, index,
						    &lane->effort, err);
		if (rc == LANE_WORKS || !may_issue || lane->clock_ns > loop->now_ns) {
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
	bool hears = loop->dispatch->team && !loop->index;
	int rc = 0;

	while (!rc) {
		if (hears && (rc = dispatch_hear(loop->dispatch, err)))
			break;
		if (loop->mail.tasks.count) {
			const struct task *task = &loop->mail.tasks.items[--loop->mail.tasks.count];

			rc = lane_start(&loop->lanes[task->lane], loop->workload, task,
					loop->dispatch->epoch_ns + loop->dispatch->drift_ns, err);
			loop->lanes[task->lane].foreign =
				!share_has(loop->dispatch->share, task->rank);
			if (!rc)
				rc = loop_drive(loop, task->lane, false, err);
		} else if (atomic_load_explicit(&loop->desk->has_mail, memory_order_relaxed)) {
			dispatch_collect(loop->dispatch, loop->index, &loop->mail);
		} else if (heap_first(&loop->timers) <= loop->now_ns) {
			rc = loop_drive(loop, heap_pop(&loop->timers).value, true, err);
		} else {
			break;
		}
	}
	return rc;
}

/* A read may get ahead of another lane that wrote its bytes in the job. */
static bool loop_may_outrun(const struct loop *loop, const struct op *op)
{
	struct workload_file file;

	workload_file(loop->workload, op->file, &file);
	return op->kind == EVENT_READ && file.written;
}

/* The block layer reports these with errnos whose usual texts say something else. */
static const char *drive_fault(int error)
{
	switch (error) {
	case ENODATA:
		return " (the drive reported a medium error)";
	case EREMOTEIO:
		return " (the drive reported a critical error)";
	case ENOLINK:
		return " (the link to the drive failed)";
	case EILSEQ:
		return " (the data failed its protection check)";
	case EBADE:
		return " (another host has reserved the drive)";
	default:
		return "";
	}
}

/* A result that differs from the job's would make the drive's work, and so the number, false. */
static int loop_check(const struct loop *loop, const struct request *request, struct error *err)
{
	const struct op *op = &request->op;

	if (request->result < 0)
		return fail(err, (int)-request->result, "a replayed %s of %s %u failed: %m%s",
			    event_kind_name(op->kind),
			    loop->workload->level == LEVEL_BLOCK ? "traced drive" : "file",
			    op->file, drive_fault((int)-request->result));
	if ((op->kind == EVENT_READ || op->kind == EVENT_WRITE) &&
	    request->result < op->moved_bytes && !loop_may_outrun(loop, op))
		return fail(
			err, op_writes(op) ? ENOSPC : EIO,
			"a replayed %s of file %u moved %lld bytes where the job's moved %u: %s",
			event_kind_name(op->kind), op->file, (long long)request->result,
			op->moved_bytes,
			op_writes(op) ? "the target is full"
				      : "the data set was changed; run traintrace clean");
	return 0;
}

static void loop_count(struct loop *loop, const struct request *request, int64_t due_ns)
{
	struct loop_counts *counts = &loop->counts;
	const struct op *op = &request->op;

	counts->ops++;
	counts->syncs +=
		op->kind == EVENT_SYNC || op->kind == EVENT_BLOCK_FLUSH ||
		(op->kind == EVENT_WRITE && (op->flags & IO_SYNCED)) ||
		(op->kind == EVENT_BLOCK_WRITE && (op->flags & (BLOCK_FUA | BLOCK_PREFLUSH)));
	histogram_add(&counts->lateness_ns, max(request->issued_ns - due_ns, 0));
	if (op_reads(op)) {
		uint64_t bytes = op->kind == EVENT_READ
					 ? min((uint64_t)request->result, op->moved_bytes)
					 : op->moved_bytes;

		counts->read_ops++;
		counts->read_bytes += bytes;
		counts->direct_read_bytes += request->direct ? bytes : 0;
		histogram_add(&counts->read_latency_ns, request->done_ns - request->issued_ns);
	} else if (op_writes(op)) {
		counts->write_ops++;
		counts->write_bytes += op->moved_bytes;
	}
	if (op_reads(op) || op_writes(op)) {
		loop->transfers--;
		counts->transfer_ns += (double)(request->done_ns - request->issued_ns);
		counts->padding_bytes += request->padding_bytes;
	}
}

static int loop_complete(struct loop *loop, const struct request *request, struct error *err)
{
	struct lane *lane = &loop->lanes[request->lane];
	int64_t due_ns = loop->due_ns[request->slot];
	int rc = loop_check(loop, request, err);

	loop->spare[loop->spare_count++] = request->slot;
	if (rc)
		return rc;
	if (lane->foreign)
		loop->foreign_transfers -= op_reads(&request->op) || op_writes(&request->op);
	else
		loop_count(loop, request, due_ns);
	lane_completed(lane, due_ns, request->issued_ns, request->done_ns);
	/* A lane that is thinking has its timer. */
	return lane->thinking || lane->working ? 0 : loop_drive(loop, request->lane, true, err);
}

static void loop_glance(struct loop *loop)
{
	const struct dispatch *dispatch = loop->dispatch;

	atomic_store_explicit(&loop->desk->transfers, loop->transfers, memory_order_relaxed);
	if (loop->now_ns - loop->glanced_ns < LOOP_GLANCE_NS)
		return;
	loop->glanced_ns = loop->now_ns;
	loop->others_transfers = 0;
	for (uint32_t i = 0; i < dispatch->loops; i++)
		if (i != loop->index)
			loop->others_transfers += atomic_load_explicit(
				&dispatch->desks[i].transfers, memory_order_relaxed);
}

static int loop_wait(struct loop *loop, int64_t until_ns, struct error *err)
{
	const struct engine_calls *calls = loop->engine->calls;
	struct request *done[LOOP_REAP];
	int64_t before_ns = loop->now_ns;
	uint64_t before_bytes = loop->counts.read_bytes;
	uint32_t depth;
	int count, rc = 0;

	if (!calls->virtual_time)
		until_ns = min(until_ns, before_ns + LOOP_TICK_NS);
	if (loop->dispatch->loops > 1)
		loop_glance(loop);
	count = calls->wait(loop->engine, until_ns, done, LOOP_REAP, err);
	loop->now_ns = calls->now_ns(loop->engine);
	if (loop->now_ns >= MOMENT_MAX_NS)
		rc = fail(err, ERANGE, "the replay would last for decades; check the target");
	depth = loop->transfers + loop->others_transfers;
	histogram_add_weighted(&loop->counts.depth, depth, loop->now_ns - before_ns);
	depth += loop->foreign_transfers;
	histogram_add_weighted(&loop->counts.target_depth, depth, loop->now_ns - before_ns);
	for (int i = 0; i < count; i++) {
		if (rc)
			loop->spare_count++;
		else
			rc = loop_complete(loop, done[i], err);
	}
	histogram_add_weighted(&loop->counts.read_depth, depth,
			       loop->counts.read_bytes - before_bytes);
	return count < 0 ? count : rc;
}

/* What is still in flight counts for nothing: the end came early, or it is unneeded readahead. */
static void loop_drain(struct loop *loop)
{
	const struct engine_calls *calls = loop->engine->calls;
	struct request *done[LOOP_REAP];
	struct error ignored;

	for (int count = 0; loop->spare_count < loop->request_count;) {
		if ((count = calls->wait(loop->engine, INT64_MAX, done, LOOP_REAP, &ignored)) < 0)
			return;
		for (int i = 0; i < count; i++) {
			loop->lanes[done[i]->lane].in_flight--;
			loop->spare[loop->spare_count++] = done[i]->slot;
		}
	}
	loop->transfers = loop->foreign_transfers = 0;
	calls->rest(loop->engine);
}

static void loop_report(const struct loop *loop, const struct replay_settings *settings)
{
	if (settings->duration_ns)
		progress_report(settings->progress, "Replaying",
				loop->ran_ns + loop->now_ns - loop->dispatch->epoch_ns,
				settings->duration_ns);
	else
		progress_report(settings->progress, "Replaying", loop->dispatch->steps_ended,
				loop->workload->pace == PACE_CLOSED ? loop->workload->steps : 0);
}

int loop_run_epoch(struct loop *loop, const struct replay_settings *settings, struct error *err)
{
	struct dispatch *dispatch = loop->dispatch;
	int64_t reported_ns = 0;
	int rc;

	loop->counts.cpu_ns -= clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	loop->now_ns = loop->engine->calls->now_ns(loop->engine);
	while (!(rc = loop_dispatch(loop, err)) && !stop_requested && !dispatch->halted) {
		int64_t end_ns = dispatch->end_ns;

		if (loop->now_ns >= end_ns)
			break;
		if (settings && loop->now_ns - reported_ns >= LOOP_TICK_NS / 2) {
			loop_report(loop, settings);
			reported_ns = loop->now_ns;
		}
		rc = loop_wait(loop, min(end_ns, heap_first(&loop->timers)), err);
		if (rc)
			break;
	}
	if (rc || stop_requested)
		dispatch_halt(dispatch);
	loop->counts.cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	loop->ran_ns += loop->now_ns - dispatch->epoch_ns;
	loop_drain(loop);
	return rc;
}

const struct loop_counts *loop_counts(const struct loop *loop)
{
	return &loop->counts;
}

void loop_counts_add(struct loop_counts *sum, const struct loop_counts *counts)
{
	sum->ops += counts->ops;
	sum->read_ops += counts->read_ops;
	sum->read_bytes += counts->read_bytes;
	sum->direct_read_bytes += counts->direct_read_bytes;
	sum->syncs += counts->syncs;
	sum->write_ops += counts->write_ops;
	sum->write_bytes += counts->write_bytes;
	sum->padding_bytes += counts->padding_bytes;
	sum->transfer_ns += counts->transfer_ns;
	sum->cpu_ns = max(sum->cpu_ns, counts->cpu_ns);
	histogram_merge(&sum->read_latency_ns, &counts->read_latency_ns);
	histogram_merge(&sum->lateness_ns, &counts->lateness_ns);
	histogram_merge(&sum->depth, &counts->depth);
	histogram_merge(&sum->target_depth, &counts->target_depth);
	histogram_merge(&sum->read_depth, &counts->read_depth);
}

void loop_close(struct loop *loop)
{
	if (!loop)
		return;
	if (loop->engine)
		loop->engine->calls->close(loop->engine);
	heap_free(&loop->timers);
	vector_free(&loop->mail.tasks);
	free(loop->lanes);
	free(loop->requests);
	free(loop->due_ns);
	free(loop->spare);
	free(loop);
}
