/* Prints what a drive must do, or why no figure can be given. */
#include "needs_text.h"

#include <string.h>

#include "../options/variation.h"
#include "../program/sheet.h"
#include "base/arith.h"
#include "range_text.h"
#include "rate_text.h"
#include "replay/needs.h"

static const struct needed_figure {
	const char *label, *key, *bound;
	struct quantity (*print)(double value);
} figures[] = {
	{ "Bandwidth", "least_bandwidth_bytes_per_s", "at least", rate_bytes_per_s },
	{ "IOPS", "least_iops", "at least", units_count },
	{ "Latency", "greatest_latency_s", "at most", units_time },
}, drives = { "Drives", "drives_needed", "at least", units_count };

static void print_figure(json_object *report, const struct needed_figure *figure)
{
	double low = json_get_number(report, figure->key);
	double high = json_get_number(json_get(report, "at_high_end"), figure->key);
	char more[80] = "";

	if (!isnan(high) && high != low)
		snprintf(more, sizeof(more), "; %s in the best case that the trace allows",
			 figure->print(high).text);
	if (!isnan(low))
		sheet_row(figure->label, "%s %s%s", figure->bound, figure->print(low).text, more);
	else if (!json_get_bool(report, "valid") || !json_get_bool(report, "attainable"))
		sheet_row(figure->label, "no figure%s", more);
	else if (figure == &drives)
		sheet_row(figure->label, "even %s would not reach the floor%s",
			  units_count(NEEDS_MOST_DRIVES).text, more);
	else
		sheet_row(figure->label, "only a perfect drive would reach the floor%s", more);
}

static void print_answer(json_object *report, json_object *perfect)
{
	json_object *not_valid = json_get(report, "not_valid_because");
	const char *trace = json_get_text(report, "trace");
	char goal[256];

	snprintf(goal, sizeof(goal), "%s %s%s at %s%% %s", SHEET_COUNT(report, "accelerators"),
		 json_get_text(report, "accelerator_type") ?: "accelerator",
		 SHEET_PLURAL(report, "accelerators"), SHEET_NUMBER(report, "floor_pct"),
		 strcmp(json_get_text(report, "metric"), "mlperf") ? "sustained"
								   : "by MLPerf's formula");
	if (!json_get_bool(report, "valid")) {
		sheet_line("NOT VALID: what %s needs to keep %s is not known (simulated)", trace,
			   goal);
		for (size_t i = 0; i < json_length(not_valid); i++)
			sheet_line("Not valid: %s.",
				   json_get_text(json_object_array_get_idx(not_valid, i), ""));
	} else if (json_get_bool(report, "attainable")) {
		sheet_line("What %s needs of a drive to keep %s (simulated)", trace, goal);
		sheet_line("Each figure assumes that the other two are unlimited; a drive that "
			   "only just meets all three is too slow.%s",
			   range_words(perfect).narrowing);
	} else if (json_get(report, "attainable")) {
		sheet_line("No drive would keep %s on %s (simulated)", goal, trace);
		sheet_line("A perfect one gives %s. Try a lower --floor, or more --workers or "
			   "--cores.",
			   SHEET_PCT(perfect, "utilization_range_pct.greatest"));
	} else {
		sheet_line("No drive is sure to keep %s on %s (simulated)", goal, trace);
		sheet_line("A perfect one gives %s.%s", range_words(perfect).ends,
			   range_words(perfect).narrowing);
	}
	sheet_line("%s", "");
}

static void print_drives(json_object *report)
{
	const char *limit = json_get_text(report, "drives_limited_by");

	print_figure(report, &drives);
	sheet_row("", "where each drive is %s", json_get_text(report, "drive"));
	if (limit)
		sheet_row("", "with one drive fewer, %s",
			  strcmp(limit, "capacity") ? "utilization falls below the floor"
						    : "the data does not fit");
	if (json_get_number(report, "drive_writes_per_day") > 0)
		sheet_row("", "%s drive writes per day (DWPD)",
			  SHEET_NUMBER(report, "drive_writes_per_day"));
}

void needs_text(json_object *report)
{
	json_object *perfect = json_get(report, "perfect");
	double request_bytes = json_get_number(perfect, "device_read_bytes") /
			       json_get_number(perfect, "device_read_ops");

	print_answer(report, perfect);
	if (!json_get_bool(perfect, "valid"))
		return;
	for (size_t i = 0; i < COUNT_OF(figures); i++)
		print_figure(report, &figures[i]);
	if (json_get(report, "drive"))
		print_drives(report);
	sheet_row("Writes", "%s per day",
		  sheet_quantity(report, "write_bytes_per_day", rate_bytes).text);
	if (json_get(report, "overall_utilization_pct"))
		sheet_row("Checkpoints",
			  "are left out above; with them, that bandwidth gives %s overall "
			  "utilization",
			  SHEET_PCT(report, "overall_utilization_pct"));
	if (request_bytes > 0)
		sheet_row("Reads", "%s per request on average, with a readahead of %s",
			  units_size(request_bytes).text,
			  SHEET_SIZE(perfect, "target.readahead_bytes"));
	sheet_row("Perfect drive", "%s",
		  *range_words(perfect).ends ? range_words(perfect).ends
					     : SHEET_PCT(perfect, "utilization_range_pct.least"));
	estimate_text(perfect, "Compute");
	variation_text(perfect);
	assumptions_text(perfect);
}
