/* Variations of a workload: other loaders, more ranks, other lengths, less data, added checkpoints.
 */
#pragma once

#include "base/json.h"
#include "workload/accelerator.h"
#include "workload/workload.h"

#define VARY_MAX_STEPS (1ULL << 40)
#define VARY_MAX_RANKS (1U << 20)
#define VARY_MAX_WORKERS 4096
#define VARY_MAX_PREFETCH 1024

/* Zeroed changes nothing. */
struct variation {
	uint64_t steps; /* the first so many, or the trace again and again */
	/*
	 * Without `steps`: more whole passes than can ever be run, for a caller that stops by the
	 * clock. The cold bytes of what it ran are then the workload's, in proportion to the steps.
	 */
	bool endless;
	uint64_t seed; /* of the order of later passes */
	uint32_t ranks;
	uint32_t ranks_with_files; /* at least so many have files, so that several runs share a data
				      set */
	uint32_t workers, prefetch;
	bool workers_given; /* since 0 is a trainer that reads for itself */
	double cores;	    /* that the ranks on each host share */
	uint64_t dataset_bytes;
	uint64_t files_in_use; /* its fold serves at least so many, so that several runs share it */
	uint64_t checkpoint_bytes;
	uint64_t checkpoint_steps; /* between checkpoints; if 0, as many as take this compute: */
	int64_t checkpoint_ns;
	bool checkpoint_sharded, checkpoint_background;
};

/*
 * A workload to vary in place of this one, which must outlast it. It ends where the variation
 * would, and then takes that part of the variation over, at no cost. NULL when memory ran out.
 */
struct workload *workload_borrow(const struct workload *workload, struct variation *variation);
/*
 * Replaces the workload by one that wraps and owns it; the caller closes *workload, also after a
 * failure. Adds `variation` to the report. What cannot be asked of this workload is -EINVAL.
 */
int workload_vary(struct workload **workload, const struct variation *variation,
		  const struct compute_scale *scale, json_object *report, struct warnings *warnings,
		  struct error *err);

/*
 * The restore alone, as a workload of one step, or NULL when memory ran out. It borrows the other,
 * and the caller closes it.
 */
struct workload *workload_restore(const struct workload *workload);

/* Sums over passes of evaluation; see struct evaluation_pass. */
struct evaluations_due {
	uint64_t passes; /* that read */
	double rest_ns, paused_ns;
};

/*
 * The passes of `all` that fall due in so many steps of training. It borrows `all`, and may have no
 * steps. NULL when memory ran out.
 */
struct workload *workload_evaluations_due(const struct workload *all, uint64_t training_steps,
					  struct evaluations_due *sums);
