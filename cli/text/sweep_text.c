/* Prints a sweep: the count, what limited it, and each point. */
#include "sweep_text.h"

#include <string.h>

#include "../program/sheet.h"
#include "base/arith.h"
#include "range_text.h"
#include "rate_text.h"
#include "synth_text.h"
#include "target_text.h"

static const struct {
	const char *name, *sentence;
	bool lower_bound;
} limits[] = {
	{ "storage", "Storage is the limit: one more accelerator falls below the floor." },
	{ "loader", "The loader's CPU time is the limit: one more accelerator would fall below the "
		    "floor on a perfect drive too." },
	{ "host",
	  "This host was the limit, not the drive: the run with one more accelerator is not valid.",
	  true },
	{ "not_valid",
	  "The target's limit was not found: the run with one more accelerator is not valid.",
	  true },
	{ "maximum", "No more were tried.", true },
	{ "room",
	  "There was no space for more accelerators' data; --dataset-size makes the data set "
	  "smaller.",
	  true },
};

static const char *metric_words(const char *metric)
{
	return strcmp(metric, "mlperf") ? "sustained" : "by MLPerf's formula";
}

static json_object *find_point(json_object *report, double ranks)
{
	json_object *points = json_get(report, "points");

	for (size_t i = 0; i < json_length(points); i++)
		if (json_get_number(json_object_array_get_idx(points, i), "accelerators") == ranks)
			return json_object_array_get_idx(points, i);
	return NULL;
}

static void print_count(json_object *report, const char *type, bool lower_bound)
{
	double count = json_get_number(report, "max_accelerators");
	double next = count + json_get_number(report, "accelerator_group");
	char more[1200] = "";

	if (json_get_number(report, "max_accelerators_at_high_end") > count)
		snprintf(more, sizeof(more), ", and perhaps %s.%s",
			 SHEET_COUNT(report, "max_accelerators_at_high_end"),
			 range_words(find_point(report, next)).narrowing);
	sheet_line("Feeds %s%s %s%s at %s%% %s%s%s", lower_bound ? "at least " : "",
		   SHEET_COUNT(report, "max_accelerators"), type ? type : "accelerator",
		   SHEET_PLURAL(report, "max_accelerators"), SHEET_NUMBER(report, "floor_pct"),
		   metric_words(json_get_text(report, "metric")), simulated_words(report), more);
}

static void print_answer(json_object *report, json_object *point)
{
	const char *limit = json_get_text(report, "limited_by");
	const char *type = json_get_text(point, "accelerator_type");

	for (size_t i = 0; limit && i < COUNT_OF(limits); i++) {
		if (strcmp(limits[i].name, limit) != 0)
			continue;
		if (limits[i].lower_bound && json_get_number(report, "max_accelerators") < 1) {
			sheet_line("No count: the result for one accelerator is NOT VALID%s",
				   simulated_words(report));
			sheet_line("Not valid: %s.",
				   json_get_text(json_object_array_get_idx(
							 json_get(point, "not_valid_because"), 0),
						 ""));
			tested_text(point);
			sheet_line("%s", "");
			return;
		}
		print_count(report, type, limits[i].lower_bound);
		if (json_get_number(report, "max_accelerators_at_high_end") >
		    json_get_number(report, "max_accelerators"))
			sheet_line("With one more accelerator, utilization may be above or below "
				   "the floor.");
		else if (!strcmp(limit, "loader") &&
			 json_get_number(report, "max_accelerators") < 1)
			sheet_line("The loader's CPU time is the limit: no drive would feed even "
				   "one. To test this drive, lower --floor.");
		else
			sheet_line("%s", limits[i].sentence);
		tested_text(point);
		sheet_line("%s", "");
		sheet_row("Other metric", "%s%s %s",
			  json_get_bool(report, "other_lower_bound") ? "at least " : "",
			  SHEET_COUNT(report, "other_max_accelerators"),
			  metric_words(json_get_text(report, "other_metric")));
	}
	if (!limit) {
		sheet_line("The sweep ended early%s: %s.", simulated_words(report),
			   json_get_text(report, "error"));
		tested_text(point);
	}
	if (json_get_number(report, "accelerator_group") > 1)
		sheet_row("Groups",
			  "of %s accelerators that share their readers; \"one more\" is a group",
			  SHEET_COUNT(report, "accelerator_group"));
	estimate_text(point, "Compute");
	if (json_get(point, "hosts"))
		sheet_row("Hosts", "%zu", json_length(json_get(point, "hosts")));
	if (json_length(json_get(point, "target.drives")) > 1 ||
	    json_get_number(point, "target.drive_count") > 1)
		sheet_row("For each drive", "%s", SHEET_NUMBER(report, "accelerators_per_drive"));
	target_text(point);
}

void sweep_text(json_object *report)
{
	json_object *points = json_get(report, "points");
	json_object *edge = find_point(report, max(json_get_number(report, "max_accelerators"),
						   json_get_number(report, "accelerator_group")));

	print_answer(report, edge ?: json_object_array_get_idx(points, 0));
	for (size_t i = 0; i < json_length(points); i++) {
		json_object *point = json_object_array_get_idx(points, i);
		struct range_words range = range_words(point);
		char label[48];

		snprintf(label, sizeof(label), "With %s", SHEET_COUNT(point, "accelerators"));
		sheet_row(label, "%6s sustained, %6s MLPerf, %22s, %7s samples/s%s%s%s%s",
			  SHEET_PCT(point, "sustained_utilization_pct"),
			  SHEET_PCT(point, "utilization_pct"),
			  SHEET_RATE(point, "read_bytes_per_s"),
			  SHEET_NUMBER(point, "samples_per_s"), *range.ends ? "; range " : "",
			  range.ends,
			  !json_get_bool(point, "valid")   ? ": NOT VALID"
			  : json_get_bool(point, "passed") ? ""
			  : json_get(point, "passed")	   ? ": below"
							   : ": undecided",
			  json_get_bool(point, "stopped_early") ? " (stopped early)" : "");
	}
	assumptions_text(edge);
	rules_text(edge);
}
