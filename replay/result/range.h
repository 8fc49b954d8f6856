/* How far utilization may lie from a run's figures, over all that the trace leaves open. */
#pragma once

#include "result.h"

/* Starts as RANGES_EMPTY. */
struct ranges {
	double least_pct[METRICS], greatest_pct[METRICS];
	double timed_share; /* the least of the forms in which that lowered the judged range; or NAN
			     */
};

#define RANGES_EMPTY ((struct ranges){ { NAN, NAN }, { NAN, NAN }, NAN })

/* Widens them to hold the figures of one form's run. */
void ranges_add(struct ranges *ranges, const struct measurement *form);
void ranges_write(const struct ranges *ranges, enum metric judged, json_object *report);
void range_write(json_object *report, const char *key, double least, double greatest);
/* Adds the list `assumptions`. */
void assumptions_write(const struct workload *workload, double timed_share, json_object *report);
