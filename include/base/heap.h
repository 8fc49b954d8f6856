/* A priority queue of values by time, earliest first, ties by value. Zeroed is empty. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct heap_item {
	int64_t key;
	uint64_t value;
};

struct heap {
	VECTOR(struct heap_item) tree;
};

/* False when memory ran out, which cannot happen within what was reserved. */
bool heap_push(struct heap *heap, int64_t key, uint64_t value);
/* The heap must not be empty. */
struct heap_item heap_pop(struct heap *heap);
/* A pop and a push in one step. The heap must not be empty. */
void heap_replace(struct heap *heap, int64_t key, uint64_t value);

static inline bool heap_reserve(struct heap *heap, size_t count)
{
	return vector_reserve(&heap->tree, count);
}

static inline size_t heap_count(const struct heap *heap)
{
	return heap->tree.count;
}

/* The earliest key, or INT64_MAX when empty. */
static inline int64_t heap_first(const struct heap *heap)
{
	return heap->tree.count ? heap->tree.items[0].key : INT64_MAX;
}

static inline void heap_free(struct heap *heap)
{
	vector_free(&heap->tree);
}
