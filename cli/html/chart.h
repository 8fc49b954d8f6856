/* Charts of a report's lists, as inline SVG. */
#pragma once

#include "plot.h"

#define CHART_MAX_SERIES 8

struct chart {
	const char *title, *note; /* the note may be NULL */
	const char *quantity;	  /* the title of the values' axis */
	enum measure measure;
	json_object *data;
	struct plot_series series[CHART_MAX_SERIES]; /* up to the first without a name */
	double least_top;			     /* of a bar chart's axis */
};

/* The items of each list that are shown, which share the axis evenly. */
struct buckets {
	struct axis axis;
	size_t first, count;
	size_t group; /* so many are drawn as one, at their mean; at least 1 */
};

/* Each series is a list. Those that are all 0 are left out; false, with no chart, if all are. */
bool chart_lines(FILE *out, const struct chart *chart, const struct buckets *buckets);
/*
 * The data is a list of rows, which `quantity` names. In each, every series is a list of shares,
 * and these are stacked. `marks` is NULL, or for each row a list of objects with a `start_s`.
 */
void chart_timeline(FILE *out, const struct chart *chart, const struct buckets *buckets,
		    json_object *marks);
/* The data is a list of {from, to, count}, and `counted` says of what. Nothing for none. */
void chart_histogram(FILE *out, const struct chart *chart, const char *counted);
/* Each series is one number, which `print` writes beside its name; it may be NULL. */
void chart_bars(FILE *out, const struct chart *chart, struct quantity (*print)(double value));
/* The same for any number of series, in place of the chart's own. */
void chart_bars_of(FILE *out, const struct chart *chart, const struct plot_series *bars,
		   size_t count, struct quantity (*print)(double value));
