/* The saves that saves.c has found, and making their parts. False is out of memory. */
#pragma once

#include "../scan/calls.h"
#include "recording.h"

/* What one rank did for one checkpoint; or to load one, before its first step. */
struct save {
	uint32_t rank;
	uint32_t thread;     /* that made its largest write */
	uint64_t first, end; /* among the rank's calls */
	uint64_t step;	     /* of the rank's own: the one that it follows */
	int64_t start_ns, end_ns;
	uint64_t bytes;
	bool by_trainer; /* that wrote some of it */
	bool blocks, restores;
};

struct saves {
	VECTOR(struct calls) threads, ranks;
	VECTOR(uint32_t) owners; /* by process: its rank plus one, or 0 until that is known */
	VECTOR(struct save) list;
};

/* Records the saves of a list, which is in the order of their starts. */
bool chains_record(struct recording *recording, const struct saves *saves);

static inline struct event save_call(const struct saves *saves, const struct save *save,
				     uint64_t place)
{
	return table_get(&saves->ranks.items[save->rank].list, place);
}

/* The trace cannot say which file it was. */
static inline bool call_removes_unnamed(const struct event *call)
{
	return call->kind == EVENT_UNLINK && call->object == NO_ID;
}
