/* Lays out the page of `replay`. */
#include "replay_page.h"

#include "../program/sheet.h"
#include "../text/replay_text.h"
#include "chart.h"
#include "page.h"

static const struct field tiles[] = {
	{ "Sustained", "sustained_utilization_pct", sheet_pct },
	{ "Worst window", "worst_window.utilization_pct", sheet_pct },
	{ "Perfect drive", "sustained_ceiling_pct", sheet_pct },
	{ "Samples/s", "samples_per_s", sheet_number },
	{ "Throughput", "read_bytes_per_s", page_rate },
	{ "p99 latency", "read_latency_s.p99", units_time },
	{ 0 },
};

static const struct field drive_columns[] = {
	{ "Name", "name" },
	{ "Model", "model" },
	{ "Size", "size_bytes", units_size },
	{ "Sector", "sector_bytes", units_size },
	{ "Readahead", "readahead_bytes", units_size },
	{ "Scheduler", "scheduler" },
	{ 0 },
};

static const struct field host_columns[] = {
	{ "Host", "host", units_count },
	{ "Name", "name" },
	{ "Accelerators", "accelerators", units_count },
	{ "Throughput", "read_bytes_per_s", page_rate },
	{ "p99 latency", "read_latency_s.p99", units_time },
	{ "Stalled by storage", "stall_s.storage", units_time },
	{ "Waiting for other ranks", "stall_s.barrier", units_time },
	{ 0 },
};

/* Puts a figure of the result beside the history, as a level to hold it against. */
static void history_add_level(json_object *history, json_object *result, const char *key)
{
	json_object *level = json_set_list(history, key);

	for (size_t i = 0; i < json_length(json_get(history, "utilization_pct")); i++)
		json_set_number(level, NULL, json_get_number(result, key));
}

static void draw_time(FILE *out, json_object *result)
{
	json_object *history = json_get(result, "over_time");
	size_t count = json_length(json_get(history, "utilization_pct"));
	struct buckets buckets = { axis_between("Time since the replay began", MEASURE_SECONDS, 0,
						(double)count *
							json_get_number(history, "bucket_s")),
				   0, count, 1 };
	const struct chart utilization = {
		"Utilization",
		"a gap is a checkpoint or an epoch's first step, which do not count",
		"Per cent",
		MEASURE_NUMBER,
		history,
		{ { "Accelerators busy", "utilization_pct", COLOUR_BLUE, STROKE_AREA },
		  { "Floor", "floor_pct", COLOUR_RED, STROKE_DASHED } },
	};
	const struct chart reads = {
		"Read throughput",
		"counted as the batches are taken",
		"Rate",
		MEASURE_BYTES_PER_S,
		history,
		{ { "Delivered", "read_bytes_per_s", COLOUR_PALE, STROKE_AREA },
		  { "Needed for full utilization", "needed_read_bytes_per_s", COLOUR_DARK,
		    STROKE_DASHED } },
	};

	if (!count)
		return;
	history_add_level(history, result, "floor_pct");
	history_add_level(history, result, "needed_read_bytes_per_s");
	page_element(out, "h2", "Over time");
	chart_lines(out, &utilization, &buckets);
	chart_lines(out, &reads, &buckets);
}

static void draw_causes(FILE *out, json_object *result)
{
	const struct chart stalls = {
		"Stalls by cause",
		"the mean over the ranks",
		"Time",
		MEASURE_SECONDS,
		json_get(result, "stall_s"),
		{ { "Storage", "storage", COLOUR_RED },
		  { "Loader", "loader", COLOUR_PALE },
		  { "Barrier", "barrier", COLOUR_AMBER },
		  { "Replayer", "replayer", COLOUR_DARK } },
	};
	const struct chart latency = {
		"Read latency",
		NULL,
		"Time",
		MEASURE_SECONDS,
		json_get(result, "read_latency_s"),
		{ { "Median", "p50", COLOUR_BLUE },
		  { "p90", "p90", COLOUR_BLUE },
		  { "p99", "p99", COLOUR_BLUE },
		  { "p99.9", "p999", COLOUR_BLUE } },
	};

	fputs("<div class=\"grid\">", out);
	if (stalls.data)
		chart_bars(out, &stalls, units_time);
	if (latency.data)
		chart_bars(out, &latency, units_time);
	fputs("</div>", out);
}

static void draw(FILE *out, json_object *result)
{
	json_object *rows = json_get(result, "rows"), *warnings = json_get(result, "warnings");

	page_begin(out, "traintrace replay", json_get_text(result, "trace"));
	page_answer(out, rows);
	page_caution(out, warnings);
	page_tiles(out, result, tiles);
	draw_time(out, result);
	draw_causes(out, result);
	page_figures(out, rows);
	page_table(out, "Hosts", json_get(result, "hosts"), host_columns);
	page_table(out, "Drives", json_get(result, "target.drives"), drive_columns);
	page_warnings(out, warnings);
	page_end(out);
}

int replay_page_write(const struct destination *page, const struct trace_input *input,
		      json_object *result)
{
	struct error err;

	sheet_collect(result, replay_text);
	json_set_text(result, "trace", trace_input_name(input));
	return html_write(page, result, draw, &err) ? command_fail(&err) : EXIT_DONE;
}
