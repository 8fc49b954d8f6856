/*
 * On a drive that keeps up, taking a batch sets the loader to work on the next, just as the trainer
 * begins its step. They then hold each other up, for the GIL and for cores. A loader that is behind
 * works when its reads end, and meets the trainer, or another of its threads, only for the
 * share of time that it runs.
 */
#include "contention.h"

#include <math.h>

#include "../scan/feeders.h"
#include "../scan/signs.h"
#include "../timing/compute.h"

/* Two standard errors bound a slope only from about so many. */
#define LEAST_STEPS 10

static double step_contended_ns(const struct timed_step *record, const struct feeders *feeders,
				struct sign_walk *walk)
{
	int64_t from_ns = record->taken_ns + record->step.tidy_ns, lock_ns = 0;
	int64_t awake_ns = record->ended_ns - from_ns - record->reading_ns;
	struct event sign;

	while (sign_walk_next(walk, from_ns, record->ended_ns, &sign)) {
		int64_t asleep_ns = sign.kind == EVENT_WAIT ? wait_asleep_ns(&sign) : 0;

		awake_ns -= asleep_ns;
		if (feeders_wait_is_for_lock(feeders, &sign) &&
		    map_find(&feeders->threads, sign.object))
			lock_ns += asleep_ns;
	}
	return (double)lock_ns + (double)max(awake_ns, 0) * thread_waiting_share(walk->thread,
										 from_ns,
										 record->ended_ns);
}

/* Steps' compute times against their waits. */
struct scatter {
	double count, x, y, xx, xy, yy;
	double least_y;
};

static void scatter_add(struct scatter *scatter, double x, double y)
{
	*scatter = (struct scatter){ scatter->count + 1,       scatter->x + x,
				     scatter->y + y,	       scatter->xx + x * x,
				     scatter->xy + x * y,      scatter->yy + y * y,
				     fmin(scatter->least_y, y) };
}

/*
 * How much of a wait shows in its step's time: the slope, less two standard errors. None does if
 * the trainer only polls, or if another thread does the step's work meanwhile.
 */
static double scatter_least_slope(const struct scatter *scatter)
{
	double xx = scatter->xx - scatter->x * scatter->x / scatter->count;
	double xy = scatter->xy - scatter->x * scatter->y / scatter->count;
	double yy = scatter->yy - scatter->y * scatter->y / scatter->count;

	if (scatter->count < LEAST_STEPS || !(xx > 0))
		return 0;
	return fmin(
		fmax(xy / xx - 2 * sqrt(fmax(yy - xy * xy / xx, 0) / xx / (scatter->count - 2)), 0),
		1);
}

/* A step that had to wait for its batch met its loader only by chance already. */
static bool step_was_fed(const struct timed_step *record)
{
	return !record->is_sleep && !record->end_unseen && !record->step.starts_epoch &&
	       !step_apart_ns(record) &&
	       (double)timed_wait_ns(record) < SMALL_WAIT * (double)record->step.compute_ns;
}

/* A loader holds a step up for no longer than it runs for a batch. Other programs cause the rest.
 */
static void trainer_measure(struct timed_rank *rank, const struct feeders *feeders, double resting,
			    double batch_ns)
{
	struct sign_walk walk = { &feeders->census->threads.items[rank->trainer] };
	struct scatter scatter = { .least_y = INFINITY };
	double share;

	for (uint64_t i = 0; i < rank->steps.count; i++) {
		struct timed_step record = table_get(&rank->steps, i);

		if (step_was_fed(&record))
			scatter_add(&scatter, step_contended_ns(&record, feeders, &walk),
				    (double)record.step.compute_ns);
	}
	share = resting * scatter_least_slope(&scatter);
	walk.place = 0;
	for (uint64_t i = 0; i < rank->steps.count && share > 0; i++) {
		struct timed_step record = table_get(&rank->steps, i);
		double compute_ns = (double)record.step.compute_ns;

		if (!step_was_fed(&record))
			continue;
		/* No step gets quicker than the quickest that was seen. */
		record.step.contended_share =
			(float)(fmin(share * fmin(step_contended_ns(&record, feeders, &walk),
						  batch_ns),
				     compute_ns - scatter.least_y) /
				compute_ns);
		table_set(&rank->steps, i, record);
	}
}

/* One rank's threads, and their sums over its parts. */
struct rank_feeders {
	struct feeders feeders;
	double think_ns, lock_ns;
};

struct all_feeders {
	VECTOR(struct rank_feeders) ranks;
};

static void all_feeders_free(struct all_feeders *all)
{
	for (size_t i = 0; i < all->ranks.count; i++)
		feeders_free(&all->ranks.items[i].feeders);
	vector_free(&all->ranks);
}

/* NULL unless a thread that shares a lock with the trainer built it for a step. */
static struct rank_feeders *part_feeders(const struct part *part, const struct all_feeders *all)
{
	struct rank_feeders *rank;

	if (part->step[BOUND_USED] == NO_STEP || part->rank >= all->ranks.count)
		return NULL;
	rank = &all->ranks.items[part->rank];
	return rank->feeders.locks.count && map_find(&rank->feeders.threads, part->thread) ? rank
											   : NULL;
}

static void parts_measure(struct recording *recording, struct all_feeders *all, double resting)
{
	for (uint64_t i = 0; i < recording->parts.count; i++) {
		struct part part = table_get(&recording->parts, i);
		struct rank_feeders *rank = part_feeders(&part, all);
		struct sign_walk walk = { &recording->census->threads.items[part.thread] };
		struct event sign;

		if (!rank)
			continue;
		rank->think_ns += (double)part.think_ns + (double)part.tail_ns;
		sign_walk_seek(&walk, part.start_ns);
		while (sign_walk_next(&walk, part.start_ns, part.end_ns + part.tail_ns, &sign))
			if (feeders_wait_is_for_lock(&rank->feeders, &sign))
				rank->lock_ns += (double)wait_asleep_ns(&sign);
	}
	for (uint64_t i = 0; i < recording->parts.count; i++) {
		struct part part = table_get(&recording->parts, i);
		const struct rank_feeders *rank = part_feeders(&part, all);

		if (!rank || !(rank->lock_ns > 0))
			continue;
		part.shares.contended = (float)(resting * (fmin(rank->lock_ns / rank->think_ns, 1) +
							   part.shares.core_wait));
		table_set(&recording->parts, i, part);
	}
}

/* The share of the steps' time in which no thread of their loader ran; or less, if several did. */
static double timing_resting_share(const struct timing *timing, double loader_ns)
{
	double steps_ns = 0;

	for (size_t rank = 0; rank < timing->ranks.count; rank++) {
		for (uint64_t i = 0; i < timing->steps; i++) {
			struct timed_step record = timing_step(timing, rank, i);

			steps_ns += (double)(record.ended_ns - record.asked_ns - record.aside_ns);
		}
	}
	return loader_ns > 0 && loader_ns < steps_ns ? 1 - loader_ns / steps_ns : 0;
}

bool contention_measure(struct recording *recording, struct timing *timing, double loader_ns)
{
	AUTO(all_feeders_free) struct all_feeders all = { 0 };
	double resting = timing_resting_share(timing, loader_ns);

	if (!(resting > 0))
		return true;
	if (!vector_cover(&all.ranks, timing->ranks.count))
		return false;
	for (size_t i = 0; i < timing->ranks.count; i++) {
		struct timed_rank *rank = &timing->ranks.items[i];
		struct feeders *feeders = &all.ranks.items[i].feeders;

		if (rank->loader == LOADER_TRAINER)
			continue;
		if (!feeders_find(feeders, recording->census, rank->trainer,
				  table_get(&rank->steps, 0).taken_ns, rank->steps.count))
			return false;
		/* An accelerator with a queue goes on while its host waits. */
		if (!timing->queued && !timing->compute_given && !timing->compute_hidden)
			trainer_measure(rank, feeders, resting,
					loader_ns / (double)(timing->steps * timing->ranks.count));
	}
	parts_measure(recording, &all, resting);
	return true;
}
