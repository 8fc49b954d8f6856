/* Parses where a trace is to go, and keeps the report out of its way. */
#include "trace_output.h"

#include <unistd.h>

#include "../program/output.h"
#include "../program/progress_bar.h"

static const struct argp_option options[] = {
	{ "output", 'o', "TRACE", 0, "The trace to write; - is standard output", 0 },
	FORCE_OPTION,
	JSON_OPTION,
	{ 0 },
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct trace_output *output = state->input;

	if (key == 'o')
		output->destination.path = arg;
	else if (key == OPTION_FORCE || key == OPTION_JSON)
		*(key == OPTION_JSON ? &output->json : &output->destination.force) = true;
	else if (key != ARGP_KEY_SUCCESS)
		return ARGP_ERR_UNKNOWN;
	else if (!output->destination.path)
		argp_error(state, "name the trace to write with -o FILE");
	else if (output->json && destination_is_stdout(output->destination.path))
		argp_error(state, "--json and -o - both need standard output; give one");
	return 0;
}

const struct argp trace_output_argp = { options, parse };

static int trace_output_open(struct output *output, struct destination destination,
			     const struct trace_maker *maker, struct error *err)
{
	int rc = 0;

	for (size_t i = 0; i < maker->input_count && !rc; i++)
		rc = destination_add_source(&destination, maker->inputs[i], err);
	return rc ?: output_open(output, &destination, err);
}

static int trace_output_write(const struct trace_output *where, const struct trace_maker *maker,
			      json_object *report, struct warnings *warnings, struct error *err)
{
	AUTO(output_discard) struct output output = { 0 };
	AUTO(progress_bar_clear) struct progress_bar bar = { 0 };
	int fd = trace_output_open(&output, where->destination, maker, err);
	struct trace_place place = { fd, where->destination.path, output.written, &bar.progress };

	if (fd < 0)
		return fd;
	progress_bar_start(&bar);
	return maker->write(maker->job, &place, report, warnings, err)
		       ?: output_commit(&output, err);
}

int trace_output_run(const struct trace_output *output, const struct trace_maker *maker)
{
	AUTO_JSON json_object *report = json_object_new_object();
	struct warnings warnings = { 0 };
	struct error err;

	if (trace_output_write(output, maker, report, &warnings, &err)) {
		command_warn(&warnings);
		return command_fail(&err);
	}
	if (destination_is_stdout(output->destination.path) &&
	    dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		return EXIT_FAILED;
	return command_report(report, &warnings, output->json, maker->render);
}
