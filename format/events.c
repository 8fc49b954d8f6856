/* Codes events as columns, and back. */
#include "events.h"

/* An event's shape says which of its fields stand in columns, and where the others come from. */
enum event_shape {
	SHAPE_FLAGS = 1 << 0,
	SHAPE_OBJECT = 1 << 1,
	SHAPE_LENGTH = 1 << 2,
	SHAPE_OVERLAP = 1 << 3, /* the gap runs to the event's end, not to its start */

	SHAPE_OFFSET_MASK = 3 << 4,
	SHAPE_OFFSET_ZERO = 0 << 4,
	SHAPE_OFFSET_SAME = 1 << 4,
	SHAPE_OFFSET_NEXT = 2 << 4,
	SHAPE_OFFSET_CODED = 3 << 4,

	SHAPE_RESULT_MASK = 3 << 6,
	SHAPE_RESULT_ZERO = 0 << 6,
	SHAPE_RESULT_LENGTH = 1 << 6,
	SHAPE_RESULT_CODED = 2 << 6,
	SHAPE_RESULT_SHORT = 3 << 6,
};

/* File calls of all kinds share one previous object, since they follow a file from open to close.
 */
static inline unsigned object_place(unsigned kind)
{
	return kind < EVENT_BLOCK_READ ? 0 : kind;
}

static inline void history_update(struct kind_history *last, const struct event *event)
{
	last->offset = event->offset;
	last->next_offset =
		event->offset + (event->result > 0 ? (uint64_t)event->result : event->length);
	last->length = event->length;
	last->flags = event->flags;
}

static inline void encode_ticks(struct buffer *column, uint64_t ticks)
{
	buffer_byte(column, ticks < 0x80 ? ticks : ticks | 0x80);
	if (ticks >= 0x80)
		buffer_varint(column + 1, ticks >> 7);
}

static inline unsigned encode_offset(struct buffer *column, const struct kind_history *last,
				     uint64_t offset)
{
	if (!offset)
		return SHAPE_OFFSET_ZERO;
	if (offset == last->next_offset)
		return SHAPE_OFFSET_NEXT;
	if (offset == last->offset)
		return SHAPE_OFFSET_SAME;
	buffer_varint(column, zigzag(offset - last->next_offset));
	return SHAPE_OFFSET_CODED;
}

static inline unsigned encode_result(struct buffer *column, uint64_t length, uint64_t result)
{
	if (!result)
		return SHAPE_RESULT_ZERO;
	if (result == length)
		return SHAPE_RESULT_LENGTH;
	if (result < length && length - result < result) {
		buffer_varint(column, length - result);
		return SHAPE_RESULT_SHORT;
	}
	buffer_varint(column, zigzag(result));
	return SHAPE_RESULT_CODED;
}

/* Returns the event's end, in ticks. */
static inline uint64_t encode_event(struct buffer *columns, struct event_history *history,
				    const struct event *event, uint64_t previous_end)
{
	struct kind_history *last = &history->kinds[event->kind];
	uint32_t *object = &history->objects[object_place(event->kind)];
	/* Both edges round down, so what was in order stays in order. */
	uint64_t start = (uint64_t)event->start_ns / TRACE_TICK_NS;
	uint64_t end = (uint64_t)event_end_ns(event) / TRACE_TICK_NS;
	unsigned shape = start < previous_end ? SHAPE_OVERLAP : 0;

	encode_ticks(&columns[COLUMN_GAP], (shape ? end : start) - previous_end);
	encode_ticks(&columns[COLUMN_DURATION], end - start);
	if (event->flags != last->flags) {
		shape |= SHAPE_FLAGS;
		buffer_varint(&columns[COLUMN_FLAGS], event->flags);
	}
	if (event->object != *object) {
		shape |= SHAPE_OBJECT;
		buffer_varint(&columns[COLUMN_OBJECT], zigzag((uint64_t)event->object - *object));
		*object = event->object;
	}
	if (event->length != last->length) {
		shape |= SHAPE_LENGTH;
		buffer_varint(&columns[COLUMN_LENGTH], event->length);
	}
	shape |= encode_offset(&columns[COLUMN_OFFSET], last, event->offset);
	shape |= encode_result(&columns[COLUMN_RESULT], event->length, event->result);
	buffer_byte(&columns[COLUMN_SHAPE], shape);
	history_update(last, event);
	return end;
}

void events_encode_run(struct buffer sections[SECTIONS], struct event_history *history,
		       const struct event *events, const uint32_t *next, uint32_t first,
		       uint32_t count)
{
	uint64_t ticks = (uint64_t)events[first].start_ns / TRACE_TICK_NS;

	buffer_varint(&sections[SECTION_RUNS], sequence_of(&events[first]));
	buffer_varint(&sections[SECTION_RUNS], count);
	buffer_varint(&sections[SECTION_RUNS], ticks);
	for (uint32_t at = first; count--; at = next[at]) {
		const struct event *event = &events[at];

		buffer_byte(&sections[SECTION_KINDS], event->kind);
		ticks = encode_event(&sections[SECTION_OF_KIND(event->kind)], history, event,
				     ticks);
	}
}

/* A time too long for any trace comes out just over the limit, so that sums cannot wrap. */
static inline uint64_t decode_ticks(struct byte_cursor *column, uint32_t row)
{
	uint64_t ticks = column->bytes[row];
	uint64_t rest;

	if (ticks < 0x80)
		return ticks;
	rest = cursor_small_varint(column + 1);
	return rest > MAX_TICKS >> 7 ? MAX_TICKS + 1 : (ticks & 0x7f) | rest << 7;
}

static inline uint64_t decode_offset(struct byte_cursor *column, const struct kind_history *last,
				     unsigned shape)
{
	if (shape == SHAPE_OFFSET_CODED)
		return last->next_offset + unzigzag(cursor_varint(column));
	return (shape == SHAPE_OFFSET_NEXT ? last->next_offset : last->offset) &
	       -(uint64_t)(shape != SHAPE_OFFSET_ZERO);
}

static inline uint64_t decode_result(struct byte_cursor *column, uint64_t length, unsigned shape)
{
	uint64_t coded;

	if (shape < SHAPE_RESULT_CODED)
		return shape == SHAPE_RESULT_LENGTH ? length : 0;
	coded = cursor_varint(column);
	return shape == SHAPE_RESULT_SHORT ? length - coded : unzigzag(coded);
}

/* All that decoding an event looks up by its kind, in one place. */
struct kind_decoder {
	struct byte_cursor columns[EVENT_COLUMNS];
	struct kind_history last;
	struct kind_limits limits;
	uint32_t *object; /* the previous one */
	bool is_block;
};

/* All but the kind, the thread and the times. False when a value is too wide for its field. */
static inline bool decode_fields(struct kind_decoder *kind, unsigned shape, struct event *event)
{
	struct byte_cursor *columns = kind->columns;
	struct kind_history *last = &kind->last;
	uint64_t flags = last->flags, object = *kind->object;

	if (__builtin_expect(shape & SHAPE_FLAGS, false))
		flags = cursor_varint(&columns[COLUMN_FLAGS]);
	if (shape & SHAPE_OBJECT)
		object += unzigzag(cursor_varint(&columns[COLUMN_OBJECT]));
	event->flags = flags;
	event->object = *kind->object = object;
	event->length =
		shape & SHAPE_LENGTH ? cursor_varint(&columns[COLUMN_LENGTH]) : last->length;
	event->offset = decode_offset(&columns[COLUMN_OFFSET], last, shape & SHAPE_OFFSET_MASK);
	event->result = (int64_t)decode_result(&columns[COLUMN_RESULT], event->length,
					       shape & SHAPE_RESULT_MASK);
	history_update(last, event);
	return !(flags >> 16 | object >> 32);
}

struct event_run {
	const uint8_t *kinds;
	uint64_t sequence, count, ticks;
};

/*
 * Another core may have read the last events in this memory, and taking it back a line at a time
 * would double the time to decode. On x86 a prefetch is for writing only where that is asked for.
 */
#define PREFETCH_EVENTS 64
#ifdef __x86_64__
__attribute__((target("prfchw")))
#endif
/* NULL, or what is wrong. Inlined, its loop would be short of registers. */
__attribute__((noinline)) static const char *
decode_run(struct event_decoder *decoder, struct kind_decoder *by_kind, struct event_run run)
{
	struct event *restrict event = decoder->events.items + decoder->events.count;
	uint64_t least_end = decoder->end_ticks.items[run.sequence];
	uint64_t end = run.ticks;

	for (const uint8_t *at = run.kinds; at < run.kinds + run.count; at++) {
		struct kind_decoder *kind;
		struct byte_cursor *columns;
		uint64_t duration;
		unsigned shape;
		uint32_t row;
		bool fits;

		if (*at >= EVENT_KINDS)
			return "an event's kind is out of range";
		kind = &by_kind[*at];
		__builtin_prefetch(event + PREFETCH_EVENTS, 1);
		event->kind = *at;
		columns = kind->columns;
		row = columns[COLUMN_SHAPE].at++;
		if (row >= columns[COLUMN_SHAPE].size)
			return "a column of events ends early";
		shape = columns[COLUMN_SHAPE].bytes[row];
		duration = decode_ticks(&columns[COLUMN_DURATION], row);
		end += decode_ticks(&columns[COLUMN_GAP], row) +
		       (shape & SHAPE_OVERLAP ? 0 : duration);
		if (end > MAX_TICKS || duration > end || end < least_end)
			return "an event's time is out of range or out of order";
		event->start_ns = (int64_t)(end - duration) * TRACE_TICK_NS;
		event->duration_ns = (int64_t)duration * TRACE_TICK_NS;
		event->thread = run.sequence / 2;
		fits = decode_fields(kind, shape, event);
		if (!kind->limits.known)
			continue;
		if (!fits || !kind_allows(&kind->limits, event) ||
		    kind->is_block != (run.sequence & 1))
			return "an event names an undefined id or exceeds a limit";
		event++;
	}
	decoder->end_ticks.items[run.sequence] = end;
	decoder->events.count = event - decoder->events.items;
	return NULL;
}

/* The columns that have a byte for each event are read by row, with one check for all three. */
static bool columns_aligned(struct byte_cursor *sections)
{
	for (unsigned kind = 0; kind < EVENT_KINDS; kind++) {
		struct byte_cursor *columns = &sections[SECTION_OF_KIND(kind)];
		uint32_t rows = columns[COLUMN_SHAPE].size;

		if (columns[COLUMN_GAP].size != rows || columns[COLUMN_DURATION].size != rows)
			return false;
		columns[COLUMN_GAP].at = columns[COLUMN_DURATION].at = rows;
	}
	return true;
}

static bool columns_used_up(const struct kind_decoder by_kind[EVENT_KINDS])
{
	for (unsigned kind = 0; kind < EVENT_KINDS; kind++)
		for (unsigned i = 0; i < EVENT_COLUMNS; i++)
			if (by_kind[kind].columns[i].at != by_kind[kind].columns[i].size)
				return false;
	return true;
}

static void kind_decoders_start(struct kind_decoder by_kind[EVENT_KINDS],
				const struct byte_cursor *sections, const uint32_t defined[TABLES],
				uint32_t objects[EVENT_KINDS])
{
	struct kind_limits limits[EVENT_KINDS];

	kinds_limit(limits, defined);
	for (unsigned kind = 0; kind < EVENT_KINDS; kind++) {
		by_kind[kind] = (struct kind_decoder){
			.limits = limits[kind],
			.object = &objects[object_place(kind)],
			.is_block = event_is_block(&(struct event){ .kind = kind }),
		};
		memcpy(by_kind[kind].columns, &sections[SECTION_OF_KIND(kind)],
		       sizeof(by_kind[kind].columns));
	}
}

int events_decode(struct event_decoder *decoder, struct byte_cursor sections[SECTIONS],
		  const uint32_t defined[TABLES], struct error *err)
{
	struct byte_cursor *runs = &sections[SECTION_RUNS], *kinds = &sections[SECTION_KINDS];
	size_t sequences = 2 * ((size_t)defined[TABLE_THREADS] + 1);
	uint32_t objects[EVENT_KINDS] = { 0 };
	struct kind_decoder by_kind[EVENT_KINDS];

	decoder->events.count = 0;
	if (kinds->size > FRAME_MAX_EVENTS)
		return fail(err, EBADMSG, "a frame holds over %d events", FRAME_MAX_EVENTS);
	if (!columns_aligned(sections))
		return fail(err, EBADMSG, "the columns of events differ in length");
	if (!vector_reserve(&decoder->events, kinds->size) ||
	    !vector_cover(&decoder->end_ticks, sequences))
		return fail_memory(err);
	kind_decoders_start(by_kind, sections, defined, objects);
	while (runs->at < runs->size) {
		const char *wrong;
		struct event_run run;

		run.sequence = cursor_varint(runs);
		run.count = cursor_varint(runs);
		run.ticks = cursor_varint(runs);
		if (cursor_failed(runs) || !run.sequence || run.sequence >= sequences ||
		    !run.count || run.count > kinds->size - kinds->at || run.ticks > MAX_TICKS)
			return fail(err, EBADMSG, "a run's thread, count or time is out of range");
		run.kinds = kinds->bytes + kinds->at;
		kinds->at += run.count;
		wrong = decode_run(decoder, by_kind, run);
		if (wrong)
			return fail(err, EBADMSG, "%s", wrong);
	}
	return kinds->at == kinds->size && columns_used_up(by_kind)
		       ? 0
		       : fail(err, EBADMSG, "the columns of events do not match the runs");
}

void event_decoder_free(struct event_decoder *decoder)
{
	vector_free(&decoder->end_ticks);
	vector_free(&decoder->events);
}
