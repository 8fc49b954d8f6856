/* A growable array of any type. Zeroed is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define VECTOR(type)                                                                               \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

bool vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);
bool vector_extend(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_size);

/* Each is false when memory ran out, and leaves the vector as it was. */
#define vector_reserve(v, n)                                                                       \
	((n) <= (v)->capacity || vector_grow(&(v)->items, &(v)->capacity, (n), sizeof(*(v)->items)))
#define vector_push(v, ...)                                                                        \
	(vector_reserve((v), (v)->count + 1) && ((v)->items[(v)->count++] = (__VA_ARGS__), true))
/* Makes the count at least n; new items are zeroed. */
#define vector_cover(v, n)                                                                         \
	((n) <= (v)->count ||                                                                      \
	 vector_extend(&(v)->items, &(v)->count, &(v)->capacity, (n), sizeof(*(v)->items)))

#define vector_sort(v, compare)                                                                    \
	((v)->count ? qsort((v)->items, (v)->count, sizeof(*(v)->items), (compare)) : (void)0)
#define vector_free(v) (free((v)->items), (v)->items = NULL, (v)->count = (v)->capacity = 0)

/* For comparison functions: -1, 0 or 1. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
