/* Replaying a workload on a target. */
#pragma once

#include <math.h>

#include "base/json.h"
#include "replay/target.h"
#include "workload/vary.h"

/* An epoch's first step is not counted, and one more would be a single sample. */
#define REPLAY_MIN_STEPS 3
#define REPLAY_MAX_LOOPS 256

enum cache {
	CACHE_COLD,   /* every epoch comes from the drive */
	CACHE_WARM,   /* the page cache is left alone */
	CACHE_DIRECT, /* it is bypassed */
};

enum metric {
	METRIC_SUSTAINED,
	METRIC_MLPERF,
	METRICS,
};

/* As options and results spell them. Each list ends with NULL. */
extern const char *const cache_names[], *const metric_names[];
/* The key of each metric's range in a result. */
extern const char *const range_keys[METRICS];

/* What a replay's workload was made from, so that others can be. */
struct basis {
	const struct workload *unvaried;
	struct variation variation;
	bool whole_data; /* it goes through all of the job's data set */
};

/* Zeroed but for `compute`, it is the defaults. */
struct replay_settings {
	struct compute_scale compute;
	enum cache cache;
	uint64_t memory_bytes; /* under CACHE_COLD: what a cache of this size holds is put back */
	enum metric metric;
	const char *engine;	   /* NULL for the best that there is */
	uint32_t loops;		   /* 0 for one a core */
	uint32_t runs;		   /* 0 counts as 1 */
	int64_t duration_ns;	   /* of each run at most; 0 is no limit */
	bool idle_hosts;	   /* a team may have more hosts than there are ranks */
	const struct basis *basis; /* with one, the result has advice */
	const struct progress *progress;
	struct warnings not_valid; /* reasons, known beforehand, why the result cannot be valid */
};

/* MLPerf's formula for a workload with its capture's own I/O times: as used, and over its forms. */
struct replay_model {
	double pct, least_pct, greatest_pct;
};

#define REPLAY_NO_MODEL ((struct replay_model){ NAN, NAN, NAN })

/* For a workload that has not been varied: sets its `cpu.own_waits`, and any `gains`. */
int replay_fit_model(struct workload *workload, struct gains *gains, struct error *err);
/*
 * For a workload that has not been varied. Adds to `not_valid` if the model is not what the job
 * did. There is none where the job's utilization is not known.
 */
int replay_check_model(const struct workload *workload, struct replay_model *model,
		       struct warnings *not_valid, struct error *err);
void replay_write_model(const struct replay_model *model, json_object *captured);
/* Whether `memory_bytes` may be set for it, on so many hosts. */
int replay_check_memory(const struct workload *workload, uint32_t hosts, struct error *err);
/* Fails, with the reason, for a closed loop that cannot give a utilization. */
int replay_check(const struct workload *workload, struct error *err);
/*
 * Prepares the target, runs the workload in each of its forms, and adds the result's keys to
 * `report`. If the run is stopped or an operation fails, that is what was measured until then,
 * marked not valid, with the cause as `error`.
 */
int replay_run(const struct workload *workload, struct target *target,
	       const struct replay_settings *settings, json_object *report,
	       struct warnings *warnings, struct error *err);
/*
 * After replay_run: replays the passes of evaluation that fell due in it, and adds them to its
 * report. `evaluation` may be NULL, here and below. A failure leaves the training's figures, and a
 * warning.
 */
int replay_evaluate(const struct workload *training, const struct workload *evaluation,
		    struct target *target, const struct replay_settings *settings,
		    json_object *report, struct warnings *warnings);
/* In its place: takes from the report the figures that would be wrong without the evaluation. */
void replay_omit_evaluation(json_object *report);
int replay_prepare_evaluation(const struct workload *evaluation, struct target *target,
			      const struct progress *progress, json_object *report,
			      struct error *err);
/* The utilization that a result is judged by; NAN if it has none. */
double replay_judged_pct(json_object *report);
/* Whether a result is not valid, and for no other reason than that this host could not keep up. */
bool replay_blames_host(json_object *report);
/* Adds the keys that describe a prepared data set. */
void preparation_write(const struct preparation *preparation, json_object *report);
