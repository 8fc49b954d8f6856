/* traintrace synth: writes a trace from a built-in or DLIO workload. */
#include "workload/synth.h"

#include "../options/trace_input.h"
#include "../program/command.h"
#include "../program/output.h"
#include "workload/vary.h"

enum {
	OPTION_SET = OPTION_OWN,
	OPTION_MLPERF,
};

struct arguments {
	struct synth_request request;
	struct destination output;
};

static const struct argp_option options[] = {
	{ "accelerator-type", 'g', "TYPE", 0,
	  "Use this accelerator's compute time; by default the h100's", 0 },
	{ "num-accelerators", 'n', "N", 0,
	  "The number of accelerators; by default 1, or as many as the model needs", 0 },
	{ "mlperf", OPTION_MLPERF, "VERSION", 0,
	  "Follow the readers and rules of MLPerf Storage 1.0, 2.0 or 3.0; by default the first "
	  "that has the workload and accelerator",
	  0 },
	{ "set", OPTION_SET, "KEY=VALUE", 0,
	  "Change one of DLIO's keys, such as read_threads; may be repeated", 0 },
	{ "output", 'o', "TRACE", 0, "The trace to write; - is standard output", 0 },
	FORCE_OPTION,
	{ 0 },
};

static void check_arguments(const struct argp_state *state, struct arguments *arguments)
{
	struct error err;

	if (!arguments->request.workload)
		argp_error(state, "name a workload, such as unet3d, or a DLIO YAML file");
	else if (!arguments->output.path)
		argp_error(state, "name the trace to write with -o FILE");
	else if (destination_add_source(&arguments->output, arguments->request.workload, &err))
		argp_error(state, "the output is the workload's own file; name another with -o");
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;
	struct synth_request *request = &arguments->request;
	struct error err;

	switch (key) {
	case 'g':
		command_check_option(state, "-g", accelerator_check(arg, &err), &err);
		request->accelerator = arg;
		return 0;
	case 'n':
		request->ranks = option_count(state, "-n", arg, VARY_MAX_RANKS);
		return 0;
	case OPTION_MLPERF:
		request->mlperf = MLPERF_1 + option_choice(state, "--mlperf", arg, mlperf_names);
		return 0;
	case OPTION_SET:
		if (request->change_count == SYNTH_MAX_CHANGES)
			argp_error(state, "--set is taken at most %d times", SYNTH_MAX_CHANGES);
		request->changes[request->change_count++] = arg;
		return 0;
	case 'o':
		arguments->output.path = arg;
		return 0;
	case OPTION_FORCE:
		arguments->output.force = true;
		return 0;
	case ARGP_KEY_ARG:
		if (request->workload)
			argp_error(state, "name one workload; each KEY=VALUE needs its own --set");
		request->workload = arg;
		return 0;
	case ARGP_KEY_END:
		check_arguments(state, arguments);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static char *help(int key, const char *text, void *input)
{
	char names[256], *list;
	struct error err;

	(void)input;
	if (key != ARGP_KEY_HELP_POST_DOC || synth_names(names, sizeof(names), &err) ||
	    asprintf(&list, "Built-in workloads: %s", names) < 0)
		return (char *)text;
	return list;
}

static int synth_write(const struct arguments *arguments, json_object *header, struct error *err)
{
	AUTO(output_discard) struct output output = { 0 };
	AUTO(trace_writer_cleanup) struct trace_writer *writer = NULL;
	int fd = output_open(&output, &arguments->output, err);

	if (fd < 0)
		return fd;
	return trace_writer_open(&writer, fd, output.path, header, err)
		       ?: trace_writer_finish(writer, err)
				  ?: output_commit(&output, err);
}

static int run(int argc, char **argv)
{
	static const struct argp argp = {
		options, parse, "NAME|FILE.yaml -o OUT",
		"Writes a trace of a built-in or DLIO workload, with no capture.",
		.help_filter = help
	};
	AUTO_JSON json_object *header = json_object_new_object();
	struct arguments arguments = { 0 };
	struct warnings warnings = { 0 };
	struct error err;
	int rc;

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	rc = synth_header(&arguments.request, header, &warnings, &err);
	command_warn(&warnings);
	if (!rc && !synth_write(&arguments, header, &err))
		return EXIT_DONE;
	command_fail(&err);
	return rc == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
}

const struct command command_synth = { "synth", "Write a trace of a built-in or DLIO workload",
				       run };
