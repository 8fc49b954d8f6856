/* Parses where a trace is to go, and keeps the report out of its way. */
#include "trace_output.h"

#include <string.h>
#include <unistd.h>

#include "output.h"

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
		output->path = arg;
	else if (key == OPTION_FORCE || key == OPTION_JSON)
		*(key == OPTION_JSON ? &output->json : &output->force) = true;
	else if (key != ARGP_KEY_SUCCESS)
		return ARGP_ERR_UNKNOWN;
	else if (!output->path)
		argp_error(state, "name the trace to write with -o FILE");
	else if (output->json && strcmp(output->path, "-") == 0)
		argp_error(state, "--json and -o - both need standard output; give one");
	return 0;
}

const struct argp trace_output_argp = { options, parse };

int trace_output_report(const struct trace_output *output, json_object *report,
			const struct warnings *warnings, void (*render)(json_object *report))
{
	if (strcmp(output->path, "-") == 0 && dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		return EXIT_FAILED;
	return command_report(report, warnings, output->json, render);
}
