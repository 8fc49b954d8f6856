/* Variations of a workload: other lengths, a smaller data set, added checkpoints. */
#pragma once

#include "analyze/accelerator.h"
#include "analyze/workload.h"
#include "base/json.h"

#define VARY_MAX_STEPS (1ULL << 40)

/* Zeroed changes nothing. */
struct variation {
	uint64_t steps; /* the first so many, or the trace again and again */
	/*
	 * Without `steps`: more whole passes than can ever be run, for a caller that stops by the
	 * clock. The cold bytes of what it ran are then the workload's, in proportion to the steps.
	 */
	bool endless;
	uint64_t seed; /* of the order of later passes */
	uint64_t dataset_bytes;
	uint64_t checkpoint_bytes;
	uint64_t checkpoint_steps; /* between checkpoints; if 0, as many as take this compute: */
	int64_t checkpoint_ns;
};

/*
 * Replaces the workload by one that wraps and owns it; the caller closes *workload, also after a
 * failure. Adds `variation` to the report. What cannot be asked of this workload is -EINVAL.
 */
int workload_vary(struct workload **workload, const struct variation *variation,
		  const struct compute_scale *scale, json_object *report, struct warnings *warnings,
		  struct error *err);
