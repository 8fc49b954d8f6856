/* Finds when each rank reached the barrier of a step. It waited from then until the last did. */
#include "barrier.h"

#include "base/arith.h"
#include "base/clock.h"
#include "signs.h"

/* Ranks leave a barrier within this time of one another. */
#define RELEASE_SPREAD_NS (3 * NS_PER_MS)

struct arrival {
	struct sign_walk walk;
	struct step_record record;
	struct event wait; /* its longest for other ranks in the step */
	int64_t slept_ns, woke_ns;
	int64_t arrived_ns;
};

/* One step of all ranks. */
struct meeting {
	struct arrival *ranks;
	size_t count;
	int64_t least_busy_ns;
	int64_t first_taken_ns, last_taken_ns, first_ended_ns, last_ended_ns;
	struct event longest;
};

static void arrival_read(struct arrival *arrival, const struct census *census)
{
	const struct step_record *record = &arrival->record;
	struct event sign;

	arrival->wait = (struct event){ 0 };
	arrival->slept_ns = 0;
	while (sign_walk_next(&arrival->walk, record->taken_ns, record->ended_ns, &sign)) {
		if (sign_sleeps(&sign) && sign.duration_ns > arrival->slept_ns) {
			arrival->slept_ns = sign.duration_ns;
			arrival->woke_ns = event_end_ns(&sign);
		} else if (sign.duration_ns > arrival->wait.duration_ns &&
			   sign_waits_for_ranks(census, &sign)) {
			arrival->wait = sign;
		}
	}
}

static void meeting_read(struct meeting *meeting, const struct plan *plan,
			 const struct census *census, uint64_t step)
{
	*meeting = (struct meeting){ meeting->ranks, meeting->count, INT64_MAX, INT64_MAX, 0,
				     INT64_MAX };
	for (size_t i = 0; i < meeting->count; i++) {
		struct arrival *arrival = &meeting->ranks[i];
		const struct step_record *record = &arrival->record;

		arrival->record = plan_step(plan, i, step);
		arrival_read(arrival, census);
		meeting->least_busy_ns =
			min(meeting->least_busy_ns, record->ended_ns - record->taken_ns);
		meeting->first_taken_ns = min(meeting->first_taken_ns, record->taken_ns);
		meeting->last_taken_ns = max(meeting->last_taken_ns, record->taken_ns);
		meeting->first_ended_ns = min(meeting->first_ended_ns, record->ended_ns);
		meeting->last_ended_ns = max(meeting->last_ended_ns, record->ended_ns);
		if (arrival->wait.duration_ns > meeting->longest.duration_ns)
			meeting->longest = arrival->wait;
	}
}

static int64_t meeting_arrival_ns(const struct meeting *meeting, const struct arrival *arrival)
{
	int64_t released_ns = event_end_ns(&meeting->longest);
	int64_t spread_ns = meeting->last_ended_ns - meeting->first_ended_ns;

	if (meeting->longest.duration_ns && released_ns >= meeting->last_taken_ns)
		return arrival->wait.duration_ns &&
				       event_end_ns(&arrival->wait) > meeting->longest.start_ns
			       ? arrival->wait.start_ns
			       : min(released_ns, arrival->record.ended_ns);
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

int barrier_measure(struct plan *plan, const struct census *census, struct error *err)
{
	struct meeting meeting = { .count = plan->ranks.count };
	AUTO_FREE struct arrival *arrivals = NULL;

	if (meeting.count < 2)
		return 0;
	meeting.ranks = arrivals = calloc(meeting.count, sizeof(*arrivals));
	if (!arrivals)
		return fail_memory(err);
	for (size_t i = 0; i < meeting.count; i++)
		arrivals[i].walk.thread = &census->threads.items[plan->ranks.items[i].trainer];
	for (uint64_t step = 0; step < plan->steps; step++) {
		int64_t last_ns = 0;

		meeting_read(&meeting, plan, census, step);
		for (size_t i = 0; i < meeting.count; i++) {
			arrivals[i].arrived_ns = meeting_arrival_ns(&meeting, &arrivals[i]);
			last_ns = max(last_ns, arrivals[i].arrived_ns);
		}
		for (size_t i = 0; i < meeting.count; i++) {
			struct step_record *record = &arrivals[i].record;

			if (record->end_unseen)
				continue;
			record->barrier_ns =
				max(min(last_ns, record->ended_ns) - arrivals[i].arrived_ns, 0);
			plan_set_step(plan, i, step, record);
		}
	}
	return 0;
}
