/* Records the driver's counters for the GPUs that the job's processes use. */
#pragma once

#include "../record/recorder.h"
#include "smi.h"

/* Zeroed is closed, and records nothing. */
struct sampler {
	const struct capture_options *options;
	struct smi smi;
	struct answers answers;
	bool used[ANSWERS_MAX_GPUS]; /* by the job */
};

void sampler_open(struct sampler *sampler, const struct capture_options *options);
/* After a drain: writes the readings that have come since the last. */
int sampler_record(struct sampler *sampler, struct recorder *recorder, struct error *err);
/* Adds the header's keys to a note: the job's models, or why none of its GPUs was read. */
void sampler_describe(const struct sampler *sampler, json_object *note);
void sampler_close(struct sampler *sampler);
