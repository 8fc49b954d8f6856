/* The lanes' mappings of files. A trace does not say when one ended, so the oldest make room. */
#pragma once

#include <sys/queue.h>

#include "../fault_trail.h"
#include "base/map.h"

struct mapping {
	uint64_t key;	     /* of its lane and file */
	uint64_t start, end; /* in the file, in whole pages */
	char *address;
	bool writes;	/* to the file */
	bool assumed;	/* the job made it before what is replayed */
	bool random;	/* advised so, which stops readahead */
	uint32_t users; /* requests in flight on it */
	struct fault_trail trail;
	uint64_t touched_bytes; /* as the job's faults count them */
	struct mapping *older;	/* of the same key */
	TAILQ_ENTRY(mapping) link;
};

struct mappings {
	struct map newest; /* by key */
	TAILQ_HEAD(, mapping) by_use;
	size_t count, capacity;
};

/* `sharers` tables share the process's limit on mappings. */
void mappings_init(struct mappings *mappings, uint32_t sharers);
/* The newest mapping that holds the offset, or NULL. */
struct mapping *mappings_find(struct mappings *mappings, uint64_t key, uint64_t offset);
/* Takes out the mapping, if any, that must go before `wanted` comes. The caller frees it. */
struct mapping *mappings_displace(struct mappings *mappings, const struct mapping *wanted);
/* False when memory ran out. */
bool mappings_add(struct mappings *mappings, struct mapping *mapping);
/* With no users: unmaps all. */
void mappings_clear(struct mappings *mappings);
/* Unmaps and frees one that is in no table. */
void mapping_free(struct mapping *mapping);
