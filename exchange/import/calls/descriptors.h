/* Tables of descriptors, and the openings that several of those may share. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "call.h"

/* What the kernel calls an open file description. */
struct opening {
	uint64_t position;
	uint64_t inode; /* of a channel */
	uint32_t file;
	uint32_t users; /* or, when it is spare, the next that is */
	uint16_t flags; /* OPEN_* */
	uint8_t subject;
	bool position_unseen;
};

/* Zeroed is empty. */
struct openings {
	VECTOR(struct opening) list; /* item 0 is none */
	uint32_t spare;
	uint64_t descriptors; /* in all tables */
	uint64_t walked;      /* descriptors, by calls that go over a whole table */
};

struct descriptors {
	struct openings *openings;
	struct map slots;
	uint32_t users;
	uint32_t folder; /* the working one: a file, or 0 */
};

/* A table of one user, with what `other` holds, if that is not NULL. NULL when memory ran out. */
struct descriptors *descriptors_copy(struct openings *openings, const struct descriptors *other);
void descriptors_release(struct descriptors *table);

/* An opening's address lasts until another is made. NULL if it is not open, or memory ran out. */
struct opening *descriptors_find(const struct descriptors *table, int32_t fd);
struct opening *descriptors_open(struct descriptors *table, int32_t fd, struct opening opening);
/* Closes `to`, and makes it what `from` is. False when memory ran out. */
bool descriptors_dup(struct descriptors *table, int32_t from, int32_t to);
void descriptors_close(struct descriptors *table, int32_t fd);
void descriptors_set_on_exec(struct descriptors *table, int32_t fd, bool closes);

enum descriptor_action {
	SWEEP_CLOSE,
	SWEEP_SET_ON_EXEC,
	SWEEP_EXEC,
};

/* Acts on a range of descriptors. False when memory ran out. */
bool descriptors_sweep(struct descriptors *table, enum descriptor_action sweep, uint64_t first,
		       uint64_t last);
