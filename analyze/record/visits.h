/* A visit is all that one lane read of one file for one batch, with a byte read twice once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/extent.h"
#include "base/vector.h"

/* A loader has few files open at a time; a file that it returns to later is another visit. */
#define OPEN_VISITS 4

struct visit {
	uint32_t file;
	uint64_t bytes;
	VECTOR(struct extent) extents; /* in order, and apart */
};

/* Zeroed is empty. */
struct visits {
	struct visit open[OPEN_VISITS]; /* the most recently used first */
	unsigned count;
};

/* The visit that must end before this file can be read, or NULL. */
struct visit *visits_displaced(struct visits *visits, uint32_t file);
/* What the file's visit has read so far; 0 if none is open. */
uint64_t visits_bytes(const struct visits *visits, uint32_t file);
/* False when memory ran out. */
bool visits_read(struct visits *visits, uint32_t file, uint64_t offset, uint64_t bytes);
void visits_free(struct visits *visits);
