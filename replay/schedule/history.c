/* Keeps a run's history, and finds its worst stretch. */
#include "history.h"

#include <math.h>

#include "base/arith.h"

#define FIRST_BUCKET_NS 1e5
/* The worst window is at least this share of the run, and at most that. */
#define WINDOW_LEAST_SHARE (1.0 / 32)
#define WINDOW_MOST_SHARE 0.5

static void bucket_add(struct bucket *sum, struct bucket what, double share)
{
	sum->counted_ns += what.counted_ns * share;
	sum->compute_ns += what.compute_ns * share;
	sum->bytes += what.bytes * share;
}

static void history_widen(struct history *history)
{
	for (size_t i = 0; i < HISTORY_BUCKETS; i++) {
		struct bucket moved = history->buckets[i];

		history->buckets[i] = (struct bucket){ 0 };
		bucket_add(&history->buckets[i / 2], moved, 1);
	}
	history->bucket_ns = fmax(2 * history->bucket_ns, FIRST_BUCKET_NS);
}

void history_add(struct history *history, double span_ns, struct bucket what)
{
	double start_ns = history->end_ns;

	if (span_ns <= 0)
		return;
	history->end_ns += span_ns;
	while (history->end_ns > history->bucket_ns * HISTORY_BUCKETS)
		history_widen(history);
	for (size_t i = (size_t)(start_ns / history->bucket_ns); i < HISTORY_BUCKETS; i++) {
		double from_ns = fmax(start_ns, (double)i * history->bucket_ns);
		double to_ns = fmin(history->end_ns, (double)(i + 1) * history->bucket_ns);

		if (to_ns < from_ns)
			break;
		bucket_add(&history->buckets[i], what, (to_ns - from_ns) / span_ns);
	}
}

static struct bucket history_sum(const struct history *history, size_t first, size_t count)
{
	struct bucket sum = { 0 };

	for (size_t i = first; i < first + count; i++)
		bucket_add(&sum, history->buckets[i], 1);
	return sum;
}

static double bucket_pct(struct bucket bucket)
{
	return fmin(100 * bucket.compute_ns / bucket.counted_ns, bucket.counted_ns > 0 ? 100 : NAN);
}

static void history_write_worst(const struct history *history, size_t used, size_t width,
				json_object *report)
{
	double worst_pct = INFINITY;
	size_t worst = 0;
	json_object *window;

	for (size_t i = 0; i + width <= used; i++) {
		struct bucket sum = history_sum(history, i, width);

		/* One that is mostly a checkpoint or an epoch's start has too few steps to judge.
		 */
		if (sum.counted_ns >= (double)width * history->bucket_ns * 0.75 &&
		    bucket_pct(sum) < worst_pct) {
			worst_pct = bucket_pct(sum);
			worst = i;
		}
	}
	window = isinf(worst_pct) ? NULL : json_set_object(report, "worst_window");
	json_set_number(window, "start_s", (double)worst * history->bucket_ns / 1e9);
	json_set_number(window, "duration_s", (double)width * history->bucket_ns / 1e9);
	json_set_number(window, "utilization_pct", worst_pct);
}

void history_write(const struct history *history, double least_ns, json_object *report)
{
	double window_ns = fmin(fmax(least_ns, history->end_ns * WINDOW_LEAST_SHARE),
				history->end_ns * WINDOW_MOST_SHARE);
	json_object *over_time, *shares, *rates;
	size_t used, group;

	json_set(report, "worst_window", NULL);
	json_set(report, "over_time", NULL);
	if (history->end_ns <= 0)
		return;
	used = (size_t)(history->end_ns / history->bucket_ns);
	history_write_worst(history, used, (size_t)ceil(window_ns / history->bucket_ns), report);
	/* Over less than a round of the workers, their bursts would hide the rate. */
	group = (size_t)fmax(ceil(fmin(least_ns / 2, history->end_ns / 12) / history->bucket_ns),
			     (double)used / 100 + 1);
	over_time = json_set_object(report, "over_time");
	json_set_number(over_time, "bucket_s", (double)group * history->bucket_ns / 1e9);
	shares = json_set_list(over_time, "utilization_pct");
	rates = json_set_list(over_time, "read_bytes_per_s");
	for (size_t i = 0; i + group <= used; i += group) {
		struct bucket sum = history_sum(history, i, group);

		json_set_number(shares, NULL, bucket_pct(sum));
		json_set_number(rates, NULL,
				sum.bytes * 1e9 / ((double)group * history->bucket_ns));
	}
}
