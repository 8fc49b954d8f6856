/* Draws a chart's caption, legend and axes. */
#include "plot.h"

#include <math.h>

#include "page.h"

double plot_value(json_object *list, size_t index)
{
	double value = index < json_length(list)
			       ? json_object_get_double(json_object_array_get_idx(list, index))
			       : 0;

	return isfinite(value) ? value : 0;
}

struct quantity plot_classes(const struct plot_series *series)
{
	static const char *const strokes[] = { "area", "line", "line dash", "tick", "area" };
	struct quantity classes;

	snprintf(classes.text, sizeof(classes.text), "%s c%d", strokes[series->stroke],
		 series->colour);
	return classes;
}

void plot_begin(FILE *out, const char *title, const char *note)
{
	fputs("\n<figure><figcaption>", out);
	page_text(out, title);
	if (note)
		page_element(out, "span", " %s", note);
	fputs("</figcaption>", out);
}

void plot_legend(FILE *out, const struct plot_series *series, size_t count)
{
	static const char *const swatches[] = { "M0 0h22v11H0z", "M0 6h22", "M0 6h22",
						"M4 4v5m7-5v5m7-5v5",
						"M7 6a4 4 0 1 0 8 0a4 4 0 1 0-8 0" };

	fputs("<div class=\"legend\">", out);
	for (size_t i = 0; i < count; i++) {
		fprintf(out,
			"<span><svg width=\"22\" height=\"11\" aria-hidden=\"true\">"
			"<path class=\"%s\" d=\"%s\"/></svg>",
			plot_classes(&series[i]).text, swatches[series[i].stroke]);
		page_text(out, series[i].name);
		fputs("</span>", out);
	}
	fputs("</div>", out);
}

static void plot_y_axis(FILE *out, const struct axis *y, int height)
{
	for (size_t i = 0; i < y->tick_count; i++) {
		double at = height * (1 - axis_share(y, y->ticks[i].value));

		fprintf(out,
			"<line class=\"rule\" x2=\"100%%\" y1=\"%.0f\" y2=\"%.0f\"/>"
			"<text x=\"-7\" y=\"%.0f\" text-anchor=\"end\">%s</text>",
			at, at, at + 4, y->ticks[i].label.text);
	}
	fprintf(out, "<text transform=\"translate(-52 %d) rotate(-90)\" text-anchor=\"middle\">",
		height / 2);
	page_text(out, y->title);
	fputs("</text>", out);
}

static void plot_x_axis(FILE *out, const struct axis *x, int height)
{
	fprintf(out,
		"<g transform=\"translate(0 %d)\" text-anchor=\"middle\">"
		"<line class=\"edge\" x2=\"100%%\"/>",
		height);
	for (size_t i = 0; i < x->tick_count; i++) {
		double at = 100 * axis_share(x, x->ticks[i].value);

		/* A narrow window hides every other label. */
		fprintf(out,
			"<line class=\"edge\" x1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"5\"/>"
			"<text%s x=\"%.2f%%\" y=\"18\">%s</text>",
			at, at, i % 2 && x->tick_count > 5 ? " class=\"odd\"" : "", at,
			x->ticks[i].label.text);
	}
	page_element(out, "text x=\"50%\" y=\"36\"", "%s", x->title);
	fputs("</g>", out);
}

void plot_axes(FILE *out, const char *title, int height, const struct axis *x, const struct axis *y)
{
	fprintf(out,
		"\n<div class=\"plot\"><svg class=\"chart\" width=\"100%%\" height=\"%d\" "
		"role=\"img\" "
		"aria-label=\"",
		height);
	page_text(out, title);
	fputs("\">", out);
	if (y)
		plot_y_axis(out, y, height);
	plot_x_axis(out, x, height);
}

void plot_end(FILE *out)
{
	fputs("</svg></div></figure>", out);
}
