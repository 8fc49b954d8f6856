/* Measures the loader's own work, apart from the time that it was held back. */
#include "../scan/feeders.h"
#include "../scan/locks.h"
#include "../scan/signs.h"
#include "base/arith.h"
#include "readers.h"

/* How far a thread's calls and signs have been followed. */
struct follower {
	uint64_t last_call; /* plus one */
	uint64_t sign;
	int64_t free_ns;
};

/* Gives each call the work that its thread did next. Returns a lane's mean busy time. */
static int64_t measure_calls(struct logged_rank *rank, const struct census *census,
			     struct follower *followers, bool pool_computes,
			     const struct map *locks)
{
	int64_t sum_ns = 0, lanes = rank->readers[BOUND_USED];

	for (uint64_t i = 0; i < rank->calls.count; i++) {
		struct reader_call call = table_get(&rank->calls, i);
		struct follower *follower = &followers[call.event.thread];

		if (call.step[BOUND_USED] == NO_STEP)
			continue;
		if (follower->last_call) {
			struct reader_call last = table_get(&rank->calls, follower->last_call - 1);

			last.work_ns = thread_busy_ns(&census->threads.items[call.event.thread],
						      &follower->sign, follower->free_ns,
						      call.event.start_ns, pool_computes, locks);
			table_set(&rank->calls, follower->last_call - 1, last);
			sum_ns += last.work_ns / lanes;
		}
		sum_ns += call.event.duration_ns / lanes;
		follower->last_call = i + 1;
		follower->free_ns = event_end_ns(&call.event);
	}
	return sum_ns;
}

/* The steps of all epochs, without the first of each. */
struct steady_steps {
	int64_t span_ns, stalled_ns, decoding_ns;
	uint64_t steps;
};

/* A thread's time waiting for a core, over its time on one. */
static double thread_queued_share(const struct thread_facts *thread)
{
	double running_ns = (double)(thread->last_cpu.running_ns - thread->first_cpu.running_ns);
	double waiting_ns = (double)(thread->last_cpu.waiting_ns - thread->first_cpu.waiting_ns);

	return running_ns > 0 ? waiting_ns / running_ns : 0;
}

/*
 * The time of the loader's busiest serial stage, which is a thread that passes the data on. But if
 * some reader was waiting for a core all along, they got all that the cores could give.
 */
static int64_t busiest_stage_ns(const struct feeders *feeders, const struct follower *followers,
				int64_t from_ns, int64_t to_ns)
{
	struct map_slot slot;
	double queued_ns = 0;
	int64_t most_ns = 0;

	for (size_t at = 0; map_next(&feeders->threads, &at, &slot);) {
		struct sign_walk walk = { &feeders->census->threads.items[slot.key] };
		int64_t cpu_ns;

		if (walk.thread->last_ns < from_ns || walk.thread->first_ns > to_ns)
			continue;
		sign_walk_seek(&walk, from_ns - 1);
		cpu_ns = thread_cpu_ns(walk.thread, &walk.place, from_ns, to_ns);
		if (followers[slot.key].last_call)
			queued_ns += (double)cpu_ns * thread_queued_share(walk.thread);
		else
			most_ns = max(most_ns, cpu_ns);
	}
	return queued_ns >= (double)(to_ns - from_ns) ? to_ns - from_ns : most_ns;
}

static struct steady_steps measure_steps(const struct logged_rank *rank,
					 const struct feeders *feeders, struct follower *followers)
{
	struct steady_steps stretch = { 0 };
	int64_t from_ns = 0;

	for (uint64_t i = 0; i < rank->steps.count; i++) {
		struct logged_step step = table_get(&rank->steps, i);

		if (!i || step.starts_epoch) {
			from_ns = step.taken_ns;
			continue;
		}
		stretch.steps++;
		stretch.stalled_ns += logged_wait_ns(&step);
		if (i + 1 < rank->steps.count && !table_get(&rank->steps, i + 1).starts_epoch)
			continue;
		stretch.span_ns += step.taken_ns - from_ns;
		stretch.decoding_ns += busiest_stage_ns(feeders, followers, from_ns, step.taken_ns);
	}
	return stretch;
}

/* Readers that nothing held back, and that nobody waited for, may have read any number of batches
 * in each step. */
static bool rank_never_rests(const struct logged_rank *rank, int64_t lane_ns)
{
	struct event first = table_get(&rank->calls, 0).event;
	struct event last = table_get(&rank->calls, rank->calls.count - 1).event;

	return (double)lane_ns > 0.9 * (double)(event_end_ns(&last) - first.start_ns);
}

/*
 * Where an epoch's first fetch was not measured, readers at rest before it show a trainer at work,
 * as on compiling its model.
 */
static void rank_give_head_starts(struct logged_rank *rank)
{
	uint64_t next = 0;

	for (uint64_t i = 0; i < rank->steps.count; i++) {
		struct logged_step step = table_get(&rank->steps, i);
		int64_t ready_ns = step.asked_ns;

		if ((i && !step.starts_epoch) || step.head_start_ns)
			continue;
		for (; next < rank->calls.count; next++) {
			struct reader_call call = table_get(&rank->calls, next);

			if (event_end_ns(&call.event) > step.taken_ns)
				break;
			ready_ns = max(ready_ns, event_end_ns(&call.event) + call.work_ns);
		}
		step.host_ns = max(step.host_ns, step.taken_ns - ready_ns - step.stage_ns);
		table_set(&rank->steps, i, step);
	}
}

bool readers_measure_work(struct readers *readers)
{
	const struct census *census = readers->census;
	struct logged_rank *rank = readers->rank;
	AUTO_FREE struct follower *followers = calloc(census->threads.count, sizeof(*followers));
	AUTO(feeders_free) struct feeders feeders = { .census = census };
	AUTO(map_free) struct map locks = { 0 };
	bool hidden = readers->log->compute_hidden;
	struct steady_steps stretch;
	int64_t lane_ns;

	/* Python's threads decode by turns, which a replay's lanes must not do side by side. */
	if (!followers ||
	    (readers->own && !lock_gather(&locks, &census->threads.items[rank->trainer])))
		return false;
	lane_ns = measure_calls(rank, census, followers, hidden, &locks);
	if (rank->shape.loader != LOADER_SHARED)
		return true;
	if (!hidden && !feeders_find(&feeders, census, rank->trainer,
				     table_get(&rank->steps, 0).taken_ns, rank->steps.count))
		return false;
	stretch = measure_steps(rank, &feeders, followers);
	if (readers->pace_assumed &&
	    (readers->log->unevenness > 1.0 / 3 ||
	     (stretch.stalled_ns < stretch.span_ns / 50 && rank_never_rests(rank, lane_ns))))
		warnings_add_coded(&readers->log->not_valid, "unpaced_readers",
				   "the loader's reads did not follow the steps, so the trace does "
				   "not show how much data a step uses; capture a whole epoch");
	/* A trainer that starves while the lanes are mostly idle waits for what comes after them.
	 */
	if (stretch.stalled_ns > stretch.span_ns / 10 && lane_ns < stretch.span_ns / 4 &&
	    lane_ns * rank->readers[BOUND_USED] < stretch.span_ns / 2)
		stretch.decoding_ns = stretch.span_ns;
	for (uint64_t i = 0; i < rank->steps.count && stretch.steps; i++) {
		struct logged_step step = table_get(&rank->steps, i);

		step.stage_ns = stretch.decoding_ns / (int64_t)stretch.steps;
		/* A limit that shows only as the job's own pace adds nothing to a batch's time. */
		step.deliver_ns = stretch.decoding_ns == stretch.span_ns ? -step.stage_ns : 0;
		table_set(&rank->steps, i, step);
	}
	rank_give_head_starts(rank);
	return true;
}
