/* Joining the traces of a job's hosts into one. */
#pragma once

#include "base/json.h"
#include "base/progress.h"

#define MERGE_MAX_INPUTS 1000
#define MERGE_MAX_SHARED 64

struct merge_job {
	char *const *paths;
	size_t path_count;
	const char *shared[MERGE_MAX_SHARED]; /* folders that all hosts share, whatever they seem */
	size_t shared_count;
	bool by_wall_clock;   /* trust the headers, and do not look at the steps */
	int fd;		      /* for the trace; it is taken over */
	const char *out_name; /* for messages */
	const struct progress *progress;
};

/* Says in `report` how each input was placed. Fails with -EINTR when stop_requested is set. */
int merge_run(const struct merge_job *job, json_object *report, struct warnings *warnings,
	      struct error *err);
