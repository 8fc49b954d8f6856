/* Analyzing a trace: its I/O statistics, and the workload behind them. */
#pragma once

#include "base/json.h"
#include "base/progress.h"
#include "workload/accelerator.h"
#include "workload/workload.h"

#define ANALYSIS_MAX_PATHS 64

/* Zeroed is the defaults. */
struct analysis_options {
	const char *paths[ANALYSIS_MAX_PATHS]; /* keep only the files under these */
	size_t path_count;
	uint32_t batch_size; /* in samples; it overrides what the trace shows */
	int64_t step_ns;     /* compute time; so does this */
	bool for_replay;     /* keep every operation, which takes temporary disk space */
	/* Of the workload. One that was not given yields to what the trace has. */
	enum pace pace;
	enum level level;
	bool pace_given, level_given;
	bool prefers_recorded; /* as the default pace, also with steps, unless it was scaled */
	const struct progress *progress;
	/* replay_fit_model. Without it a workload's think times are only timers, and the diagnosis
	 * does not say why a job waited for data. */
	int (*fit_model)(struct workload *workload, struct gains *gains, struct error *err);
};

struct analysis;

int analysis_open(struct analysis **analysis, const char *path,
		  const struct analysis_options *options, struct warnings *warnings,
		  struct error *err);
/* Whether its closed loop has other compute times than the job had, or not the job's file calls. */
bool analysis_differs_from_capture(const struct analysis *analysis);
/* Analyzes the trace of `other` again, without such changes. It must be closed before `other`. */
int analysis_open_as_captured(struct analysis **analysis, struct analysis *other,
			      struct analysis_options options, struct error *err);
/* Adds the keys of `analyze`. */
void analysis_write(const struct analysis *analysis, json_object *report);
/* Adds `timeline` and `histograms`, whose size is bounded for any trace. */
void analysis_write_charts(const struct analysis *analysis, json_object *charts);
/* Adds the keys that tell how whole the trace is. */
void analysis_write_state(const struct analysis *analysis, json_object *report);
/* Adds what a replay is set beside: the job's utilization, and its reads from the drives. */
void analysis_write_captured(const struct analysis *analysis, json_object *captured);
/* Adds the reasons, if any, why no replay of this trace can be trusted. */
void analysis_check_validity(const struct analysis *analysis, struct warnings *not_valid);
/* Adds `rules` to a replay's finished result: null, unless the trace is synthetic. */
void analysis_write_rules(const struct analysis *analysis, json_object *result);
bool analysis_is_synthetic(const struct analysis *analysis);
/* As accelerator_scale. A synthetic workload goes by its own published times, and its own floor. */
int analysis_scale(const struct analysis *analysis, struct compute_choice choice,
		   struct compute_scale *scale, struct error *err);
/* The ranks that the trace was scaled to, or 0. */
uint32_t analysis_scaled_ranks(const struct analysis *analysis);
/* The cores that the captured job had, or 0. */
double analysis_cores(const struct analysis *analysis);
/* Whether its steps went through all of the job's data set. */
bool analysis_has_whole_epoch(const struct analysis *analysis);
/* Whether the trace has calls that probes saw in a framework. */
bool analysis_shows_framework(const struct analysis *analysis);
/* The accelerator that the trace names, or NULL. */
const char *analysis_accelerator(const struct analysis *analysis);
/*
 * Needs `for_replay`, and fails for a closed loop without steps. The workload must be closed before
 * the analysis is.
 */
int analysis_workload(struct analysis *analysis, struct workload **workload, struct error *err);
/* The same for the job's passes of evaluation. It leaves *workload NULL if there are none. */
int analysis_evaluation(struct analysis *analysis, struct workload **workload, struct error *err);
/* The trace's header with all its notes, and its status. Both belong to the reader. */
json_object *analysis_header(const struct analysis *analysis);
const struct trace_status *analysis_status(const struct analysis *analysis);
/* When the trace's last event ended. */
int64_t analysis_end_ns(const struct analysis *analysis);
/* The analysis's own reader, at its first frame again: a pipe cannot be opened twice. */
int analysis_reread(struct analysis *analysis, struct trace_reader **reader, struct error *err);
/* The same, for the caller to keep and close. The analysis can then only be closed. */
int analysis_take_reader(struct analysis *analysis, struct trace_reader **reader,
			 struct error *err);

/* A step as it was captured. Its times count from the start of the trace. */
struct captured_step {
	uint32_t rank, epoch;
	uint64_t index;		      /* among the rank's */
	int64_t asked_ns, ready_ns;   /* the trainer waited for its batch between them */
	int64_t started_ns, ended_ns; /* it was done receiving it, and wanted the next */
	int64_t barrier_ns;	      /* of that time: waiting for other ranks */
	int64_t checkpoint_start_ns, checkpoint_end_ns; /* of one that blocked it; else 0 */
	uint64_t bytes;
	bool end_unseen; /* ended_ns is an estimate */
};

/* Zeroed is before the first step. */
struct step_position {
	uint32_t rank;
	uint64_t index;
};

/* Walks the steps, rank after rank. False at the end. */
bool analysis_next_step(const struct analysis *analysis, struct step_position *position,
			struct captured_step *step);
void analysis_close(struct analysis *analysis);
DEFINE_CLEANUP(analysis)
