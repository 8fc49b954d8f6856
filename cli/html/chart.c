/* Draws line charts, timelines, histograms and bar charts. */
#include "chart.h"

#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "page.h"

#define LINES_HEIGHT 110
#define HISTOGRAM_HEIGHT 110
#define BAR_HEIGHT 33
/* Of a timeline's row. With these limits, the largest timeline takes under 200 KiB. */
#define SHARE_LEVELS 50
#define TIMELINE_MAX_CELLS 6400
#define TIMELINE_MAX_MARKS 2400
#define MARK_PLACES 4000

static size_t series_count(const struct chart *chart)
{
	size_t count = 0;

	while (count < CHART_MAX_SERIES && chart->series[count].name)
		count++;
	return count;
}

static size_t group_width(const struct buckets *buckets, size_t at)
{
	return min(buckets->group, buckets->count - at);
}

static double group_mean(json_object *data, const struct plot_series *series,
			 const struct buckets *buckets, size_t at)
{
	json_object *values = json_get(data, series->path);
	double sum = 0;

	for (size_t i = 0; i < group_width(buckets, at); i++)
		sum += plot_value(values, buckets->first + at + i);
	return sum / (double)group_width(buckets, at);
}

static double series_most(json_object *data, const struct plot_series *series,
			  const struct buckets *buckets)
{
	double most = 0;

	for (size_t at = 0; at < buckets->count; at += buckets->group)
		most = fmax(most, group_mean(data, series, buckets, at));
	return most;
}

/* Within it, a drawing is `width` by `levels` units, whatever its size on the page. */
static void canvas_begin(FILE *out, int top, int height, size_t width, int levels)
{
	fprintf(out,
		"\n<svg y=\"%d\" width=\"100%%\" height=\"%d\" viewBox=\"0 0 %zu %d\" "
		"preserveAspectRatio=\"none\">",
		top, height, width, levels);
}

/* A path that holds each bucket's level for its width. Equal neighbours cost nothing. */
struct stairs {
	FILE *out;
	bool closed;
	int floor, level;
	size_t run;
};

static struct stairs stairs_begin(FILE *out, const struct plot_series *series, int floor)
{
	fprintf(out, "<path class=\"%s\" d=\"M0 %d", plot_classes(series).text, floor);
	return (struct stairs){ out, series->stroke == STROKE_AREA, floor, floor };
}

static void stairs_add(struct stairs *stairs, double share, size_t width)
{
	int level = (int)lround(stairs->floor * (1 - fmin(fmax(share, 0), 1)));

	if (level != stairs->level) {
		/* A line starts at its first level; an area rises to it. */
		if (stairs->closed || stairs->run)
			fprintf(stairs->out, "h%zuV%d", stairs->run, level);
		else
			fprintf(stairs->out, "M0 %d", level);
		stairs->level = level;
		stairs->run = 0;
	}
	stairs->run += width;
}

static void stairs_end(const struct stairs *stairs)
{
	fprintf(stairs->out, stairs->closed ? "h%zuV%dz\"/>" : "h%zu\"/>", stairs->run,
		stairs->floor);
}

bool chart_lines(FILE *out, const struct chart *chart, const struct buckets *buckets)
{
	struct plot_series shown[CHART_MAX_SERIES];
	size_t count = 0;
	double most = 0;
	struct axis y;

	for (size_t i = 0; i < series_count(chart); i++) {
		double value = series_most(chart->data, &chart->series[i], buckets);

		if (value > 0)
			shown[count++] = chart->series[i];
		most = fmax(most, value);
	}
	if (!count)
		return false;
	y = axis_up_to(chart->quantity, chart->measure, most);
	plot_begin(out, chart->title, chart->note);
	plot_legend(out, shown, count);
	plot_axes(out, chart->title, LINES_HEIGHT, &buckets->axis, &y);
	canvas_begin(out, 0, LINES_HEIGHT, buckets->count, 4 * LINES_HEIGHT);
	for (size_t i = 0; i < count; i++) {
		struct stairs stairs = stairs_begin(out, &shown[i], 4 * LINES_HEIGHT);

		for (size_t at = 0; at < buckets->count; at += buckets->group)
			stairs_add(&stairs,
				   axis_share(&y, group_mean(chart->data, &shown[i], buckets, at)),
				   group_width(buckets, at));
		stairs_end(&stairs);
	}
	fputs("</svg>", out);
	plot_end(out);
	return true;
}

/* Each layer is drawn from the floor, so the highest goes first. */
static void timeline_layers(FILE *out, const struct chart *chart, json_object *row,
			    const struct buckets *buckets)
{
	for (size_t layer = series_count(chart); layer--;) {
		struct stairs stairs;

		if (series_most(row, &chart->series[layer], buckets) <= 0)
			continue;
		stairs = stairs_begin(out, &chart->series[layer], SHARE_LEVELS);
		for (size_t at = 0; at < buckets->count; at += buckets->group) {
			double sum = 0;

			for (size_t below = 0; below <= layer; below++)
				sum += group_mean(row, &chart->series[below], buckets, at);
			stairs_add(&stairs, sum, group_width(buckets, at));
		}
		stairs_end(&stairs);
	}
}

static void timeline_marks(FILE *out, json_object *marks, const struct axis *x, int top)
{
	canvas_begin(out, top, 4, MARK_PLACES, 1);
	fputs("<path class=\"tick\" d=\"", out);
	for (size_t i = 0; i < json_length(marks); i++) {
		double start_s = json_get_number(json_object_array_get_idx(marks, i), "start_s");

		fprintf(out, "M%.0f 0v1", MARK_PLACES * axis_share(x, start_s));
	}
	fputs("\"/></svg>", out);
}

void chart_timeline(FILE *out, const struct chart *chart, const struct buckets *buckets,
		    json_object *marks)
{
	size_t rows = json_length(chart->data), mark_count = 0;
	int pitch = (int)fmin(fmax(240 / (double)(rows + !rows), 16), 60);
	int gap = pitch > 24 ? 9 : 5;
	struct plot_series keys[CHART_MAX_SERIES + 1];
	struct buckets cells = *buckets;

	cells.group = max(cells.group, divide_up(rows * cells.count, TIMELINE_MAX_CELLS));
	for (size_t i = 0; i < json_length(marks); i++)
		mark_count += json_length(json_object_array_get_idx(marks, i));
	plot_begin(out, chart->title, chart->note);
	if (mark_count > TIMELINE_MAX_MARKS)
		marks = NULL;
	memcpy(keys, chart->series, sizeof(chart->series));
	keys[series_count(chart)] =
		(struct plot_series){ "A step begins", NULL, COLOUR_DARK, STROKE_TICKS };
	plot_legend(out, keys, series_count(chart) + (json_length(marks) > 0));
	plot_axes(out, chart->title, (int)rows * pitch, &buckets->axis, NULL);
	for (size_t i = 0; i < rows; i++) {
		int top = (int)i * pitch, height = pitch - gap;

		fprintf(out, "\n<text x=\"-7\" y=\"%d\" text-anchor=\"end\">",
			top + height / 2 + 4);
		page_text(out, chart->quantity);
		fprintf(out,
			" %zu</text><rect class=\"back\" y=\"%d\" width=\"100%%\" height=\"%d\"/>",
			i, top, height);
		canvas_begin(out, top, height, buckets->count, SHARE_LEVELS);
		timeline_layers(out, chart, json_object_array_get_idx(chart->data, i), &cells);
		fputs("</svg>", out);
		if (i < json_length(marks))
			timeline_marks(out, json_object_array_get_idx(marks, i), &buckets->axis,
				       top + height);
	}
	plot_end(out);
}

struct bin {
	double from, to, count;
};

/* A log scale has no 0, so a bin that starts there is drawn from half its end. */
static struct bin histogram_bin(json_object *bins, size_t index)
{
	json_object *bin = json_object_array_get_idx(bins, index);
	double from = json_get_number(bin, "from"), to = fmax(json_get_number(bin, "to"), 1e-9);

	return (struct bin){ from > 0 ? from : to / 2, to, json_get_number(bin, "count") };
}

void chart_histogram(FILE *out, const struct chart *chart, const char *counted)
{
	struct bin all = { .from = INFINITY };
	struct axis x, y;

	for (size_t i = 0; i < json_length(chart->data); i++) {
		struct bin bin = histogram_bin(chart->data, i);

		if (bin.count > 0)
			all = (struct bin){ fmin(all.from, bin.from), fmax(all.to, bin.to),
					    fmax(all.count, bin.count) };
	}
	if (all.count <= 0)
		return;
	/* With room at both sides, so that one bin does not fill the chart. */
	x = axis_logarithmic(chart->quantity, chart->measure,
			     fmax(all.from / 1.5, chart->measure == MEASURE_BYTES), all.to * 1.5);
	y = axis_up_to(counted, MEASURE_COUNT, all.count);
	plot_begin(out, chart->title, chart->note);
	plot_axes(out, chart->title, HISTOGRAM_HEIGHT, &x, &y);
	for (size_t i = 0; i < json_length(chart->data); i++) {
		struct bin bin = histogram_bin(chart->data, i);
		double left = 100 * axis_share(&x, bin.from);
		/* A rare bin stays in sight: it is the tail. */
		double height = fmax(HISTOGRAM_HEIGHT * axis_share(&y, bin.count), 2);

		if (bin.count > 0)
			fprintf(out,
				"<rect class=\"bin c%d\" x=\"%.2f%%\" y=\"%.1f\" width=\"%.2f%%\" "
				"height=\"%.1f\"/>",
				COLOUR_BLUE, left, HISTOGRAM_HEIGHT - height,
				fmax(100 * axis_share(&x, bin.to) - left, 0.6), height);
	}
	plot_end(out);
}

void chart_bars_of(FILE *out, const struct chart *chart, const struct plot_series *bars,
		   size_t count, struct quantity (*print)(double value))
{
	double most = 0;
	struct axis x;

	for (size_t i = 0; i < count; i++)
		most = fmax(most, json_get_number(chart->data, bars[i].path));
	if (most <= 0)
		return;
	x = axis_up_to(chart->quantity, chart->measure, fmax(most, chart->least_top));
	plot_begin(out, chart->title, chart->note);
	plot_axes(out, chart->title, (int)count * BAR_HEIGHT, &x, NULL);
	for (size_t i = 0; i < count; i++) {
		const struct plot_series *series = &bars[i];
		double value = json_get_number(chart->data, series->path);

		fprintf(out, "<g transform=\"translate(0 %zu)\">", i * BAR_HEIGHT);
		page_element(out, "text y=\"9\"", print ? "%s: %s" : "%s", series->name,
			     !print || isnan(value) ? "unknown" : print(value).text);
		fprintf(out, "<rect class=\"%s\" y=\"13\" width=\"%.2f%%\" height=\"11\"/></g>",
			plot_classes(series).text, 100 * axis_share(&x, value));
	}
	plot_end(out);
}

void chart_bars(FILE *out, const struct chart *chart, struct quantity (*print)(double value))
{
	chart_bars_of(out, chart, chart->series, series_count(chart), print);
}
