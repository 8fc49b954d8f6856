/*
 * Keeps a thread's signs. A signal cuts a wait in two, and its sender looks like the thread that
 * was waited for. Finders want the one wait that the program made, so the parts are joined here.
 */
#include "thread_facts.h"

#include "base/arith.h"
#include "base/clock.h"

/* A signal's handler is done within this time: a few turns of the interpreter's lock. */
#define HANDLER_MOST_NS (16 * NS_PER_MS)

/* A thread's totals come every few milliseconds, so they are within this many of its signs. */
#define MOST_SIGNS_APART 1024

/* A call that the kernel restarts names no futex or channel, and nor does a sleep. */
static bool wait_resumes(const struct event *wait, const struct event *cut)
{
	return wait->kind == EVENT_WAIT && wait->flags == cut->flags &&
	       (wait->offset == cut->offset || !wait->offset);
}

/*
 * Python's handlers take the interpreter's lock, and under asyncio send a byte to its loop.
 * PyTorch's asks after its workers.
 */
static bool sign_may_be_handler(const struct event *sign)
{
	if (sign->kind == EVENT_WAIT)
		return sign->flags == WAIT_FUTEX || sign->flags == WAIT_CHILD;
	if (sign->kind == EVENT_SEND)
		return sign->length == 1 && !(sign->flags & CHANNEL_NETWORK);
	return sign->kind == EVENT_CPU;
}

static void wait_join(struct event *wait, const struct event *cut)
{
	int64_t earlier_ns = wait->start_ns - cut->start_ns;

	wait->start_ns = cut->start_ns;
	wait->duration_ns += earlier_ns;
	wait->length = min(wait->length + earlier_ns, (uint64_t)wait->duration_ns);
	wait->offset = cut->offset;
}

/* Removes the cut wait and all after it. Gives the last CPU totals among them, if there are any. */
static bool thread_drop_handler(struct thread_facts *thread, struct event *totals)
{
	bool found = false;

	for (uint64_t i = thread->signs.count; i > thread->cut_wait && !found; i--) {
		*totals = table_get(&thread->signs, i - 1);
		found = totals->kind == EVENT_CPU;
	}
	thread->signs.count = thread->cut_wait - 1;
	thread->cut_wait = 0;
	return found;
}

void signs_add(struct thread_facts *thread, struct spill *spill, struct event sign)
{
	bool is_cut = sign.kind == EVENT_WAIT && sign.result == -EINTR, has_totals = false;
	struct event totals;

	if (thread->cut_wait) {
		struct event cut = table_get(&thread->signs, thread->cut_wait - 1);
		int64_t by_ns = event_end_ns(&cut) + HANDLER_MOST_NS;

		if (sign.start_ns >= event_end_ns(&cut) && sign.start_ns <= by_ns &&
		    wait_resumes(&sign, &cut)) {
			wait_join(&sign, &cut);
			has_totals = thread_drop_handler(thread, &totals);
		} else if (event_end_ns(&sign) > by_ns || !sign_may_be_handler(&sign)) {
			thread->cut_wait = 0;
		}
	}
	if (is_cut)
		sign.object = NO_ID;
	table_add(&thread->signs, spill, sign);
	if (is_cut && !thread->cut_wait)
		thread->cut_wait = thread->signs.count;
	/* The thread has slept since, so they still hold. */
	if (has_totals) {
		totals.start_ns = event_end_ns(&sign);
		totals.duration_ns = 0;
		table_add(&thread->signs, spill, totals);
	}
}

int64_t thread_cpu_ns(const struct thread_facts *thread, uint64_t *place, int64_t from_ns,
		      int64_t to_ns)
{
	int64_t first_ns = -1, last_ns = -1;

	for (; *place < thread->signs.count; ++*place) {
		struct event sign = table_get(&thread->signs, *place);

		if (sign.kind != EVENT_CPU || sign.start_ns < from_ns)
			continue;
		if (sign.start_ns > to_ns)
			break;
		last_ns = (int64_t)sign.offset;
		first_ns = first_ns < 0 ? last_ns : first_ns;
	}
	return max(last_ns - first_ns, 0);
}

static bool thread_totals_near(const struct thread_facts *thread, uint64_t place, int direction,
			       struct event *totals)
{
	for (int i = 0; i < MOST_SIGNS_APART && place < thread->signs.count;
	     i++, place += direction) {
		struct event sign = table_get(&thread->signs, place);

		if (sign.kind == EVENT_CPU) {
			*totals = sign;
			return true;
		}
	}
	return false;
}

double thread_waiting_share(const struct thread_facts *thread, int64_t from_ns, int64_t to_ns)
{
	struct event first = { .offset = thread->first_cpu.running_ns,
			       .length = thread->first_cpu.waiting_ns };
	struct event last = { .offset = thread->last_cpu.running_ns,
			      .length = thread->last_cpu.waiting_ns };
	double running_ns, waiting_ns;

	if (!last.offset)
		return 0;
	thread_totals_near(thread, thread_place_after(thread, 0, from_ns) - 1, -1, &first);
	thread_totals_near(thread, thread_place_after(thread, 0, to_ns), 1, &last);
	running_ns = (double)last.offset - (double)first.offset;
	waiting_ns = (double)last.length - (double)first.length;
	return running_ns > 0 && waiting_ns > 0 ? waiting_ns / (running_ns + waiting_ns) : 0;
}
