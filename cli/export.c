/* traintrace export: writes a trace in another tool's format. */
#include "exchange/export.h"

#include <string.h>

#include "base/units.h"
#include "command.h"
#include "meter.h"
#include "output.h"

enum {
	OPTION_FORMAT = OPTION_OWN
};

struct export_options {
	const char *trace, *output;
	const struct exporter *exporter;
	bool force;
};

static error_t export_parse(int key, char *arg, struct argp_state *state)
{
	struct export_options *options = state->input;
	struct error err;

	if (key == OPTION_FORMAT)
		command_check_option(state, "--format",
				     exporter_find(&options->exporter, arg, &err), &err);
	else if (key == 'o')
		options->output = arg;
	else if (key == OPTION_FORCE)
		options->force = true;
	else if (key == ARGP_KEY_SUCCESS && !options->exporter)
		argp_error(state, "name a format, such as --format %s", exporters[0]->name);
	else if (key == ARGP_KEY_SUCCESS && !options->output)
		argp_error(state, "name the output with -o FILE, or -o - for standard output");
	else
		return command_parse_trace(key, arg, state, &options->trace);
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

static int export_write(const struct export_options *options, struct export_job job,
			struct error *err)
{
	AUTO(output_discard) struct output output = { 0 };
	AUTO(meter_clear) struct meter meter = { 0 };
	AUTO_FD int fd = output_open(&output, options->output, options->force, err);
	char buffer[128 * KIB];
	int rc;

	if (fd < 0)
		return fd;
	job.progress = &meter.progress;
	job.out_name = strcmp(options->output, "-") == 0 ? "standard output" : options->output;
	/* A bar would run through output that goes to the terminal too. */
	if (!isatty(fd))
		meter_start(&meter);
	job.out = fdopen(fd, "w");
	if (!job.out)
		return fail(err, errno, "cannot write %s: %m", job.out_name);
	take_fd(&fd);
	setvbuf(job.out, buffer, _IOFBF, sizeof(buffer));
	rc = options->exporter->write(&job, err);
	if (!rc && ferror(job.out))
		rc = fail(err, errno, "cannot write %s: %m", job.out_name);
	if (fclose(job.out) && !rc)
		rc = fail(err, errno, "cannot write %s: %m", job.out_name);
	return rc ? rc : output_commit(&output, err);
}

/* The analysis's warnings are about figures, which an export does not hold. */
static int export_analyze(const char *trace, struct analysis **analysis,
			  struct trace_reader **reader, struct error *err)
{
	AUTO(meter_clear) struct meter meter = { 0 };
	struct analysis_options options = { .progress = &meter.progress };
	struct warnings unused = { 0 };
	int rc;

	meter_start(&meter);
	rc = analysis_open(analysis, trace, &options, &unused, err);
	return rc ? rc : analysis_reread(*analysis, reader, err);
}

static int export_run(int argc, char **argv)
{
	static const struct argp_option known[] = {
		{ "format", OPTION_FORMAT, "FORMAT", 0, "One of the formats below", 0 },
		{ "output", 'o', "FILE", 0, "Where to write; - is standard output", 0 },
		FORCE_OPTION,
		{ 0 },
	};
	static const struct argp argp = { known, export_parse, "TRACE",
					  "Writes a trace in a format that other tools read.",
					  .help_filter = export_help };
	AUTO(trace_reader_cleanup) struct trace_reader *reader = NULL;
	AUTO(analysis_cleanup) struct analysis *analysis = NULL;
	struct export_options options = { 0 };
	struct export_job job = { 0 };
	struct warnings warnings = { 0 };
	const struct trace_status *status;
	struct error err;

	argp_parse(&argp, argc, argv, 0, NULL, &options);
	if (output_is_input(options.output, options.trace)) {
		error_set(&err, EINVAL,
			  "the output is the trace itself; name another file with -o");
		return command_fail(&err);
	}
	if (options.exporter->needs_analysis
		    ? export_analyze(options.trace, &analysis, &job.reader, &err)
		    : trace_reader_open(&reader, options.trace, &err))
		return command_fail(&err);
	job.reader = job.reader ?: reader;
	job.analysis = analysis;
	command_catch_signals();
	if (export_write(&options, job, &err))
		return command_fail(&err);
	status = trace_reader_status(job.reader);
	if (!status->complete)
		warnings_add(&warnings, "the trace is %s; exported the %s events before that",
			     status->damage, units_count((double)status->events).text);
	if (json_get(trace_reader_header(job.reader), "workload.generator"))
		warnings_add(&warnings, "a synthetic trace declares its workload and holds no "
					"events; --format fio lists its operations");
	if (status->lost_events)
		warnings_add(&warnings, "the capture lost %s events",
			     units_count((double)status->lost_events).text);
	command_warn(&warnings);
	return EXIT_DONE;
}

const struct command command_export = { "export", "Write a trace for other tools", export_run };
