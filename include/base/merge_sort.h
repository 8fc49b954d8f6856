/* Sorts any number of records in a fixed amount of memory. Equal ones keep their order. */
#pragma once

#include "base/table.h"

struct sort_kind {
	size_t record_bytes;
	int (*compare)(const void *left, const void *right);
};

/* A sorted stretch of the stored records, and its share of the memory while they are merged. */
struct sort_run {
	uint64_t next, end;
	char *at, *ahead_end;
};

/* Zeroed is empty. */
struct merge_sort {
	const struct sort_kind *kind;
	struct spill *spill; /* may be set at first, to share one */
	struct spill *own_spill;
	VECTOR(char) held, spare;
	VECTOR(const char *) order; /* of the held */
	bool disordered, merging;
	struct table_pages stored;
	uint64_t stored_count;
	VECTOR(struct sort_run) runs;
	VECTOR(size_t) heap; /* of the runs that have records left */
	size_t share_bytes;
};

/* All of a sort's records are of one kind. None may be added once one has been taken. */
int merge_sort_add(struct merge_sort *sort, const struct sort_kind *kind, const void *record,
		   struct error *err);
/* 1 with the next record, or 0 at the end. */
int merge_sort_next(struct merge_sort *sort, void *record, struct error *err);
void merge_sort_free(struct merge_sort *sort);
