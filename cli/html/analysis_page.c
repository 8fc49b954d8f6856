/* Lays out the page of `analyze`. */
#include "analysis_page.h"

#include <math.h>
#include <string.h>

#include "../program/sheet.h"
#include "base/arith.h"
#include "chart.h"
#include "page.h"

#define NOTE "p class=\"note\""

static const struct field tiles[] = {
	{ "Ranks", "workload.ranks", units_count },
	{ "GPUs busy", "accelerator_busy_pct", sheet_pct },
	{ "Steps per rank", "workload.steps", units_count },
	{ "Mean compute", "step_compute_s.mean", units_time },
	{ "Mean sample", "sample_bytes.mean", units_size },
	{ "Drive reads", "block_io.read_bytes", units_size },
	{ "Queue depth", "queue_depth.mean", sheet_number },
	{ 0 },
};

static const struct field drive_columns[] = {
	{ "Name", "name" },
	{ "Model", "model" },
	{ "Read", "read_bytes", units_size },
	{ "Reads", "read_ops", units_count },
	{ "Written", "write_bytes", units_size },
	{ "Writes", "write_ops", units_count },
	{ "Mean depth", "queue_depth.mean", sheet_number },
	{ "p99 depth", "queue_depth.p99", units_count },
	{ 0 },
};

static bool ranks_busy(json_object *ranks, size_t bucket)
{
	for (size_t i = 0; i < json_length(ranks); i++) {
		json_object_object_foreach(json_object_array_get_idx(ranks, i), key, shares) {
			(void)key;
			if (plot_value(shares, bucket) > 0)
				return true;
		}
	}
	return false;
}

/* A job's start-up can take longer than its steps, and would squeeze them into a corner. */
static struct buckets timeline_window(json_object *timeline, size_t all)
{
	json_object *ranks = json_get(timeline, "ranks");
	double start_s = json_get_number(timeline, "start_s");
	double bucket_s = json_get_number(timeline, "bucket_s");
	size_t first = 0, end = all, margin;

	while (first < end && !ranks_busy(ranks, first))
		first++;
	while (first < end && !ranks_busy(ranks, end - 1))
		end--;
	margin = (end - first) / 25 + 1;
	if (end - first < 20 || end - first > all * 3 / 4)
		margin = all;
	first -= min(first, margin);
	end = min(end + margin, all);
	return (struct buckets){ axis_between("Time since the capture began", MEASURE_SECONDS,
					      start_s + (double)first * bucket_s,
					      start_s + (double)end * bucket_s),
				 first, end - first, 1 };
}

static void draw_ranks(FILE *out, json_object *timeline, const struct buckets *window)
{
	json_object *steps = json_get(timeline, "steps");
	const struct chart chart = {
		"Steps and stalls",
		"each row shows how one rank spent its time",
		"rank",
		.data = json_get(timeline, "ranks"),
		.series = { { "Waiting for data", "data_wait", COLOUR_RED },
			    { "Checkpoint", "checkpoint", COLOUR_DARK },
			    { "Waiting for other ranks", "barrier", COLOUR_AMBER },
			    { "Compute", "compute", COLOUR_PALE } },
	};

	if (!json_length(chart.data)) {
		page_element(out, NOTE, "No steps were found, so there is no timeline of ranks.");
		return;
	}
	chart_timeline(out, &chart, window, steps);
	if (json_get_number(timeline, "ranks_total") > (double)json_length(chart.data))
		page_element(out, NOTE, "These are the first %s of %s ranks.",
			     SHEET_COUNT(timeline, "ranks_shown"),
			     SHEET_COUNT(timeline, "ranks_total"));
}

/* Writes have a chart of their own, since a checkpoint's burst would flatten the reads. */
static void draw_traffic(FILE *out, json_object *report, const struct buckets *window)
{
	json_object *timeline = json_get(report, "charts.timeline");
	char note[64];
	const struct chart reads = {
		"Read throughput",
		note,
		"Rate",
		MEASURE_BYTES_PER_S,
		timeline,
		{ { "The job's file reads", "file_read_bytes_per_s", COLOUR_PALE, STROKE_AREA },
		  { "From the drives", "block_read_bytes_per_s", COLOUR_DARK, STROKE_LINE } },
	};
	const struct chart writes = {
		"Write throughput",
		note,
		"Rate",
		MEASURE_BYTES_PER_S,
		timeline,
		{ { "To the drives", "block_write_bytes_per_s", COLOUR_DARK, STROKE_AREA } },
	};
	const struct chart depth = {
		"Queue depth",
		note,
		"Requests",
		MEASURE_NUMBER,
		timeline,
		{ { "In flight at the drives", "queue_depth", COLOUR_BLUE, STROKE_AREA } },
	};

	snprintf(note, sizeof(note), "means over %s",
		 units_time(json_get_number(timeline, "bucket_s") * (double)window->group).text);
	if (!chart_lines(out, &reads, window))
		page_element(out, NOTE, "The trace shows no reads here.");
	if (json_get_number(report, "block_io.write_bytes") >
	    json_get_number(report, "block_io.read_bytes") / 100)
		chart_lines(out, &writes, window);
	if (!chart_lines(out, &depth, window))
		page_element(out, NOTE,
			     "The trace shows no block requests here, so no queue depth.");
}

static void draw_time(FILE *out, json_object *report)
{
	json_object *timeline = json_get(report, "charts.timeline");
	size_t all = json_length(json_get(timeline, "file_read_bytes_per_s"));
	struct buckets window = timeline_window(timeline, all);
	double step_buckets = json_get_number(report, "step_period_s.mean") /
			      json_get_number(timeline, "bucket_s");

	page_element(out, "h2", "Over time");
	if (window.count < all)
		page_element(out, NOTE, "The time before and after the steps is left out.");
	if (json_get(report, "step_compute_bounds_s") && !json_get(report, "step_compute_s"))
		page_element(out, "p class=\"caution\"",
			     "The trace gives only bounds for compute time, so its share in the "
			     "timeline is not a measurement.");
	draw_ranks(out, timeline, &window);
	/* Over less than two steps, a loader's bursts would hide its rate. */
	if (step_buckets > 0)
		window.group =
			(size_t)fmax(fmin(round(2 * step_buckets), (double)window.count / 50), 1);
	draw_traffic(out, report, &window);
}

static void draw_sizes(FILE *out, json_object *report)
{
	static const struct {
		const char *key, *title, *counted;
		enum measure measure;
	} histograms[] = {
		{ "file_request_bytes", "File reads by size", "Reads", MEASURE_BYTES },
		{ "file_latency_s", "File reads by latency", "Reads", MEASURE_SECONDS },
		{ "block_request_bytes", "Drive reads by size", "Requests", MEASURE_BYTES },
		{ "block_latency_s", "Drive reads by latency", "Requests", MEASURE_SECONDS },
		{ "sample_bytes", "Samples by size", "Samples", MEASURE_BYTES },
	};
	const struct chart totals = {
		"Bytes moved",
		"in the whole trace",
		"Size",
		MEASURE_BYTES,
		report,
		{ { "File reads", "file_io.read_bytes", COLOUR_PALE },
		  { "Drive reads", "block_io.read_bytes", COLOUR_DARK },
		  { "File writes", "file_io.write_bytes", COLOUR_AMBER },
		  { "Drive writes", "block_io.write_bytes", COLOUR_RED } },
	};

	page_element(out, "h2", "Sizes and latencies");
	fputs("<div class=\"grid\">", out);
	for (size_t i = 0; i < COUNT_OF(histograms); i++) {
		const struct chart chart = {
			histograms[i].title,
			NULL,
			histograms[i].measure == MEASURE_BYTES ? "Size" : "Latency",
			histograms[i].measure,
			json_get(json_get(report, "charts.histograms"), histograms[i].key),
		};

		chart_histogram(out, &chart, histograms[i].counted);
	}
	chart_bars(out, &totals, units_size);
	fputs("</div>", out);
}

static bool moved_bytes(json_object *layer)
{
	return json_get_number(layer, "read_bytes") + json_get_number(layer, "write_bytes") > 0;
}

static void draw(FILE *out, json_object *report)
{
	json_object *rows = json_get(report, "rows"), *warnings = json_get(report, "warnings");

	page_begin(out, "traintrace analyze", json_get_text(report, "trace"));
	page_answer(out, rows);
	page_caution(out, warnings);
	if (moved_bytes(json_get(report, "file_io")) || moved_bytes(json_get(report, "block_io")) ||
	    json_get(report, "workload.steps")) {
		page_tiles(out, report, tiles);
		if (!json_get(report, "generator"))
			draw_time(out, report);
		draw_sizes(out, report);
	} else {
		page_element(out, "p",
			     "The trace holds no reads or writes, so there is nothing to draw.");
	}
	page_figures(out, rows);
	page_table(out, "Drives", json_get(report, "drives"), drive_columns);
	page_warnings(out, warnings);
	page_end(out);
}

int analysis_page_write(const struct destination *page, const struct trace_input *input,
			json_object *report, void (*render)(json_object *report))
{
	struct error err;

	sheet_collect(report, render);
	analysis_write_charts(input->analysis, json_set_object(report, "charts"));
	json_set_text(report, "trace", trace_input_name(input));
	return html_write(page, report, draw, &err) ? command_fail(&err) : EXIT_DONE;
}
