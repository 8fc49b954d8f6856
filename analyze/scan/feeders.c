/* Follows wakes from the threads that read, towards the trainer. */
#include "feeders.h"

#include "locks.h"
#include "reads.h"
#include "sockets.h"

/* A loader has no more stages than this. */
#define MOST_STAGES 8
/* A thread that a feeder wakes less often than once in so many steps only meets it by chance. */
#define STEPS_A_WAKE 8

bool sign_receives_message(const struct event *sign, const struct census *census)
{
	bool polls = sign->kind == EVENT_WAIT && sign->flags == WAIT_POLL;
	const struct pipe_facts *pipe =
		polls || (sign->kind == EVENT_RECEIVE && !(sign->flags & CHANNEL_SOCKET))
			? census_pipe(census, sign->offset)
			: NULL;

	return pipe && pipe->framed;
}

bool feeders_wait_is_for_lock(const struct feeders *feeders, const struct event *sign)
{
	return lock_is_awaited(&feeders->locks, sign);
}

bool feeders_download(const struct feeders *feeders, const struct event *sign)
{
	return sign_networks(sign) && map_find(&feeders->downloads, sign->offset);
}

static bool feeders_find_locks(struct feeders *feeders)
{
	const struct census *census = feeders->census;
	AUTO(map_free) struct map own = { 0 };

	if (!lock_gather(&own, &census->threads.items[feeders->trainer]))
		return false;
	FOR_EACH_THREAD(id, census, census_process(census, feeders->trainer)) {
		const struct thread_facts *thread = &census->threads.items[id];

		for (uint64_t i = 0; id != feeders->trainer && i < thread->signs.count; i++) {
			struct event sign = table_get(&thread->signs, i);

			if (lock_is_awaited(&own, &sign) && !map_put(&feeders->locks, sign.offset))
				return false;
		}
	}
	return true;
}

static bool feeders_find_downloads(struct feeders *feeders, int64_t from_ns)
{
	uint32_t process = census_process(feeders->census, feeders->trainer);
	AUTO(sockets_free) struct sockets sockets = { 0 };

	if (!sockets_gather(&sockets, feeders->census, process, from_ns, TRACE_MAX_NS))
		return false;
	FOR_EACH_THREAD(id, feeders->census, process)
		if (!sockets_find_downloads(&sockets, id, true, &feeders->downloads,
					    id == feeders->trainer ? NULL : &feeders->threads))
			return false;
	return true;
}

static bool feeders_would_take(const struct feeders *feeders, uint32_t id, int64_t from_ns,
			       uint64_t steps)
{
	const struct census *census = feeders->census;
	const struct thread_facts *thread = &census->threads.items[id];
	uint64_t ties = 0;

	if (thread->last_ns < from_ns)
		return false;
	for (uint64_t i = 0; i < thread->signs.count; i++) {
		struct event sign = table_get(&thread->signs, i);

		ties += sign_receives_message(&sign, census) ||
			(sign.kind == EVENT_WAIT && map_find(&feeders->threads, sign.object) &&
			 !feeders_wait_is_for_lock(feeders, &sign));
	}
	return ties > steps / STEPS_A_WAKE || thread_reads_data(census, id, 0, TRACE_MAX_NS);
}

/* Adds the threads that keep letting a feeder go on, with an order or by taking what it made. */
static bool feeders_add_wakers(struct feeders *feeders, uint32_t id, uint64_t steps)
{
	const struct census *census = feeders->census;
	const struct thread_facts *thread = &census->threads.items[id];
	AUTO(map_free) struct map wakes = { 0 };

	for (uint64_t i = 0; i < thread->signs.count; i++) {
		struct event sign = table_get(&thread->signs, i);
		uint64_t *count;

		if (sign.kind != EVENT_WAIT || sign.length <= LOCK_TURN_MOST_NS ||
		    sign.object == feeders->trainer || !census->threads.items[sign.object].python ||
		    census_process(census, sign.object) != thread->process)
			continue;
		count = map_put(&wakes, sign.object);
		if (!count ||
		    (++*count > steps / STEPS_A_WAKE && !map_put(&feeders->threads, sign.object)))
			return false;
	}
	return true;
}

bool feeders_find(struct feeders *feeders, const struct census *census, uint32_t trainer,
		  int64_t from_ns, uint64_t steps)
{
	size_t known = SIZE_MAX;

	*feeders = (struct feeders){ census, trainer };
	if (!feeders_find_locks(feeders) || !feeders_find_downloads(feeders, from_ns))
		return false;
	for (int stage = 0; stage < MOST_STAGES && known != feeders->threads.count; stage++) {
		known = feeders->threads.count;
		FOR_EACH_THREAD(id, census, census_process(census, trainer)) {
			if (id == trainer || (!map_find(&feeders->threads, id) &&
					      !feeders_would_take(feeders, id, from_ns, steps)))
				continue;
			if (!map_put(&feeders->threads, id) ||
			    !feeders_add_wakers(feeders, id, steps))
				return false;
		}
	}
	return true;
}

void feeders_free(struct feeders *feeders)
{
	map_free(&feeders->threads);
	map_free(&feeders->locks);
	map_free(&feeders->downloads);
}
