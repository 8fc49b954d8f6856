/* Merges the runs of a reader's frames into one stream in the order of the events' ends. */
#include <string.h>

#include "base/arith.h"
#include "base/heap.h"
#include "format/trace.h"

/* Beyond either, the earliest events go out whatever the watermark says. */
#define SORTER_MAX_EVENTS (1 << 21)
#define SORTER_MAX_FRAMES (1 << 16)
/* Few enough to be in the cache still when the caller reads them. */
#define SORTER_OUT_EVENTS 4096

struct held_frame {
	uint32_t count, left;
	struct event events[];
};

struct trace_sorter {
	struct trace_reader *reader;
	/*
	 * The next event of each run: its end, then its place, which is its frame's number << 32 |
	 * its index. So equal ends keep the order of the file.
	 */
	struct heap heads;
	struct held_frame *frames[SORTER_MAX_FRAMES]; /* a ring, from `oldest` up to `newest` */
	uint64_t oldest, newest;
	size_t held_events;
	int64_t watermark_ns;
	bool ended;
	struct event out[SORTER_OUT_EVENTS];
};

int trace_sorter_open(struct trace_sorter **sorter, struct trace_reader *reader, struct error *err)
{
	*sorter = calloc(1, sizeof(**sorter));
	if (!*sorter)
		return fail_memory(err);
	(*sorter)->reader = reader;
	return 0;
}

/* A run is taken to last for as long as the ends do not fall. */
static bool sorter_hold(struct trace_sorter *sorter, const struct trace_frame *frame)
{
	size_t size = frame->event_count * sizeof(struct event);
	struct held_frame *held = malloc(sizeof(*held) + size);
	uint64_t number = sorter->newest;
	int64_t previous_ns = INT64_MAX;

	if (!held)
		return false;
	held->count = held->left = frame->event_count;
	memcpy(held->events, frame->events, size);
	sorter->frames[sorter->newest++ % SORTER_MAX_FRAMES] = held;
	sorter->held_events += held->count;
	for (size_t i = 0; i < frame->event_count; i++) {
		int64_t end_ns = event_end_ns(&frame->events[i]);

		if (end_ns < previous_ns && !heap_push(&sorter->heads, end_ns, number << 32 | i))
			return false;
		previous_ns = end_ns;
	}
	return true;
}

static void sorter_release(struct trace_sorter *sorter, struct held_frame **slot)
{
	sorter->held_events -= (*slot)->count;
	free(take_pointer(slot));
	while (sorter->oldest < sorter->newest &&
	       !sorter->frames[sorter->oldest % SORTER_MAX_FRAMES])
		sorter->oldest++;
}

static bool sorter_ready(const struct trace_sorter *sorter)
{
	return heap_count(&sorter->heads) &&
	       (heap_first(&sorter->heads) <= sorter->watermark_ns || sorter->ended ||
		sorter->held_events > SORTER_MAX_EVENTS ||
		sorter->newest - sorter->oldest == SORTER_MAX_FRAMES);
}

static size_t sorter_merge(struct trace_sorter *sorter)
{
	size_t count = 0;

	while (count < SORTER_OUT_EVENTS && sorter_ready(sorter)) {
		struct heap_item head = sorter->heads.tree.items[0];
		struct held_frame **slot = &sorter->frames[(head.value >> 32) % SORTER_MAX_FRAMES];
		struct held_frame *held = *slot;
		uint32_t next = (uint32_t)head.value + 1;

		sorter->out[count++] = held->events[next - 1];
		if (next < held->count && event_end_ns(&held->events[next]) >= head.key)
			heap_replace(&sorter->heads, event_end_ns(&held->events[next]),
				     head.value + 1);
		else
			heap_pop(&sorter->heads);
		if (!--held->left)
			sorter_release(sorter, slot);
	}
	return count;
}

int trace_sorter_next(struct trace_sorter *sorter, struct trace_frame *frame, struct error *err)
{
	*frame = (struct trace_frame){ 0 };
	if (!sorter_ready(sorter)) {
		/* Its definitions go out at once, and so before any event that names them. */
		int rc = trace_reader_next(sorter->reader, frame, err);

		if (rc < 0)
			return rc;
		sorter->ended = !rc;
		if (sorter->ended && !heap_count(&sorter->heads))
			return 0;
		if (frame->event_count && !sorter_hold(sorter, frame))
			return fail_memory(err);
		sorter->watermark_ns = max(sorter->watermark_ns, frame->watermark_ns);
	}
	frame->events = sorter->out;
	frame->event_count = sorter_merge(sorter);
	frame->watermark_ns = min(sorter->watermark_ns, heap_first(&sorter->heads));
	return 1;
}

void trace_sorter_close(struct trace_sorter *sorter)
{
	if (!sorter)
		return;
	for (uint64_t number = sorter->oldest; number < sorter->newest; number++)
		free(sorter->frames[number % SORTER_MAX_FRAMES]);
	heap_free(&sorter->heads);
	free(sorter);
}
