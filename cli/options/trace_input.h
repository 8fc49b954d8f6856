/* The trace that a command works on, and the options that say how to read it. */
#pragma once

#include <argp.h>

#include "../program/progress_bar.h"
#include "analyze/analysis.h"
#include "replay/target.h"

/* Starts zeroed. For AUTO(trace_input_close). */
struct trace_input {
	const char *trace;
	struct analysis_options options;
	struct progress_bar bar;
	struct warnings warnings;
	struct analysis *analysis;
	struct workload *workload;
	struct workload *evaluation; /* NULL until it is varied, or if the job has none */
};

/* A child parser, whose input is a struct trace_input: the trace, --path and --batch-size. */
extern const struct argp trace_input_argp;
/* The same, with the options that choose a workload. */
extern const struct argp trace_input_workload_argp;

/* Analyzes the trace; for a replay, also opens its workload. */
int trace_input_open(struct trace_input *input, bool for_replay, struct error *err);
/* Prints the warnings so far and the error, and gives the exit status. */
int trace_input_fail(struct trace_input *input, const struct error *err);
/* For commands that judge utilization: if the workload has only checkpoints, says so. */
bool trace_input_lacks_steps(struct trace_input *input);
/* Where the trace is a strict copy, makes its finished result as fit to send on as the trace is. */
void trace_input_withhold(struct trace_input *input, json_object *result);
/* What to call the trace in a heading. */
const char *trace_input_name(const struct trace_input *input);
void trace_input_close(struct trace_input *input);

/* For argp parsers. None takes 0. */
uint64_t option_size(const struct argp_state *state, const char *option, const char *text);
int64_t option_time(const struct argp_state *state, const char *option, const char *text);
uint64_t option_count(const struct argp_state *state, const char *option, const char *text,
		      uint64_t most);
/* Adds a folder to those that --path keeps. */
void option_path(const struct argp_state *state, const char *folder,
		 struct analysis_options *options);
/* The place of the text in a list of names that ends with NULL. */
unsigned option_choice(const struct argp_state *state, const char *option, const char *text,
		       const char *const *names);
