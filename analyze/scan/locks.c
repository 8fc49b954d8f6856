/* Tells the program's own threads from TensorFlow's, which wait on futexes of their own. */
#include "locks.h"

static bool sign_is_futex_wait(const struct event *sign)
{
	return sign->kind == EVENT_WAIT && sign->flags == WAIT_FUTEX;
}

bool lock_gather(struct map *futexes, const struct thread_facts *trainer)
{
	for (uint64_t i = 0; i < trainer->signs.count; i++) {
		struct event sign = table_get(&trainer->signs, i);

		if (sign_is_futex_wait(&sign) && !map_put(futexes, sign.offset))
			return false;
	}
	return true;
}

bool lock_is_awaited(const struct map *futexes, const struct event *sign)
{
	return sign_is_futex_wait(sign) && sign->length <= LOCK_TURN_MOST_NS &&
	       map_find(futexes, sign->offset);
}

int lock_is_shared(const struct thread_facts *trainer, const struct thread_facts *thread)
{
	AUTO(map_free) struct map futexes = { 0 };

	if (!thread->python || thread->process != trainer->process)
		return 0;
	if (!lock_gather(&futexes, trainer))
		return -1;
	for (uint64_t i = 0; i < thread->signs.count; i++) {
		struct event sign = table_get(&thread->signs, i);

		if (lock_is_awaited(&futexes, &sign))
			return 1;
	}
	return 0;
}

bool sign_holds_back(const struct event *sign, const struct map *locks)
{
	return sign->kind == EVENT_RECEIVE || sign->kind == EVENT_SEND ||
	       (sign->kind == EVENT_WAIT && sign->flags != WAIT_SLEEP &&
		!lock_is_awaited(locks, sign));
}

int64_t thread_busy_ns(const struct thread_facts *thread, uint64_t *place, int64_t from_ns,
		       int64_t to_ns, bool at_once, const struct map *locks)
{
	int64_t busy_ns = 0;

	for (; *place < thread->signs.count; ++*place) {
		struct event sign = table_get(&thread->signs, *place);

		if (!sign_holds_back(&sign, locks) || event_end_ns(&sign) <= from_ns)
			continue;
		if (sign.start_ns >= to_ns)
			break;
		busy_ns += max(sign.start_ns - from_ns, 0);
		from_ns = at_once ? to_ns : event_end_ns(&sign);
	}
	return busy_ns + max(to_ns - from_ns, 0);
}
