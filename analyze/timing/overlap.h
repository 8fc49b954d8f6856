/*
 * Asynchronous accelerators. A trainer that queues a step and goes on is busy, between taking a
 * batch and asking for the next, only for as long as it has to wait for earlier steps.
 */
#pragma once

#include "timing.h"

/*
 * Unless each step is finished when its trainer goes on, sets the timing's `queued`, `forms` and
 * every step's compute time. `given_ns` is the user's, or 0. Checks against the GPUs' counters.
 */
void overlap_measure(struct timing *timing, const struct census *census, int64_t given_ns);
