/* Finds where a trainer that has its batch has finished freeing the one before. */
#include "tidying.h"

#include "base/arith.h"
#include "base/clock.h"

/* The interpreter gets from one call of its tidying to the next within this time. */
#define TIDYING_GAP_NS (400 * NS_PER_US)
/* Beside a step that is a sleep, this much is the loop around it. */
#define LOOP_MOST_NS NS_PER_MS

/* Moves *place past the step's signs. */
static int64_t step_tidy_ns(const struct thread_facts *trainer, uint64_t *place,
			    const struct step_record *record)
{
	int64_t busy_ns = record->taken_ns, tidied_ns = record->taken_ns, slept_ns = 0, rest_ns;

	for (; *place < trainer->signs.count; ++*place) {
		struct event sign = table_get(&trainer->signs, *place);
		bool frees = sign.kind == EVENT_UNMAP || sign.kind == EVENT_CLOSE;
		/* The thread that sends the next order takes the interpreter's lock for a moment.
		 */
		bool yields = sign.kind == EVENT_WAIT && sign.flags == WAIT_FUTEX &&
			      sign.duration_ns < LOOP_MOST_NS;

		if (event_end_ns(&sign) > record->ended_ns)
			break;
		if (sign.start_ns < record->taken_ns)
			continue;
		if (sign.kind == EVENT_WAIT && sign.flags == WAIT_SLEEP)
			slept_ns += sign.duration_ns;
		if ((frees || yields) && !slept_ns && sign.start_ns <= busy_ns + TIDYING_GAP_NS) {
			busy_ns = event_end_ns(&sign);
			tidied_ns = frees ? busy_ns : tidied_ns;
		}
	}
	rest_ns = max(record->ended_ns - tidied_ns - slept_ns, 0);
	return tidied_ns - record->taken_ns + (rest_ns < LOOP_MOST_NS && slept_ns ? rest_ns : 0);
}

void tidying_measure(struct plan_rank *rank, const struct census *census)
{
	const struct thread_facts *trainer = &census->threads.items[rank->trainer];
	int64_t last_ns = 0;
	uint64_t place = 0;

	for (uint64_t i = 0; i < rank->steps.count; i++) {
		struct step_record record = table_get(&rank->steps, i);

		if (!record.end_unseen)
			last_ns = step_tidy_ns(trainer, &place, &record);
		record.step.tidy_ns = last_ns;
		table_set(&rank->steps, i, record);
	}
}
