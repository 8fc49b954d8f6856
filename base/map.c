/* The integer map: open addressing with linear probing. */
#include "base/map.h"

#include <stdlib.h>

#include "base/arith.h"

static size_t map_home(const struct map *map, uint64_t key)
{
	return mix64(key) & (map->capacity - 1);
}

/* The key's slot, or the free one where it would go. */
static struct map_slot *map_probe(const struct map *map, uint64_t key)
{
	size_t i = map_home(map, key);

	while (map->slots[i].key && map->slots[i].key != key)
		i = (i + 1) & (map->capacity - 1);
	return &map->slots[i];
}

static bool map_grow(struct map *map)
{
	struct map next = *map;

	next.capacity = map->capacity ? map->capacity * 2 : 16;
	next.slots = calloc(next.capacity, sizeof(*next.slots));
	if (!next.slots)
		return false;
	for (size_t i = 0; i < map->capacity; i++)
		if (map->slots[i].key)
			*map_probe(&next, map->slots[i].key) = map->slots[i];
	free(map->slots);
	*map = next;
	return true;
}

uint64_t *map_find(const struct map *map, uint64_t key)
{
	struct map_slot *slot;

	if (!key)
		return map->has_zero ? (uint64_t *)&map->zero_value : NULL;
	if (!map->capacity)
		return NULL;
	slot = map_probe(map, key);
	return slot->key ? &slot->value : NULL;
}

uint64_t *map_put(struct map *map, uint64_t key)
{
	uint64_t *value = map_find(map, key);
	struct map_slot *slot;

	if (value)
		return value;
	if (!key) {
		map->count++;
		map->has_zero = true;
		map->zero_value = 0;
		return &map->zero_value;
	}
	if (map->count >= map->capacity / 4 * 3 && !map_grow(map))
		return NULL;
	map->count++;
	slot = map_probe(map, key);
	*slot = (struct map_slot){ .key = key };
	return &slot->value;
}

void map_remove(struct map *map, uint64_t key)
{
	size_t mask = map->capacity - 1;
	size_t hole;

	if (!map_find(map, key))
		return;
	map->count--;
	if (!key) {
		map->has_zero = false;
		return;
	}
	/* Later keys of the same run move back, so that no probe stops short of them. */
	hole = map_probe(map, key) - map->slots;
	for (size_t i = (hole + 1) & mask; map->slots[i].key; i = (i + 1) & mask) {
		if (((i - map_home(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].key = 0;
}

bool map_next(const struct map *map, size_t *position, struct map_slot *slot)
{
	while (*position < map->capacity) {
		*slot = map->slots[(*position)++];
		if (slot->key)
			return true;
	}
	*slot = (struct map_slot){ .value = map->zero_value };
	return (*position)++ == map->capacity && map->has_zero;
}

void map_free(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}
