/* Finds the modelled drive that gives a profile's measurements. */
#pragma once

#include "../engine/sim/model.h"
#include "base/json.h"
#include "load.h"

#define FIT_SMALL_BYTES (4U << 10)
/* What readahead asks for. */
#define FIT_USUAL_BYTES (128U << 10)
#define FIT_MOST_POINTS 48

struct load_point {
	struct load_shape shape;
	double reads_per_s, writes_per_s;
};

struct points {
	size_t count;
	struct load_point list[FIT_MOST_POINTS];
	int64_t ns; /* of each */
	struct sim_burst bursts[2];
	double cached_s[2]; /* a read of the small and of the usual size from the page cache; or 0
			     */
};

/* In bytes or requests a second. */
double points_limit(const struct points *points, bool writes, bool bytes);
/* The point of reads alone, or writes alone, with the fewest in flight of those that fill the
 * drive. */
struct load_point points_find_full(const struct points *points, bool writes);
/* Adds the drive's limits and `model` to a profile that has its `target`. */
void points_fit(const struct points *points, json_object *profile);
