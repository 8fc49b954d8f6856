/* Utilization and throughput over time, in a fixed number of buckets that widen as the run goes on.
 */
#pragma once

#include "base/json.h"

#define HISTORY_BUCKETS 256

struct bucket {
	double counted_ns, compute_ns, bytes;
};

/* Zeroed is empty. */
struct history {
	double bucket_ns, end_ns;
	struct bucket buckets[HISTORY_BUCKETS];
};

/* Appends a stretch of time, over which `what` is spread evenly. */
void history_add(struct history *history, double span_ns, struct bucket what);
/* Adds `over_time` and `worst_window`, which is no shorter than `least_ns` if the run allows. */
void history_write(const struct history *history, double least_ns, json_object *report);
