/* The mean of several runs, and their spread. */
#include <math.h>
#include <string.h>

#include "result.h"

struct spread {
	double mean, least, greatest, deviation;
	bool whole; /* they are all integers */
};

static struct spread spread_of(json_object *runs, const char *path)
{
	struct spread spread = { 0, INFINITY, -INFINITY, 0, true };
	size_t count = json_length(runs);

	for (size_t i = 0; i < count; i++) {
		json_object *run = json_object_array_get_idx(runs, i);
		double value = json_get_number(run, path), step = value - spread.mean;

		spread.mean += step / (double)(i + 1);
		spread.deviation += step * (value - spread.mean);
		spread.least = fmin(spread.least, value);
		spread.greatest = fmax(spread.greatest, value);
		spread.whole &= json_object_is_type(json_get(run, path), json_type_int);
	}
	spread.deviation = count > 1 ? sqrt(spread.deviation / (double)(count - 1)) : NAN;
	return spread;
}

static void member_write_mean(json_object *runs, const char *path, json_object *object,
			      const char *key)
{
	struct spread spread = spread_of(runs, path);
	double value = !strcmp(key, "min")   ? spread.least
		       : !strcmp(key, "max") ? spread.greatest
					     : spread.mean;

	if (spread.whole)
		json_set_count(object, key, llround(value));
	else if (!isnan(value))
		json_set_number(object, key, value);
}

/* Figures lie at most two deep. Lists, and the history that they hold, are the last run's. */
static void result_average(json_object *runs, json_object *report)
{
	json_object_object_foreach(json_object_array_get_idx(runs, json_length(runs) - 1), key,
				   value) {
		json_object *copy = NULL;

		json_object_deep_copy(value, &copy, NULL);
		json_set(report, key, copy);
		if (json_length(runs) == 1 || !strcmp(key, "over_time") ||
		    !strcmp(key, "worst_window"))
			continue;
		member_write_mean(runs, key, report, key);
		if (!json_object_is_type(value, json_type_object))
			continue;
		json_object_object_foreach(value, inner, unused) {
			char path[128];

			(void)unused;
			snprintf(path, sizeof(path), "%s.%s", key, inner);
			member_write_mean(runs, path, copy, inner);
		}
	}
}

void result_write_mean(json_object *runs, json_object *report)
{
	static const char *const keys[] = { "utilization_pct", "sustained_utilization_pct",
					    "samples_per_s", "read_bytes_per_s" };
	json_object *summary;

	if (!json_length(runs))
		return;
	result_average(runs, report);
	for (size_t i = 0; i < json_length(runs); i++) {
		json_object *window = json_get(json_object_array_get_idx(runs, i), "worst_window");

		if (json_get_number(window, "utilization_pct") <
		    json_get_number(report, "worst_window.utilization_pct"))
			json_set(report, "worst_window", json_object_get(window));
	}
	summary = json_set_object(report, "runs");
	json_set_count(summary, "count", json_length(runs));
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		struct spread spread = spread_of(runs, keys[i]);
		json_object *member;

		json_set(summary, keys[i], NULL);
		member = isnan(spread.mean) ? NULL : json_set_object(summary, keys[i]);
		json_set_number(member, "mean", spread.mean);
		json_set_number(member, "min", spread.least);
		json_set_number(member, "max", spread.greatest);
		json_set_number(member, "stdev", spread.deviation);
	}
}
