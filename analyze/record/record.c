/* Turns file events into the operations of parts, with the time between them as think time. */
#include "record.h"

#include "base/units.h"
#include "file_list.h"
#include "mapped.h"
#include "parts.h"
#include "saves.h"

static bool recording_find_data_folders(struct census *census)
{
	AUTO(map_free) struct map folders = { 0 };

	for (size_t id = 1; id < census->files.count; id++)
		if (census->files.items[id].role == ROLE_DATA &&
		    !map_put(&folders, file_list_folder_key(census->files.items[id].path)))
			return false;
	for (size_t id = 1; id < census->files.count; id++) {
		struct file_facts *file = &census->files.items[id];

		if (file->role == ROLE_OTHER && file->kept && !file->changed && !file->read_bytes &&
		    strchr(file->path, '/'))
			file->beside_data =
				map_find(&folders, file_list_folder_key(file->path)) ||
				map_find(&folders,
					 file_list_path_key(file->path, strlen(file->path)));
	}
	return true;
}

int recording_start(struct recording *recording, struct error *err)
{
	const struct step_log *log = recording->log;
	const struct census *census = recording->census;

	if (!vector_cover(&recording->strands, census->threads.count) ||
	    !vector_cover(&recording->ranks, log->ranks.count))
		return fail_memory(err);
	for (size_t i = 0; i < census->threads.count; i++)
		recording->strands.items[i].sequencer.disorder_ns =
			census->threads.items[i].calls.most_ns;
	for (size_t i = 0; i < log->ranks.count; i++) {
		const struct logged_rank *rank = &log->ranks.items[i];
		uint64_t *place =
			map_put(&recording->trainers, census_process(census, rank->trainer));

		if (!place)
			return fail_memory(err);
		*place = i + 1;
		for (uint64_t at = 0; at < rank->steps.count; at++) {
			struct logged_step step = table_get(&rank->steps, at);

			table_add(&recording->ranks.items[i].steps, census->spill,
				  (struct step_io){ step.bytes, .samples = step.samples,
						    .worker = step.worker });
		}
	}
	if (log->steps && recording->keep_ops && !recording_find_data_folders(recording->census))
		return fail_memory(err);
	return rounds_record(recording) && readers_record(recording) ? 0 : fail_memory(err);
}

static void strand_end_batch(struct recording *recording, struct strand *strand)
{
	const struct span *span = &strand->span;

	if (!strand->active)
		return;
	strand->active = false;
	if (!span->amid_compute)
		strand->part.tail_ns =
			max(span->end_ns - span->idle_ns - strand->sequencer.free_ns, 0);
	strand_count_batch(recording, strand);
	strand_end_part(recording, strand, 0);
}

/* Goes on to a span. A batch that read nothing still took its worker's time. */
static void strand_reach(struct recording *recording, struct strand *strand,
			 const struct process_spans *process, uint64_t place)
{
	strand_end_batch(recording, strand);
	for (; strand->next_span < place && !process->pool.list.count; strand->next_span++) {
		struct span span = table_get(&process->spans, strand->next_span);

		if (span.step == NO_STEP || span.amid_compute)
			continue;
		strand_begin_part(recording, strand, span);
		strand->part.thread = process->owner;
		strand->active = true;
		strand_end_batch(recording, strand);
	}
	strand->next_span = max(strand->next_span, place + 1);
}

/* 1 if the call is in a span, and so dealt with; 0 if not; or -1 when memory ran out. */
static int recording_batch_call(struct recording *recording, const struct event *event)
{
	struct strand *strand = &recording->strands.items[event->thread];

	if (!strand->active || event->start_ns < strand->span.start_ns ||
	    event->start_ns >= strand->span.end_ns) {
		uint32_t id = log_builder(recording->log, recording->census, event->thread);
		int64_t place = strand->reads_ahead
					? -1
					: log_find_span(recording->log, id, event->start_ns,
							strand->next_span);
		const struct process_spans *process;
		struct span span;

		if (place < 0)
			return strand->reads_ahead;
		process = &recording->log->processes.items[id];
		span = table_get(&process->spans, place);
		if (span.step == NO_STEP || (process->pool.list.count && !span.amid_compute))
			return 1;
		if (event->thread != process->owner)
			return 0;
		strand_reach(recording, strand, process, place);
		strand_begin_part(recording, strand, span);
		strand->active = true;
	}
	return (strand->span.amid_compute ? strand_add_op_after(recording, strand, event, 0)
					  : strand_add_op(recording, strand, event)) &&
			       strand_count_call(recording, strand, event)
		       ? 1
		       : -1;
}

/* Between epochs and in evaluation, I/O holds up no step. */
static void recording_count_stray(struct recording *recording, const struct event *event)
{
	const struct file_facts *file = &recording->census->files.items[event->object];
	/* A checkpoint that the job reads back, as to copy it, comes from the cache. */
	bool reads = event_reads_file(event) && file->role != ROLE_OTHER &&
		     (file->role == ROLE_DATA || file->written_bytes < file->read_bytes);

	if ((reads || event->kind == EVENT_WRITE) && file->kept && !file->in_memory &&
	    !file->compiled && log_trains_at(&recording->log->ranks.items[0], event->start_ns))
		*(reads ? &recording->stray_read_bytes : &recording->stray_written_bytes) +=
			event_moved_bytes(event);
}

static bool recording_call(struct recording *recording, const struct event *event)
{
	struct event call = *event;
	int rc = call_is_for_batch(&call, recording->census)
			 ? recording_batch_call(recording, &call)
			 : 0;

	if (event->kind == EVENT_OPEN &&
	    !map_find(&recording->trainers, census_process(recording->census, event->thread)))
		recording->census->files.items[event->object].opened_by_workers = true;
	if (!rc && event->result >= 0 && !(rc = saves_take(recording, event)))
		recording_count_stray(recording, event);
	return rc >= 0;
}

/* Takes those of a thread's calls whose turn has come. */
static bool recording_release(struct recording *recording, uint32_t thread, bool ended)
{
	struct event event;

	while (sequencer_release(&recording->strands.items[thread].sequencer, ended, &event))
		if (!recording_call(recording, &event))
			return false;
	return true;
}

static bool recording_take(struct recording *recording, const struct event *event)
{
	struct sequencer *sequencer = &recording->strands.items[event->thread].sequencer;

	if (!sequencer->disorder_ns)
		return recording_call(recording, event);
	return sequencer_hold(sequencer, event) &&
	       recording_release(recording, event->thread, false);
}

int recording_add(struct recording *recording, const struct trace_frame *frame, struct error *err)
{
	for (size_t i = 0; i < frame->event_count && recording->log->steps; i++) {
		const struct event *event = &frame->events[i];

		census_prefetch(recording->census, frame, i);
		if (event_is_file(event) && !recording_take(recording, event))
			return fail_memory(err);
	}
	return spill_check(recording->census->spill, err);
}

int recording_finish(struct recording *recording, struct error *err)
{
	size_t threads = recording->census->threads.count;

	for (size_t i = 0; i < threads; i++)
		if (!recording_release(recording, i, true))
			return fail_memory(err);
	for (size_t i = 0; i < recording->log->processes.count; i++) {
		const struct process_spans *process = &recording->log->processes.items[i];

		strand_reach(recording, &recording->strands.items[process->owner], process,
			     process->spans.count);
	}
	if (!saves_finish(recording))
		return fail_memory(err);
	saves_free(take_pointer(&recording->saves));
	parts_sort(recording);
	mapped_repeat_first_epoch(recording);
	return spill_check(recording->census->spill, err);
}

void recording_free(struct recording *recording)
{
	for (size_t i = 0; i < recording->strands.count; i++) {
		table_free(&recording->strands.items[i].ops);
		sequencer_free(&recording->strands.items[i].sequencer);
		table_free(&recording->strands.items[i].times);
		visits_free(&recording->strands.items[i].visits);
	}
	for (size_t i = 0; i < recording->ranks.count; i++) {
		table_free(&recording->ranks.items[i].steps);
		for (int form = 0; form < BOUNDS; form++)
			table_free(&recording->ranks.items[i].order[form]);
	}
	vector_free(&recording->ranks);
	vector_free(&recording->strands);
	map_free(&recording->trainers);
	saves_free(recording->saves);
	table_free(&recording->parts);
	footprint_free(&recording->cold);
	footprint_free(&recording->first_faults);
}
