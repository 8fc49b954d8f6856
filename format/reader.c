/* The reader: walks a trace's records, decodes its frames and judges whether it is whole. */
#include <inttypes.h>

#include "base/arith.h"
#include "events.h"
#include "header.h"
#include "source.h"
#include "tables.h"

/* What starts afresh with each pass over the trace. */
struct pass_state {
	uint64_t stored_events; /* those of unknown kinds too */
	uint64_t expanded_bytes, watermark_ticks, index_offset;
	uint32_t frame_digest;	  /* the source's, after the latest whole frame */
	uint32_t defined[TABLES]; /* by then */
	bool ended;
};

struct kept_frame {
	struct table_rows rows;
	struct event_list events;
};

struct trace_reader {
	struct trace_source source;
	struct source_position first_frame;
	json_object *header;
	struct header_use header_use;
	uint64_t noted_frames; /* those whose notes are in the header */
	struct trace_status status, final_status;
	struct pass_state pass,
		final_pass; /* final: as the first pass that reached the end left them */
	struct table_decoder tables;
	struct event_decoder events;
	struct byte_cursor sections[SECTIONS];
	struct kept_frame kept[TRACE_KEPT_FRAMES];
	unsigned oldest_kept;
};

static int reader_read_header(struct trace_reader *reader, struct error *err)
{
	struct stored_record record;
	int rc = source_record(&reader->source, &record, err);

	if (rc)
		return rc;
	reader->status.version = record.size < 4 ? 0 : load_u32(record.body);
	if (!reader->status.version)
		return fail(err, EBADMSG, "it has no version");
	if (reader->status.version > FORMAT_VERSION)
		return fail(err, ENOTSUP,
			    "its format is version %u and this program reads version %d; "
			    "use a newer traintrace",
			    reader->status.version, FORMAT_VERSION);
	return header_parse(&reader->header, (const char *)record.body + 4, record.size - 4,
			    &reader->header_use, err);
}

/* Adds the trace's name to the messages that lack it. */
static int reader_explain(const struct trace_reader *reader, int rc, struct error *err)
{
	const char *name = reader->source.name;

	if (rc == -ENODATA)
		return fail(err, -rc, "%s is cut short within its header; copy it again", name);
	if (rc == -EBADMSG)
		return fail(err, -rc, "the header of %s is damaged: %s; copy it again", name,
			    err->message);
	return rc == -ENOTSUP ? fail(err, -rc, "cannot read %s: %s", name, err->message) : rc;
}

int trace_reader_open(struct trace_reader **reader, const char *path, struct error *err)
{
	AUTO(trace_reader_cleanup) struct trace_reader *made = calloc(1, sizeof(*made));
	int rc;

	if (!made)
		return fail_memory(err);
	rc = source_open(&made->source, path, err);
	if (rc)
		return rc;
	rc = reader_read_header(made, err);
	if (rc)
		return reader_explain(made, rc, err);
	made->first_frame = made->source.position;
	trace_reader_rewind(made, err);
	*reader = take_pointer(&made);
	return 0;
}

static int reader_find_sections(struct trace_reader *reader, struct error *err)
{
	struct byte_cursor content = { reader->source.content.items, 0,
				       reader->source.content.count };

	memset(reader->sections, 0, sizeof(reader->sections));
	for (uint64_t least = 0; content.at < content.size;) {
		uint64_t id = cursor_varint(&content);
		uint64_t size = cursor_varint(&content);

		if (cursor_failed(&content) || id < least || id > UINT32_MAX ||
		    size > content.size - content.at)
			return fail(err, EBADMSG, "a frame's sections are malformed");
		if (id < SECTIONS)
			reader->sections[id] =
				(struct byte_cursor){ content.bytes + content.at, 0, size };
		content.at += size;
		least = id + 1;
	}
	return 0;
}

/* All of a frame's notes reach the header, or none. */
static int reader_take_notes(struct trace_reader *reader, struct error *err)
{
	struct byte_cursor *notes = &reader->sections[SECTION_NOTES];
	AUTO_JSON json_object *all = NULL;

	if (reader->status.frames < reader->noted_frames)
		return 0;
	while (notes->at < notes->size) {
		AUTO_JSON json_object *keys = NULL;
		size_t length;
		const char *text = cursor_text(notes, &length);
		int rc = text ? header_parse(&keys, text, length, &reader->header_use, err)
			      : fail(err, EBADMSG, "a note has no end");

		if (rc)
			return rc;
		if (all)
			header_merge(all, keys);
		else
			all = take_pointer(&keys);
	}
	if (all)
		header_merge(reader->header, all);
	reader->noted_frames++;
	return 0;
}

static int reader_decode(struct trace_reader *reader, struct error *err)
{
	struct byte_cursor *summary = &reader->sections[SECTION_SUMMARY];
	uint64_t number = cursor_varint(summary);
	uint64_t watermark = cursor_varint(summary);
	uint64_t lost = cursor_varint(summary);
	struct pass_state *pass = &reader->pass;
	int rc;

	if (cursor_failed(summary) || number != reader->status.frames || watermark > MAX_TICKS ||
	    watermark < pass->watermark_ticks || lost > TRACE_MAX_LOST - reader->status.lost_events)
		return fail(err, EBADMSG, "a frame's number, watermark or lost count is wrong");
	rc = tables_decode(&reader->tables, reader->sections, err);
	if (rc)
		return rc;
	pass->expanded_bytes += reader->source.content.count + reader->tables.expanded_bytes;
	if (reader->source.position.offset < expansion_least_bytes(pass->expanded_bytes))
		return fail(err, EBADMSG, "it expands to over %d times its size", EXPANSION_RATIO);
	rc = events_decode(&reader->events, reader->sections, reader->tables.defined, err);
	if (!rc)
		rc = reader_take_notes(reader, err);
	if (rc)
		return rc;
	pass->watermark_ticks = watermark;
	pass->stored_events += reader->sections[SECTION_KINDS].size;
	pass->frame_digest = reader->source.position.digest;
	memcpy(pass->defined, reader->tables.defined, sizeof(pass->defined));
	reader->status.frames++;
	reader->status.events += reader->events.events.count;
	reader->status.lost_events += lost;
	return 0;
}

static int reader_check_end(struct trace_reader *reader, const struct stored_record *end,
			    uint32_t digest, struct error *err)
{
	if (end->size < END_BODY_BYTES || load_u64(end->body) != reader->status.frames ||
	    load_u64(end->body + 8) != reader->pass.stored_events ||
	    load_u64(end->body + 16) != reader->status.lost_events ||
	    load_u64(end->body + 24) != reader->pass.index_offset ||
	    load_u32(end->body + 32) != digest)
		return fail(err, EBADMSG, "the end record does not match the frames before it");
	reader->status.read_bytes = reader->source.position.offset;
	if (source_size(&reader->source) > reader->status.read_bytes)
		return fail(err, EBADMSG, "there are bytes after the end record");
	return 0;
}

/* 1 with the next frame's record, or 0 at a sound end record. */
static int reader_find_frame(struct trace_reader *reader, struct stored_record *record,
			     struct error *err)
{
	do {
		struct source_position before = reader->source.position;
		int rc;

		reader->status.read_bytes = before.offset;
		rc = source_record(&reader->source, record, err);
		if (rc)
			return rc;
		if (record->type == RECORD_END)
			return reader_check_end(reader, record, before.digest, err);
		if (record->type == RECORD_INDEX)
			reader->pass.index_offset = before.offset;
	} while (record->type != RECORD_FRAME);
	return 1;
}

/* 1 when a frame is decoded, or 0 at a sound end record. */
static int reader_advance(struct trace_reader *reader, struct error *err)
{
	struct trace_source *source = &reader->source;
	struct stored_record record;
	int rc = reader_find_frame(reader, &record, err);

	if (rc <= 0)
		return rc;
	rc = source_frame(source, &record, err);
	if (!rc)
		rc = reader_find_sections(reader, err);
	if (!rc)
		rc = reader_decode(reader, err);
	if (rc)
		return rc;
	reader->status.read_bytes = source->position.offset;
	return 1;
}

static int reader_changed(const struct trace_reader *reader, struct error *err)
{
	return fail(err, ESTALE, "%s changed while it was being read; try again",
		    reader->source.name);
}

/* Callers size their tables by the first pass, so this cannot wait for the end. */
static bool reader_has_new_ids(const struct trace_reader *reader)
{
	for (enum table table = 0; table < TABLES && reader->final_pass.ended; table++)
		if (reader->tables.defined[table] > reader->final_pass.defined[table])
			return true;
	return false;
}

/* A later pass must have seen what the first one saw. */
static int reader_end_again(struct trace_reader *reader, struct error *err)
{
	if (reader->status.frames != reader->final_status.frames ||
	    reader->pass.frame_digest != reader->final_pass.frame_digest)
		return reader_changed(reader, err);
	reader->status = reader->final_status;
	reader->pass.ended = true;
	return 0;
}

static int reader_end(struct trace_reader *reader, int rc, struct error *err)
{
	struct trace_status *status = &reader->status;

	if (rc && rc != -ENODATA && rc != -EBADMSG)
		return reader_explain(reader, rc, err);
	if (reader->final_pass.ended)
		return reader_end_again(reader, err);
	status->size_bytes = source_size(&reader->source);
	status->complete = !rc;
	if (rc == -ENODATA)
		snprintf(status->damage, sizeof(status->damage),
			 "cut short at byte %" PRIu64 ", with no end record", status->size_bytes);
	else if (rc)
		snprintf(status->damage, sizeof(status->damage), "damaged at byte %" PRIu64 ": %s",
			 status->read_bytes, err->message);
	reader->pass.ended = true;
	reader->final_pass = reader->pass;
	reader->final_status = *status;
	return 0;
}

int trace_reader_next(struct trace_reader *reader, struct trace_frame *frame, struct error *err)
{
	const struct table_decoder *tables = &reader->tables;
	int rc;

	*frame = (struct trace_frame){ 0 };
	if (reader->pass.ended)
		return 0;
	if (reader->final_pass.ended && reader->status.frames == reader->final_status.frames)
		return reader_end_again(reader, err);
	rc = reader_advance(reader, err);
	if (rc <= 0)
		return reader_end(reader, rc, err);
	if (reader_has_new_ids(reader))
		return reader_changed(reader, err);
	*frame = (struct trace_frame){
		.files = (const void *)tables->rows.of[TABLE_FILES].items,
		.threads = (const void *)tables->rows.of[TABLE_THREADS].items,
		.drives = (const void *)tables->rows.of[TABLE_DRIVES].items,
		.events = reader->events.events.items,
		.file_count = tables->counts[TABLE_FILES],
		.thread_count = tables->counts[TABLE_THREADS],
		.drive_count = tables->counts[TABLE_DRIVES],
		.event_count = reader->events.events.count,
		.watermark_ns = (int64_t)reader->pass.watermark_ticks * TRACE_TICK_NS,
	};
	return 1;
}

void trace_reader_keep(struct trace_reader *reader)
{
	struct kept_frame oldest = reader->kept[reader->oldest_kept];

	reader->kept[reader->oldest_kept] =
		(struct kept_frame){ reader->tables.rows, reader->events.events };
	reader->oldest_kept = (reader->oldest_kept + 1) % TRACE_KEPT_FRAMES;
	reader->tables.rows = oldest.rows;
	reader->events.events = oldest.events;
}

int trace_reader_skip(struct trace_reader *reader, struct error *err)
{
	struct trace_frame unused;
	struct stored_record record;
	int rc;

	if (!reader->final_pass.ended || reader->status.frames == reader->final_status.frames)
		return trace_reader_next(reader, &unused, err);
	rc = reader_find_frame(reader, &record, err);
	if (rc <= 0)
		return reader_end(reader, rc, err);
	source_skip_frame(&reader->source, &record);
	memcpy(reader->tables.defined, reader->final_pass.defined, sizeof(reader->tables.defined));
	reader->pass.frame_digest = reader->source.position.digest;
	reader->status.frames++;
	return 1;
}

int trace_reader_rewind(struct trace_reader *reader, struct error *err)
{
	(void)err;
	reader->source.position = reader->first_frame;
	reader->pass = (struct pass_state){ 0 };
	reader->status = (struct trace_status){
		.version = reader->status.version,
		.read_bytes = reader->first_frame.offset,
		.size_bytes = source_size(&reader->source),
	};
	memset(reader->tables.defined, 0, sizeof(reader->tables.defined));
	reader->events.end_ticks.count = 0;
	return 0;
}

json_object *trace_reader_header(const struct trace_reader *reader)
{
	return reader->header;
}

const struct trace_status *trace_reader_status(const struct trace_reader *reader)
{
	return &reader->status;
}

void trace_reader_close(struct trace_reader *reader)
{
	if (!reader)
		return;
	source_free(&reader->source);
	json_object_put(reader->header);
	table_rows_free(&reader->tables.rows);
	for (unsigned i = 0; i < TRACE_KEPT_FRAMES; i++) {
		table_rows_free(&reader->kept[i].rows);
		vector_free(&reader->kept[i].events);
	}
	event_decoder_free(&reader->events);
	free(reader);
}
