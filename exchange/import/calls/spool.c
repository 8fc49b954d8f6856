/* Stores calls in sorted runs, and merges those. */
#include "spool.h"

#include "base/arith.h"

#define SPOOL_RUN_CALLS 32768
#define SPOOL_CACHE_BYTES (1U << 20)

static int compare_calls(const void *a, const void *b)
{
	const struct call *left = a, *right = b;

	return ORDER(left->turn_ns, right->turn_ns) ?: ORDER(left->place, right->place) ?:
		ORDER(left->traits & CALL_OTHER_END, right->traits & CALL_OTHER_END) ?:
		ORDER(left->kind, right->kind);
}

static int spool_store(struct spool *spool, struct error *err)
{
	int rc = spool->spill ? 0 : spill_open(&spool->spill, SPOOL_CACHE_BYTES, err);
	struct spool_run run = { spool->stored.count, spool->stored.count + spool->fresh.count };

	if (rc || !spool->fresh.count)
		return rc;
	if (!vector_push(&spool->heap, spool->runs.count) || !vector_push(&spool->runs, run))
		return fail_memory(err);
	vector_sort(&spool->fresh, compare_calls);
	for (size_t i = 0; i < spool->fresh.count; i++)
		table_add(&spool->stored, spool->spill, spool->fresh.items[i]);
	spool->fresh.count = 0;
	return spill_check(spool->spill, err);
}

int spool_add(struct spool *spool, const struct call *call, struct error *err)
{
	if (!vector_push(&spool->fresh, *call))
		return fail_memory(err);
	return spool->fresh.count < SPOOL_RUN_CALLS ? 0 : spool_store(spool, err);
}

static int run_refill(struct spool *spool, struct spool_run *run, struct error *err)
{
	run->at = 0;
	run->count = min(run->end - run->next, (uint64_t)SPOOL_AHEAD_CALLS);
	for (uint32_t i = 0; i < run->count; i++)
		run->ahead[i] = table_get(&spool->stored, run->next++);
	return spill_check(spool->spill, err);
}

static bool run_precedes(const struct spool *spool, uint32_t first, uint32_t second)
{
	const struct spool_run *left = &spool->runs.items[first],
			       *right = &spool->runs.items[second];

	return compare_calls(&left->ahead[left->at], &right->ahead[right->at]) < 0;
}

static void spool_sink(struct spool *spool, size_t at)
{
	uint32_t *heap = spool->heap.items;

	for (size_t child; (child = 2 * at + 1) < spool->heap.count; at = child) {
		uint32_t parent = heap[at];

		child += child + 1 < spool->heap.count &&
			 run_precedes(spool, heap[child + 1], heap[child]);
		if (!run_precedes(spool, heap[child], parent))
			break;
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

int spool_rewind(struct spool *spool, struct error *err)
{
	int rc = spool_store(spool, err);

	vector_free(&spool->fresh);
	for (size_t i = 0; i < spool->runs.count && !rc; i++)
		rc = run_refill(spool, &spool->runs.items[i], err);
	for (size_t i = spool->runs.count / 2; !rc && i--;)
		spool_sink(spool, i);
	return rc;
}

int spool_next(struct spool *spool, struct call *call, struct error *err)
{
	struct spool_run *run;
	int rc;

	if (!spool->heap.count)
		return 0;
	run = &spool->runs.items[spool->heap.items[0]];
	*call = run->ahead[run->at++];
	rc = run->at < run->count ? 0 : run_refill(spool, run, err);
	if (!run->count)
		spool->heap.items[0] = spool->heap.items[--spool->heap.count];
	spool_sink(spool, 0);
	return rc ?: 1;
}

void spool_free(struct spool *spool)
{
	vector_free(&spool->heap);
	vector_free(&spool->runs);
	vector_free(&spool->fresh);
	table_free(&spool->stored);
	spill_close(spool->spill);
}
