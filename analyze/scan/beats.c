/* Sorts and searches beats. */
#include "beats.h"

#include "base/merge_sort.h"

static int compare_beats(const void *a, const void *b)
{
	const struct beat *left = a, *right = b;

	return ORDER(left->end_ns, right->end_ns) ?: ORDER(left->kind, right->kind);
}

bool beats_sort(struct beats *beats)
{
	static const struct sort_kind kind = { sizeof(struct beat), compare_beats };
	AUTO(merge_sort_free) struct merge_sort sort = { .spill = beats->list.pages.spill };
	struct error err;
	struct beat beat;
	int rc = 0;

	for (uint64_t i = 0; i < beats->list.count && !rc; i++) {
		beat = beats_get(beats, i);
		rc = merge_sort_add(&sort, &kind, &beat, &err);
	}
	for (uint64_t i = 0; rc >= 0 && (rc = merge_sort_next(&sort, &beat, &err)) > 0; i++)
		table_set(&beats->list, i, beat);
	return rc != -ENOMEM;
}

size_t beats_until(const struct beats *beats, int64_t ns)
{
	return table_count_until(&beats->list, end_ns, ns);
}
