/* Which pages a replayed fault touches, by the faults that came before it in its mapping. */
#pragma once

#include "base/arith.h"
#include "base/extent.h"
#include "workload/workload.h"

struct fault_trail {
	/* What the last fault mapped for the job beyond the pages that it touched. */
	uint64_t unseen_start, unseen_end;
	uint64_t asked_at; /* where the last call asked for pages ahead, or UINT64_MAX */
};

/*
 * A fault maps its cached neighbours too, which the job then reads unseen. Where the next fault
 * lies just past them, it did, so they are touched first: here they may not have arrived yet.
 */
static inline struct extent fault_trail_follow(struct fault_trail *trail, const struct op *op,
					       uint64_t page_bytes, uint64_t mapping_end)
{
	uint64_t page = round_down(op->offset, page_bytes);
	uint64_t reach = min(page + round_up(op->moved_bytes, page_bytes), mapping_end);
	struct extent span = { page, page + page_bytes };

	/* One fault stands for all the pages of a call that populated the mapping. */
	if (page == trail->asked_at && !(op->flags & FAULT_MAJOR))
		span.end = max(span.end, reach);
	if (page > trail->unseen_start && page <= trail->unseen_end)
		span.start = trail->unseen_start;
	*trail = (struct fault_trail){ span.end, reach, UINT64_MAX };
	return span;
}
