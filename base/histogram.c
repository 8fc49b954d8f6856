/* Reading a histogram. */
#include "base/histogram.h"

#include "base/arith.h"

static unsigned histogram_shift(unsigned bucket)
{
	return max(bucket >> HISTOGRAM_STEP_BITS, 1U) - 1;
}

uint64_t histogram_bucket_start(unsigned bucket)
{
	unsigned shift = histogram_shift(bucket);

	return (uint64_t)(bucket - (shift << HISTOGRAM_STEP_BITS)) << shift;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	if (!from->weight)
		return;
	into->min = into->weight ? min(into->min, from->min) : from->min;
	into->max = max(into->max, from->max);
	into->weight += from->weight;
	into->sum += from->sum;
	for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
		into->buckets[i] += from->buckets[i];
}

double histogram_mean(const struct histogram *histogram)
{
	return histogram->weight ? histogram->sum / (double)histogram->weight : 0;
}

uint64_t histogram_quantile(const struct histogram *histogram, double share)
{
	double wanted = share * (double)histogram->weight;
	uint64_t seen = 0;

	for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
		seen += histogram->buckets[i];
		if (histogram->buckets[i] && (double)seen >= wanted) {
			uint64_t middle =
				histogram_bucket_start(i) + (1ULL << histogram_shift(i)) / 2;

			return min(max(middle, histogram->min), histogram->max);
		}
	}
	return histogram->max;
}
