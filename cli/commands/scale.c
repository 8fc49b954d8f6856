/* traintrace scale: writes a trace for another number or kind of accelerators. */
#include <math.h>

#include "../options/replay_options.h"
#include "../program/command.h"
#include "../program/output.h"
#include "exchange/copy.h"
#include "workload/vary.h"

struct arguments {
	struct trace_input *input;
	struct compute_choice compute;
	struct destination output;
	uint32_t accelerators;
};

static const struct argp_option options[] = {
	{ "num-accelerators", 'n', "N", 0, "The number of accelerators", 0 },
	{ "output", 'o', "TRACE", 0, "The trace to write; - is standard output", 0 },
	FORCE_OPTION,
	{ 0 },
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &arguments->compute;
	else if (key == 'n')
		arguments->accelerators = option_count(state, "-n", arg, VARY_MAX_RANKS);
	else if (key == 'o')
		arguments->output.path = arg;
	else if (key == OPTION_FORCE)
		arguments->output.force = true;
	else if (key == ARGP_KEY_SUCCESS && !arguments->accelerators)
		argp_error(state, "say how many accelerators with -n");
	else if (key == ARGP_KEY_SUCCESS && !arguments->output.path)
		argp_error(state, "name the trace to write with -o FILE");
	else
		return command_parse_trace(key, arg, state, &arguments->input->trace);
	return 0;
}

static json_object *member_of(json_object *object, const char *key, json_type type)
{
	if (!json_object_is_type(json_get(object, key), type))
		json_set(object, key,
			 type == json_type_array ? json_object_new_array()
						 : json_object_new_object());
	return json_get(object, key);
}

/* A trace that was scaled before keeps its compute time, and is scaled on from there. */
static void header_scale(json_object *header, uint32_t ranks, const struct compute_scale *scale)
{
	bool was_scaled = json_get(header, "workload.clone");
	json_object *clone = member_of(member_of(header, "workload", json_type_object), "clone",
				       json_type_object);
	double before = json_get_number(clone, "speedup");

	if (!was_scaled)
		json_set_text(member_of(header, "requires", json_type_array), NULL, "clone");
	json_set_count(clone, "ranks", ranks);
	if (scale->step_ns)
		json_set_number(clone, "step_s", (double)scale->step_ns / 1e9);
	if (scale->step_ns || scale->speedup != 1)
		json_set_number(clone, "speedup",
				scale->speedup * (scale->step_ns || isnan(before) ? 1 : before));
	if (scale->estimated || json_get(clone, "estimated"))
		json_set_bool(clone, "estimated", scale->estimated);
	json_set_text(header, "accelerator", *scale->accelerator ? scale->accelerator : NULL);
}

static int scale_write(struct arguments *arguments, struct error *err)
{
	AUTO(output_discard) struct output output = { 0 };
	AUTO(trace_writer_cleanup) struct trace_writer *writer = NULL;
	struct trace_input *input = arguments->input;
	AUTO_JSON json_object *header = NULL;
	AUTO_FD int fd = destination_add_source(&arguments->output, input->trace, err)
				 ?: output_open(&output, &arguments->output, err);
	struct compute_scale scale;
	struct trace_reader *reader;
	uint32_t ranks = 0;
	int rc;

	if (fd < 0)
		return fd;
	rc = trace_input_open(input, true, err) ?: replay_check(input->workload, err);
	if (!rc)
		rc = group_ranks(input->workload->group, arguments->accelerators, &ranks, err);
	if (!rc)
		rc = analysis_scale(input->analysis, arguments->compute, &scale, err);
	if (!rc)
		rc = analysis_reread(input->analysis, &reader, err);
	if (rc)
		return rc;
	if (json_object_deep_copy(trace_reader_header(reader), &header, NULL))
		return fail_memory(err);
	header_scale(header, ranks, &scale);
	rc = trace_writer_open(&writer, take_fd(&fd), output.path, header, err);
	if (!rc)
		rc = copy_frames(reader, writer, &input->bar.progress, err);
	if (!rc)
		rc = copy_finish(writer, trace_reader_status(reader)->complete, err);
	return rc ?: output_commit(&output, err);
}

static int run(int argc, char **argv)
{
	static const struct argp_child children[] = { { &compute_choice_argp }, { 0 } };
	static const struct argp argp = { options, parse, "TRACE -n N -o OUT",
					  "Writes a trace of the same job on N accelerators.",
					  children };
	AUTO(trace_input_close) struct trace_input input = { .options.pace_given = true };
	struct arguments arguments = { &input };
	struct error err;

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	if (scale_write(&arguments, &err))
		return trace_input_fail(&input, &err);
	progress_bar_clear(&input.bar);
	command_warn(&input.warnings);
	return EXIT_DONE;
}

const struct command command_scale = { "scale", "Write a trace for more accelerators", run };
