/* Where block requests go on a raw device. */
#pragma once

#include <stdatomic.h>

#include "workload/workload.h"

/* The unit in which trims are remembered. */
#define RAW_TRIM_BYTES (1ULL << 20)

/* The traced drives lie side by side in one range of the device, folded where it is too small. */
struct raw_device {
	int fd; /* O_DIRECT */
	bool writable;
	uint32_t sector_bytes;
	uint64_t start, range_bytes; /* multiples of the sector */
	uint64_t span_bytes;	     /* of the traced drives together, before folding */
	uint64_t *bases;	     /* by file: where it begins in the span */
	atomic_bool *trimmed;	     /* by RAW_TRIM_BYTES of the range: needs filling again */
	atomic_ullong padding_bytes, writes_left_out, write_bytes_left_out, trims_left_out,
		flushes_left_out;
};

/* Whole sectors: the length is at most two sectors more than the operation's, and 0 for a flush. */
struct raw_place {
	int fd;
	uint64_t offset, length;
};

/*
 * Call it once for each EVENT_BLOCK_* request, from any thread. False: leave the request out, and
 * complete it at once with a result of 0.
 */
bool raw_place(struct raw_device *raw, const struct op *op, struct raw_place *place);
/* Lays the workload's drives out in at most `room_bytes`. False when memory ran out. */
bool raw_lay_out(struct raw_device *raw, const struct workload *workload, uint64_t room_bytes);
void raw_free(struct raw_device *raw);
