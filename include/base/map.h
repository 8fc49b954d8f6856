/* A hash map from 64-bit integers to 64-bit integers. Zeroed is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_slot {
	uint64_t key, value;
};

struct map {
	struct map_slot *slots; /* a key of 0 marks a free slot */
	size_t count, capacity;
	bool has_zero;
	uint64_t zero_value;
};

/* Pointers to values last until the map next changes. */
uint64_t *map_find(const struct map *map, uint64_t key);
/* Finds the key or adds it with the value 0. NULL when memory ran out. */
uint64_t *map_put(struct map *map, uint64_t key);
void map_remove(struct map *map, uint64_t key);
/* Walks the map in no order. Start with *position at 0; false at the end. */
bool map_next(const struct map *map, size_t *position, struct map_slot *slot);
void map_free(struct map *map);
