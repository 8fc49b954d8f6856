/* Writes what a report's pictures are drawn from, in a size that does not grow with the trace. */
#include <math.h>

#include "base/arith.h"
#include "report.h"

#define CHARTS_MAX_RANKS 32
#define CHARTS_MAX_STEPS 300
#define CHARTS_MAX_BARS 40
/* No bar is narrower than a quarter of a doubling. */
#define BAR_LEAST_BUCKETS (1U << (HISTOGRAM_STEP_BITS - 2))

/* Where two overlap, as a wait does with an asynchronous accelerator's work, the first counts. */
enum activity {
	DOING_CHECKPOINT,
	DOING_COMPUTE,
	DOING_BARRIER,
	DOING_DATA_WAIT,
	ACTIVITIES
};

static void charts_add_step(struct series *times, const struct timed_step *record)
{
	int64_t compute_ns = record->taken_ns + record->step.tidy_ns;
	int64_t barrier_ns = compute_ns + record->step.compute_ns;

	series_add_time(&times[DOING_DATA_WAIT], record->asked_ns,
			record->asked_ns + timed_wait_ns(record));
	series_add_time(&times[DOING_COMPUTE], compute_ns, barrier_ns);
	series_add_time(&times[DOING_BARRIER], barrier_ns, barrier_ns + record->barrier_ns);
	if (record->step.checkpoint)
		series_add_time(&times[DOING_CHECKPOINT], record->checkpoint_start_ns,
				record->checkpoint_end_ns);
}

static void charts_write_shares(const struct timed_rank *rank, const struct series_axis *axis,
				json_object *object)
{
	static const char *const keys[] = { "checkpoint", "compute", "barrier", "data_wait" };
	struct series times[ACTIVITIES] = { { axis }, { axis }, { axis }, { axis } };
	double taken[SERIES_MAX_BUCKETS] = { 0 };

	for (uint64_t i = 0; i < rank->steps.count; i++) {
		struct timed_step record = table_get(&rank->steps, i);

		charts_add_step(times, &record);
	}
	for (unsigned activity = 0; activity < ACTIVITIES; activity++) {
		json_object *list = json_set_list(object, keys[activity]);

		for (unsigned i = 0; i < axis->buckets; i++) {
			double share = times[activity].sums[i] / (double)axis->bucket_ns;
			double thousandths = fmin(round(1000 * share), 1000 - taken[i]);

			taken[i] += thousandths;
			json_set_number(list, NULL, thousandths / 1000);
		}
	}
}

static void charts_write_steps(const struct timed_rank *rank, json_object *list)
{
	for (uint64_t i = 0; i < rank->steps.count; i++) {
		struct timed_step record = table_get(&rank->steps, i);
		json_object *step = json_set_object(list, NULL);

		json_set_number(step, "start_s", (double)record.asked_ns / 1e9);
		json_set_number(step, "wait_s", (double)timed_wait_ns(&record) / 1e9);
		json_set_number(step, "compute_s", (double)record.step.compute_ns / 1e9);
	}
}

static void charts_write_ranks(const struct timing *timing, const struct series_axis *axis,
			       json_object *timeline)
{
	size_t shown = min(timing->ranks.count, (size_t)CHARTS_MAX_RANKS);
	json_object *ranks = json_set_list(timeline, "ranks"), *steps;
	bool few_steps = shown;

	for (size_t i = 0; i < shown; i++) {
		charts_write_shares(&timing->ranks.items[i], axis, json_set_object(ranks, NULL));
		few_steps &= timing->ranks.items[i].steps.count <= CHARTS_MAX_STEPS;
	}
	json_set_count(timeline, "ranks_shown", shown);
	json_set_count(timeline, "ranks_total", timing->ranks.count);
	steps = few_steps ? json_object_new_array() : NULL;
	for (size_t i = 0; i < shown && steps; i++)
		charts_write_steps(&timing->ranks.items[i], json_set_list(steps, NULL));
	json_set(timeline, "steps", steps);
}

/* Each bucket's sum for every `per_ns` of its time. */
static void charts_write_rate(json_object *timeline, const char *key, const struct series *series,
			      double per_ns)
{
	json_object *list = json_set_list(timeline, key);

	for (unsigned i = 0; i < series->axis->buckets; i++)
		json_set_number(list, NULL,
				series->sums[i] * per_ns / (double)series->axis->bucket_ns);
}

/* Bars are spans of 1/4 doubling, or a power of two times that: the narrowest that are few enough.
 */
static unsigned bar_place(uint64_t value, unsigned width)
{
	unsigned doublings = 63 - __builtin_clzll(value | 1);
	double within = ldexp((double)max(value, 1U), -(int)doublings) - 1;

	return (unsigned)ldexp(doublings + within, HISTOGRAM_STEP_BITS) / width;
}

static double bar_start(unsigned place, unsigned width)
{
	const unsigned steps = 1U << HISTOGRAM_STEP_BITS;
	unsigned position = place * width;

	return ldexp(1 + (double)(position % steps) / steps, (int)(position / steps));
}

static void charts_write_histogram(json_object *histograms, const char *key,
				   const struct histogram *histogram, double scale)
{
	uint64_t counts[CHARTS_MAX_BARS] = { 0 };
	unsigned width = BAR_LEAST_BUCKETS, first, last;
	json_object *list;

	if (!histogram->weight) {
		json_set(histograms, key, NULL);
		return;
	}
	while ((last = bar_place(histogram->max, width)) -
		       (first = bar_place(histogram->min, width)) >=
	       CHARTS_MAX_BARS)
		width *= 2;
	for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
		counts[min(max(bar_place(histogram_bucket_start(i), width), first), last) -
		       first] += histogram->buckets[i];
	list = json_set_list(histograms, key);
	for (unsigned place = first; place <= last; place++) {
		json_object *bar = json_set_object(list, NULL);

		json_set_number(bar, "from", bar_start(place, width) * scale);
		json_set_number(bar, "to", bar_start(place + 1, width) * scale);
		json_set_count(bar, "count", counts[place - first]);
	}
}

void analysis_write_charts(const struct analysis *analysis, json_object *charts)
{
	const struct traffic *traffic = &analysis->traffic;
	const struct flow *file = &traffic->file.reads, *block = &traffic->block.reads;
	json_object *timeline = json_set_object(charts, "timeline");
	json_object *histograms = json_set_object(charts, "histograms");

	json_set_number(timeline, "bucket_s", (double)traffic->axis.bucket_ns / 1e9);
	json_set_number(timeline, "start_s", (double)traffic->axis.start_ns / 1e9);
	charts_write_ranks(&analysis->timing, &traffic->axis, timeline);
	charts_write_rate(timeline, "file_read_bytes_per_s", &file->bytes_over_time, 1e9);
	charts_write_rate(timeline, "block_read_bytes_per_s", &block->bytes_over_time, 1e9);
	charts_write_rate(timeline, "block_write_bytes_per_s",
			  &traffic->block.writes.bytes_over_time, 1e9);
	charts_write_rate(timeline, "queue_depth", &traffic->queued_ns, 1);
	charts_write_histogram(histograms, "sample_bytes", &analysis->samples.bytes, 1);
	charts_write_histogram(histograms, "file_request_bytes", &file->request_bytes, 1);
	charts_write_histogram(histograms, "block_request_bytes", &block->request_bytes, 1);
	charts_write_histogram(histograms, "file_latency_s", &file->latency_ns, 1e-9);
	charts_write_histogram(histograms, "block_latency_s", &block->latency_ns, 1e-9);
}
