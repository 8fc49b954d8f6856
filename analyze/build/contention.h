/* The waits that a trainer and its loader's threads cause each other. */
#pragma once

#include "../timing/timing.h"

/*
 * Sets the contended share of each step, and of each part that has its other shares. The loaders'
 * threads ran for `loader_ns` in all. False when memory ran out.
 */
bool contention_measure(struct recording *recording, struct timing *timing, double loader_ns);
