/*
 * A BPF ring buffer and its reader. libbpf's own reads for as long as records come, which starves
 * the other rings, and stops at one that is being written, which would make watermarks false.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Zeroed is closed. */
struct record_ring {
	int fd;
	size_t bytes, page_bytes;
	uint64_t *consumed;
	const uint64_t *produced;
};

/* Returns 0 or a negative errno, which ends the drain. */
typedef int ring_handler(void *context, const void *record, size_t bytes, struct error *err);

/* Returns 0 or a negative errno. */
int ring_open(struct record_ring *ring, size_t bytes);
/* Handles exactly the records that had been begun when it was called. */
int ring_drain(struct record_ring *ring, ring_handler *handle, void *context, struct error *err);
void ring_close(struct record_ring *ring);
