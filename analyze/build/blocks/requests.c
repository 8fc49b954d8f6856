/* Keeps each thread's block requests and the starts of its file calls, and searches them. */
#include "requests.h"

#include "base/arith.h"

/* Events come in the order of their ends. None is moved back past more than this many. */
#define MOST_OVERTAKEN 1024
/* No drive takes a longer request. */
#define MOST_REQUEST_BYTES (1ULL << 30)

static void thread_add_request(struct thread_requests *thread, struct spill *spill,
			       const struct event *event)
{
	uint64_t at = thread->list.count;

	table_add(&thread->list, spill, (struct caused){ *event });
	for (; at && thread->list.count - at < MOST_OVERTAKEN; at--) {
		struct caused before = table_get(&thread->list, at - 1);

		if (before.event.start_ns <= event->start_ns)
			break;
		table_set(&thread->list, at, before);
	}
	table_set(&thread->list, at, (struct caused){ *event });
}

static bool request_is_replayable(const struct census *census, const struct event *event)
{
	bool moves = event->kind == EVENT_BLOCK_READ || event->kind == EVENT_BLOCK_WRITE;

	return event->result >= 0 && census->drives.items[event->object].kept &&
	       (moves ? event->length && event->length <= MOST_REQUEST_BYTES
		      : event->kind == EVENT_BLOCK_FLUSH);
}

int requests_add(struct requests *requests, const struct census *census,
		 const struct trace_frame *frame, struct error *err)
{
	if (!vector_cover(&requests->threads, census->threads.count))
		return fail_memory(err);
	for (size_t i = 0; i < frame->event_count; i++) {
		const struct event *event = &frame->events[i];
		struct thread_requests *thread =
			&requests->threads.items[census->reads_files ? event->thread : NO_ID];

		if (event_is_file(event)) {
			table_add(&thread->call_starts, census->spill, event->start_ns);
		} else if (event_is_block(event) && request_is_replayable(census, event)) {
			thread_add_request(thread, census->spill, event);
		}
	}
	return 0;
}

static uint64_t requests_before(const struct thread_requests *thread, int64_t ns)
{
	return partition_point(i, 0, thread->list.count,
			       table_get(&thread->list, i).event.start_ns < ns);
}

struct request_range requests_between(struct requests *requests, uint32_t id, int64_t from_ns,
				      int64_t until_ns)
{
	struct thread_requests *thread = &requests->threads.items[id];

	return (struct request_range){
		thread,
		requests_before(thread, from_ns),
		requests_before(thread, until_ns),
	};
}

int64_t requests_next_call_ns(const struct requests *requests, uint32_t id, int64_t after_ns)
{
	const struct thread_requests *thread = &requests->threads.items[id];
	uint64_t place = partition_point(i, 0, thread->call_starts.count,
					 table_get(&thread->call_starts, i) <= after_ns);

	return place < thread->call_starts.count ? table_get(&thread->call_starts, place)
						 : INT64_MAX;
}

bool request_range_take(struct request_range *range, struct event *request)
{
	while (range->next < range->end) {
		uint64_t place = range->next++;
		struct caused caused = table_get(&range->thread->list, place);

		if (caused.taken)
			continue;
		*request = caused.event;
		table_set(&range->thread->list, place, (struct caused){ *request, true });
		return true;
	}
	return false;
}

void requests_free(struct requests *requests)
{
	for (size_t i = 0; i < requests->threads.count; i++) {
		table_free(&requests->threads.items[i].list);
		table_free(&requests->threads.items[i].call_starts);
	}
	vector_free(&requests->threads);
}
