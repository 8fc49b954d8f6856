/* traintrace needs: finds the least that a drive must do for a job. */
#include "replay/needs.h"

#include <string.h>

#include "../options/replay_options.h"
#include "../options/variation.h"
#include "../program/command.h"
#include "../text/needs_text.h"
#include "base/units.h"

enum {
	OPTION_FLOOR = OPTION_OWN,
};

struct arguments {
	struct trace_input *input;
	struct replay_choice choice;
	struct variation variation;
	const char *drive;
	double floor_pct; /* 0 for the workload's */
	bool json;
};

static const struct argp_option options[] = {
	{ "floor", OPTION_FLOOR, "PCT", 0,
	  "The lowest utilization that passes; by default 90, or the workload's own", 0 },
	{ "target", OPTION_TARGET, "MODEL", 0,
	  "Also count how many drives of this model are needed, such as "
	  "sim:bandwidth=6.8GB/s,iops=1M,latency=80us",
	  0 },
	JSON_OPTION,
	{ 0 },
};

static void check_drive(const struct argp_state *state, const char *text)
{
	AUTO(target_cleanup) struct target *target = NULL;
	struct error err;

	command_check_option(state, "--target", target_open(&target, text, &err), &err);
	if (target_kind(target) != TARGET_SIM)
		argp_error(state, "--target takes a modelled drive, such as sim:bandwidth=6.8GB/s; "
				  "test a real one with sweep");
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;
	void *inputs[] = { arguments->input, &arguments->choice, &arguments->variation };
	struct error err;

	if (key == ARGP_KEY_INIT) {
		memcpy(state->child_inputs, inputs, sizeof(inputs));
	} else if (key == OPTION_FLOOR) {
		command_check_option(state, "--floor",
				     units_parse_percent(arg, &arguments->floor_pct, &err), &err);
		if (arguments->floor_pct == 0)
			argp_error(state, "any drive stays above a floor of 0; give a higher one");
	} else if (key == OPTION_TARGET) {
		check_drive(state, arg);
		arguments->drive = arg;
	} else if (key == OPTION_JSON) {
		arguments->json = true;
	} else {
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static int run(int argc, char **argv)
{
	static const struct argp_child children[] = {
		{ &trace_input_argp }, { &replay_choice_argp }, { &variation_argp }, { 0 }
	};
	static const struct argp argp = {
		options, parse, "TRACE",
		"Finds the least bandwidth and IOPS, and the greatest latency, at which a modelled "
		"drive keeps the accelerators at or above the floor.",
		children
	};
	AUTO(trace_input_close) struct trace_input input = { .options.pace_given = true };
	AUTO_JSON json_object *report = json_object_new_object();
	AUTO_JSON json_object *words = replay_arguments(argc, argv);
	json_object *perfect = json_set_object(report, "perfect");
	struct arguments arguments = { &input };
	struct replay_settings *settings = &arguments.choice.settings;
	struct error err;
	int status;

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	if (replay_choice_open(&arguments.choice, &input, &err))
		return trace_input_fail(&input, &err);
	if (trace_input_lacks_steps(&input))
		return EXIT_USAGE;
	if (arguments.floor_pct > 0)
		settings->compute.floor_pct = arguments.floor_pct;
	status = variation_apply(&input, arguments.variation, settings, perfect);
	if (status)
		return status;
	if (variation_open_evaluation(&input, &arguments.variation, &err) ||
	    needs_find(
		    &(struct needs){ input.workload, input.evaluation, settings, arguments.drive },
		    report, &input.warnings, &err))
		return trace_input_fail(&input, &err);
	progress_bar_clear(&input.bar);
	replay_write_origin(&input, &arguments.choice, words, perfect);
	json_set_text(report, "trace", trace_input_name(&input));
	trace_input_withhold(&input, report);
	return command_report(report, &input.warnings, arguments.json, needs_text);
}

const struct command command_needs = { "needs",
				       "Find the bandwidth, IOPS and latency that a job needs",
				       run };
