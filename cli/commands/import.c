/* traintrace import: turns other tools' logs into a trace. */
#include "exchange/import.h"

#include "../options/trace_output.h"
#include "../program/sheet.h"

enum {
	OPTION_FORMAT = OPTION_OWN,
	OPTION_DRIVES,
	OPTION_TIME_UNIT,
};

struct arguments {
	struct import_job job;
	struct trace_output output;
};

static const struct argp_option options[] = {
	{ "format", OPTION_FORMAT, "FORMAT", 0, "One of the formats below; detected by default",
	  0 },
	{ "drives", OPTION_DRIVES, "LIST", 0,
	  "Keep only these drives or volumes, such as hm_0,hm_1 or 7,20-29 or 259:0", 0 },
	{ "time-unit", OPTION_TIME_UNIT, "UNIT", 0,
	  "ns, us, ms or s: for an iolog, CSV or DFTracer log whose times are not in its format's "
	  "unit",
	  0 },
	{ 0 },
};

static error_t import_parse(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;
	struct error err;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->output;
		return 0;
	case OPTION_FORMAT:
		command_check_option(state, "--format",
				     importer_find(&arguments->job.importer, arg, &err), &err);
		return 0;
	case OPTION_DRIVES:
		if (arguments->job.drives || !*arg)
			argp_error(state, "give --drives once, with commas between the names");
		arguments->job.drives = arg;
		return 0;
	case OPTION_TIME_UNIT:
		command_check_option(
			state, "--time-unit",
			import_parse_time_unit(arg, &arguments->job.time_unit_ns, &err), &err);
		return 0;
	case ARGP_KEY_ARGS:
		arguments->job.paths = state->argv + state->next;
		arguments->job.path_count = state->argc - state->next;
		return 0;
	case ARGP_KEY_END:
		if (!arguments->job.path_count)
			argp_error(state, "name a file to import, or - for standard input");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static char *import_help(int key, const char *text, void *input)
{
	char *list = NULL;
	size_t size;
	FILE *out = key == ARGP_KEY_HELP_POST_DOC ? open_memstream(&list, &size) : NULL;

	(void)input;
	if (!out)
		return (char *)text;
	fputs("Formats, plain or in gzip or zstd:\n", out);
	for (const struct importer *const *each = importers; *each; each++)
		fprintf(out, "  %-10s %s\n", (*each)->name, (*each)->summary);
	fclose(out);
	return list;
}

static void render_layer(const char *label, json_object *io)
{
	bool moves = json_get_number(io, "read_ops") + json_get_number(io, "write_ops") > 0;

	if (moves)
		sheet_row(label, "%s read%s, %s; %s write%s, %s", SHEET_COUNT(io, "read_ops"),
			  SHEET_PLURAL(io, "read_ops"), SHEET_SIZE(io, "read_bytes"),
			  SHEET_COUNT(io, "write_ops"), SHEET_PLURAL(io, "write_ops"),
			  SHEET_SIZE(io, "write_bytes"));
	sheet_trims_and_flushes(moves ? "" : label, io);
}

static void render_drives(json_object *report)
{
	json_object *busiest = json_get(report, "busiest_drives");

	if (json_length(busiest) < 2)
		return;
	sheet_row("Drives", "%s; --drives keeps some. The busiest:", SHEET_COUNT(report, "drives"));
	for (size_t i = 0; i < json_length(busiest); i++) {
		json_object *drive = json_object_array_get_idx(busiest, i);

		sheet_row("", "%s, with %s request%s", json_get_text(drive, "name"),
			  SHEET_COUNT(drive, "requests"), SHEET_PLURAL(drive, "requests"));
	}
}

static void render(json_object *report)
{
	json_object *notes = json_get(report, "notes");

	sheet_line("Imported %s event%s (%s)", SHEET_COUNT(report, "events"),
		   SHEET_PLURAL(report, "events"), json_get_text(report, "format"));
	render_layer("File I/O", json_get(report, "file_io"));
	render_layer("Block I/O", json_get(report, "block_io"));
	render_drives(report);
	sheet_row("Skipped lines", "%s", SHEET_COUNT(report, "skipped_lines"));
	for (size_t i = 0; i < json_length(notes); i++)
		sheet_row(i ? "" : "Notes", "%s",
			  json_object_get_string(json_object_array_get_idx(notes, i)));
}

static int import_write(void *context, const struct trace_place *place, json_object *report,
			struct warnings *warnings, struct error *err)
{
	struct import_job *job = context;

	job->fd = place->fd;
	job->out_name = place->name;
	job->progress = place->progress;
	return import_run(job, report, warnings, err);
}

static int import_add_source(void *destination, const char *path, struct error *err)
{
	return destination_add_source(destination, path, err);
}

static int run(int argc, char **argv)
{
	static const struct argp_child children[] = { { &trace_output_argp }, { 0 } };
	static const struct argp argp = { options,
					  import_parse,
					  "FILE... -o TRACE",
					  "Turns the logs of other tools into a trace.",
					  children,
					  import_help };
	struct arguments arguments = { 0 };
	struct error err;

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	/* One name may stand for all of blktrace's per-CPU files. */
	if (import_visit_files(&arguments.job, import_add_source, &arguments.output.destination,
			       &err))
		return command_fail(&err);
	return trace_output_run(
		&arguments.output,
		&(struct trace_maker){ &arguments.job, .write = import_write, .render = render });
}

const struct command command_import = { "import", "Read another tool's log as a trace", run };
