/* Finds the steps in which a trainer waited for all that it had queued on its GPU. */
#include "syncs.h"
#include "../scan/signs.h"

enum deed {
	DEED_NONE,
	DEED_COPY_IN,
	DEED_WORK,
	DEED_DRAIN,
};

/*
 * Launches are not recorded as a rule, but the trainer waits for the thread that launches the
 * backward pass. The thread that pins batches, which it waits for too, reads a pipe.
 */
static bool sign_shows_work(const struct census *census, const struct event *sign)
{
	int call = sign_framework_call(sign);
	const struct thread_facts *waker;

	if (sign->kind != EVENT_WAIT || !sign->object)
		return call == FRAMEWORK_FORWARD || call == FRAMEWORK_BACKWARD ||
		       call == FRAMEWORK_OPTIMIZER || call == FRAMEWORK_OPTIMIZER_END;
	waker = &census->threads.items[sign->object];
	return waker->process == census_process(census, sign->thread) && !waker->reads_pipes;
}

/* An event may be an earlier step's, and a copy to the GPU may have a stream of its own. */
static enum deed sign_deed(const struct census *census, const struct event *sign, enum deed last)
{
	if (sign->kind != EVENT_ACCELERATOR)
		return sign_shows_work(census, sign) ? DEED_WORK : DEED_NONE;
	switch (sign->flags & ACCELERATOR_CALL_MASK) {
	case ACCELERATOR_COPY_IN:
	case ACCELERATOR_COPY:
		return DEED_COPY_IN;
	case ACCELERATOR_COPY_OUT:
		return sign->flags & ACCELERATOR_QUEUED ? DEED_WORK : DEED_DRAIN;
	case ACCELERATOR_SYNCHRONIZE:
		if (sign->flags & ACCELERATOR_ON_EVENT ||
		    (sign->flags & ACCELERATOR_ON_STREAM && last == DEED_COPY_IN))
			return DEED_NONE;
		return DEED_DRAIN;
	default:
		return DEED_WORK;
	}
}

uint64_t syncs_mark(struct timed_rank *rank, const struct census *census)
{
	struct sign_walk walk = { &census->threads.items[rank->trainer] };
	uint64_t calling = 0;

	for (uint64_t i = 0; i < rank->steps.count; i++) {
		struct timed_step record = table_get(&rank->steps, i);
		int64_t next_ns = i + 1 < rank->steps.count
					  ? table_get(&rank->steps, i + 1).taken_ns
					  : walk.thread->last_ns;
		enum deed last = DEED_NONE;
		bool calls = false;
		struct event sign;

		/* The next step may begin with its first call. */
		while (sign_walk_next(&walk, record.taken_ns, next_ns - 1, &sign)) {
			enum deed deed = sign_deed(census, &sign, last);
			bool within = sign.start_ns < record.ended_ns && !record.end_unseen;

			record.updates |= sign_framework_call(&sign) == FRAMEWORK_OPTIMIZER;
			calls |= sign.kind == EVENT_ACCELERATOR;
			record.awaits_event |= within && sign.kind == EVENT_ACCELERATOR &&
					       sign.flags & ACCELERATOR_ON_EVENT;
			if (deed == DEED_DRAIN)
				record.drained_ns = within ? record.ended_ns : next_ns;
			if (deed && within)
				record.finished = deed == DEED_DRAIN;
			last = deed ?: last;
		}
		calling += calls;
		table_set(&rank->steps, i, record);
	}
	return calling;
}
