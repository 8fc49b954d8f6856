/* Block records that come in any order and leave by time, in a fixed amount of memory. */
#pragma once

#include "base/heap.h"
#include "base/table.h"
#include "input.h"

struct block_record {
	int64_t key; /* its time, in the importer's own unit; equal ones keep their order */
	uint64_t offset;
	union {
		int64_t duration_ns;
		struct {
			uint32_t pid;
			uint16_t status;
			char action;
		};
	};
	uint32_t length;
	uint16_t drive;
	uint8_t kind, flags;
};

/* All but its times and thread. */
static inline struct event block_record_event(const struct block_record *record)
{
	return (struct event){ .offset = record->offset,
			       .length = record->length,
			       .object = record->drive,
			       .kind = record->kind,
			       .flags = record->flags };
}

/* A sorted stretch of the table. */
struct backlog_run {
	uint64_t next, end;
	uint32_t at, count; /* in its share of `held` */
};

/* Zeroed is empty. */
struct backlog {
	struct spill *spill;
	TABLE(struct block_record) table;
	VECTOR(struct backlog_run) runs;
	VECTOR(struct block_record) held, spare;
	int64_t last_key; /* of the table */
	bool disordered;  /* `held` is */
	bool leaving;
	struct heap heads;
	uint32_t share;
};

int backlog_add(struct backlog *backlog, const struct block_record *record, struct error *err);
/*
 * Hands some of the earliest records to `write`, and gives 1 while there are more. Nothing may be
 * added after the first call.
 */
int backlog_drain(struct backlog *backlog, struct input *input,
		  int (*write)(struct input *input, const struct block_record *record,
			       struct error *err),
		  struct error *err);
void backlog_free(struct backlog *backlog);
