/*
 * Keeps a thread's signs. A signal cuts a wait in two, and its sender looks like the thread that
 * was waited for. Finders want the one wait that the program made, so the parts are joined here.
 */
#include "signs.h"

#include "base/arith.h"
#include "base/clock.h"

/* A signal's handler is done within this time: a few turns of the interpreter's lock. */
#define HANDLER_MOST_NS (16 * NS_PER_MS)

/* A call that the kernel restarts does not name its futex or channel again. */
static bool wait_resumes(const struct event *wait, const struct event *cut)
{
	return wait->kind == EVENT_WAIT && wait->flags == cut->flags &&
	       (wait->offset == cut->offset || !wait->offset);
}

/* Python's handlers take the interpreter's lock, and PyTorch's asks after its workers. */
static bool sign_may_be_handler(const struct event *sign)
{
	return sign->kind == EVENT_CPU || (sign->kind == EVENT_WAIT && (sign->flags == WAIT_FUTEX ||
									sign->flags == WAIT_CHILD));
}

static void wait_join(struct event *wait, const struct event *cut)
{
	int64_t earlier_ns = wait->start_ns - cut->start_ns;

	wait->start_ns = cut->start_ns;
	wait->duration_ns += earlier_ns;
	wait->length = min(wait->length + earlier_ns, (uint64_t)wait->duration_ns);
	wait->offset = cut->offset;
}

void signs_add(struct thread_facts *thread, struct spill *spill, struct event sign)
{
	if (thread->cut_wait) {
		struct event cut = table_get(&thread->signs, thread->cut_wait - 1);
		int64_t gap_ns = sign.start_ns - event_end_ns(&cut);
		bool soon = gap_ns <= HANDLER_MOST_NS;

		if (soon && gap_ns >= 0 && wait_resumes(&sign, &cut)) {
			wait_join(&sign, &cut);
			thread->signs.count = thread->cut_wait - 1;
			thread->cut_wait = 0;
		} else if (!soon || !sign_may_be_handler(&sign)) {
			thread->cut_wait = 0;
		}
	}
	table_add(&thread->signs, spill, sign);
	if (sign.kind == EVENT_WAIT && sign.result == -EINTR && !thread->cut_wait)
		thread->cut_wait = thread->signs.count;
}
