/* Sweeps over the starts and ends of requests. */
#include "depth.h"

#include <string.h>

#include "base/arith.h"

/* Sorting waits for this many edges; beyond the larger count, the promise is not waited for. */
#define DEPTH_BATCH (1U << 16)
#define DEPTH_MAX_EDGES (1U << 22)
#define DIGIT_BITS 11
#define DIGITS (1U << DIGIT_BITS)

bool depth_add(struct depth *depth, int64_t start_ns, int64_t end_ns)
{
	depth->first_ns = depth->requests ? min(depth->first_ns, start_ns) : start_ns;
	depth->last_ns = max(depth->last_ns, end_ns);
	depth->requests++;
	depth->latency_ns += (double)(end_ns - start_ns);
	return vector_push(&depth->edges, 2 * start_ns + 1) &&
	       vector_push(&depth->edges, 2 * end_ns);
}

/* A radix sort: qsort would take most of the time of analyzing a block trace. */
static void depth_sort(struct depth *depth)
{
	int64_t *from = depth->edges.items, *to = depth->scratch.items;
	int64_t least = INT64_MAX, greatest = 0;
	size_t count = depth->edges.count;

	for (size_t i = 0; i < count; i++) {
		least = min(least, from[i]);
		greatest = max(greatest, from[i]);
	}
	for (unsigned shift = 0; shift < 63 && (greatest - least) >> shift; shift += DIGIT_BITS) {
		size_t places[DIGITS + 1] = { 0 };
		int64_t *sorted = to;

		for (size_t i = 0; i < count; i++)
			places[((from[i] - least) >> shift) % DIGITS + 1]++;
		for (unsigned i = 1; i < DIGITS; i++)
			places[i] += places[i - 1];
		for (size_t i = 0; i < count; i++)
			to[places[((from[i] - least) >> shift) % DIGITS]++] = from[i];
		to = from;
		from = sorted;
	}
	if (from != depth->edges.items)
		memcpy(depth->edges.items, from, count * sizeof(*from));
}

bool depth_sweep(struct depth *depth, int64_t until_ns)
{
	size_t count = depth->edges.count, done = 0;
	int64_t *edges = depth->edges.items;

	/* scratch.count is what the last sweep left, so that no edge is sorted again and again. */
	if (!count || (until_ns != INT64_MAX && count < 2 * depth->scratch.count + DEPTH_BATCH))
		return true;
	if (!vector_reserve(&depth->scratch, count))
		return false;
	depth_sort(depth);
	depth->swept_ns = max(depth->swept_ns, depth->first_ns);
	for (; done < count && (edges[done] / 2 < until_ns || count - done > DEPTH_MAX_EDGES);
	     done++) {
		int64_t ns = max(edges[done] / 2, depth->swept_ns);

		histogram_add_weighted(&depth->histogram, max(depth->in_flight, 0),
				       ns - depth->swept_ns);
		depth->swept_ns = ns;
		depth->in_flight += edges[done] % 2 ? 1 : -1;
	}
	memmove(edges, edges + done, (count - done) * sizeof(*edges));
	depth->edges.count = depth->scratch.count = count - done;
	return true;
}

double depth_littles_law(const struct depth *depth)
{
	return depth->latency_ns / (double)(depth->last_ns - depth->first_ns);
}

void depth_free(struct depth *depth)
{
	vector_free(&depth->edges);
	vector_free(&depth->scratch);
}
