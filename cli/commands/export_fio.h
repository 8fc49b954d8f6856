/* The part of traintrace export that writes a workload for fio. */
#pragma once

#include "../options/trace_input.h"
#include "../program/output.h"
#include "workload/vary.h"

struct export_options {
	struct trace_input *input;
	struct variation variation;
	struct destination output;
	const char *target;
	const struct exporter *exporter;
	bool json;
};

/* Writes and commits the open output. Gives the exit status. */
int export_fio(const struct export_options *options, struct output *output);
