/* The writer: checks what it is given and gathers it into frames. */
#include "base/arith.h"
#include "events.h"
#include "header.h"
#include "sink.h"
#include "tables.h"

/* When a frame is written. Both lie well within the format's limits. */
#define WRITER_FRAME_EVENTS 32768
#define WRITER_FRAME_DEFINED_BYTES (4 * MIB)
/* The most that each can add to the file, however badly it compresses. */
#define WRITER_ITEM_BYTES 160 /* an event, or a definition or note beside its text */
#define WRITER_INDEX_ENTRY_BYTES 30
#define WRITER_CLOSING_BYTES 512 /* the last frame's record, the index's and the end */
#define WRITER_NOTES_RESERVE_BYTES 2048

/* A sequence's events in the frame being gathered form a list, through `next`. */
struct sequence {
	uint64_t end_ticks;
	uint32_t first, last, count;
};

struct trace_writer {
	char *name;
	int failure; /* a write's negative errno: nothing may follow a hole */
	struct sink sink;
	struct header_use header_use;
	uint32_t defined[TABLES];
	struct kind_limits limits[EVENT_KINDS];
	bool limits_stale;
	VECTOR(struct sequence) sequences;
	uint64_t limit_bytes; /* 0 for none */
	bool full;

	/* The frame being gathered. */
	struct frame_summary summary;
	uint64_t promised_bytes; /* under a limit: the most that it can take */
	struct buffer sections[SECTIONS];
	struct table_history tables[TABLES];
	uint32_t event_count, run_count;
	uint32_t runs[WRITER_FRAME_EVENTS], next[WRITER_FRAME_EVENTS];
	struct event events[WRITER_FRAME_EVENTS];
};

static int writer_check(struct trace_writer *writer, int rc, struct error *err)
{
	if (!rc)
		return 0;
	writer->failure = rc;
	return fail(err, -rc, "cannot write %s: %m", writer->name);
}

static int writer_refuse(const struct trace_writer *writer, struct error *err)
{
	return fail(err, EINVAL, "cannot write %s: %s", writer->name, err->message);
}

static bool writer_fits(const struct trace_writer *writer, uint64_t bytes)
{
	uint64_t closing =
		WRITER_CLOSING_BYTES + writer->sink.index_count * WRITER_INDEX_ENTRY_BYTES;

	return !writer->limit_bytes ||
	       writer->sink.bytes + writer->promised_bytes + closing + bytes <= writer->limit_bytes;
}

/* Only a frame that is written has a known size, so frames get shorter near the limit. */
static int writer_make_room(struct trace_writer *writer, uint64_t text_bytes, struct error *err)
{
	uint64_t bytes = WRITER_ITEM_BYTES + text_bytes;

	if (!writer->full && !writer_fits(writer, bytes + WRITER_NOTES_RESERVE_BYTES)) {
		int rc = trace_writer_flush(writer, err);

		if (rc)
			return rc;
		writer->full = !writer_fits(writer, bytes + WRITER_NOTES_RESERVE_BYTES);
	}
	if (writer->full)
		return fail(err, ENOBUFS, "%s has reached its size limit", writer->name);
	writer->promised_bytes += bytes;
	return 0;
}

int trace_writer_open(struct trace_writer **writer, int fd, const char *name, json_object *header,
		      struct error *err)
{
	AUTO_FD int owned = fd;
	AUTO(trace_writer_cleanup) struct trace_writer *made = calloc(1, sizeof(*made));
	const char *json;
	int rc;

	if (!made)
		return fail_memory(err);
	made->sink.fd = take_fd(&owned);
	made->name = strdup(name);
	made->limits_stale = true;
	if (!made->name || !vector_cover(&made->sequences, 2))
		return fail_memory(err);
	json = header_print(header, &made->header_use, err);
	if (!json)
		return writer_refuse(made, err);
	rc = writer_check(made, sink_header(&made->sink, json), err);
	if (!rc)
		*writer = take_pointer(&made);
	return rc;
}

static int writer_define(struct trace_writer *writer, enum table table, const void *row,
			 struct error *err)
{
	int text_bytes, rc;

	if (writer->failure)
		return writer_check(writer, writer->failure, err);
	if (!vector_cover(&writer->sequences, 2 * ((size_t)writer->defined[TABLE_THREADS] + 2)))
		return fail_memory(err);
	text_bytes = table_admit(table, row, writer->defined, err);
	if (text_bytes < 0)
		return writer_refuse(writer, err);
	rc = writer_make_room(writer, text_bytes, err);
	if (rc)
		return rc;
	table_encode(table, writer->sections, &writer->tables[table], row);
	writer->limits_stale = true;
	writer->summary.defined_bytes += text_bytes;
	if (writer->summary.defined_bytes < WRITER_FRAME_DEFINED_BYTES)
		return 0;
	return trace_writer_flush(writer, err);
}

int trace_writer_file(struct trace_writer *writer, const struct trace_file *file, struct error *err)
{
	return writer_define(writer, TABLE_FILES, file, err);
}

int trace_writer_thread(struct trace_writer *writer, const struct trace_thread *thread,
			struct error *err)
{
	return writer_define(writer, TABLE_THREADS, thread, err);
}

int trace_writer_drive(struct trace_writer *writer, const struct trace_drive *drive,
		       struct error *err)
{
	return writer_define(writer, TABLE_DRIVES, drive, err);
}

/* NULL, or why a reader would refuse the event. */
static const char *writer_objection(const struct trace_writer *writer, const struct event *event)
{
	if (event->kind >= EVENT_KINDS || !writer->limits[event->kind].known)
		return "is of no known kind";
	if (event->thread > writer->defined[TABLE_THREADS] || !sequence_of(event))
		return "names a thread that is not defined";
	if (event->start_ns < 0 || event->duration_ns < 0 ||
	    event->duration_ns > TRACE_MAX_NS - event->start_ns)
		return "has a time that is negative or over the limit";
	if (event->object > writer->limits[event->kind].object)
		return "names an object that is not defined";
	if (!kind_allows(&writer->limits[event->kind], event))
		return "has an offset, length or result beyond the limit";
	if ((uint64_t)event_end_ns(event) / TRACE_TICK_NS <
	    writer->sequences.items[sequence_of(event)].end_ticks)
		return "ended before the thread's previous one";
	return NULL;
}

int trace_writer_event(struct trace_writer *writer, const struct event *event, struct error *err)
{
	int rc = writer->limit_bytes ? writer_make_room(writer, 0, err) : 0;
	uint32_t at = writer->event_count;
	struct sequence *sequence;
	const char *objection;

	if (rc)
		return rc;
	if (writer->failure)
		return writer_check(writer, writer->failure, err);
	if (writer->limits_stale)
		kinds_limit(writer->limits, writer->defined);
	writer->limits_stale = false;
	objection = writer_objection(writer, event);
	if (objection)
		return fail(err, EINVAL, "cannot write %s: an event of kind %u in thread %u %s",
			    writer->name, event->kind, event->thread, objection);
	sequence = &writer->sequences.items[sequence_of(event)];
	if (sequence->count++) {
		writer->next[sequence->last] = at;
	} else {
		sequence->first = at;
		writer->runs[writer->run_count++] = sequence_of(event);
	}
	sequence->last = at;
	sequence->end_ticks = (uint64_t)event_end_ns(event) / TRACE_TICK_NS;
	writer->events[at] = *event;
	return ++writer->event_count < WRITER_FRAME_EVENTS ? 0 : trace_writer_flush(writer, err);
}

int trace_writer_note(struct trace_writer *writer, json_object *keys, struct error *err)
{
	const char *json = header_print(keys, &writer->header_use, err);

	if (!json)
		return writer_refuse(writer, err);
	if (writer_fits(writer, WRITER_ITEM_BYTES + strlen(json))) {
		writer->promised_bytes += WRITER_ITEM_BYTES + strlen(json);
		buffer_add(&writer->sections[SECTION_NOTES], json, strlen(json) + 1);
	}
	return writer_check(writer, writer->failure, err);
}

void trace_writer_lost(struct trace_writer *writer, uint64_t count)
{
	uint64_t room = TRACE_MAX_LOST - writer->sink.lost_events - writer->summary.lost_events;

	writer->summary.lost_events += min(count, room);
}

void trace_writer_watermark(struct trace_writer *writer, int64_t ns)
{
	if (ns > 0)
		writer->summary.watermark_ticks = max(writer->summary.watermark_ticks,
						      min((uint64_t)ns / TRACE_TICK_NS, MAX_TICKS));
}

int trace_writer_flush(struct trace_writer *writer, struct error *err)
{
	struct frame_summary *summary = &writer->summary;
	const struct buffer *notes = &writer->sections[SECTION_NOTES];
	struct event_history history = { 0 };
	int rc;

	if (writer->failure || !(writer->event_count || summary->defined_bytes ||
				 summary->lost_events || notes->count || notes->failed))
		return writer_check(writer, writer->failure, err);
	for (uint32_t i = 0; i < writer->run_count; i++) {
		struct sequence *sequence = &writer->sequences.items[writer->runs[i]];

		events_encode_run(writer->sections, &history, writer->events, writer->next,
				  sequence->first, sequence->count);
		sequence->count = 0;
	}
	rc = sink_frame(&writer->sink, writer->sections, summary);
	writer->event_count = writer->run_count = 0;
	summary->lost_events = summary->defined_bytes = writer->promised_bytes = 0;
	memset(writer->tables, 0, sizeof(writer->tables));
	return writer_check(writer, rc, err);
}

uint64_t trace_writer_bytes(const struct trace_writer *writer)
{
	return writer->sink.bytes;
}

void trace_writer_limit(struct trace_writer *writer, uint64_t bytes)
{
	writer->limit_bytes = bytes;
}

bool trace_writer_full(const struct trace_writer *writer)
{
	return writer->full;
}

int trace_writer_finish(struct trace_writer *writer, struct error *err)
{
	int rc = trace_writer_flush(writer, err);

	return rc ? rc : writer_check(writer, sink_finish(&writer->sink), err);
}

void trace_writer_close(struct trace_writer *writer)
{
	if (!writer)
		return;
	sink_free(&writer->sink);
	for (size_t id = 0; id < SECTIONS; id++)
		vector_free(&writer->sections[id]);
	vector_free(&writer->sequences);
	free(writer->name);
	free(writer);
}
