/* Analyzing a trace: its I/O statistics, and the workload behind them. */
#pragma once

#include "analyze/workload.h"
#include "base/json.h"
#include "base/progress.h"

#define ANALYSIS_MAX_PATHS 64

/* Zeroed is the defaults. */
struct analysis_options {
	const char *paths[ANALYSIS_MAX_PATHS]; /* keep only the files under these */
	size_t path_count;
	uint32_t batch_size; /* in samples; it overrides what the trace shows */
	int64_t step_ns;     /* compute time; so does this */
	bool for_replay;     /* keep every operation, which takes temporary disk space */
	const struct progress *progress;
};

struct analysis;

int analysis_open(struct analysis **analysis, const char *path,
		  const struct analysis_options *options, struct warnings *warnings,
		  struct error *err);
/* Adds the keys of `analyze`. */
void analysis_write(const struct analysis *analysis, json_object *report);
/* Adds `timeline` and `histograms`, whose size is bounded for any trace. */
void analysis_write_charts(const struct analysis *analysis, json_object *charts);
/* Adds the keys that tell how whole the trace is. */
void analysis_write_state(const struct analysis *analysis, json_object *report);
/* Adds the reasons, if any, why no replay of this trace can be trusted. */
void analysis_doubt(const struct analysis *analysis, struct warnings *doubts);
/* The accelerator that the trace names, or NULL. */
const char *analysis_accelerator(const struct analysis *analysis);
/*
 * Needs `for_replay`, and fails for a trace without steps. The workload must be closed before the
 * analysis is.
 */
int analysis_workload(struct analysis *analysis, struct workload **workload, struct error *err);
void analysis_close(struct analysis *analysis);
DEFINE_CLEANUP(analysis)
