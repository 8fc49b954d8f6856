/* Times the steps of a thread that works on what the trainer hands it. */
#include "partner.h"
#include "../scan/signs.h"
#include "base/arith.h"
#include "base/clock.h"
#include "base/histogram.h"

/* A shorter wait may be for the interpreter's lock. */
#define IDLE_LEAST_NS NS_PER_MS
#define LEAST_RUNS 3

/* It went idle with all earlier steps done, so the time from one idle spell to the next is theirs.
 */
static int64_t thread_compute_ns(const struct timed_rank *rank, const struct census *census,
				 uint32_t thread)
{
	int64_t first_ns = table_get(&rank->steps, 0).taken_ns;
	int64_t last_ns = table_get(&rank->steps, rank->steps.count - 1).ended_ns;
	struct sign_walk walk = { &census->threads.items[thread] };
	int64_t idle_ns = 0, away_ns = 0, woken_ns = 0;
	uint64_t step = 0, runs = 0;
	struct histogram each_ns = { 0 };
	struct event sign;

	/* One that reads batches is no partner; but the first thread has read the program itself.
	 */
	if (rank->loader == LOADER_TRAINER && walk.thread->read_bytes &&
	    walk.thread->process != thread)
		return 0;
	while (sign_walk_next(&walk, first_ns, last_ns, &sign)) {
		bool idles = sign.kind == EVENT_WAIT && sign.object == rank->trainer;
		uint64_t from = step;
		bool whole = woken_ns != 0;

		/* Nor is one that receives them. */
		if (sign.kind == EVENT_RECEIVE && !(sign.flags & CHANNEL_SOCKET))
			return 0;
		if (!idles || sign.duration_ns < IDLE_LEAST_NS) {
			away_ns +=
				idles || sign_waits_for_ranks(census, &sign) ? sign.duration_ns : 0;
			continue;
		}
		for (; step + 1 < rank->steps.count &&
		       table_get(&rank->steps, step + 1).taken_ns <= event_end_ns(&sign);
		     step++)
			whole &= !table_get(&rank->steps, step + 1).step.starts_epoch;
		if (whole && step > from) {
			histogram_add_weighted(&each_ns,
					       max(sign.start_ns - woken_ns - away_ns, 0) /
						       (step - from),
					       step - from);
			runs++;
		}
		idle_ns += sign.duration_ns;
		woken_ns = event_end_ns(&sign);
		away_ns = 0;
	}
	if (runs < max(rank->steps.count / 16, (uint64_t)LEAST_RUNS) ||
	    idle_ns < (last_ns - first_ns) / 20)
		return 0;
	return (int64_t)histogram_quantile(&each_ns, 0.5);
}

static int64_t rank_partner_ns(const struct timed_rank *rank, const struct census *census)
{
	int64_t most_ns = 0;

	/* Reader threads also work while the trainer is away, and rest until it wakes them. */
	if (rank->loader == LOADER_SHARED)
		return 0;
	for (uint32_t id = census_process(census, rank->trainer); id;
	     id = census->threads.items[id].next_sibling)
		if (id != rank->trainer && census->threads.items[id].signs.count > LEAST_RUNS)
			most_ns = max(most_ns, thread_compute_ns(rank, census, id));
	return most_ns;
}

/* The thread of its own process that ended most of the trainer's time in waits, if one did. */
static uint32_t rank_awaited_thread(const struct timed_rank *rank, const struct census *census)
{
	struct sign_walk walk = { &census->threads.items[rank->trainer] };
	int64_t first_ns = table_get(&rank->steps, 0).taken_ns, lead_ns = 0;
	int64_t last_ns = table_get(&rank->steps, rank->steps.count - 1).taken_ns;
	uint32_t leader = NO_ID;
	struct event sign;

	while (sign_walk_next(&walk, first_ns, last_ns, &sign)) {
		if (sign.kind != EVENT_WAIT || !sign.object || sign_waits_for_ranks(census, &sign))
			continue;
		lead_ns += sign.object == leader ? sign.duration_ns : -sign.duration_ns;
		if (lead_ns < 0) {
			leader = sign.object;
			lead_ns = -lead_ns;
		}
	}
	return lead_ns > (last_ns - first_ns) / 4 ? leader : NO_ID;
}

bool queue_is_unexplained(const struct timing *timing, const struct census *census)
{
	const struct timed_rank *rank = timing->ranks.items;

	return timing->queued && !timing->on_gpu && !timing->compute_hidden &&
	       !timing->compute_given && !timing->log->shown.evaluation &&
	       !timing->log->shown.exactly && !rank_awaited_thread(rank, census) &&
	       rank_partner_ns(rank, census) < timing->forms[BOUND_USED].compute_ns / 2;
}

static int64_t rank_exchange_ns(const struct timed_rank *rank, const struct census *census)
{
	uint32_t thread = rank_awaited_thread(rank, census);
	struct sign_walk walk = { &census->threads.items[thread] };
	struct histogram waits = { 0 };

	for (uint64_t i = 1; thread && i < rank->steps.count; i++) {
		int64_t until_ns = table_get(&rank->steps, i).taken_ns, waited_ns = 0;
		struct event sign;

		while (sign_walk_next(&walk, 0, until_ns, &sign))
			waited_ns += sign_waits_for_ranks(census, &sign) ? sign.duration_ns : 0;
		histogram_add(&waits, waited_ns);
	}
	return (int64_t)histogram_quantile(&waits, 0.5);
}

static int64_t ranks_least_ns(const struct timing *timing, const struct census *census,
			      int64_t (*measure)(const struct timed_rank *, const struct census *))
{
	int64_t least_ns = INT64_MAX;

	for (size_t i = 0; i < timing->ranks.count && least_ns; i++)
		least_ns = min(least_ns, measure(&timing->ranks.items[i], census));
	return least_ns;
}

int64_t partner_compute_ns(const struct timing *timing, const struct census *census)
{
	return ranks_least_ns(timing, census, rank_partner_ns);
}

int64_t partner_exchange_ns(const struct timing *timing, const struct census *census)
{
	return ranks_least_ns(timing, census, rank_exchange_ns);
}

bool trainer_computes_itself(const struct timing *timing, const struct census *census)
{
	const struct timed_rank *rank = &timing->ranks.items[0];
	struct sign_walk walk = { &census->threads.items[rank->trainer] };
	double busy_ns = 0, waited_ns = 0;
	struct event sign;

	for (uint64_t i = 0; i < rank->steps.count; i++) {
		struct timed_step record = table_get(&rank->steps, i);

		busy_ns += (double)record.step.compute_ns;
		waited_ns -= (double)record.barrier_ns;
		while (sign_walk_next(&walk, record.taken_ns, record.ended_ns, &sign))
			if (sign.kind == EVENT_WAIT || sign.kind == EVENT_RECEIVE)
				waited_ns += (double)sign.duration_ns;
	}
	/* A trace without CPU times may not show waits either. */
	return walk.thread->last_cpu.running_ns && waited_ns < busy_ns / 4;
}
