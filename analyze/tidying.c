/* Finds where a trainer that has its batch has finished freeing the one before. */
#include "tidying.h"

#include "base/arith.h"
#include "base/clock.h"
#include "signs.h"

/* The interpreter gets from one call of its tidying to the next within this time. */
#define TIDYING_GAP_NS (400 * NS_PER_US)
/* Beside a step that is a sleep, this much is the loop around it. */
#define LOOP_MOST_NS NS_PER_MS

static void step_find_tidying(struct step_record *record, struct sign_walk *walk,
			      const struct census *census)
{
	int64_t busy_ns = record->taken_ns, tidied_ns = record->taken_ns;
	int64_t slept_ns = 0, met_ns = 0, rest_ns;
	struct event sign;

	while (sign_walk_next(walk, record->taken_ns, record->ended_ns, &sign)) {
		/* The thread that sends the next order takes the interpreter's lock for a moment.
		 */
		bool yields = sign.kind == EVENT_WAIT && sign.flags == WAIT_FUTEX &&
			      sign.duration_ns < LOOP_MOST_NS;

		slept_ns += sign_sleeps(&sign) ? sign.duration_ns : 0;
		met_ns += sign_waits_for_ranks(census, &sign) ? sign.duration_ns : 0;
		if ((sign.kind == EVENT_UNMAP || yields) && !slept_ns &&
		    sign.start_ns <= busy_ns + TIDYING_GAP_NS) {
			busy_ns = event_end_ns(&sign);
			tidied_ns = yields ? tidied_ns : busy_ns;
		}
	}
	rest_ns = max(record->ended_ns - tidied_ns - slept_ns - record->barrier_ns, 0);
	record->is_sleep =
		rest_ns < slept_ns && rest_ns - max(met_ns - record->barrier_ns, 0) < LOOP_MOST_NS;
	record->step.tidy_ns = tidied_ns - record->taken_ns + (record->is_sleep ? rest_ns : 0);
}

void tidying_measure(struct plan_rank *rank, const struct census *census)
{
	struct sign_walk walk = { &census->threads.items[rank->trainer] };
	int64_t last_ns = 0;

	for (uint64_t i = 0; i < rank->steps.count; i++) {
		struct step_record record = table_get(&rank->steps, i);

		record.step.tidy_ns = last_ns;
		if (!record.end_unseen)
			step_find_tidying(&record, &walk, census);
		last_ns = record.step.tidy_ns;
		table_set(&rank->steps, i, record);
	}
}
