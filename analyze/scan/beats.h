/* Beats: what passed between a trainer and the threads around it. */
#pragma once

#include <stdbool.h>

#include "base/table.h"

enum beat_kind {
	BEAT_STALL, /* the trainer waited, and the loader woke it */
	BEAT_TAKE,  /* it woke the loader, by making room */
	BEAT_SLEEP,
	BEAT_CALL,  /* it gave a pool a task, and waited for that */
	BEAT_INNER, /* that pool, or the thread that fetches for it, waited, and the loader woke it
		     */
	BEAT_READ,  /* the trainer read data */
	BEAT_STACK, /* it stacked tensors */
	BEAT_MESSAGE, /* it read one from another process */
	BEAT_OPEN,    /* it opened, examined or closed a file of data */
};

struct beat {
	int64_t start_ns, end_ns;
	int64_t since_ns; /* of a take: when the loader found no room; of a stack: its length */
	enum beat_kind kind;
};

/* Zeroed is empty. */
struct beats {
	TABLE(struct beat) list;
};

/* By their ends. False when memory ran out; spill_check() tells of other failures. */
bool beats_sort(struct beats *beats);
/* How many of the sorted beats have ended by then. */
size_t beats_until(const struct beats *beats, int64_t ns);

static inline struct beat beats_get(const struct beats *beats, uint64_t place)
{
	return table_get(&beats->list, place);
}

static inline int64_t beat_ns(const struct beat *beat)
{
	return beat->end_ns - beat->start_ns;
}

static inline bool beat_is_handover(const struct beat *beat)
{
	return beat->kind == BEAT_STALL || beat->kind == BEAT_TAKE;
}
