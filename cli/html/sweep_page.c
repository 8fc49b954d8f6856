/* Lays out the page of `sweep`. */
#include "sweep_page.h"

#include <math.h>

#include "../program/sheet.h"
#include "../text/sweep_text.h"
#include "page.h"
#include "plot.h"
#include "replay/replay.h"

#define CHART_HEIGHT 180

/* Only what was measured is drawn: utilization is flat up to the edge, which no line would show. */
static void draw_points(FILE *out, json_object *points, const struct plot_series *series,
			const char *range_key, double radius, const struct axis *x,
			const struct axis *y)
{
	for (size_t i = 0; i < json_length(points); i++) {
		json_object *point = json_object_array_get_idx(points, i);
		json_object *range = range_key ? json_get(point, range_key) : NULL;
		double left = 100 * axis_share(x, json_get_number(point, "accelerators"));
		double value = json_get_number(point, series->path);
		double least = json_get_number(range, "least"),
		       greatest = json_get_number(range, "greatest");

		if (least < greatest)
			fprintf(out,
				"<line class=\"line c%d\" x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"%.1f\" "
				"y2=\"%.1f\"/>",
				series->colour, left, left,
				CHART_HEIGHT * (1 - axis_share(y, least)),
				CHART_HEIGHT * (1 - axis_share(y, greatest)));
		if (!isnan(value))
			fprintf(out,
				"<circle class=\"%s c%d\" cx=\"%.2f%%\" cy=\"%.1f\" r=\"%.1f\"/>",
				json_get_bool(point, "valid") ? "area" : "line", series->colour,
				left, CHART_HEIGHT * (1 - axis_share(y, value)), radius);
	}
}

static void draw_answer(FILE *out, json_object *report, const struct axis *x)
{
	double count = json_get_number(report, "max_accelerators"),
	       left = 100 * axis_share(x, count);

	if (count > 0)
		fprintf(out,
			"<line class=\"edge dash\" x1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"%d\"/>"
			"<text x=\"%.2f%%\" dx=\"%d\" y=\"%d\" text-anchor=\"%s\">feeds %s</text>",
			left, left, CHART_HEIGHT, left, left > 50 ? -6 : 6, CHART_HEIGHT - 8,
			left > 50 ? "end" : "start", units_count(count).text);
}

static double points_most(json_object *points, const char *key)
{
	double most = 0;

	for (size_t i = 0; i < json_length(points); i++)
		most = fmax(most, json_get_number(json_object_array_get_idx(points, i), key));
	return most;
}

static void draw_charts(FILE *out, json_object *report)
{
	static const struct plot_series utilization[] = {
		[METRIC_SUSTAINED] = { "Sustained", "sustained_utilization_pct", COLOUR_BLUE,
				       STROKE_DOTS },
		[METRIC_MLPERF] = { "MLPerf's formula", "utilization_pct", COLOUR_AMBER,
				    STROKE_DOTS },
		[METRICS] = { "Floor", NULL, COLOUR_RED, STROKE_DASHED },
	};
	static const struct plot_series reads = { "Reads", "read_bytes_per_s", COLOUR_DARK,
						  STROKE_DOTS };
	json_object *points = json_get(report, "points");
	struct axis x =
		axis_up_to("Accelerators", MEASURE_COUNT, points_most(points, "accelerators"));
	struct axis y = axis_up_to("Per cent", MEASURE_NUMBER, 100);
	double floor_at = CHART_HEIGHT * (1 - axis_share(&y, json_get_number(report, "floor_pct")));

	plot_begin(out, "Utilization",
		   "each count that was run; a line is its range, and a hollow point is not valid");
	plot_legend(out, utilization, METRICS + 1);
	plot_axes(out, "Utilization", CHART_HEIGHT, &x, &y);
	fprintf(out, "<line class=\"%s\" x2=\"100%%\" y1=\"%.1f\" y2=\"%.1f\"/>",
		plot_classes(&utilization[METRICS]).text, floor_at, floor_at);
	draw_answer(out, report, &x);
	/* The two are often equal, so the one beneath is the larger. */
	for (int metric = METRICS; metric--;)
		draw_points(out, points, &utilization[metric], range_keys[metric], metric ? 6 : 3.5,
			    &x, &y);
	plot_end(out);
	if (points_most(points, reads.path) <= 0)
		return;
	y = axis_up_to("Rate", MEASURE_BYTES_PER_S, points_most(points, reads.path));
	plot_begin(out, "Read throughput", "over the steps that are judged");
	plot_axes(out, "Read throughput", CHART_HEIGHT, &x, &y);
	draw_answer(out, report, &x);
	draw_points(out, points, &reads, NULL, 4.5, &x, &y);
	plot_end(out);
}

static void draw_tiles(FILE *out, json_object *report)
{
	static const struct field tiles[] = {
		{ "Accelerators", "accelerators", units_count },
		{ "Utilization", "utilization_range_pct.least", sheet_pct },
		{ "Samples/s", "samples_per_s", sheet_number },
		{ "Throughput", "read_bytes_per_s", page_rate },
		{ "p99 latency", "read_latency_s.p99", units_time },
		{ 0 },
	};
	json_object *points = json_get(report, "points");

	for (size_t i = 0; i < json_length(points); i++)
		if (json_get_number(json_object_array_get_idx(points, i), "accelerators") ==
		    json_get_number(report, "max_accelerators"))
			page_tiles(out, json_object_array_get_idx(points, i), tiles);
}

static void draw(FILE *out, json_object *report)
{
	json_object *rows = json_get(report, "rows"), *warnings = json_get(report, "warnings");

	page_begin(out, "traintrace sweep", json_get_text(report, "trace"));
	page_answer(out, rows);
	page_caution(out, warnings);
	draw_tiles(out, report);
	if (json_length(json_get(report, "points")) > 1)
		draw_charts(out, report);
	page_figures(out, rows);
	page_warnings(out, warnings);
	page_end(out);
}

int sweep_page_write(const struct destination *page, const struct trace_input *input,
		     json_object *report)
{
	struct error err;

	sheet_collect(report, sweep_text);
	json_set_text(report, "trace", trace_input_name(input));
	return html_write(page, report, draw, &err) ? command_fail(&err) : EXIT_DONE;
}
