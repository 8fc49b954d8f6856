/* The ids that a trace's drives, threads and files get in another trace. */
#pragma once

#include "base/vector.h"
#include "format/trace.h"

enum id_kind {
	SERIES_DRIVES,
	SERIES_THREADS,
	SERIES_FILES,
	SERIES_COUNT,
};

/* Of one input. Zeroed is empty. */
struct renumbering {
	VECTOR(uint32_t) ids[SERIES_COUNT];
};

/* Where an id's new one is kept, which is NO_ID at first. NULL when memory ran out. */
uint32_t *renumber_place(struct renumbering *renumbering, enum id_kind series, uint32_t id);
/* NO_ID for one that was given none. */
uint32_t renumber_id(const struct renumbering *renumbering, enum id_kind series, uint32_t id);
/* Gives a thread the id after `*last` if it is new, and translates all its ids. */
bool renumber_thread(struct renumbering *renumbering, struct trace_thread *thread, uint32_t *last);
void renumber_event(const struct renumbering *renumbering, struct event *event);
void renumber_free(struct renumbering *renumbering);

/* Whether the event's offset stands for a pipe, a socket or a futex. */
static inline bool event_names_channel(const struct event *event)
{
	return event->offset && (event->kind == EVENT_RECEIVE || event->kind == EVENT_SEND ||
				 event->kind == EVENT_WAIT);
}
