/* The options that say how a workload is replayed and judged. */
#pragma once

#include <argp.h>

#include "replay/replay.h"
#include "trace_input.h"

/* Starts zeroed. */
struct replay_choice {
	struct compute_choice compute;
	struct replay_settings settings;
	double captured_pct; /* by the job's own compute time, whatever step time was given */
	struct replay_model model;
	bool metric_given;
};

extern const char *const engine_names[];

/* A child parser, whose input is a struct replay_choice. */
extern const struct argp replay_choice_argp;

/* The part of it that sets compute time, whose input is a struct compute_choice. */
extern const struct argp compute_choice_argp;

/* Opens the trace and its workload, and completes the settings from them. */
int replay_choice_open(struct replay_choice *choice, struct trace_input *input, struct error *err);
/* Adds what a result takes from the trace, and the command line that made it. */
void replay_write_origin(const struct trace_input *input, const struct replay_choice *choice,
			 json_object *arguments, json_object *result);
/* A new list of the words, for before argp reorders them. */
json_object *replay_arguments(int argc, char **argv);
