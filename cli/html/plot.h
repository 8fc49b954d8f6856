/*
 * What all charts share: a captioned figure, its legend and its axes. Places across are
 * percentages, so that a chart fits any width while its text keeps its size.
 */
#pragma once

#include "chart.h"

/* `note` may be NULL. */
void plot_begin(FILE *out, const char *title, const char *note);
void plot_legend(FILE *out, const struct series *series, size_t count);
/* Opens the drawing, and draws the axes. Without `y`, the caller labels its rows. */
void plot_axes(FILE *out, const char *title, int height, const struct axis *x,
	       const struct axis *y);
void plot_end(FILE *out);
/* An item of a list of numbers; 0 where there is none. */
double plot_value(json_object *list, size_t index);
/* The classes that a series is drawn with. */
struct quantity plot_classes(const struct series *series);
