/* traintrace export: writes a trace in another tool's format. */
#include "exchange/export.h"

#include "../options/variation.h"
#include "../program/command.h"
#include "../program/output.h"
#include "base/units.h"
#include "export_fio.h"

enum {
	OPTION_FORMAT = OPTION_OWN
};

static void export_check(const struct argp_state *state, const struct export_options *options)
{
	const struct analysis_options *analysis = &options->input->options;
	const struct variation *variation = &options->variation;

	if (!options->exporter)
		argp_error(state, "name a format, such as --format %s", exporters[0]->name);
	else if (!options->output.path)
		argp_error(state, "name the output with -o FILE, or -o - for standard output");
	else if (options->json && destination_is_stdout(options->output.path))
		argp_error(state, "--json and -o - both need standard output; give one");
	else if (!options->exporter->iolog_version &&
		 (options->target || options->json || analysis->path_count ||
		  analysis->batch_size || analysis->pace_given || analysis->level_given ||
		  variation_needs_steps(variation) || variation->dataset_bytes))
		argp_error(state, "%s holds the whole trace, so it takes only -o and --force",
			   options->exporter->name);
}

static error_t export_parse(int key, char *arg, struct argp_state *state)
{
	struct export_options *options = state->input;
	struct error err;

	if (key == ARGP_KEY_INIT) {
		state->child_inputs[0] = options->input;
		state->child_inputs[1] = &options->variation;
	}
	if (key == OPTION_FORMAT)
		command_check_option(state, "--format",
				     exporter_find(&options->exporter, arg, &err), &err);
	else if (key == 'o')
		options->output.path = arg;
	else if (key == OPTION_FORCE)
		options->output.force = true;
	else if (key == OPTION_TARGET)
		options->target = arg;
	else if (key == OPTION_JSON)
		options->json = true;
	else if (key == ARGP_KEY_SUCCESS)
		export_check(state, options);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static char *export_help(int key, const char *text, void *input)
{
	char *list = NULL;
	size_t size;
	FILE *out;

	(void)input;
	if (key != ARGP_KEY_HELP_POST_DOC || !(out = open_memstream(&list, &size)))
		return (char *)text;
	fputs("Formats:\n", out);
	for (size_t i = 0; exporters[i]; i++)
		fprintf(out, "  %-10s %s\n", exporters[i]->name, exporters[i]->summary);
	fclose(out);
	return list;
}

static int export_write(const struct export_options *options, struct output *output,
			struct export_job job, struct error *err)
{
	AUTO(progress_bar_clear) struct progress_bar bar = { 0 };

	job.progress = &bar.progress;
	job.out = output->stream;
	job.out_name = output->name;
	/* A bar would run through output that goes to the terminal too. */
	if (!isatty(fileno(job.out)))
		progress_bar_start(&bar);
	return options->exporter->write(&job, err) ?: output_commit(output, err);
}

/* The analysis's warnings are about figures, which an export does not hold. */
static int export_analyze(const char *trace, struct analysis **analysis,
			  struct trace_reader **reader, struct error *err)
{
	AUTO(progress_bar_clear) struct progress_bar bar = { 0 };
	struct analysis_options options = { .progress = &bar.progress };
	struct warnings unused = { 0 };
	int rc;

	progress_bar_start(&bar);
	rc = analysis_open(analysis, trace, &options, &unused, err);
	return rc ? rc : analysis_reread(*analysis, reader, err);
}

static int export_run(int argc, char **argv)
{
	static const struct argp_option known[] = {
		{ "format", OPTION_FORMAT, "FORMAT", 0, "One of the formats below", 0 },
		{ "output", 'o', "FILE", 0, "Where to write; - is standard output", 0 },
		FORCE_OPTION,
		{ .doc = "For fio:", .group = 1 },
		{ "target", OPTION_TARGET, "DIR", 0, "Write the files that the log names under DIR",
		  0 },
		JSON_OPTION,
		{ 0 },
	};
	static const struct argp_child children[] = { { &trace_input_workload_argp },
						      { &variation_argp },
						      { 0 } };
	static const struct argp argp = {
		known,	  export_parse,
		"TRACE",  "Writes a trace in a format that other tools read.",
		children, .help_filter = export_help
	};
	AUTO(trace_reader_cleanup) struct trace_reader *reader = NULL;
	AUTO(analysis_cleanup) struct analysis *analysis = NULL;
	AUTO(trace_input_close) struct trace_input input = { 0 };
	AUTO(output_discard) struct output output = { 0 };
	struct export_options options = { &input };
	struct export_job job = { 0 };
	struct warnings warnings = { 0 };
	const struct trace_status *status;
	struct error err;

	argp_parse(&argp, argc, argv, 0, NULL, &options);
	if (destination_add_source(&options.output, input.trace, &err)) {
		error_set(&err, EINVAL,
			  "the output is the trace itself; name another file with -o");
		return command_fail(&err);
	}
	if (output_open_stream(&output, &options.output, &err))
		return command_fail(&err);
	if (options.exporter->iolog_version)
		return export_fio(&options, &output);
	if (options.exporter->needs_analysis
		    ? export_analyze(input.trace, &analysis, &job.reader, &err)
		    : trace_reader_open(&reader, input.trace, &err))
		return command_fail(&err);
	job.reader = job.reader ?: reader;
	job.analysis = analysis;
	if (export_write(&options, &output, job, &err))
		return command_fail(&err);
	status = trace_reader_status(job.reader);
	if (!status->complete)
		warnings_add(&warnings, "the trace is %s; exported the %s events before that",
			     status->damage, units_count((double)status->events).text);
	if (json_get(trace_reader_header(job.reader), "workload.generator"))
		warnings_add(&warnings, "a synthetic trace holds only a workload's settings, and "
					"no events; --format fio lists its operations");
	else if (json_get(trace_reader_header(job.reader), "workload.clone"))
		warnings_add(&warnings, "the trace was scaled, but its events are those of the "
					"capture, with that number of ranks");
	if (status->lost_events)
		warnings_add(&warnings, "the capture lost %s events",
			     units_count((double)status->lost_events).text);
	command_warn(&warnings);
	return EXIT_DONE;
}

const struct command command_export = { "export", "Write a trace for other tools", export_run };
