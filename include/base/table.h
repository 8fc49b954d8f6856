/*
 * Tables: arrays of any length in a fixed amount of memory. Their pages share one cache, the
 * spill, which overflows into an unnamed temporary file. Not safe from several threads.
 */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/arith.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "base/vector.h"

#define SPILL_PAGE_BYTES 16384
#define SPILL_CACHE_BYTES (16U << 20)

struct spill;

int spill_open(struct spill **spill, size_t cache_bytes, struct error *err);
/* After a failure, writes are dropped and reads give zeroes, until this reports it. */
int spill_check(const struct spill *spill, struct error *err);
void spill_close(struct spill *spill);
DEFINE_CLEANUP(spill)

/* Room for one page in the cache. */
struct spill_slot {
	char *bytes;
	uint32_t page; /* its id */
	bool dirty, used;
};

struct table_pages {
	struct spill *spill;
	VECTOR(uint32_t) ids;
	/* The page last used: the slot that it was in, its id, and its first record. */
	struct spill_slot *slot;
	uint32_t id;
	uint64_t first;
};

/* Zeroed is empty. The `type` member only carries the type. */
#define TABLE(record)                                                                              \
	struct {                                                                                   \
		struct table_pages pages;                                                          \
		uint64_t count;                                                                    \
		__typeof__(record) *type;                                                          \
	}

/* A page's bytes, until the spill is next used. Page `ids.count` is a new one. */
char *table_page(struct table_pages *pages, uint64_t page, bool for_writing);
void table_pages_free(struct table_pages *pages);

static inline void *table_place(struct table_pages *pages, uint64_t index, size_t size,
				bool for_writing)
{
	size_t per_page = SPILL_PAGE_BYTES / size;
	struct spill_slot *slot = pages->slot;

	if (index - pages->first >= per_page || !slot || slot->page != pages->id) {
		pages->first = index - index % per_page;
		return table_page(pages, index / per_page, for_writing) + index % per_page * size;
	}
	slot->used = true;
	slot->dirty |= for_writing;
	return slot->bytes + (index - pages->first) * size;
}

/* Records are copied in and out. An index must be below the count. */
#define TABLE_PLACE(t, i, w)                                                                       \
	((__typeof__((t)->type))table_place((struct table_pages *)&(t)->pages, (i),                \
					    sizeof(*(t)->type), (w)))
#define table_get(t, i) ({ *TABLE_PLACE((t), (i), false); })
#define table_set(t, i, ...)                                                                       \
	({                                                                                         \
		__typeof__(*(t)->type) table_record = (__VA_ARGS__);                               \
		*TABLE_PLACE((t), (i), true) = table_record;                                       \
		(void)0;                                                                           \
	})
#define table_add(t, in_spill, ...)                                                                \
	({                                                                                         \
		(t)->pages.spill = (in_spill);                                                     \
		table_set((t), (t)->count, __VA_ARGS__);                                           \
		(t)->count++;                                                                      \
		(void)0;                                                                           \
	})
/* Of a table in the order of one member: how many records have it at or below a value. */
#define table_count_until(t, member, value)                                                        \
	partition_point(table_index, 0, (t)->count,                                                \
			TABLE_PLACE((t), table_index, false)->member <= (value))
/* Before the spill is closed. */
#define table_free(t) (table_pages_free(&(t)->pages), (t)->count = 0)
