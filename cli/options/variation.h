/* The options that vary a workload, and what a result says about them. */
#pragma once

#include "replay/replay.h"
#include "trace_input.h"
#include "workload/vary.h"

/* A child parser, whose input is a zeroed struct variation. */
extern const struct argp variation_argp;

/* Whether it asks for what only a closed loop has. */
bool variation_needs_steps(const struct variation *variation);
/* Varies the input's workload, endlessly for a duration. Here `ranks` count accelerators, as -n
 * does. */
int variation_make(struct trace_input *input, struct variation variation,
		   struct replay_settings *settings, json_object *report, struct error *err);
/* The same; on failure, prints why and gives the exit status. */
int variation_apply(struct trace_input *input, struct variation variation,
		    struct replay_settings *settings, json_object *report);
/* After that: opens the input's evaluation, for as many ranks and on as small a data set. */
int variation_open_evaluation(struct trace_input *input, const struct variation *variation,
			      struct error *err);
/* The rows of a text result. */
void variation_text(json_object *report);
