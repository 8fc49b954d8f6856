/* A merge sort whose runs lie in a spill. */
#include "base/merge_sort.h"

#include "base/arith.h"
#include "base/units.h"

#define HELD_BYTES (2 * MIB)
#define CACHE_BYTES MIB
/* A run is read this far ahead, so that more runs than the cache has pages do not thrash it. */
#define LEAST_SHARE_RECORDS 32

static void *sort_stored(struct merge_sort *sort, uint64_t index, bool for_writing)
{
	return table_place(&sort->stored, index, sort->kind->record_bytes, for_writing);
}

/* Of equal records, the one that lies first in memory came first. */
static int sort_compare(const struct sort_kind *kind, const char *left, const char *right)
{
	return kind->compare(left, right) ?: ORDER(left, right);
}

static int sort_compare_places(const void *left, const void *right, void *kind)
{
	return sort_compare(kind, *(const char *const *)left, *(const char *const *)right);
}

static bool sort_held(struct merge_sort *sort)
{
	size_t size = sort->kind->record_bytes, count = sort->held.count / size;

	if (!vector_reserve(&sort->order, count) || !vector_reserve(&sort->spare, sort->held.count))
		return false;
	memcpy(sort->spare.items, sort->held.items, sort->held.count);
	for (size_t i = 0; i < count; i++)
		sort->order.items[i] = sort->spare.items + i * size;
	qsort_r(sort->order.items, count, sizeof(*sort->order.items), sort_compare_places,
		(void *)sort->kind);
	for (size_t i = 0; i < count; i++)
		memcpy(sort->held.items + i * size, sort->order.items[i], size);
	sort->disordered = false;
	return true;
}

/* Stores the earliest `count` of the held records. */
static int sort_store(struct merge_sort *sort, size_t count, struct error *err)
{
	size_t size = sort->kind->record_bytes;
	char *held = sort->held.items;
	int rc = sort->spill ? 0 : spill_open(&sort->own_spill, CACHE_BYTES, err);

	if (rc)
		return rc;
	sort->stored.spill = sort->spill = sort->spill ?: sort->own_spill;
	if (sort->disordered && !sort_held(sort))
		return fail_memory(err);
	if ((!sort->runs.count ||
	     sort->kind->compare(held, sort_stored(sort, sort->stored_count - 1, false)) < 0) &&
	    !vector_push(&sort->runs, (struct sort_run){ sort->stored_count }))
		return fail_memory(err);
	for (size_t i = 0; i < count; i++)
		memcpy(sort_stored(sort, sort->stored_count++, true), held + i * size, size);
	sort->runs.items[sort->runs.count - 1].end = sort->stored_count;
	sort->held.count -= count * size;
	memmove(held, held + count * size, sort->held.count);
	return spill_check(sort->spill, err);
}

int merge_sort_add(struct merge_sort *sort, const struct sort_kind *kind, const void *record,
		   struct error *err)
{
	size_t size = kind->record_bytes, before = sort->held.count;

	sort->kind = kind;
	if (!vector_reserve(&sort->held, before + size))
		return fail_memory(err);
	sort->disordered = sort->disordered ||
			   (before && kind->compare(record, sort->held.items + before - size) < 0);
	memcpy(sort->held.items + before, record, size);
	sort->held.count += size;
	/* Those that stay let nearly sorted input be one run. */
	return sort->held.count + size <= HELD_BYTES ? 0
						     : sort_store(sort, before / size * 3 / 4, err);
}

/* False at the run's end. */
static bool run_read_ahead(struct merge_sort *sort, struct sort_run *run)
{
	size_t size = sort->kind->record_bytes;

	run->at = run->ahead_end = sort->held.items + (run - sort->runs.items) * sort->share_bytes;
	while (run->next < run->end && run->ahead_end < run->at + sort->share_bytes)
		run->ahead_end =
			mempcpy(run->ahead_end, sort_stored(sort, run->next++, false), size);
	return run->at < run->ahead_end;
}

static bool run_precedes(const struct merge_sort *sort, size_t one, size_t other)
{
	return sort_compare(sort->kind, sort->runs.items[one].at, sort->runs.items[other].at) < 0;
}

static void sort_sink(struct merge_sort *sort, size_t at)
{
	size_t *heap = sort->heap.items;

	for (size_t child; (child = 2 * at + 1) < sort->heap.count; at = child) {
		size_t parent = heap[at];

		child += child + 1 < sort->heap.count &&
			 run_precedes(sort, heap[child + 1], heap[child]);
		if (run_precedes(sort, parent, heap[child]))
			break;
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

static int sort_start_merging(struct merge_sort *sort, struct error *err)
{
	size_t size = sort->kind->record_bytes, count = sort->held.count / size;
	int rc = sort_store(sort, count, err);
	size_t runs = sort->runs.count;

	sort->merging = true;
	if (rc)
		return rc;
	vector_free(&sort->spare);
	vector_free(&sort->order);
	sort->share_bytes =
		max(sort->held.capacity / size / runs, (size_t)LEAST_SHARE_RECORDS) * size;
	if (!vector_reserve(&sort->held, runs * sort->share_bytes) ||
	    !vector_cover(&sort->heap, runs))
		return fail_memory(err);
	for (size_t i = runs; i--;) {
		sort->heap.items[i] = i;
		run_read_ahead(sort, &sort->runs.items[i]);
		sort_sink(sort, i);
	}
	return spill_check(sort->spill, err);
}

int merge_sort_next(struct merge_sort *sort, void *record, struct error *err)
{
	int rc = sort->merging || !sort->held.count ? 0 : sort_start_merging(sort, err);
	struct sort_run *run;

	if (rc || !sort->heap.count)
		return rc;
	run = &sort->runs.items[sort->heap.items[0]];
	memcpy(record, run->at, sort->kind->record_bytes);
	run->at += sort->kind->record_bytes;
	if (run->at == run->ahead_end && !run_read_ahead(sort, run))
		sort->heap.items[0] = sort->heap.items[--sort->heap.count];
	sort_sink(sort, 0);
	return spill_check(sort->spill, err) ?: 1;
}

void merge_sort_free(struct merge_sort *sort)
{
	table_pages_free(&sort->stored);
	spill_close(sort->own_spill);
	vector_free(&sort->held);
	vector_free(&sort->spare);
	vector_free(&sort->order);
	vector_free(&sort->runs);
	vector_free(&sort->heap);
}
