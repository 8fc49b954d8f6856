/* Times at which something happened, to search by time. */
#pragma once

#include <stdint.h>

#include "base/arith.h"
#include "base/vector.h"

/* Zeroed is empty. */
struct moments {
	VECTOR(int64_t) ns;
};

static inline void moments_free(struct moments *moments)
{
	vector_free(&moments->ns);
}

static inline int moments_compare(const void *a, const void *b)
{
	return ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

static inline void moments_sort(struct moments *moments)
{
	vector_sort(&moments->ns, moments_compare);
}

/* Of sorted moments, the first after a time; or INT64_MAX. */
static inline int64_t moments_after(const struct moments *moments, int64_t ns)
{
	size_t next = partition_point(i, 0, moments->ns.count, moments->ns.items[i] <= ns);

	return next < moments->ns.count ? moments->ns.items[next] : INT64_MAX;
}
