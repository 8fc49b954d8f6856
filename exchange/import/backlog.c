/* A merge sort whose runs lie in a temporary file. */
#include "backlog.h"

#include "base/arith.h"
#include "base/units.h"

#define BACKLOG_HELD 65536
#define BACKLOG_TURN 4096
#define BACKLOG_CACHE_BYTES MIB

static void records_merge(struct block_record *to, const struct block_record *from, size_t middle,
			  size_t count)
{
	size_t left = 0, right = middle;

	while (left < middle && right < count)
		*to++ = from[right].key < from[left].key ? from[right++] : from[left++];
	to = mempcpy(to, from + left, (middle - left) * sizeof(*to));
	memcpy(to, from + right, (count - right) * sizeof(*to));
}

/* Unlike qsort it is stable, and quick where most are in order. */
static void records_sort(struct block_record *records, struct block_record *spare, size_t count)
{
	for (size_t width = 1; width < count; width *= 2) {
		for (size_t at = 0; at + width < count; at += 2 * width) {
			size_t both = min(2 * width, count - at);

			if (records[at + width].key >= records[at + width - 1].key)
				continue;
			memcpy(spare, records + at, both * sizeof(*spare));
			records_merge(records + at, spare, width, both);
		}
	}
}

/* Moves the earliest to the table. Those that stay let nearly sorted input be one run. */
static int backlog_spill(struct backlog *backlog, size_t count, struct error *err)
{
	struct block_record *held = backlog->held.items;
	int rc = backlog->spill ? 0 : spill_open(&backlog->spill, BACKLOG_CACHE_BYTES, err);

	if (rc || !count)
		return rc;
	if (backlog->disordered) {
		if (!vector_reserve(&backlog->spare, backlog->held.count))
			return fail_memory(err);
		records_sort(held, backlog->spare.items, backlog->held.count);
		backlog->disordered = false;
	}
	if ((!backlog->runs.count || held[0].key < backlog->last_key) &&
	    !vector_push(&backlog->runs, (struct backlog_run){ backlog->table.count }))
		return fail_memory(err);
	for (size_t i = 0; i < count; i++)
		table_add(&backlog->table, backlog->spill, held[i]);
	backlog->runs.items[backlog->runs.count - 1].end = backlog->table.count;
	backlog->last_key = held[count - 1].key;
	backlog->held.count -= count;
	memmove(held, held + count, backlog->held.count * sizeof(*held));
	return spill_check(backlog->spill, err);
}

int backlog_add(struct backlog *backlog, const struct block_record *record, struct error *err)
{
	size_t count = backlog->held.count;

	backlog->disordered |= count && record->key < backlog->held.items[count - 1].key;
	if (!vector_push(&backlog->held, *record))
		return fail_memory(err);
	return count + 1 < BACKLOG_HELD ? 0 : backlog_spill(backlog, BACKLOG_HELD * 3 / 4, err);
}

/* A run's next record, or NULL at its end. */
static const struct block_record *backlog_head(struct backlog *backlog, size_t index)
{
	struct block_record *share = backlog->held.items + index * backlog->share;
	struct backlog_run *run = &backlog->runs.items[index];

	if (run->at == run->count)
		for (run->at = run->count = 0; run->count < backlog->share && run->next < run->end;)
			share[run->count++] = table_get(&backlog->table, run->next++);
	return run->at < run->count ? &share[run->at] : NULL;
}

static int backlog_start_leaving(struct backlog *backlog, struct error *err)
{
	int rc = backlog_spill(backlog, backlog->held.count, err);
	size_t runs = backlog->runs.count;

	backlog->leaving = true;
	if (rc || !runs)
		return rc;
	backlog->share = divide_up(min(backlog->table.count, (uint64_t)BACKLOG_HELD), runs);
	if (!vector_reserve(&backlog->held, runs * backlog->share) ||
	    !heap_reserve(&backlog->heads, runs))
		return fail_memory(err);
	for (size_t i = 0; i < runs; i++)
		heap_push(&backlog->heads, backlog_head(backlog, i)->key, i);
	return spill_check(backlog->spill, err);
}

/* 1 with the earliest record, or 0 at the end. */
static int backlog_take(struct backlog *backlog, struct block_record *record, struct error *err)
{
	int rc = backlog->leaving ? 0 : backlog_start_leaving(backlog, err);
	const struct block_record *next;
	size_t index;

	if (rc || !heap_count(&backlog->heads))
		return rc;
	index = backlog->heads.tree.items[0].value;
	*record = backlog->held.items[index * backlog->share + backlog->runs.items[index].at++];
	next = backlog_head(backlog, index);
	if (next)
		heap_replace(&backlog->heads, next->key, index);
	else
		heap_pop(&backlog->heads);
	return spill_check(backlog->spill, err) ?: 1;
}

int backlog_drain(struct backlog *backlog, struct input *input,
		  int (*write)(struct input *input, const struct block_record *record,
			       struct error *err),
		  struct error *err)
{
	struct block_record record;
	int rc = 1;

	for (int i = 0; i < BACKLOG_TURN && rc > 0; i++)
		if ((rc = backlog_take(backlog, &record, err)) > 0)
			rc = write(input, &record, err) ?: 1;
	return rc;
}

void backlog_free(struct backlog *backlog)
{
	table_free(&backlog->table);
	spill_close(backlog->spill);
	vector_free(&backlog->runs);
	vector_free(&backlog->held);
	vector_free(&backlog->spare);
	heap_free(&backlog->heads);
}
