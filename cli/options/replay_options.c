/* Parses the options that replay and the commands built on it share. */
#include "replay_options.h"

#include <ctype.h>
#include <string.h>

#include "../program/command.h"
#include "base/units.h"
#include "exchange/anonymize.h"

#define MAX_RUNS 1000

enum {
	OPTION_CAPTURED_ON = OPTION_OWN + 0x400,
	OPTION_LIKE,
	OPTION_SPEEDUP,
	OPTION_STEP_TIME,
	OPTION_CACHE,
	OPTION_MEMORY,
	OPTION_ENGINE,
	OPTION_LOOPS,
	OPTION_RUNS,
	OPTION_DURATION,
	OPTION_METRIC,
};

const char *const engine_names[] = { "auto", "io_uring", "threads", NULL };

static const struct argp_option compute_options[] = {
	{ "accelerator-type", 'g', "TYPE", 0,
	  "Scale compute time to this accelerator: a100, h100...", 0 },
	{ "captured-on", OPTION_CAPTURED_ON, "TYPE", 0, "The accelerator that the job ran on", 0 },
	{ "like", OPTION_LIKE, "WORKLOAD", 0,
	  "Use this workload's published speedup between accelerators, such as unet3d's; by "
	  "default the median",
	  0 },
	{ "speedup", OPTION_SPEEDUP, "X", 0, "Divide compute time by X", 0 },
	{ "step-time", OPTION_STEP_TIME, "TIME", 0,
	  "The compute time per step; a trace that shows no steps is divided into steps of this "
	  "length",
	  0 },
	{ 0 },
};

/* `capture -g` takes any word. With a compute time of its own, that is only a label. */
static void compute_check_name(const struct argp_state *state, const char *option, const char *name)
{
	const struct compute_choice *compute = state->input;
	size_t length = name ? strlen(name) : 0;
	bool is_word = length && length < sizeof(((struct compute_scale *)0)->accelerator);
	struct error err;

	for (size_t i = 0; i < length; i++)
		is_word &= isalnum((unsigned char)name[i]) != 0;
	if (name && !(is_word && (compute->step_ns || compute->speedup > 0)) &&
	    accelerator_check(name, &err))
		argp_error(state,
			   "%s: %s. For another accelerator, give a short name of letters and "
			   "digits, with --speedup or --step-time",
			   option, err.message);
}

static error_t compute_parse(int key, char *arg, struct argp_state *state)
{
	struct compute_choice *compute = state->input;
	struct error err;

	switch (key) {
	case 'g':
		compute->accelerator = arg;
		break;
	case OPTION_CAPTURED_ON:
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
	case ARGP_KEY_END:
		if (compute->step_ns && compute->speedup > 0)
			argp_error(state,
				   "--speedup and --step-time both set the compute time; give one");
		compute_check_name(state, "-g", compute->accelerator);
		compute_check_name(state, "--captured-on", compute->captured_on);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp_option run_options[] = {
	{ "cache", OPTION_CACHE, "MODE", 0,
	  "cold: every epoch comes from the drive (the default); warm: the page cache is left "
	  "alone; direct: O_DIRECT",
	  0 },
	{ "memory", OPTION_MEMORY, "SIZE", 0,
	  "Replay as if the job had a page cache of SIZE, which later epochs can hit", 0 },
	{ "engine", OPTION_ENGINE, "NAME", 0, "How to issue I/O: auto, io_uring or threads", 0 },
	{ "loops", OPTION_LOOPS, "N", 0,
	  "The threads that schedule the I/O; by default one per core", 0 },
	{ "runs", OPTION_RUNS, "N", 0, "Run N times, and give the mean and the spread", 0 },
	{ "duration", OPTION_DURATION, "TIME", 0, "Run for this long, repeating the trace", 0 },
	{ "metric", OPTION_METRIC, "NAME", 0,
	  "Which utilization to compare with the floor: sustained or mlperf", 0 },
	{ 0 },
};

static error_t run_parse(int key, char *arg, struct argp_state *state)
{
	struct replay_choice *choice = state->input;
	struct replay_settings *settings = &choice->settings;
	unsigned engine;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &choice->compute;
		break;
	case OPTION_CACHE:
		settings->cache = option_choice(state, "--cache", arg, cache_names);
		break;
	case OPTION_MEMORY:
		settings->memory_bytes = option_size(state, "--memory", arg);
		break;
	case ARGP_KEY_END:
		if (settings->memory_bytes && settings->cache != CACHE_COLD)
			argp_error(state,
				   "--memory and --cache %s both say what is cached; give one",
				   cache_names[settings->cache]);
		break;
	case OPTION_ENGINE:
		engine = option_choice(state, "--engine", arg, engine_names);
		settings->engine = engine ? engine_names[engine] : NULL;
		break;
	case OPTION_LOOPS:
		settings->loops = option_count(state, "--loops", arg, REPLAY_MAX_LOOPS);
		break;
	case OPTION_RUNS:
		settings->runs = option_count(state, "--runs", arg, MAX_RUNS);
		break;
	case OPTION_DURATION:
		settings->duration_ns = option_time(state, "--duration", arg);
		break;
	case OPTION_METRIC:
		settings->metric = option_choice(state, "--metric", arg, metric_names);
		choice->metric_given = true;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

const struct argp compute_choice_argp = { compute_options, compute_parse };
static const struct argp_child children[] = { { &compute_choice_argp }, { 0 } };
const struct argp replay_choice_argp = { run_options, run_parse, .children = children };

static double captured_figure(const struct analysis *analysis, const char *key)
{
	AUTO_JSON json_object *captured = json_object_new_object();

	analysis_write_captured(analysis, captured);
	return json_get_number(captured, key);
}

static int choice_check_model(struct replay_choice *choice, const struct analysis *analysis,
			      const struct workload *workload, struct error *err)
{
	choice->captured_pct = captured_figure(analysis, "utilization_pct");
	return replay_check_model(workload, &choice->model, &choice->settings.not_valid, err);
}

/*
 * The model is checked with the job's own compute times and file calls. There is nothing to check
 * if the trace has steps only by --step-time.
 */
static int choice_check_as_captured(struct replay_choice *choice, struct trace_input *input,
				    struct error *err)
{
	AUTO(analysis_cleanup) struct analysis *plain = NULL;
	AUTO(workload_cleanup) struct workload *workload = NULL;
	int rc = analysis_open_as_captured(&plain, input->analysis, input->options, err);

	progress_bar_clear(&input->bar);
	choice->captured_pct = NAN;
	choice->model = REPLAY_NO_MODEL;
	if (!rc && captured_figure(plain, "steps") == captured_figure(input->analysis, "steps"))
		rc = analysis_workload(plain, &workload, err)
			     ?: choice_check_model(choice, plain, workload, err);
	return rc == -ENODATA ? 0 : rc;
}

int replay_choice_open(struct replay_choice *choice, struct trace_input *input, struct error *err)
{
	int rc;

	input->options.step_ns = choice->compute.step_ns;
	rc = trace_input_open(input, true, err);
	if (rc)
		return rc;
	choice->settings.progress = &input->bar.progress;
	analysis_check_validity(input->analysis, &choice->settings.not_valid);
	if (!choice->metric_given && analysis_is_synthetic(input->analysis))
		choice->settings.metric = METRIC_MLPERF;
	rc = analysis_scale(input->analysis, choice->compute, &choice->settings.compute, err);
	if (!rc && analysis_differs_from_capture(input->analysis))
		return choice_check_as_captured(choice, input, err);
	rc = rc ?: choice_check_model(choice, input->analysis, input->workload, err);
	/* Steps that were timed by --step-time say nothing of the job's own utilization. */
	if (choice->compute.step_ns)
		choice->captured_pct = NAN;
	return rc;
}

json_object *replay_arguments(int argc, char **argv)
{
	json_object *words = json_object_new_array();

	for (int i = 1; i < argc; i++)
		json_set_text(words, NULL, argv[i]);
	return words;
}

void replay_write_origin(const struct trace_input *input, const struct replay_choice *choice,
			 json_object *arguments, json_object *result)
{
	json_set_text(result, "workload_name", trace_input_name(input));
	analysis_write_state(input->analysis, result);
	analysis_write_captured(input->analysis, json_set_object(result, "captured"));
	json_set_number(json_get(result, "captured"), "utilization_pct", choice->captured_pct);
	replay_write_model(&choice->model, json_get(result, "captured"));
	analysis_write_rules(input->analysis, result);
	anonymize_write_origin(input->analysis, input->workload->pace, result);
	json_set(json_get(result, "settings"), "arguments", json_object_get(arguments));
}
