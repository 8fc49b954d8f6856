/* Events as columns: each kind has its own, coded against that kind's previous event. */
#pragma once

#include "bytes.h"
#include "kinds.h"

enum event_column {
	COLUMN_SHAPE,
	/* The first byte of a time's varint stands apart from the rest: it compresses better. */
	COLUMN_GAP,
	COLUMN_GAP_REST,
	COLUMN_DURATION,
	COLUMN_DURATION_REST,
	COLUMN_FLAGS,
	COLUMN_OBJECT,
	COLUMN_OFFSET,
	COLUMN_LENGTH,
	COLUMN_RESULT,
	EVENT_COLUMNS,
};

/* What the next event of a kind is coded against. */
struct kind_history {
	uint64_t offset, next_offset, length;
	uint16_t flags;
};

/* Zeroed at the start of each frame. */
struct event_history {
	struct kind_history kinds[EVENT_KINDS];
	uint32_t objects[EVENT_KINDS];
};

/* Codes `count` events of one sequence, which are in order and within the limits, as a run. */
void events_encode_run(struct buffer sections[SECTIONS], struct event_history *history,
		       const struct event *events, const uint32_t *next, uint32_t first,
		       uint32_t count);

struct event_list {
	struct event *items;
	size_t count, capacity;
};

struct event_decoder {
	VECTOR(uint64_t) end_ticks; /* of each sequence's latest event */
	struct event_list events;
};

/* Decodes a frame's events, less those of unknown kinds. -EBADMSG says how they are wrong. */
int events_decode(struct event_decoder *decoder, struct byte_cursor sections[SECTIONS],
		  const uint32_t defined[TABLES], struct error *err);
void event_decoder_free(struct event_decoder *decoder);
