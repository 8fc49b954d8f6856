/*
 * More readers need more and shorter stand-ins, so the best fold of each count would be a data set
 * of its own. This plans one for the most that a sweep may come to, and has the others use that.
 */
#include "sweep_fold.h"

#include <math.h>

#include "base/arith.h"

/* PCIe 5.0 x16. A target that feeds more than this gets another fold, for so many times the count.
 */
#define MOST_BYTES_PER_S 64e9
#define LEAST_HEADROOM 4
/* Each count's replay sorts the files of them all. */
#define MOST_FILES 4e6
/* Small counts keep their own files while those are under this share of the size. */
#define UNFOLDED_SHARE 0.1

static int request_vary(const struct fold_request *request, uint32_t ranks, bool folds,
			const struct workload **workload, struct error *err)
{
	struct variation variation = request->variation;

	variation.ranks = variation.ranks_with_files = ranks;
	variation.dataset_bytes = folds ? variation.dataset_bytes : 0;
	return request->vary(request->context, variation, workload, err);
}

/* For the most, up to `high`, whose readers do not meet. */
static int fold_plan(struct sweep_fold *fold, const struct fold_request *request, uint32_t high,
		     struct error *err)
{
	uint32_t group = request->group, low = request->variation.ranks, ranks = high;

	for (; low <= high; ranks = (low / group + high / group) / 2 * group) {
		const struct workload *workload;
		int rc = request_vary(request, ranks, true, &workload, err);

		if (rc && ((rc != -EINVAL && rc != -E2BIG) || ranks == request->variation.ranks))
			return rc;
		if (rc) {
			high = ranks - group;
			continue;
		}
		*fold = (struct sweep_fold){ ranks, workload->files_in_use, fold->begun };
		low = ranks + group;
	}
	return 0;
}

int sweep_fold_choose(struct sweep_fold *fold, struct fold_request *request, struct error *err)
{
	struct variation *variation = &request->variation;
	const struct workload *whole;
	double most;
	int rc = request_vary(request, max(variation->ranks, variation->ranks_with_files), false,
			      &whole, err);

	if (rc || (!fold->begun &&
		   workload_data_bytes(whole) <= UNFOLDED_SHARE * (double)variation->dataset_bytes))
		return rc;
	most = fmax(fmin(MOST_BYTES_PER_S / request->each_bytes_per_s,
			 MOST_FILES / whole->files * variation->ranks),
		    LEAST_HEADROOM * variation->ranks);
	if (variation->ranks > fold->ranks)
		rc = fold_plan(fold, request,
			       round_down((uint64_t)fmin(most, request->most ?: VARY_MAX_RANKS),
					  request->group),
			       err);
	if (rc || !fold->files_in_use)
		return rc;
	fold->begun = true;
	variation->ranks_with_files = fold->ranks;
	variation->files_in_use = fold->files_in_use;
	return 0;
}
