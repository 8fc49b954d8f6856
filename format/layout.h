/* The numbers and limits of docs/format.md, which the reader and the writer share. */
#pragma once

#include <stdint.h>

#include "base/units.h"
#include "format/trace.h"

#define FORMAT_VERSION 1
#define MAX_TICKS ((uint64_t)TRACE_MAX_NS / TRACE_TICK_NS)

/* A record is a skippable zstd frame: magic, size, type and number; a body; a CRC. */
#define RECORD_MAGIC 0x184d2a54U
#define RECORD_PREFIX_BYTES 16
#define RECORD_OVERHEAD_BYTES (RECORD_PREFIX_BYTES + 4)
#define RECORD_MAX_BODY_BYTES (2 * MIB)
#define RECORD_TYPE(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

enum record_type {
	RECORD_HEADER = RECORD_TYPE('T', 'T', 'R', 'C'),
	RECORD_FRAME = RECORD_TYPE('F', 'R', 'A', 'M'),
	RECORD_INDEX = RECORD_TYPE('I', 'N', 'D', 'X'),
	RECORD_END = RECORD_TYPE('T', 'E', 'N', 'D'),
};

#define FRAME_BODY_BYTES 8
#define END_BODY_BYTES 36

#define FRAME_MAX_BYTES (16 * MIB) /* stored, and decompressed */
#define FRAME_MAX_EVENTS 65536
#define FRAME_MAX_DEFINED_BYTES (16 * MIB)

/*
 * What a trace decodes to is bounded by its size, so that a small file cannot be a large burden.
 * A definition counts as DEFINITION_BYTES and its texts.
 */
#define DEFINITION_BYTES 64
#define EXPANSION_FREE_BYTES (16 * MIB)
#define EXPANSION_RATIO 256

/* The least size of a trace that decodes to so much. */
static inline uint64_t expansion_least_bytes(uint64_t expanded_bytes)
{
	if (expanded_bytes <= EXPANSION_FREE_BYTES)
		return 0;
	return (expanded_bytes - EXPANSION_FREE_BYTES + EXPANSION_RATIO - 1) / EXPANSION_RATIO;
}

/* The series of ids. */
enum table {
	TABLE_DRIVES,
	TABLE_THREADS,
	TABLE_FILES,
	TABLES,
};

/* A frame is a list of sections. A section's id is 16 times its group, plus its column. */
#define GROUP_COLUMNS 16
#define SECTION_OF_TABLE(table) ((size_t)GROUP_COLUMNS * (1 + (table)))
#define SECTION_OF_KIND(kind) ((size_t)GROUP_COLUMNS * (16 + (kind)))
#define SECTIONS SECTION_OF_KIND(EVENT_KINDS)

enum section {
	SECTION_SUMMARY = 0,
	SECTION_NOTES = 1,
	SECTION_RUNS = 2,
	SECTION_KINDS = 3,
};

/* A thread's calls are one sequence and its block requests are another. */
static inline uint64_t sequence_of(const struct event *event)
{
	return 2 * (uint64_t)event->thread + event_is_block(event);
}
