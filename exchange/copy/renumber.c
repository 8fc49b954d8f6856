/* Keeps and applies a trace's new ids. */
#include "renumber.h"

uint32_t *renumber_place(struct renumbering *renumbering, enum id_kind series, uint32_t id)
{
	if (!vector_cover(&renumbering->ids[series], (size_t)id + 1))
		return NULL;
	return &renumbering->ids[series].items[id];
}

uint32_t renumber_id(const struct renumbering *renumbering, enum id_kind series, uint32_t id)
{
	return id < renumbering->ids[series].count ? renumbering->ids[series].items[id] : NO_ID;
}

bool renumber_thread(struct renumbering *renumbering, struct trace_thread *thread, uint32_t *last)
{
	uint32_t *id = renumber_place(renumbering, SERIES_THREADS, thread->id);

	if (!id)
		return false;
	if (!*id)
		*id = ++*last;
	thread->id = *id;
	thread->process = renumber_id(renumbering, SERIES_THREADS, thread->process);
	thread->parent = renumber_id(renumbering, SERIES_THREADS, thread->parent);
	return true;
}

void renumber_event(const struct renumbering *renumbering, struct event *event)
{
	enum id_kind objects = event_is_file(event)    ? SERIES_FILES
			       : event_is_block(event) ? SERIES_DRIVES
						       : SERIES_THREADS;

	event->thread = renumber_id(renumbering, SERIES_THREADS, event->thread);
	event->object = renumber_id(renumbering, objects, event->object);
}

void renumber_free(struct renumbering *renumbering)
{
	for (enum id_kind series = 0; series < SERIES_COUNT; series++)
		vector_free(&renumbering->ids[series]);
}
