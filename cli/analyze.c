/* traintrace analyze: describes a trace. */
#include "command.h"
#include "sheet.h"
#include "subject.h"

enum {
	OPTION_STEP_TIME = OPTION_OWN,
	OPTION_CHARTS,
};

struct arguments {
	struct subject *subject;
	bool json, charts;
};

static const struct argp_option options[] = {
	{ "step-time", OPTION_STEP_TIME, "TIME", 0,
	  "A step's compute time, where the trace does not show it", 0 },
	JSON_OPTION,
	{ "charts", OPTION_CHARTS, NULL, 0, "With --json: add the timeline and the histograms", 0 },
	{ 0 },
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = arguments->subject;
	else if (key == OPTION_STEP_TIME)
		arguments->subject->options.step_ns = option_time(state, "--step-time", arg);
	else if (key == OPTION_JSON)
		arguments->json = true;
	else if (key == OPTION_CHARTS)
		arguments->charts = true;
	else if (key == ARGP_KEY_END && arguments->charts && !arguments->json)
		argp_error(state, "--charts adds to the JSON report, so give --json too");
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static void render_steps(json_object *report)
{
	json_object *workload = json_get(report, "workload");
	const char *accelerator = json_get_text(report, "accelerator_type");

	sheet_line("Utilization as captured: %s%s%s", SHEET_PCT(report, "utilization_pct"),
		   accelerator ? " on " : "", accelerator ? accelerator : "");
	sheet_line("%s", "");
	sheet_row("Job", "%s rank%s, %s step%s in %s epoch%s (from %s)",
		  SHEET_COUNT(workload, "ranks"), SHEET_PLURAL(workload, "ranks"),
		  SHEET_COUNT(workload, "steps"), SHEET_PLURAL(workload, "steps"),
		  SHEET_COUNT(workload, "epochs"), SHEET_PLURAL(workload, "epochs"),
		  json_get_text(workload, "step_source"));
	sheet_row("Loader", "%s worker%s a rank, prefetch %s",
		  SHEET_COUNT(workload, "workers_per_rank"),
		  SHEET_PLURAL(workload, "workers_per_rank"),
		  SHEET_COUNT(workload, "prefetch_batches"));
	sheet_row("Data set", "%s%s file%s, %s",
		  json_get_bool(workload, "whole_epoch") ? "" : "at least ",
		  SHEET_COUNT(workload, "dataset_files"), SHEET_PLURAL(workload, "dataset_files"),
		  SHEET_SIZE(workload, "dataset_bytes"));
	if (json_get(workload, "batch_size"))
		sheet_row("Batch", "%s sample%s, %s", SHEET_COUNT(workload, "batch_size"),
			  SHEET_PLURAL(workload, "batch_size"),
			  SHEET_SIZE(report, "step_bytes.mean"));
	else
		sheet_row("Batch", "%s; the I/O does not show its samples, so give --batch-size",
			  SHEET_SIZE(report, "step_bytes.mean"));
	sheet_distribution("Sample size", json_get(report, "sample_bytes"), units_size);
	sheet_distribution("Compute time", json_get(report, "step_compute_s"), units_time);
	sheet_distribution("Step period", json_get(report, "step_period_s"), units_time);
	if (json_get_number(report, "checkpoints.count") > 0)
		sheet_row("Checkpoints", "%s, %s in all", SHEET_COUNT(report, "checkpoints.count"),
			  SHEET_SIZE(report, "checkpoints.bytes"));
	else
		sheet_row("Checkpoints", "none in the trace");
}

static void render_layer(const char *label, json_object *layer)
{
	sheet_row(label, "%s in %s read%s, %s in %s write%s", SHEET_SIZE(layer, "read_bytes"),
		  SHEET_COUNT(layer, "read_ops"), SHEET_PLURAL(layer, "read_ops"),
		  SHEET_SIZE(layer, "write_bytes"), SHEET_COUNT(layer, "write_ops"),
		  SHEET_PLURAL(layer, "write_ops"));
}

static void render(json_object *report)
{
	json_object *depth = json_get(report, "queue_depth");

	if (json_get(report, "workload.steps"))
		render_steps(report);
	else
		sheet_line("I/O statistics only: no steps found");
	sheet_line("%s", "");
	render_layer("File I/O", json_get(report, "file_io"));
	render_layer("Block I/O", json_get(report, "block_io"));
	if (depth)
		sheet_row("Queue depth", "mean %s (Little's law: %s), p99 %s, most %s",
			  SHEET_NUMBER(depth, "mean"), SHEET_NUMBER(depth, "littles_law"),
			  SHEET_COUNT(depth, "p99"), SHEET_COUNT(depth, "max"));
	sheet_row("Trace", "%s events in %s, %s lost%s", SHEET_COUNT(report, "events"),
		  SHEET_TIME(report, "duration_s"), SHEET_COUNT(report, "lost_events"),
		  json_get_bool(report, "complete") ? "" : "; NOT COMPLETE");
}

static int run(int argc, char **argv)
{
	static const struct argp_child children[] = { { &subject_argp }, { 0 } };
	static const struct argp argp = {
		options, parse, "TRACE",
		"Describes a trace: the job's steps, its data set and its I/O.", children
	};
	AUTO(subject_close) struct subject subject = { 0 };
	AUTO_JSON json_object *report = json_object_new_object();
	struct arguments arguments = { &subject };
	struct error err;

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	if (subject_open(&subject, false, &err))
		return subject_fail(&subject, &err);
	analysis_write(subject.analysis, report);
	if (arguments.charts)
		analysis_write_charts(subject.analysis, json_set_object(report, "charts"));
	if (arguments.json && !json_get(report, "workload.steps"))
		warnings_add(&subject.warnings, "no steps found");
	return command_report(report, &subject.warnings, arguments.json, render);
}

const struct command command_analyze = { "analyze", "Describe a trace: steps, data set and I/O",
					 run };
