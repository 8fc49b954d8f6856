/* traintrace replay: runs a trace's job on a target, and reports utilization. */
#include <math.h>

#include "../html/replay_page.h"
#include "../options/replay_options.h"
#include "../options/target_choice.h"
#include "../options/variation.h"
#include "../program/command.h"
#include "../text/replay_text.h"
#include "base/units.h"

enum {
	OPTION_REQUIRE = OPTION_OWN,
};

struct arguments {
	struct trace_input *input;
	struct target_choice target;
	struct variation variation;
	struct replay_choice choice;
	struct destination html;
	double required_pct; /* NAN for none */
	bool json;
};

static const struct argp_option options[] = {
	{ "require", OPTION_REQUIRE, "PCT", 0,
	  "Exit with 3 if utilization may be below PCT, or the result is not valid", 0 },
	JSON_OPTION,
	{ 0 },
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;
	struct error err;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = arguments->input;
		state->child_inputs[1] = &arguments->target;
		state->child_inputs[2] = &arguments->choice;
		state->child_inputs[3] = &arguments->variation;
		state->child_inputs[4] = &arguments->html;
		break;
	case OPTION_REQUIRE:
		command_check_option(state, "--require",
				     units_parse_percent(arg, &arguments->required_pct, &err),
				     &err);
		break;
	case OPTION_JSON:
		arguments->json = true;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static int report_result(const struct arguments *arguments, json_object *result)
{
	struct trace_input *input = arguments->input;
	int status = command_report(result, &input->warnings, arguments->json, replay_text);

	if (arguments->html.path)
		status = replay_page_write(&arguments->html, input, result) ?: status;
	if (status || json_get(result, "error"))
		return EXIT_FAILED;
	return isnan(arguments->required_pct) || json_get_bool(result, "passed") ? EXIT_DONE
										 : EXIT_BELOW;
}

static int run(int argc, char **argv)
{
	static const struct argp_child children[] = { { &trace_input_workload_argp },
						      { &target_choice_argp },
						      { &replay_choice_argp },
						      { &variation_argp },
						      { &html_argp },
						      { 0 } };
	static const struct argp argp = {
		options, parse, "TRACE --target TARGET",
		"Runs the traced job's input pipeline again on a target, and reports how busy the "
		"accelerators would stay.",
		children
	};
	AUTO(trace_input_close) struct trace_input input = { 0 };
	AUTO(target_cleanup) struct target *target = NULL;
	AUTO_JSON json_object *report = json_object_new_object();
	AUTO_JSON json_object *words = replay_arguments(argc, argv);
	struct arguments arguments = { &input, .required_pct = NAN };
	struct replay_settings *settings = &arguments.choice.settings;
	struct basis basis;
	struct error err;
	int status;

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	status = target_choice_open(&arguments.target, &target);
	if (status)
		return status;
	target_choice_level(target, &input.options);
	signals_catch();
	if (html_check(&arguments.html, &input.trace, 1, &err) ||
	    replay_choice_open(&arguments.choice, &input, &err))
		return trace_input_fail(&input, &err);
	if (!isnan(arguments.required_pct) && !workload_trains(input.workload)) {
		error_set(&err, EINVAL,
			  "--require needs training steps at --pace closed, and this replay%s%s, "
			  "which gives no utilization",
			  input.workload->lone_checkpoint_bytes ? " has only checkpoints"
								: "'s pace is ",
			  input.workload->lone_checkpoint_bytes ? ""
								: pace_names[input.workload->pace]);
		trace_input_fail(&input, &err);
		return EXIT_USAGE;
	}
	basis = (struct basis){ input.workload, arguments.variation,
				analysis_has_whole_epoch(input.analysis) };
	settings->basis = &basis;
	status = variation_apply(&input, arguments.variation, settings, report);
	if (status)
		return status;
	if (!isnan(arguments.required_pct))
		settings->compute.floor_pct = arguments.required_pct;
	if (variation_open_evaluation(&input, &arguments.variation, &err) ||
	    replay_run(input.workload, target, settings, report, &input.warnings, &err))
		return trace_input_fail(&input, &err);
	replay_evaluate(input.workload, input.evaluation, target, settings, report,
			&input.warnings);
	progress_bar_clear(&input.bar);
	replay_write_origin(&input, &arguments.choice, words, report);
	trace_input_withhold(&input, report);
	return report_result(&arguments, report);
}

const struct command command_replay = { "replay",
					"Replay a trace on a target, and report utilization", run };
