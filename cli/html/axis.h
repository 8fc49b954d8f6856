/* A chart's axis: its range, its unit and round ticks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/units.h"

#define AXIS_MAX_TICKS 16

enum measure {
	MEASURE_NUMBER,
	MEASURE_COUNT, /* ticks are whole */
	MEASURE_SECONDS,
	MEASURE_BYTES,
	MEASURE_BYTES_PER_S,
};

struct tick {
	double value;
	struct quantity label;
};

struct axis {
	char title[96]; /* with the unit */
	double from, to;
	bool logarithmic;
	size_t tick_count;
	struct tick ticks[AXIS_MAX_TICKS];
};

/* Over just this range. */
struct axis axis_between(const char *title, enum measure measure, double from, double to);
/* From 0 to a round number that is at least `most`. */
struct axis axis_up_to(const char *title, enum measure measure, double most);
/* Of seconds or bytes, around a range above 0. Each tick bears its unit. */
struct axis axis_logarithmic(const char *title, enum measure measure, double from, double to);
/* Where a value lies, from 0 to 1. */
double axis_share(const struct axis *axis, double value);
