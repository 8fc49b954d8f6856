/* A table of entries by key, which can name one that has not been used lately. */
#pragma once

#include <sys/queue.h>

#include "base/map.h"

/* An entry's first member. */
struct recent_entry {
	TAILQ_ENTRY(recent_entry) link;
	uint64_t key;
	bool used; /* since its last turn to go */
};

struct recent {
	struct map by_key;
	TAILQ_HEAD(, recent_entry) entries;
	struct recent_entry *last; /* that was found, or NULL */
};

void recent_init(struct recent *table);
void *recent_find(struct recent *table, uint64_t key);
/* A zeroed entry, under a key that is not in the table. NULL when memory ran out. */
void *recent_add(struct recent *table, uint64_t key, size_t size_bytes);
/* The table must not be empty. */
void *recent_stalest(struct recent *table);
/* Frees the entry. */
void recent_remove(struct recent *table, struct recent_entry *entry);
void recent_clear(struct recent *table);

static inline size_t recent_count(const struct recent *table)
{
	return table->by_key.count;
}
