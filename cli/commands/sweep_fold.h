/* One fold for all the counts of a sweep, so that a real drive is written once. */
#pragma once

#include "workload/vary.h"

/* Zeroed, nothing is planned yet. */
struct sweep_fold {
	uint32_t ranks;	       /* the most that it serves */
	uint64_t files_in_use; /* by so many; 0 if their data set fits as it is */
	bool begun;	       /* some count has run on it */
};

struct fold_request {
	/* Gives the workload of a variation. It lasts until the next call. */
	int (*vary)(void *context, struct variation variation, const struct workload **workload,
		    struct error *err);
	void *context;
	struct variation variation; /* of the count that is to run */
	uint32_t group, most;	    /* as a sweep's */
	double each_bytes_per_s;    /* that an accelerator reads if it never waits */
};

/* Changes the request's variation so that its count shares a data set with the others. */
int sweep_fold_choose(struct sweep_fold *fold, struct fold_request *request, struct error *err);
