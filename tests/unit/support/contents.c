/* Reads traces into memory, and starts new ones. */
#include "contents.h"

#include <fcntl.h>

#include "base/arith.h"
#include "check.h"

static uint64_t hash_text(uint64_t hash, const char *text)
{
	for (; *text; text++)
		hash = mix64(hash + (uint8_t)*text);
	return mix64(hash + 1);
}

struct defined {
	uint32_t files, threads, drives;
};

static void contents_add(struct contents *contents, const struct trace_frame *frame,
			 struct defined *defined)
{
	for (size_t i = 0; i < frame->drive_count; i++) {
		defined->drives = max(defined->drives, frame->drives[i].id);
		contents->definitions = hash_text(contents->definitions, frame->drives[i].name);
	}
	for (size_t i = 0; i < frame->thread_count; i++) {
		defined->threads = max(defined->threads, frame->threads[i].id);
		contents->definitions = hash_text(contents->definitions, frame->threads[i].name);
	}
	for (size_t i = 0; i < frame->file_count; i++) {
		defined->files = max(defined->files, frame->files[i].id);
		contents->definitions = hash_text(contents->definitions, frame->files[i].path);
	}
	for (size_t i = 0; i < frame->event_count; i++) {
		const struct event *event = &frame->events[i];
		uint32_t others = event_is_block(event) ? defined->drives : defined->threads;

		REQUIRE(event_kind_name(event->kind) && event->thread <= defined->threads);
		REQUIRE(event->object <= (event_is_file(event) ? defined->files : others));
		REQUIRE(event->start_ns >= 0 && event->duration_ns >= 0);
		REQUIRE(event_end_ns(event) <= TRACE_MAX_NS);
		REQUIRE(vector_push(&contents->events, *event));
	}
}

int contents_read(struct contents *contents, const char *path, bool sorted)
{
	AUTO(trace_reader_cleanup) struct trace_reader *reader = NULL;
	AUTO(trace_sorter_cleanup) struct trace_sorter *sorter = NULL;
	struct error *err = &contents->err;
	struct defined defined = { 0 };
	struct trace_frame frame;
	int rc = trace_reader_open(&reader, path, err);

	contents->events.count = contents->definitions = 0;
	contents->status = (struct trace_status){ 0 };
	if (rc)
		return rc;
	if (sorted)
		CHECK_OK(trace_sorter_open(&sorter, reader, err), err);
	while ((rc = sorted ? trace_sorter_next(sorter, &frame, err)
			    : trace_reader_next(reader, &frame, err)) > 0)
		contents_add(contents, &frame, &defined);
	contents->status = *trace_reader_status(reader);
	return rc;
}

bool events_equal(const struct event *a, const struct event *b)
{
	return a->start_ns == b->start_ns && a->duration_ns == b->duration_ns &&
	       a->offset == b->offset && a->length == b->length && a->result == b->result &&
	       a->thread == b->thread && a->object == b->object && a->kind == b->kind &&
	       a->flags == b->flags;
}

/* A new file each time: ext4 writes a truncated one to the drive when it is closed. */
static int create_anew(const char *path)
{
	unlink(path);
	return creat(path, 0600);
}

struct trace_writer *contents_start(const char *path, uint32_t ids)
{
	struct trace_writer *writer;
	struct error err;

	CHECK_OK(trace_writer_open(&writer, create_anew(path), path, NULL, &err), &err);
	for (uint32_t id = 1; id <= ids; id++) {
		CHECK_OK(trace_writer_drive(writer, &(struct trace_drive){ .id = id }, &err), &err);
		CHECK_OK(trace_writer_thread(writer, &(struct trace_thread){ id, id }, &err), &err);
		CHECK_OK(trace_writer_file(writer, &(struct trace_file){ .id = id }, &err), &err);
	}
	return writer;
}

void contents_finish(struct trace_writer *writer)
{
	struct error err;

	CHECK_OK(trace_writer_finish(writer, &err), &err);
	trace_writer_close(writer);
}

struct buffer bytes_load(const char *path)
{
	AUTO_FD int fd = open(path, O_RDONLY);
	struct buffer bytes = { 0 };
	uint8_t chunk[4096];

	REQUIRE(fd >= 0);
	for (ssize_t got; (got = read(fd, chunk, sizeof(chunk))) > 0;)
		buffer_add(&bytes, chunk, got);
	REQUIRE(bytes.items);
	return bytes;
}

void bytes_save(const char *path, const void *bytes, size_t size)
{
	AUTO_FD int fd = create_anew(path);

	REQUIRE(write(fd, bytes, size) == (ssize_t)size);
}
