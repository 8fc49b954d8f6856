/* Where a trainer's steps synchronize with its accelerator. */
#pragma once

#include "timing.h"

/* Sets each step's `finished`, `updates`, `awaits_event` and `drained_ns`. Returns how many call an
 * accelerator. */
uint64_t syncs_mark(struct timed_rank *rank, const struct census *census);
