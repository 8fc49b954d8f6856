/* The options and the report of a command that writes a trace. */
#pragma once

#include "command.h"

struct trace_output {
	const char *path;
	bool force, json;
};

/* A child parser, whose input is a struct trace_output: -o, --force and --json. */
extern const struct argp trace_output_argp;

/* As command_report. Where the trace took standard output, the text goes to standard error. */
int trace_output_report(const struct trace_output *output, json_object *report,
			const struct warnings *warnings, void (*render)(json_object *report));
