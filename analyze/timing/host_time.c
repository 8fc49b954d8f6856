/* Finds where a trainer that has its batch has finished freeing the one before. */
#include "host_time.h"

#include "../scan/signs.h"
#include "base/arith.h"
#include "base/clock.h"
#include "compute.h"

/* The interpreter gets from one call of its tidying to the next within this time. */
#define TIDYING_GAP_NS (400 * NS_PER_US)
/* Beside a step that is a sleep, this much is the loop around it. */
#define LOOP_MOST_NS NS_PER_MS

/* Whether a step that sleeps is that sleep and no more, as in an emulated job. */
enum sleeping {
	SLEEPS_NEVER,
	SLEEPS_MAYBE,
	SLEEPS_ALWAYS,
};

struct trainer_walk {
	struct sign_walk signs;
	int64_t delay_ns; /* its time waiting for a core, so far */
};

/* Shared memory holds a batch, whenever it is freed. Its pages go right after its mapping. */
static int64_t shared_memory_freed_ns(const struct event *unmap, const struct event *before)
{
	bool mapping = before->length && unmap->start_ns <= event_end_ns(before) + TIDYING_GAP_NS;

	return unmap->length ? 0 : unmap->duration_ns + (mapping ? before->duration_ns : 0);
}

static void step_find_tidying(struct timed_step *record, struct trainer_walk *walk,
			      const struct census *census, enum sleeping sleeping)
{
	int64_t busy_ns = record->taken_ns, tidied_ns = record->taken_ns;
	int64_t slept_ns = 0, met_ns = 0, delay_ns = walk->delay_ns, rest_ns, queued_ns, idle_ns;
	int64_t freed_ns = 0; /* later in the step */
	struct event sign, unmap = { 0 };

	while (sign_walk_next(&walk->signs, record->taken_ns, record->ended_ns, &sign)) {
		/* The thread that sends the next order takes the interpreter's lock for a moment.
		 */
		bool yields = sign.kind == EVENT_WAIT && sign.flags == WAIT_FUTEX &&
			      sign.duration_ns < LOOP_MOST_NS;

		if (sign.kind == EVENT_CPU)
			walk->delay_ns = (int64_t)sign.length;
		/* An evaluation's sleeps are no part of the step. */
		if (record->aside_ns &&
		    event_end_ns(&sign) > record->ended_ns - record->aside_ns + LOOP_MOST_NS)
			continue;
		slept_ns += sign_sleeps(&sign) ? sign.duration_ns : 0;
		met_ns += sign_waits_for_ranks(census, &sign) ? sign.duration_ns : 0;
		if ((sign.kind == EVENT_UNMAP || yields) && !slept_ns &&
		    sign.start_ns <= busy_ns + TIDYING_GAP_NS) {
			busy_ns = event_end_ns(&sign);
			tidied_ns = yields ? tidied_ns : busy_ns;
		} else if (sign.kind == EVENT_UNMAP && !record->saves) {
			freed_ns += shared_memory_freed_ns(&sign, &unmap);
			unmap = sign;
		}
	}
	tidied_ns = min(tidied_ns + freed_ns, max(record->ended_ns, tidied_ns));
	rest_ns = max(record->ended_ns - tidied_ns - slept_ns - record->barrier_ns -
			      step_apart_ns(record),
		      0);
	queued_ns = max(walk->delay_ns - delay_ns, 0);
	idle_ns = max(met_ns - record->barrier_ns, 0) + queued_ns;
	record->is_sleep = sleeping == SLEEPS_NEVER ? false
			   : sleeping == SLEEPS_ALWAYS
				   ? max(rest_ns - queued_ns, 0) < slept_ns
				   : rest_ns < slept_ns && rest_ns - idle_ns < LOOP_MOST_NS;
	record->step.tidy_ns = tidied_ns - record->taken_ns + (record->is_sleep ? rest_ns : 0);
}

/* Returns how many steps are sleeps. */
static uint64_t rank_find_tidying(struct timed_rank *rank, const struct census *census,
				  enum sleeping sleeping)
{
	struct trainer_walk walk = { { &census->threads.items[rank->trainer] } };
	uint64_t sleeps = 0;
	int64_t last_ns = 0;

	for (uint64_t i = 0; i < rank->steps.count; i++) {
		struct timed_step record = table_get(&rank->steps, i);

		record.step.tidy_ns = last_ns;
		if (!record.end_unseen)
			step_find_tidying(&record, &walk, census, sleeping);
		record.step.tidy_ns = max(record.step.tidy_ns, record.unsure_ns);
		last_ns = record.step.tidy_ns;
		sleeps += record.is_sleep;
		table_set(&rank->steps, i, record);
	}
	return sleeps;
}

void host_time_measure(struct timed_rank *rank, const struct census *census, bool measured)
{
	/* If many steps are sleeps, the others are too: something only held up their loop. */
	if (rank_find_tidying(rank, census, measured ? SLEEPS_NEVER : SLEEPS_MAYBE) >
	    rank->steps.count / 4)
		rank_find_tidying(rank, census, SLEEPS_ALWAYS);
}
