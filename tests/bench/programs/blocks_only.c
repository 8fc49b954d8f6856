/* Copies a trace's block requests alone, without their threads, as a block tracer gives them. */
#include <err.h>
#include <fcntl.h>

#include "format/trace.h"

static int copy_frame(struct trace_writer *writer, const struct trace_frame *frame,
		      struct error *error)
{
	int result = 0;

	for (size_t i = 0; i < frame->drive_count && result >= 0; i++)
		result = trace_writer_drive(writer, &frame->drives[i], error);
	for (size_t i = 0; i < frame->event_count && result >= 0; i++) {
		struct event event = frame->events[i];

		event.thread = NO_ID;
		if (event_is_block(&event))
			result = trace_writer_event(writer, &event, error);
	}
	return result;
}

int main(int argc, char **argv)
{
	struct trace_reader *reader;
	struct trace_sorter *sorter;
	struct trace_writer *writer;
	struct trace_frame frame;
	struct error error;
	int fd, result;

	if (argc != 3)
		errx(2, "usage: blocks_only TRACE OUT");
	fd = open(argv[2], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	if (fd < 0)
		err(1, "%s", argv[2]);
	if (trace_reader_open(&reader, argv[1], &error) < 0 ||
	    trace_sorter_open(&sorter, reader, &error) < 0 ||
	    trace_writer_open(&writer, fd, argv[2], trace_reader_header(reader), &error) < 0)
		errx(1, "%s", error.message);
	do
		result = trace_sorter_next(sorter, &frame, &error);
	while (result > 0 && (result = copy_frame(writer, &frame, &error)) >= 0);
	if (result < 0 || trace_writer_finish(writer, &error) < 0)
		errx(1, "%s", error.message);
	trace_writer_close(writer);
	trace_sorter_close(sorter);
	trace_reader_close(reader);
	return 0;
}
