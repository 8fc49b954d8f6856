/* The options and the report of a command that writes a trace. */
#pragma once

#include "../program/command.h"
#include "../program/destination.h"
#include "base/progress.h"

struct trace_output {
	struct destination destination;
	bool json;
};

/* A child parser, whose input is a struct trace_output: -o, --force and --json. */
extern const struct argp trace_output_argp;

/* The output, once it is open. */
struct trace_place {
	int fd; /* the maker closes it */
	const char *name;
	const char *written; /* a path to read it back by, or NULL */
	const struct progress *progress;
};

struct trace_maker {
	void *job;
	char *const *inputs; /* the output replaces none, and has no more readers than any */
	size_t input_count;
	int (*write)(void *job, const struct trace_place *place, json_object *report,
		     struct warnings *warnings, struct error *err);
	void (*render)(json_object *report);
};

/*
 * Writes the trace and reports, and gives the exit status. Where the trace took standard output,
 * the text goes to standard error.
 */
int trace_output_run(const struct trace_output *output, const struct trace_maker *maker);
