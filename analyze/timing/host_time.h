/* The host's work at the start of a step, which no accelerator makes faster. */
#pragma once

#include "timing.h"

/* Sets each step's tidy_ns. */
void host_time_measure(struct timed_rank *rank, const struct census *census, bool measured);
