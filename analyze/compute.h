/* A step's compute time: what is left between taking a batch and asking for the next. */
#pragma once

#include "plan.h"

/* Sets each step's compute time, pause, and whether its checkpoint blocks. */
void compute_measure(struct plan *plan);
/* The part of a step in which the trainer wrote a checkpoint or evaluated. */
int64_t step_apart_ns(const struct step_record *record);
