/* All that an analysis holds, and the parts of its report. */
#pragma once

#include "../build/blocks/blocks.h"
#include "../build/evaluation.h"
#include "../build/streams.h"
#include "../record/network.h"
#include "../record/samples.h"
#include "../timing/cadence.h"
#include "../timing/scaling.h"
#include "accelerators.h"
#include "traffic.h"
#include "workload/synthetic.h"

struct analysis {
	struct trace_reader *reader;
	bool as_captured; /* it ignores a clone record, and has borrowed the reader */
	struct census census;
	struct step_log log;
	struct traffic traffic;
	struct recording recording;
	struct evaluation evaluation;
	struct network network;
	struct streams streams;
	struct blocks blocks; /* if the recording keeps times */
	struct timing timing;
	struct cpu_use cpu;
	struct gains gains; /* zeroed unless the job waited for data */
	struct cadence cadence;
	struct samples samples;
	struct accelerators accelerators;
	uint64_t data_files, data_bytes;
	struct scaling scaling;
	bool generated; /* the trace declares a generator, and any events count for nothing */
	struct generator generator;
	struct synthetic_mode mode;
};

/* Says what weakens the figures. */
void findings_warn(const struct analysis *analysis, bool for_replay, struct warnings *warnings);
/* Whether an epoch was seen from start to end, and took in all of the job's data. */
bool coverage_is_whole(const struct analysis *analysis);
/* Adds the keys of the cache, the working set and the accelerators' needs, after the steps'. */
void demand_write(const struct analysis *analysis, json_object *report);
/* Whether the diagnosis of a job that reached so much may need its gains. */
bool diagnosis_needs_gains(double utilization_pct);
/* `utilization_pct` is NAN where it is not known. */
void diagnosis_write(const struct analysis *analysis, double utilization_pct,
		     json_object *diagnosis);
