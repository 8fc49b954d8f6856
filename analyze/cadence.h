/* The steps' times: compute apart from waits, checkpoints and pauses; and what they add up to. */
#pragma once

#include "analyze/analysis.h"
#include "base/histogram.h"
#include "plan.h"

/* Zeroed is empty. */
struct cadence {
	struct histogram compute_ns, period_ns; /* without each epoch's first step */
	double utilization_pct;			/* by MLPerf Storage's formula; NAN if unknown */
	uint64_t checkpoints, checkpoint_bytes;
	uint64_t background_checkpoints; /* the trainer went on while they were written */
};

/* Sets each step's compute time, pause and checkpoint, and sums them up. */
void cadence_measure(struct cadence *cadence, struct plan *plan,
		     const struct analysis_options *options);
