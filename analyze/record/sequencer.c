/*
 * Works out what each of a lane's operations waited for.
 *
 * A fast drive empties a queue that the job would have filled on a slow one, and a trace does not
 * show when the job waited. So io_uring and libaio requests get the deepest overlap that their
 * thread has shown, unless it works in rounds that it lets drain, or has become synchronous.
 */
#include "sequencer.h"

#include "base/arith.h"

/* A lane slides its window, and does not work in rounds, if it refills once in so many drains. */
#define DRAINS_PER_REFILL 8
/* A pause this many times shorter than the operation before it shows a wait for that operation. */
#define PAUSES_PER_WAIT 4

bool sequencer_hold(struct sequencer *sequencer, const struct event *event)
{
	uint32_t place = sequencer->held.count;

	if (sequencer->vacant.count)
		place = sequencer->vacant.items[--sequencer->vacant.count];
	else if (!vector_cover(&sequencer->held, (size_t)place + 1) ||
		 !vector_reserve(&sequencer->vacant, sequencer->held.count))
		return false;
	sequencer->held.items[place] = *event;
	sequencer->latest_start_ns = max(sequencer->latest_start_ns, event->start_ns);
	return heap_push(&sequencer->starts, event->start_ns,
			 (uint64_t)sequencer->arrivals++ << 32 | place);
}

bool sequencer_release(struct sequencer *sequencer, bool ended, struct event *event)
{
	size_t count = heap_count(&sequencer->starts);
	uint32_t place;

	if (!count ||
	    (!ended && count <= SEQUENCER_MAX_HELD &&
	     heap_first(&sequencer->starts) > sequencer->latest_start_ns - sequencer->disorder_ns))
		return false;
	place = (uint32_t)heap_pop(&sequencer->starts).value;
	*event = sequencer->held.items[place];
	sequencer->vacant.items[sequencer->vacant.count++] = place;
	return true;
}

static bool event_is_queued(const struct event *event)
{
	unsigned method = event->flags & IO_METHOD_MASK;

	return (event->kind == EVENT_READ || event->kind == EVENT_WRITE) &&
	       (method == IO_URING || method == IO_AIO);
}

/* A submission finds the lane idle: did the job wait for that, or was the drive merely fast? */
static void sequencer_judge_idle(struct sequencer *sequencer, int64_t pause_ns)
{
	if (sequencer->spell > 1) {
		bool slides = sequencer->refills * DRAINS_PER_REFILL > sequencer->drains++;

		if (!slides || pause_ns > sequencer->latency_ns)
			sequencer->allowed = 0;
	} else if (pause_ns >= sequencer->latency_ns / PAUSES_PER_WAIT) {
		sequencer->lone_waits = 0;
	} else if (++sequencer->lone_waits > 2 * sequencer->window) {
		sequencer->window = 0;
	}
}

/* `flying` earlier operations were in flight at the event's issue, of `before` at the last. */
static uint32_t sequencer_overlap(struct sequencer *sequencer, const struct event *event,
				  uint32_t flying, uint32_t before)
{
	uint32_t overlap;

	if (!event_is_queued(event)) {
		sequencer->allowed = flying;
		return flying;
	}
	if (flying) {
		sequencer->refills += flying < before;
		sequencer->lone_waits = 0;
	} else {
		sequencer_judge_idle(sequencer, event->start_ns - sequencer->free_ns);
	}
	sequencer->window = max(sequencer->window, flying);
	overlap = max(flying, min(sequencer->allowed, sequencer->window));
	sequencer->allowed = overlap + 1;
	return overlap;
}

static bool sequencer_overlapping_op(struct sequencer *sequencer, const struct event *event,
				     struct op *op)
{
	int64_t from_ns = sequencer->issued_ns;
	uint32_t before;

	/* Operations that stood alone left their end in `free_ns` only. */
	if (!heap_count(&sequencer->flying) && sequencer->spell &&
	    !(heap_push(&sequencer->flying, sequencer->free_ns, 0) &&
	      heap_push(&sequencer->unwaited, sequencer->free_ns, 0)))
		return false;
	before = heap_count(&sequencer->flying);
	while (heap_first(&sequencer->flying) <= event->start_ns ||
	       heap_count(&sequencer->flying) > SEQUENCER_MAX_OVERLAP)
		heap_pop(&sequencer->flying);
	op->overlap = sequencer_overlap(sequencer, event, heap_count(&sequencer->flying), before);
	while (heap_count(&sequencer->unwaited) > op->overlap)
		from_ns = max(from_ns, heap_pop(&sequencer->unwaited).key);
	op->think_ns = max(event->start_ns - from_ns, 0);
	sequencer->spell = heap_count(&sequencer->flying) ? sequencer->spell + 1 : 1;
	return heap_push(&sequencer->flying, event_end_ns(event), 0) &&
	       heap_push(&sequencer->unwaited, event_end_ns(event), 0);
}

bool sequencer_op(struct sequencer *sequencer, const struct event *event, struct op *op)
{
	*op = event_op(event);
	/* One that comes after its turn must not pass for overlapping all that went before it. */
	if ((event->start_ns >= sequencer->free_ns && !sequencer->window) ||
	    event->start_ns < sequencer->issued_ns) {
		op->think_ns = max(event->start_ns - sequencer->free_ns, 0);
		sequencer->flying.tree.count = sequencer->unwaited.tree.count = 0;
		sequencer->spell = 1;
	} else if (!sequencer_overlapping_op(sequencer, event, op)) {
		return false;
	}
	sequencer->issued_ns = max(sequencer->issued_ns, event->start_ns);
	if (event_end_ns(event) >= sequencer->free_ns) {
		sequencer->free_ns = event_end_ns(event);
		sequencer->latency_ns = event->duration_ns;
	}
	sequencer->most_in_flight = max(sequencer->most_in_flight, op->overlap + 1U);
	return true;
}

void sequencer_restart(struct sequencer *sequencer, int64_t free_ns)
{
	sequencer->flying.tree.count = sequencer->unwaited.tree.count = 0;
	sequencer->issued_ns = sequencer->free_ns = free_ns;
	sequencer->latency_ns = 0;
	sequencer->spell = sequencer->allowed = 0;
}

void sequencer_free(struct sequencer *sequencer)
{
	vector_free(&sequencer->held);
	vector_free(&sequencer->vacant);
	heap_free(&sequencer->starts);
	heap_free(&sequencer->flying);
	heap_free(&sequencer->unwaited);
}
