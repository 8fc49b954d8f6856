/* Parses the options that commands on a trace share, and opens the trace. */
#include "trace_input.h"

#include <string.h>

#include "../program/command.h"
#include "base/units.h"
#include "exchange/anonymize.h"
#include "replay/replay.h"

enum {
	OPTION_PATH = OPTION_OWN + 0x100,
	OPTION_BATCH_SIZE,
	OPTION_PACE,
	OPTION_LEVEL,
};

static const struct argp_option trace_input_options[] = {
	{ "path", OPTION_PATH, "DIR", 0,
	  "Keep only the files under DIR, and the drives that hold them; may be repeated", 0 },
	{ "batch-size", OPTION_BATCH_SIZE, "N", 0,
	  "Samples per batch, if the trace does not show it", 0 },
	{ 0 },
};

int64_t option_time(const struct argp_state *state, const char *option, const char *text)
{
	struct error err;
	int64_t ns = 0;

	command_check_option(state, option, units_parse_time(text, &ns, &err), &err);
	if (ns <= 0 || ns > TRACE_MAX_NS)
		argp_error(state, "%s must be above 0 and below two years", option);
	return ns;
}

uint64_t option_count(const struct argp_state *state, const char *option, const char *text,
		      uint64_t most)
{
	struct error err;
	uint64_t count = 0;

	command_check_option(state, option, units_parse_count(text, &count, &err), &err);
	if (!count || count > most)
		argp_error(state, "%s must be from 1 to %s", option,
			   units_count((double)most).text);
	return count;
}

uint64_t option_size(const struct argp_state *state, const char *option, const char *text)
{
	struct error err;
	uint64_t bytes = 0;

	command_check_option(state, option, units_parse_size(text, &bytes, &err), &err);
	if (!bytes || bytes > TRACE_MAX_BYTES)
		argp_error(state, "%s: the size must be above 0 and at most 1 EiB", option);
	return bytes;
}

void option_path(const struct argp_state *state, const char *folder,
		 struct analysis_options *options)
{
	if (options->path_count == ANALYSIS_MAX_PATHS || !*folder)
		argp_error(state, "--path takes a folder, at most %d times", ANALYSIS_MAX_PATHS);
	options->paths[options->path_count++] = folder;
}

static error_t trace_input_parse(int key, char *arg, struct argp_state *state)
{
	struct trace_input *input = state->input;
	struct analysis_options *options = &input->options;

	switch (key) {
	case OPTION_PATH:
		option_path(state, arg, options);
		return 0;
	case OPTION_BATCH_SIZE:
		options->batch_size = option_count(state, "--batch-size", arg, INT32_MAX);
		return 0;
	default:
		return command_parse_trace(key, arg, state, &input->trace);
	}
}

const struct argp trace_input_argp = { trace_input_options, trace_input_parse };

static const struct argp_option workload_options[] = {
	{ "pace", OPTION_PACE, "PACE", 0,
	  "When to issue I/O. closed: when the job's loader would, as steps take its batches (the "
	  "default if the trace has steps); recorded: at the recorded times; max: as fast as "
	  "possible",
	  0 },
	{ "level", OPTION_LEVEL, "LEVEL", 0,
	  "What to replay. file: the job's system calls; block: its block requests (the default on "
	  "a block device)",
	  0 },
	{ 0 },
};

unsigned option_choice(const struct argp_state *state, const char *option, const char *text,
		       const char *const *names)
{
	char known[256] = "";
	size_t length = 0;

	for (unsigned i = 0; names[i]; i++) {
		if (!strcasecmp(names[i], text))
			return i;
		length += snprintf(known + length, sizeof(known) - length, "%s%s",
				   !i		  ? ""
				   : names[i + 1] ? ", "
						  : " or ",
				   names[i]);
	}
	argp_error(state, "%s must be %s", option, known);
	return 0;
}

static error_t workload_parse(int key, char *arg, struct argp_state *state)
{
	struct analysis_options *options = &((struct trace_input *)state->input)->options;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->input;
		return 0;
	case OPTION_PACE:
		options->pace = option_choice(state, "--pace", arg, pace_names);
		options->pace_given = true;
		return 0;
	case OPTION_LEVEL:
		options->level = option_choice(state, "--level", arg, level_names);
		options->level_given = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_child workload_children[] = { { &trace_input_argp }, { 0 } };
const struct argp trace_input_workload_argp = { workload_options, workload_parse,
						.children = workload_children };

int trace_input_open(struct trace_input *input, bool for_replay, struct error *err)
{
	int rc;

	progress_bar_start(&input->bar);
	input->options.progress = &input->bar.progress;
	input->options.fit_model = replay_fit_model;
	input->options.for_replay = for_replay;
	rc = analysis_open(&input->analysis, input->trace, &input->options, &input->warnings, err);
	if (!rc && for_replay)
		rc = analysis_workload(input->analysis, &input->workload, err);
	progress_bar_clear(&input->bar);
	return rc;
}

int trace_input_fail(struct trace_input *input, const struct error *err)
{
	progress_bar_clear(&input->bar);
	command_warn(&input->warnings);
	return command_fail(err);
}

bool trace_input_lacks_steps(struct trace_input *input)
{
	struct error err;

	if (!input->workload->lone_checkpoint_bytes)
		return false;
	error_set(&err, EINVAL,
		  "this workload has only checkpoints, and so no utilization; use replay");
	trace_input_fail(input, &err);
	return true;
}

void trace_input_withhold(struct trace_input *input, json_object *result)
{
	if (anonymize_is_strict_copy(input->analysis))
		anonymize_withhold(input->trace, result, &input->warnings);
}

const char *trace_input_name(const struct trace_input *input)
{
	if (anonymize_is_strict_copy(input->analysis))
		return "an anonymized trace";
	return strcmp(input->trace, "-") == 0 ? "standard input" : basename(input->trace);
}

void trace_input_close(struct trace_input *input)
{
	workload_close(input->workload);
	workload_close(input->evaluation);
	analysis_close(input->analysis);
}
