/* Passes a trace's frames from a reader to a writer. */
#include "exchange/copy.h"

static int copy_frame(const struct trace_frame *frame, struct trace_writer *writer,
		      struct error *err)
{
	int rc = 0;

	for (size_t i = 0; i < frame->drive_count && !rc; i++)
		rc = trace_writer_drive(writer, &frame->drives[i], err);
	for (size_t i = 0; i < frame->file_count && !rc; i++)
		rc = trace_writer_file(writer, &frame->files[i], err);
	for (size_t i = 0; i < frame->thread_count && !rc; i++)
		rc = trace_writer_thread(writer, &frame->threads[i], err);
	for (size_t i = 0; i < frame->event_count && !rc; i++)
		rc = trace_writer_event(writer, &frame->events[i], err);
	trace_writer_watermark(writer, frame->watermark_ns);
	return rc;
}

int copy_frames(struct trace_reader *reader, struct trace_writer *writer,
		const struct progress *progress, struct error *err)
{
	const struct trace_status *status = trace_reader_status(reader);
	struct trace_frame frame;
	int rc = trace_reader_rewind(reader, err);

	while (!rc && (rc = trace_reader_next(reader, &frame, err)) > 0) {
		if (stop_requested)
			return fail(err, EINTR, "stopped while copying the trace");
		progress_report(progress, "Writing", status->read_bytes, status->size_bytes);
		rc = copy_frame(&frame, writer, err);
	}
	trace_writer_lost(writer, status->lost_events);
	return rc;
}

int copy_finish(struct trace_writer *writer, bool complete, struct error *err)
{
	return complete ? trace_writer_finish(writer, err) : trace_writer_flush(writer, err);
}
