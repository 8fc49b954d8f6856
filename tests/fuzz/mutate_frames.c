/* Changes the bytes inside a trace's header and frames, and wraps them with true checksums. */
#include "../../format/sink.h"
#include "../../format/source.h"
#include "fuzz.h"

#define GROWTH_BYTES 256

static void mutate_buffer(struct buffer *buffer, uint64_t *random)
{
	size_t size = buffer->count;

	if (!buffer_room(buffer, GROWTH_BYTES))
		return;
	/* A column of another length is seldom a sound one. */
	buffer->count = LLVMFuzzerMutate(
		buffer->items, size, size && random_below(random, 2) ? size : size + GROWTH_BYTES);
}

/* The sink writes the summary section anew. */
static void split_sections(const struct buffer *content, struct buffer *sections)
{
	struct byte_cursor cursor = { content->items, 0, content->count };

	while (cursor.at < cursor.size) {
		uint64_t id = cursor_varint(&cursor), size = cursor_varint(&cursor);

		if (cursor_failed(&cursor) || size > cursor.size - cursor.at)
			return;
		if (id != SECTION_SUMMARY && id < SECTIONS)
			buffer_add(&sections[id], cursor.bytes + cursor.at, size);
		cursor.at += size;
	}
}

static void mutate_section(struct buffer *sections, uint64_t *random)
{
	size_t id = random_below(random, SECTIONS);

	for (int tries = 0; tries < 100 && !sections[id].count; tries++)
		id = random_below(random, SECTIONS);
	mutate_buffer(&sections[id], random);
}

static int copy_header(struct trace_source *source, struct sink *sink, uint64_t *random)
{
	struct buffer json = { 0 };
	struct stored_record record;
	struct error err;
	int rc;

	if (source_record(source, &record, &err) || record.size < 4)
		return -EBADMSG;
	buffer_add(&json, record.body + 4, record.size - 4);
	if (!random_below(random, 8))
		mutate_buffer(&json, random);
	buffer_byte(&json, 0);
	rc = sink_header(sink, (char *)json.items);
	vector_free(&json);
	return rc;
}

static void copy_frames(struct trace_source *source, struct sink *sink, uint64_t *random)
{
	static struct buffer sections[SECTIONS];
	struct frame_summary summary = { 0 };
	struct stored_record record;
	struct error err;

	while (!source_record(source, &record, &err) && record.type == RECORD_FRAME &&
	       !source_frame(source, &record, &err)) {
		split_sections(&source->content, sections);
		if (!random_below(random, sink->frames + 1))
			mutate_section(sections, random);
		if (!random_below(random, 32))
			summary.watermark_ticks = mutate_number(summary.watermark_ticks, random);
		summary.lost_events = random_below(random, 32) ? 0 : mutate_number(0, random);
		if (sink_frame(sink, sections, &summary))
			abort();
	}
}

size_t mutate_frames(uint8_t *bytes, size_t size, size_t room, uint64_t *random)
{
	AUTO(sink_free) struct sink sink = { .fd = fuzz_create("mutant") };
	AUTO(source_free) struct trace_source source;
	struct error err;

	fuzz_save("parent", bytes, size);
	if (source_open(&source, fuzz_path("parent"), &err) || !random_below(random, 32) ||
	    copy_header(&source, &sink, random))
		return 0;
	copy_frames(&source, &sink, random);
	return sink_finish(&sink) ? 0 : fuzz_load("mutant", bytes, room);
}
