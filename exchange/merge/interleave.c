/* Interleaves the inputs of a merge, with a few frames of each in memory. */
#include <stdio.h>

#include "base/arith.h"
#include "base/heap.h"
#include "sharing.h"

/* One input, as it is read. */
struct input_stream {
	const struct merge_input *part;
	struct trace_sorter *sorter;
	struct renumbering ids;
	struct trace_frame frame;
	size_t next; /* event of the frame */
};

struct merger {
	const struct parts *parts;
	struct trace_writer *writer;
	VECTOR(struct input_stream) streams;
	struct heap heads; /* each stream, by the end of its next event */
	struct sharing sharing;
	uint32_t last_thread;
	int64_t unowned_end_ns; /* of the last block request that has no thread */
};

static void interleave_free(struct merger *merger)
{
	for (size_t i = 0; i < merger->streams.count; i++) {
		trace_sorter_close(merger->streams.items[i].sorter);
		renumber_free(&merger->streams.items[i].ids);
	}
	vector_free(&merger->streams);
	heap_free(&merger->heads);
	sharing_free(&merger->sharing);
}

static int interleave_drive(struct merger *merger, struct input_stream *stream,
			    struct trace_drive drive, struct error *err)
{
	uint32_t *id = renumber_place(&stream->ids, SERIES_DRIVES, drive.id);
	const char *host = json_get_text(stream->part->header, "host.name");
	char name[TRACE_MAX_PATH];

	if (!id || !sharing_place_drive(&merger->sharing, stream->part, &drive, id))
		return fail_memory(err);
	if (host)
		snprintf(name, sizeof(name), "%s:%s", host, drive.name);
	else
		snprintf(name, sizeof(name), "host%u:%s", stream->part->first_host, drive.name);
	drive.id = *id;
	drive.group = renumber_id(&stream->ids, SERIES_DRIVES, drive.group);
	drive.group = drive.group < drive.id ? drive.group : NO_ID;
	drive.name = json_get(stream->part->header, "merge") ? drive.name : name;
	return trace_writer_drive(merger->writer, &drive, err);
}

static int interleave_file(struct merger *merger, struct input_stream *stream,
			   struct trace_file file, struct error *err)
{
	uint32_t *id = renumber_place(&stream->ids, SERIES_FILES, file.id);

	if (!id ||
	    !sharing_place_file(&merger->sharing, merger->parts->job, stream->part, &file, id))
		return fail_memory(err);
	file.id = *id;
	file.drive = renumber_id(&stream->ids, SERIES_DRIVES, file.drive);
	return trace_writer_file(merger->writer, &file, err);
}

static int interleave_thread(struct merger *merger, struct input_stream *stream,
			     struct trace_thread thread, struct error *err)
{
	if (!renumber_thread(&stream->ids, &thread, &merger->last_thread))
		return fail_memory(err);
	thread.host += stream->part->first_host;
	return trace_writer_thread(merger->writer, &thread, err);
}

static int interleave_report(const struct merger *merger, struct error *err)
{
	uint64_t done = 0, total = 0;

	for (size_t i = 0; i < merger->parts->count; i++) {
		done += trace_reader_status(merger->parts->items[i].reader)->read_bytes;
		total += merger->parts->items[i].status.read_bytes;
	}
	progress_report(merger->parts->job->progress, "Merging", done, total);
	return stop_requested ? fail(err, EINTR, "stopped while merging") : 0;
}

/* Reads on until the stream has an event, and then puts it in line. */
static int interleave_advance(struct merger *merger, struct input_stream *stream, struct error *err)
{
	const struct trace_frame *frame = &stream->frame;
	int64_t end_ns;

	while (stream->next == frame->event_count) {
		int rc = trace_sorter_next(stream->sorter, &stream->frame, err);

		if (rc <= 0)
			return rc;
		stream->next = 0;
		rc = interleave_report(merger, err);
		for (size_t i = 0; i < frame->drive_count && !rc; i++)
			rc = interleave_drive(merger, stream, frame->drives[i], err);
		for (size_t i = 0; i < frame->thread_count && !rc; i++)
			rc = interleave_thread(merger, stream, frame->threads[i], err);
		for (size_t i = 0; i < frame->file_count && !rc; i++)
			rc = interleave_file(merger, stream, frame->files[i], err);
		if (rc)
			return rc;
	}
	end_ns = clock_fit_apply(&stream->part->fit, event_end_ns(&frame->events[stream->next]));
	/* Whole ticks, or rounding both of an event's times would change its duration. */
	end_ns -= end_ns % TRACE_TICK_NS;
	return heap_push(&merger->heads, end_ns, stream - merger->streams.items) ? 0
										 : fail_memory(err);
}

static int interleave_event(struct merger *merger, struct input_stream *stream, int64_t end_ns,
			    struct error *err)
{
	struct event event = stream->frame.events[stream->next++];

	if (event.kind == EVENT_FRAMEWORK && merger->parts->unprobed)
		return 0;
	renumber_event(&stream->ids, &event);
	if (event_names_channel(&event))
		event.offset += (uint64_t)stream->part->first_channel_host << HOST_SHIFT;
	/* All hosts' share one sequence, whose order an input with false watermarks could break. */
	if (!event.thread)
		end_ns = merger->unowned_end_ns = max(merger->unowned_end_ns, end_ns);
	event.duration_ns = min(event.duration_ns, end_ns);
	event.start_ns = end_ns - event.duration_ns;
	trace_writer_watermark(merger->writer, end_ns);
	return trace_writer_event(merger->writer, &event, err);
}

int parts_interleave(struct parts *parts, struct trace_writer *writer, struct error *err)
{
	AUTO(interleave_free) struct merger merger = { parts, writer };
	int rc = vector_cover(&merger.streams, parts->count) ? 0 : fail_memory(err);

	for (size_t i = 0; i < parts->count && !rc; i++) {
		struct input_stream *stream = &merger.streams.items[i];

		stream->part = &parts->items[i];
		trace_writer_lost(writer, stream->part->status.lost_events);
		if (!sharing_add_part(&merger.sharing, stream->part))
			return fail_memory(err);
		rc = trace_sorter_open(&stream->sorter, stream->part->reader, err);
		if (!rc)
			rc = interleave_advance(&merger, stream, err);
	}
	while (!rc && heap_count(&merger.heads)) {
		struct heap_item head = heap_pop(&merger.heads);
		struct input_stream *stream = &merger.streams.items[head.value];

		rc = interleave_event(&merger, stream, head.key, err)
			     ?: interleave_advance(&merger, stream, err);
	}
	parts->shared_files = merger.sharing.repeated.count;
	return rc;
}
