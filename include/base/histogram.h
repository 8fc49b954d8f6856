/* A log-linear histogram of weighted integers: exact below 128, within 0.8% above. */
#pragma once

#include <stdint.h>

#define HISTOGRAM_STEP_BITS 6
#define HISTOGRAM_BUCKETS ((64 - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS)

/* Zeroed is empty. The mean, the least and the greatest value are exact. */
struct histogram {
	uint64_t weight, min, max;
	double sum;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

static inline unsigned histogram_bucket(uint64_t value)
{
	unsigned shift =
		63 - HISTOGRAM_STEP_BITS - __builtin_clzll(value | (1U << HISTOGRAM_STEP_BITS));

	return (shift << HISTOGRAM_STEP_BITS) + (unsigned)(value >> shift);
}

static inline void histogram_add_weighted(struct histogram *histogram, uint64_t value,
					  uint64_t weight)
{
	if (!weight)
		return;
	if (!histogram->weight || value < histogram->min)
		histogram->min = value;
	if (value > histogram->max)
		histogram->max = value;
	histogram->weight += weight;
	histogram->sum += (double)value * (double)weight;
	histogram->buckets[histogram_bucket(value)] += weight;
}

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
	histogram_add_weighted(histogram, value, 1);
}

/* The least value that falls in a bucket. */
uint64_t histogram_bucket_start(unsigned bucket);
void histogram_merge(struct histogram *into, const struct histogram *from);
/* Both are 0 for an empty histogram. `share` runs from 0 to 1. */
double histogram_mean(const struct histogram *histogram);
uint64_t histogram_quantile(const struct histogram *histogram, double share);
