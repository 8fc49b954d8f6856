/* traintrace prepare: writes a trace's data set on a target ahead of a replay. */
#include "../options/target_choice.h"
#include "../options/trace_input.h"
#include "../options/variation.h"
#include "../program/command.h"
#include "../program/sheet.h"
#include "../text/dry_run.h"
#include "../text/target_text.h"
#include "replay/replay.h"

enum {
	OPTION_STEP_TIME = OPTION_OWN,
	OPTION_DRY_RUN,
};

struct arguments {
	struct trace_input *input;
	struct target_choice target;
	struct variation variation;
	bool json, dry;
};

static const struct argp_option options[] = {
	{ "step-time", OPTION_STEP_TIME, "TIME", 0,
	  "For a trace that shows no steps: the --step-time that replay will be given", 0 },
	DRY_RUN_OPTION(OPTION_DRY_RUN),
	JSON_OPTION,
	{ 0 },
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = arguments->input;
		state->child_inputs[1] = &arguments->target;
		state->child_inputs[2] = &arguments->variation;
		break;
	case OPTION_STEP_TIME:
		arguments->input->options.step_ns = option_time(state, "--step-time", arg);
		break;
	case OPTION_DRY_RUN:
		arguments->dry = dry_run_accept(state);
		break;
	case OPTION_JSON:
		arguments->json = true;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static void render(json_object *report)
{
	if (json_get(report, "raw")) {
		sheet_line("The device is ready.");
	} else if (json_get(report, "folder")) {
		sheet_line("The data set is ready in %s", json_get_text(report, "folder"));
		sheet_row("Holds", "%s file%s, %s", SHEET_COUNT(report, "files"),
			  SHEET_PLURAL(report, "files"), SHEET_SIZE(report, "bytes"));
	} else {
		sheet_line("This target needs no data set.");
		return;
	}
	sheet_row("Written now", "%s", SHEET_SIZE(report, "written_bytes"));
	if (json_get(report, "evaluation_data_set.folder"))
		sheet_row("Evaluation", "%s more, in %s",
			  SHEET_SIZE(report, "evaluation_data_set.bytes"),
			  json_get_text(report, "evaluation_data_set.folder"));
	target_text(report);
}

static int report_plan(const struct arguments *arguments, struct target *target,
		       json_object *report)
{
	struct trace_input *input = arguments->input;
	struct error err;
	struct write_plan plan, more = { 0 };

	if (replay_check(input->workload, &err) ||
	    variation_open_evaluation(input, &arguments->variation, &err) ||
	    target_plan(target, input->workload, &plan, &err) ||
	    (input->evaluation && target_plan(target, input->evaluation, &more, &err)))
		return trace_input_fail(input, &err);
	plan.files += more.files;
	plan.bytes += more.bytes;
	plan.missing_bytes += more.missing_bytes;
	if (plan.fits && more.missing_bytes > 0 && plan.missing_bytes > plan.room_bytes) {
		plan.fits = false;
		error_set(&plan.refusal, ENOSPC,
			  "there is space for the training's data set, but not for the "
			  "evaluation's beside it; give --dataset-size");
	}
	dry_run_write(&plan, target, (double)arguments->target.options.settle_ns / 1e9, report);
	return dry_run_report(report, &input->warnings, arguments->json);
}

static int run(int argc, char **argv)
{
	static const struct argp_child children[] = {
		{ &trace_input_workload_argp }, { &target_choice_argp }, { &variation_argp }, { 0 }
	};
	static const struct argp argp = {
		options, parse, "TRACE --target TARGET",
		"Writes the data set that a replay of the trace will read.", children
	};
	AUTO(trace_input_close) struct trace_input input = { 0 };
	AUTO(target_cleanup) struct target *target = NULL;
	AUTO_JSON json_object *report = json_object_new_object();
	struct arguments arguments = { &input };
	struct preparation preparation;
	struct error err;
	int status;

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	status = target_choice_open(&arguments.target, &target);
	if (status)
		return status;
	if (target_kind(target) == TARGET_DEVICE && !arguments.target.options.allow_writes) {
		error_set(&err, EPERM, "preparing overwrites %s, so it needs --allow-writes",
			  arguments.target.text);
		return command_fail(&err);
	}
	target_choice_level(target, &input.options);
	signals_catch();
	if (trace_input_open(&input, true, &err))
		return trace_input_fail(&input, &err);
	status = variation_apply(&input, arguments.variation,
				 &(struct replay_settings){ COMPUTE_AS_CAPTURED }, report);
	if (status)
		return status;
	if (arguments.dry)
		return report_plan(&arguments, target, report);
	if (replay_check(input.workload, &err) ||
	    variation_open_evaluation(&input, &arguments.variation, &err) ||
	    target_prepare(target, input.workload, &input.bar.progress, &preparation, &err))
		return trace_input_fail(&input, &err);
	preparation_write(&preparation, report);
	json_set(report, "target", target_describe(target));
	target_write(target, 1, report);
	if (replay_prepare_evaluation(input.evaluation, target, &input.bar.progress, report, &err))
		return trace_input_fail(&input, &err);
	progress_bar_clear(&input.bar);
	warnings_append(&input.warnings, target_warnings(target));
	return command_report(report, &input.warnings, arguments.json, render);
}

const struct command command_prepare = { "prepare", "Write a trace's data set on a target", run };
