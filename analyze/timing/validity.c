/* Says what makes a job's compute time unfit for a replay. */
#include <math.h>

#include "../steps/source.h"
#include "base/units.h"
#include "partner.h"

/* The fourth balance check: the GPUs did no more work than the steps' compute times hold. */
static void timing_check_counters(const struct timing *timing, struct warnings *not_valid)
{
	double compute_ns = 0, steps = 0;

	for (uint64_t i = 0; i < timing->steps && timing->counted_ns; i++) {
		for (size_t r = 0; r < timing->ranks.count; r++) {
			struct timed_step record = timing_step(timing, r, i);

			compute_ns += record.step.starts_epoch ? 0 : (double)record.step.compute_ns;
			steps += !record.step.starts_epoch;
		}
	}
	if (!timing->compute_given && !timing->compute_hidden && isfinite(timing->counted_ns) &&
	    compute_ns / steps < timing->counted_ns)
		warnings_add_coded(not_valid, "hidden_gpu_work",
				   "the GPUs' counters show at least %s of work per step, but the "
				   "host's timing shows only %s; give --step-time",
				   units_time(timing->counted_ns / 1e9).text,
				   units_time(compute_ns / steps / 1e9).text);
}

void timing_check_validity(const struct timing *timing, const struct census *census,
			   struct warnings *not_valid)
{
	timing_check_counters(timing, not_valid);
	if (timing->queued && timing_unsure_s(timing) > 0)
		warnings_add_coded(not_valid, "ambiguous_steps",
				   "the training process works between reading a batch and "
				   "zero_grad, which may be decoding or a wait for its "
				   "accelerator; " STEPS_REMEDY);
	if (queue_is_unexplained(timing, census))
		warnings_add_coded(not_valid, "ambiguous_steps",
				   "some steps are too quick to include any compute, and the trace "
				   "shows no GPU that could have queued their work, so the step "
				   "count and compute time may be wrong; " STEPS_REMEDY);
}
