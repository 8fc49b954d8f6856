/* Entries queue in the order of their coming, and one that was used gets a second chance. */
#include "recent.h"

#include <stdlib.h>

void recent_init(struct recent *table)
{
	*table = (struct recent){ 0 };
	TAILQ_INIT(&table->entries);
}

void *recent_find(struct recent *table, uint64_t key)
{
	if (!table->last || table->last->key != key) {
		const uint64_t *value = map_find(&table->by_key, key);

		if (!value)
			return NULL;
		table->last = (struct recent_entry *)(uintptr_t)*value;
	}
	table->last->used = true;
	return table->last;
}

void *recent_add(struct recent *table, uint64_t key, size_t size_bytes)
{
	struct recent_entry *entry = calloc(1, size_bytes);
	uint64_t *value = entry ? map_put(&table->by_key, key) : NULL;

	if (!value) {
		free(entry);
		return NULL;
	}
	*value = (uintptr_t)entry;
	entry->key = key;
	TAILQ_INSERT_TAIL(&table->entries, entry, link);
	return table->last = entry;
}

void *recent_stalest(struct recent *table)
{
	struct recent_entry *entry;

	while ((entry = TAILQ_FIRST(&table->entries))->used) {
		entry->used = false;
		TAILQ_REMOVE(&table->entries, entry, link);
		TAILQ_INSERT_TAIL(&table->entries, entry, link);
	}
	return entry;
}

void recent_remove(struct recent *table, struct recent_entry *entry)
{
	table->last = NULL;
	map_remove(&table->by_key, entry->key);
	TAILQ_REMOVE(&table->entries, entry, link);
	free(entry);
}

void recent_clear(struct recent *table)
{
	for (struct recent_entry *next, *entry = TAILQ_FIRST(&table->entries); entry;
	     entry = next) {
		next = TAILQ_NEXT(entry, link);
		free(entry);
	}
	map_free(&table->by_key);
	recent_init(table);
}
