/* The table of mappings, and their order of use. */
#include "mappings.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/arith.h"

/* A quarter of the kernel's default limit: advice splits mappings, and threads' stacks count. */
#define MOST_MAPPINGS 16384U
#define MOST_OF_ONE_FILE 64

void mappings_init(struct mappings *mappings, uint32_t sharers)
{
	*mappings = (struct mappings){ .capacity = MOST_MAPPINGS / max(sharers, 1U) };
	TAILQ_INIT(&mappings->by_use);
}

static struct mapping *mappings_newest(const struct mappings *mappings, uint64_t key)
{
	const uint64_t *value = map_find(&mappings->newest, key);

	return value ? (struct mapping *)(uintptr_t)*value : NULL;
}

struct mapping *mappings_find(struct mappings *mappings, uint64_t key, uint64_t offset)
{
	struct mapping *mapping = mappings_newest(mappings, key);

	while (mapping && (offset < mapping->start || offset >= mapping->end))
		mapping = mapping->older;
	if (mapping) {
		TAILQ_REMOVE(&mappings->by_use, mapping, link);
		TAILQ_INSERT_TAIL(&mappings->by_use, mapping, link);
	}
	return mapping;
}

static void mappings_remove(struct mappings *mappings, struct mapping *mapping)
{
	struct mapping *newer = mappings_newest(mappings, mapping->key);

	while (newer != mapping && newer->older != mapping)
		newer = newer->older;
	if (newer != mapping)
		newer->older = mapping->older;
	else if (mapping->older)
		*map_find(&mappings->newest, mapping->key) = (uintptr_t)mapping->older;
	else
		map_remove(&mappings->newest, mapping->key);
	TAILQ_REMOVE(&mappings->by_use, mapping, link);
	mappings->count--;
}

struct mapping *mappings_displace(struct mappings *mappings, const struct mapping *wanted)
{
	struct mapping *old = mappings_newest(mappings, wanted->key);

	for (int seen = 1; old; old = old->older, seen++) {
		bool same = old->start == wanted->start && old->end == wanted->end;

		if (!old->users && (same || seen >= MOST_OF_ONE_FILE))
			break;
	}
	if (!old && mappings->count >= mappings->capacity)
		for (old = TAILQ_FIRST(&mappings->by_use); old && old->users;)
			old = TAILQ_NEXT(old, link);
	if (old)
		mappings_remove(mappings, old);
	return old;
}

bool mappings_add(struct mappings *mappings, struct mapping *mapping)
{
	uint64_t *newest = map_put(&mappings->newest, mapping->key);

	if (!newest)
		return false;
	mapping->older = (struct mapping *)(uintptr_t)*newest;
	*newest = (uintptr_t)mapping;
	TAILQ_INSERT_TAIL(&mappings->by_use, mapping, link);
	mappings->count++;
	return true;
}

void mapping_free(struct mapping *mapping)
{
	if (mapping && mapping->address)
		munmap(mapping->address, mapping->end - mapping->start);
	free(mapping);
}

void mappings_clear(struct mappings *mappings)
{
	for (struct mapping *next, *mapping = TAILQ_FIRST(&mappings->by_use); mapping;
	     mapping = next) {
		next = TAILQ_NEXT(mapping, link);
		mapping_free(mapping);
	}
	TAILQ_INIT(&mappings->by_use);
	map_free(&mappings->newest);
	mappings->count = 0;
}
