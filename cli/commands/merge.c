/* traintrace merge: joins the traces of a job's hosts. */
#include "exchange/merge.h"

#include <math.h>
#include <string.h>

#include "../options/trace_output.h"
#include "../program/sheet.h"

enum {
	OPTION_SHARED = OPTION_OWN,
	OPTION_WALL_CLOCK,
};

struct arguments {
	struct merge_job job;
	struct trace_output output;
};

static const struct argp_option options[] = {
	{ "shared", OPTION_SHARED, "DIR", 0,
	  "All hosts see the same files under DIR, though it is on no known network file system; "
	  "may be repeated",
	  0 },
	{ "wall-clock", OPTION_WALL_CLOCK, NULL, 0,
	  "Align the traces by their wall clocks, and not by their steps", 0 },
	{ 0 },
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;
	struct merge_job *job = &arguments->job;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &arguments->output;
		return 0;
	case OPTION_SHARED:
		if (job->shared_count == MERGE_MAX_SHARED || !*arg)
			argp_error(state, "--shared takes a folder, at most %d times",
				   MERGE_MAX_SHARED);
		job->shared[job->shared_count++] = arg;
		return 0;
	case OPTION_WALL_CLOCK:
		job->by_wall_clock = true;
		return 0;
	case ARGP_KEY_ARGS:
		job->paths = state->argv + state->next;
		job->path_count = state->argc - state->next;
		return 0;
	case ARGP_KEY_END:
		if (!job->path_count || job->path_count > MERGE_MAX_INPUTS)
			argp_error(state, "name the traces to merge: one per host, at most %d",
				   MERGE_MAX_INPUTS);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static void render_input(json_object *input)
{
	const char *source = json_get_text(input, "offset_source");
	double ahead_s = json_get_number(input, "clock_ahead_s");
	double drift_ppm = json_get_number(input, "drift_ppm");

	sheet_row(json_get(input, "host_name") ? "Host" : "Trace", "%s%s%s: %s rank%s, from %s on",
		  json_get_text(input, "host_name") ?: "", json_get(input, "host_name") ? ", " : "",
		  json_get_text(input, "trace"), SHEET_COUNT(input, "ranks"),
		  SHEET_PLURAL(input, "ranks"), SHEET_TIME(input, "offset_s"));
	if (json_get(input, "common_steps"))
		sheet_row("", "aligned by the %s of %s steps, to within %s",
			  strcmp(source, "barriers") ? "ends" : "barriers",
			  SHEET_COUNT(input, "common_steps"), SHEET_TIME(input, "spread_s"));
	else if (strcmp(source, "reference") == 0)
		sheet_row("", "the others are aligned to its clock");
	else
		sheet_row("", "aligned by its %s",
			  strcmp(source, "start") ? "wall clock" : "start");
	if (!isnan(ahead_s))
		sheet_row("", "its wall clock was %s %s", units_time(fabs(ahead_s)).text,
			  ahead_s < 0 ? "behind" : "ahead");
	if (fabs(drift_ppm) > 0)
		sheet_row("", "its clock ran %.3g ppm %s", fabs(drift_ppm),
			  drift_ppm < 0 ? "fast" : "slow");
}

static void render(json_object *report)
{
	json_object *inputs = json_get(report, "inputs");

	sheet_line("Merged %s rank%s on %s host%s: %s events", SHEET_COUNT(report, "ranks"),
		   SHEET_PLURAL(report, "ranks"), SHEET_COUNT(report, "hosts"),
		   SHEET_PLURAL(report, "hosts"), SHEET_COUNT(report, "events"));
	for (size_t i = 0; i < json_length(inputs); i++)
		render_input(json_object_array_get_idx(inputs, i));
	sheet_row("Shared files", "%s", SHEET_COUNT(report, "shared_files"));
}

static int merge_write(void *context, const struct trace_place *place, json_object *report,
		       struct warnings *warnings, struct error *err)
{
	struct merge_job *job = context;

	job->fd = place->fd;
	job->out_name = place->name;
	job->progress = place->progress;
	return merge_run(job, report, warnings, err);
}

static int run(int argc, char **argv)
{
	static const struct argp_child children[] = { { &trace_output_argp }, { 0 } };
	static const struct argp argp = {
		options, parse, "TRACE... -o OUT",
		"Joins the traces of a job's hosts into one, and aligns their clocks.", children
	};
	struct arguments arguments = { 0 };

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	return trace_output_run(&arguments.output,
				&(struct trace_maker){ &arguments.job, arguments.job.paths,
						       arguments.job.path_count, merge_write,
						       render });
}

const struct command command_merge = { "merge", "Join the traces of a job's hosts", run };
