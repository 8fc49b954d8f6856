/* Finds when each rank reached the barrier of a step. It waited from then until the last did. */
#include "barrier.h"

#include <string.h>

#include "../scan/signs.h"
#include "base/arith.h"
#include "base/clock.h"

/* Ranks leave a barrier within this time of one another. */
#define RELEASE_SPREAD_NS (3 * NS_PER_MS)
/* Ranks may meet more than once in a step, as to share buffers and then gradients. */
#define MOST_MEETINGS 4

struct arrival {
	struct sign_walk walk;
	struct timed_step record;
	struct event waits[MOST_MEETINGS]; /* its longest for other ranks, until each is counted */
	int64_t slept_ns, woke_ns;
	int64_t arrived_ns;
};

/* One step of all ranks. */
struct step_arrivals {
	struct arrival *ranks;
	size_t count;
	int64_t least_busy_ns;
	int64_t first_taken_ns, last_taken_ns, first_ended_ns, last_ended_ns;
	struct event longest; /* of the waits that are left */
};

static void arrival_keep_wait(struct arrival *arrival, struct event wait)
{
	for (size_t i = 0; i < MOST_MEETINGS; i++) {
		struct event kept = arrival->waits[i];

		if (wait.duration_ns <= kept.duration_ns)
			continue;
		arrival->waits[i] = wait;
		wait = kept;
	}
}

/* Takes out the waits that overlap another, and gives the longest of them, or an empty one. */
static struct event arrival_take_wait(struct arrival *arrival, const struct event *other)
{
	struct event longest = { 0 };

	for (struct event *wait = arrival->waits; wait < arrival->waits + MOST_MEETINGS; wait++) {
		if (event_end_ns(wait) <= other->start_ns || wait->start_ns >= event_end_ns(other))
			continue;
		if (wait->duration_ns > longest.duration_ns)
			longest = *wait;
		*wait = (struct event){ 0 };
	}
	return longest;
}

/* False if none is left. */
static bool meeting_find_longest(struct step_arrivals *meeting)
{
	meeting->longest = (struct event){ 0 };
	for (size_t i = 0; i < meeting->count; i++)
		for (size_t at = 0; at < MOST_MEETINGS; at++)
			if (meeting->ranks[i].waits[at].duration_ns > meeting->longest.duration_ns)
				meeting->longest = meeting->ranks[i].waits[at];
	return meeting->longest.duration_ns;
}

static bool meeting_blocks(const struct step_arrivals *meeting)
{
	return meeting->longest.duration_ns &&
	       event_end_ns(&meeting->longest) >= meeting->last_taken_ns;
}

static void arrival_read(struct arrival *arrival, const struct census *census)
{
	const struct timed_step *record = &arrival->record;
	struct event sign;

	memset(arrival->waits, 0, sizeof(arrival->waits));
	arrival->slept_ns = 0;
	while (sign_walk_next(&arrival->walk, record->taken_ns, record->ended_ns, &sign)) {
		if (sign_sleeps(&sign) && sign.duration_ns > arrival->slept_ns) {
			arrival->slept_ns = sign.duration_ns;
			arrival->woke_ns = event_end_ns(&sign);
		} else if (sign_waits_for_ranks(census, &sign)) {
			arrival_keep_wait(arrival, sign);
		}
	}
}

static void meeting_read(struct step_arrivals *meeting, const struct timing *timing,
			 const struct census *census, uint64_t step)
{
	*meeting = (struct step_arrivals){ meeting->ranks, meeting->count, INT64_MAX, INT64_MAX, 0,
					   INT64_MAX };
	for (size_t i = 0; i < meeting->count; i++) {
		struct arrival *arrival = &meeting->ranks[i];
		const struct timed_step *record = &arrival->record;

		arrival->record = timing_step(timing, i, step);
		arrival_read(arrival, census);
		meeting->least_busy_ns =
			min(meeting->least_busy_ns, record->ended_ns - record->taken_ns);
		meeting->first_taken_ns = min(meeting->first_taken_ns, record->taken_ns);
		meeting->last_taken_ns = max(meeting->last_taken_ns, record->taken_ns);
		meeting->first_ended_ns = min(meeting->first_ended_ns, record->ended_ns);
		meeting->last_ended_ns = max(meeting->last_ended_ns, record->ended_ns);
		arrival->record.barrier_ns = 0;
	}
	meeting_find_longest(meeting);
}

static int64_t meeting_arrival_ns(const struct step_arrivals *meeting, struct arrival *arrival)
{
	int64_t spread_ns = meeting->last_ended_ns - meeting->first_ended_ns;

	if (meeting_blocks(meeting)) {
		struct event wait = arrival_take_wait(arrival, &meeting->longest);

		return wait.duration_ns
			       ? wait.start_ns
			       : min(event_end_ns(&meeting->longest), arrival->record.ended_ns);
	}
	/* A barrier that spins shows nothing. A step that is a sleep shows its own end. */
	if (arrival->slept_ns > meeting->least_busy_ns / 4 &&
	    arrival->woke_ns - arrival->slept_ns < arrival->record.taken_ns + RELEASE_SPREAD_NS &&
	    spread_ns < RELEASE_SPREAD_NS)
		return arrival->woke_ns;
	/* Else, ranks that began apart and ended together are taken to have computed alike. */
	if (spread_ns <
	    max(RELEASE_SPREAD_NS, (meeting->last_taken_ns - meeting->first_taken_ns) / 4))
		return arrival->record.taken_ns + meeting->least_busy_ns;
	return arrival->record.ended_ns;
}

static void meeting_add_waits(struct step_arrivals *meeting)
{
	int64_t last_ns = 0;

	for (size_t i = 0; i < meeting->count; i++) {
		meeting->ranks[i].arrived_ns = meeting_arrival_ns(meeting, &meeting->ranks[i]);
		last_ns = max(last_ns, meeting->ranks[i].arrived_ns);
	}
	for (size_t i = 0; i < meeting->count; i++) {
		struct timed_step *record = &meeting->ranks[i].record;

		record->barrier_ns +=
			max(min(last_ns, record->ended_ns) - meeting->ranks[i].arrived_ns, 0);
	}
}

int barrier_measure(struct timing *timing, const struct census *census, struct error *err)
{
	struct step_arrivals meeting = { .count = timing->ranks.count };
	AUTO_FREE struct arrival *arrivals = NULL;

	if (meeting.count < 2)
		return 0;
	meeting.ranks = arrivals = calloc(meeting.count, sizeof(*arrivals));
	if (!arrivals)
		return fail_memory(err);
	for (size_t i = 0; i < meeting.count; i++)
		arrivals[i].walk.thread = &census->threads.items[timing->ranks.items[i].trainer];
	for (uint64_t step = 0; step < timing->steps; step++) {
		meeting_read(&meeting, timing, census, step);
		meeting_add_waits(&meeting);
		/* A short wait may be a part of the exchange. */
		while (meeting_blocks(&meeting) && meeting_find_longest(&meeting) &&
		       meeting_blocks(&meeting) && meeting.longest.duration_ns > RELEASE_SPREAD_NS)
			meeting_add_waits(&meeting);
		for (size_t i = 0; i < meeting.count; i++)
			if (!arrivals[i].record.end_unseen)
				timing_set_step(timing, i, step, &arrivals[i].record);
	}
	return 0;
}
