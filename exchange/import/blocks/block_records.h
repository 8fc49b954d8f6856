/* Block records that come in any order and leave by time, in a fixed amount of memory. */
#pragma once

#include "../input.h"
#include "base/merge_sort.h"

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

int block_records_add(struct merge_sort *records, const struct block_record *record,
		      struct error *err);
/*
 * Hands some of the earliest records to `write`, and gives 1 while there are more. Nothing may be
 * added after the first call.
 */
int block_records_drain(struct merge_sort *records, struct input *input,
			int (*write)(struct input *input, const struct block_record *record,
				     struct error *err),
			struct error *err);
