/* Turns rates at each size and depth into the keys of a "sim:" target. */
#include "fit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arith.h"
#include "base/vector.h"

/* Points within this share of the best are at the same limit, and differ by chance. */
#define SAME_LIMIT_SHARE 0.9

/* 0 for a mix, or for the other direction. */
static double point_rate(const struct load_point *point, bool writes, bool bytes)
{
	if (writes ? point->shape.readers : point->shape.writers)
		return 0;
	return (writes ? point->writes_per_s : point->reads_per_s) *
	       (bytes ? point->shape.bytes : 1);
}

static int compare_rates(const void *a, const void *b)
{
	return ORDER(*(const double *)b, *(const double *)a);
}

/* The median of the points at the limit, since the best of many is too high. Each had a burst. */
double points_limit(const struct points *points, bool writes, bool bytes)
{
	double rates[FIT_MOST_POINTS] = { 0 };
	size_t near = 1;

	for (size_t i = 0; i < points->count; i++)
		rates[i] = point_rate(&points->list[i], writes, bytes);
	qsort(rates, points->count, sizeof(*rates), compare_rates);
	while (near < points->count && rates[near] >= SAME_LIMIT_SHARE * rates[0])
		near++;
	return (rates[near / 2] + rates[(near - 1) / 2]) / 2 /
	       (1 + (double)points->bursts[writes].ns / (double)points->ns);
}

struct load_point points_find_full(const struct points *points, bool writes)
{
	double limit = points_limit(points, writes, true);
	struct load_point best = { 0 };

	for (size_t i = 0; i < points->count; i++) {
		const struct load_point *point = &points->list[i];

		if (point_rate(point, writes, true) >= SAME_LIMIT_SHARE * limit &&
		    point->shape.bytes > best.shape.bytes)
			best = *point;
	}
	return best;
}

/* What a lone request takes beyond its turn on the drive. */
static double points_lone_s(const struct points *points, bool writes, uint32_t bytes, double iops)
{
	double turn_s = fmax(bytes / points_limit(points, writes, true), 1 / iops);

	for (size_t i = 0; i < points->count; i++) {
		const struct load_point *point = &points->list[i];

		if (point->shape.bytes == bytes && point->shape.readers == !writes &&
		    point->shape.writers == writes)
			return fmax(1 / point_rate(point, writes, false) - turn_s, 0);
	}
	return NAN;
}

/* Of the writes' time in a mix, the share in which reads went on. */
static double points_write_overlap(const struct points *points)
{
	for (size_t i = 0; i < points->count; i++) {
		const struct load_point *mix = &points->list[i];
		double reading =
			mix->reads_per_s * mix->shape.bytes / points_limit(points, false, true);
		double writing =
			mix->writes_per_s * mix->shape.bytes / points_limit(points, true, true);

		if (mix->shape.readers && mix->shape.writers)
			return fmin(fmax(1 - (1 - reading) / writing, 0), 1);
	}
	return NAN;
}

static void model_add(FILE *model, const char *key, double value, const char *unit)
{
	if (isfinite(value) && value >= 0)
		fprintf(model, "%s%s=%.0f%s", ftell(model) ? "," : "", key, value, unit);
}

static void model_add_bursts(FILE *model, const struct sim_burst bursts[2])
{
	if (bursts[0].ns) {
		model_add(model, "burst", (double)bursts[0].ns, "ns");
		model_add(model, "burst_bandwidth", (double)bursts[0].bytes_per_s ?: NAN, "B/s");
	}
	if (bursts[0].ns || bursts[1].ns) {
		model_add(model, "write_burst", (double)bursts[1].ns, "ns");
		model_add(model, "write_burst_bandwidth", (double)bursts[1].bytes_per_s ?: NAN,
			  "B/s");
	}
}

static void model_add_host(FILE *model, const double cached_s[2])
{
	double byte_s = fmax(cached_s[1] - cached_s[0], 0) / (FIT_USUAL_BYTES - FIT_SMALL_BYTES);

	if (!(cached_s[0] > 0))
		return;
	model_add(model, "call_time", 1e9 * (cached_s[0] - FIT_SMALL_BYTES * byte_s), "ns");
	model_add(model, "copy_bandwidth", ceil(1 / byte_s), "B/s");
}

void points_fit(const struct points *points, json_object *profile)
{
	double iops = points_limit(points, false, false),
	       write_rate = points_limit(points, true, true);
	double small_s = points_lone_s(points, false, FIT_SMALL_BYTES, iops);
	double byte_s = fmax(points_lone_s(points, false, FIT_USUAL_BYTES, iops) - small_s, 0) /
			(FIT_USUAL_BYTES - FIT_SMALL_BYTES);
	double latency_s = fmax(small_s - FIT_SMALL_BYTES * byte_s, 0);
	char text[1024] = "";
	FILE *model = fmemopen(text, sizeof(text) - 1, "w");

	json_set_number(profile, "read_bytes_per_s", points_limit(points, false, true));
	json_set_number(profile, "write_bytes_per_s", write_rate > 0 ? write_rate : NAN);
	json_set_number(profile, "reads_per_s", iops);
	json_set_number(profile, "latency_s", latency_s);
	if (!model)
		return;
	model_add(model, "bandwidth", ceil(points_limit(points, false, true)), "B/s");
	model_add(model, "iops", ceil(iops), "");
	model_add(model, "latency", 1e9 * latency_s, "ns");
	model_add(model, "request_bandwidth", ceil(1 / byte_s), "B/s");
	if (write_rate > 0) {
		model_add(model, "write_bandwidth", ceil(write_rate), "B/s");
		model_add(model, "write_latency",
			  1e9 * points_lone_s(points, true, FIT_SMALL_BYTES, iops), "ns");
		model_add(model, "write_overlap", 100 * points_write_overlap(points), "");
	}
	model_add_bursts(model, points->bursts);
	model_add_host(model, points->cached_s);
	model_add(model, "capacity", json_get_number(profile, "target.capacity_bytes"), "B");
	model_add(model, "readahead", json_get_number(profile, "target.readahead_bytes"), "B");
	model_add(model, "max_request", json_get_number(profile, "target.max_request_bytes"), "B");
	fclose(model);
	json_set_text(profile, "model", text);
}
