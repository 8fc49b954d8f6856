/* traintrace replay: runs a trace's job on a target, and reports utilization. */
#include "replay/replay.h"

#include "base/units.h"
#include "command.h"
#include "replay_text.h"
#include "subject.h"
#include "target_choice.h"

enum {
	OPTION_CAPTURED_ON = OPTION_OWN,
	OPTION_LIKE,
	OPTION_SPEEDUP,
	OPTION_STEP_TIME,
};

struct arguments {
	struct subject *subject;
	struct target_choice target;
	struct compute_choice compute;
	bool json;
};

static const struct argp_option options[] = {
	{ "accelerator-type", 'g', "TYPE", 0,
	  "Scale compute time to this accelerator: a100, h100...", 0 },
	{ "captured-on", OPTION_CAPTURED_ON, "TYPE", 0, "The accelerator that the job ran on", 0 },
	{ "like", OPTION_LIKE, "WORKLOAD", 0,
	  "Scale as this workload does, such as unet3d, and not by the median", 0 },
	{ "speedup", OPTION_SPEEDUP, "X", 0, "Divide compute time by X", 0 },
	{ "step-time", OPTION_STEP_TIME, "TIME", 0, "Compute for this long in each step", 0 },
	JSON_OPTION,
	{ 0 },
};

static void check_arguments(const struct argp_state *state, const struct arguments *arguments)
{
	if (arguments->compute.step_ns && arguments->compute.speedup > 0)
		argp_error(state, "--speedup and --step-time both set the compute time; give one");
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;
	struct compute_choice *compute = &arguments->compute;
	struct error err;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = arguments->subject;
		state->child_inputs[1] = &arguments->target;
		break;
	case 'g':
		command_check_option(state, "-g", accelerator_check(arg, &err), &err);
		compute->accelerator = arg;
		break;
	case OPTION_CAPTURED_ON:
		command_check_option(state, "--captured-on", accelerator_check(arg, &err), &err);
		compute->captured_on = arg;
		break;
	case OPTION_LIKE:
		command_check_option(state, "--like", accelerator_check_workload(arg, &err), &err);
		compute->like = arg;
		break;
	case OPTION_SPEEDUP:
		command_check_option(state, "--speedup",
				     units_parse_number(arg, &compute->speedup, &err), &err);
		if (compute->speedup < 1e-6 || compute->speedup > 1e6)
			argp_error(state, "--speedup must be from 0.000001 to 1000000");
		break;
	case OPTION_STEP_TIME:
		compute->step_ns = option_time(state, "--step-time", arg);
		break;
	case OPTION_JSON:
		arguments->json = true;
		break;
	case ARGP_KEY_END:
		check_arguments(state, arguments);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static int run(int argc, char **argv)
{
	static const struct argp_child children[] = { { &subject_workload_argp },
						      { &target_choice_argp },
						      { 0 } };
	static const struct argp argp = {
		options, parse, "TRACE --target TARGET",
		"Runs the traced job's input pipeline again on a target, and reports how busy the "
		"accelerators would stay.",
		children
	};
	AUTO(subject_close) struct subject subject = { 0 };
	AUTO(target_cleanup) struct target *target = NULL;
	AUTO_JSON json_object *report = json_object_new_object();
	struct arguments arguments = { &subject };
	struct replay_settings settings = { .progress = &subject.meter.progress };
	struct error err;
	int status;

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	status = target_choice_open(&arguments.target, &target);
	if (status)
		return status;
	target_choice_level(target, &subject.options);
	command_catch_signals();
	if (subject_open(&subject, true, &err) ||
	    accelerator_scale(&arguments.compute, analysis_accelerator(subject.analysis),
			      &settings.compute, &err))
		return subject_fail(&subject, &err);
	analysis_doubt(subject.analysis, &settings.doubts);
	if (replay_run(subject.workload, target, &settings, report, &subject.warnings, &err))
		return subject_fail(&subject, &err);
	meter_clear(&subject.meter);
	analysis_write_state(subject.analysis, report);
	status = command_report(report, &subject.warnings, arguments.json, replay_text);
	return stop_requested ? EXIT_FAILED : status;
}

const struct command command_replay = { "replay",
					"Replay a trace on a target, and report utilization", run };
