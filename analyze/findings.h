/* All that an analysis holds. */
#pragma once

#include "cadence.h"
#include "samples.h"
#include "traffic.h"

struct analysis {
	struct trace_reader *reader;
	struct census census;
	struct plan plan;
	struct traffic traffic;
	struct recording recording;
	struct cadence cadence;
	struct samples samples;
	uint64_t data_files, data_bytes;
};

/* Says what weakens the figures. */
void findings_warn(const struct analysis *analysis, struct warnings *warnings);
