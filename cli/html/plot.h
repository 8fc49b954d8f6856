/*
 * What all charts share: a captioned figure, its legend and its axes. Places across are
 * percentages, so that a chart fits any width while its text keeps its size.
 */
#pragma once

#include "axis.h"
#include "base/json.h"

/* The page's style gives them. */
enum colour {
	COLOUR_PALE,
	COLOUR_RED,
	COLOUR_AMBER,
	COLOUR_DARK,
	COLOUR_BLUE,
};

enum stroke {
	STROKE_AREA,
	STROKE_LINE,
	STROKE_DASHED,
	STROKE_TICKS, /* of a timeline's marks */
	STROKE_DOTS,
};

struct plot_series {
	const char *name;
	const char *path; /* of its values, in the chart's data */
	enum colour colour;
	enum stroke stroke;
};

/* `note` may be NULL. */
void plot_begin(FILE *out, const char *title, const char *note);
void plot_legend(FILE *out, const struct plot_series *series, size_t count);
/* Opens the drawing, and draws the axes. Without `y`, the caller labels its rows. */
void plot_axes(FILE *out, const char *title, int height, const struct axis *x,
	       const struct axis *y);
void plot_end(FILE *out);
/* An item of a list of numbers; 0 where there is none. */
double plot_value(json_object *list, size_t index);
/* The classes that a series is drawn with. */
struct quantity plot_classes(const struct plot_series *series);
