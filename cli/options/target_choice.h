/* The options that name a target and say what may be done to it. */
#pragma once

#include <argp.h>

#include "analyze/analysis.h"
#include "replay/target.h"

/* Starts zeroed. */
struct target_choice {
	const char *text;
	struct target_options options;
};

/* A child parser, whose input is a struct target_choice. It insists on --target. */
extern const struct argp target_choice_argp;

/* On failure, prints why and gives the exit status. The target is the caller's to close. */
int target_choice_open(const struct target_choice *choice, struct target **target);
/* Without --level, a block device takes block requests where the trace has them. */
void target_choice_level(const struct target *target, struct analysis_options *options);
