/* The workload that a generator expands to. Nothing in it grows with ranks, files or steps. */
#pragma once

#include "base/units.h"
#include "workload/generator.h"
#include "workload/vary.h"

/* Longer transfers are split, so that a replay's buffers stay small. */
#define SYNTHETIC_OP_BYTES (16 * MIB)

struct synthetic {
	struct workload workload;
	struct generator generator; /* its ranks all have files, and the workload may use fewer */
};

struct stream_survey;

/* Zeroed is the closed loop of file calls. There is no PACE_RECORDED. */
struct synthetic_mode {
	enum pace pace;
	enum level level;
};

int synthetic_open(struct workload **workload, const struct generator *generator,
		   struct synthetic_mode mode, struct error *err);
bool workload_is_synthetic(const struct workload *workload);
/* Generates other ranks, loaders and lengths anew, where a captured workload is wrapped. */
int synthetic_vary(struct workload *workload, const struct variation *variation,
		   struct stream_survey *survey, json_object *facts, struct error *err);
/* Replaces the keys of an analysis that found no events by what the generator declares. */
void synthetic_describe(const struct generator *generator, uint64_t dataset_bytes,
			json_object *report);
/* Adds the samples' sizes to a histogram, and gives the data set's. */
double synthetic_weigh(const struct generator *generator, struct histogram *sample_bytes);
/* Adds `mlperf_version` and `rules` to a replay's finished result. */
void synthetic_write_rules(const struct generator *generator, json_object *result);
