/* Replaying a workload on a target, in a closed loop. */
#pragma once

#include "analyze/accelerator.h"
#include "base/json.h"
#include "replay/target.h"

/* An epoch's first step is not counted, and one more would be a single sample. */
#define REPLAY_MIN_STEPS 3

struct replay_settings {
	struct compute_scale compute;
	const struct progress *progress;
	struct warnings doubts; /* reasons, known beforehand, why the result cannot be valid */
};

/* Fails, with the reason, for a workload that cannot give a utilization. */
int replay_check(const struct workload *workload, struct error *err);
/*
 * Prepares the target, runs the workload, and adds the result's keys to `report`. A requested stop
 * gives what was measured until then, marked not valid.
 */
int replay_run(const struct workload *workload, struct target *target,
	       const struct replay_settings *settings, json_object *report,
	       struct warnings *warnings, struct error *err);
/* Adds the keys that describe a prepared data set. */
void preparation_write(const struct preparation *preparation, json_object *report);
