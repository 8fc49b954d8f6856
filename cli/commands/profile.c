/* traintrace profile: measures a drive, and writes a model of it for sim:. */
#include "replay/profile.h"

#include "../options/target_choice.h"
#include "../options/trace_input.h"
#include "../program/command.h"
#include "../program/output.h"
#include "../program/progress_bar.h"
#include "../program/sheet.h"

enum {
	OPTION_SIZE = OPTION_OWN,
	OPTION_DURATION,
};

struct arguments {
	struct target_choice target;
	struct profile_settings settings;
	struct destination output;
	bool json;
};

static const struct argp_option options[] = {
	{ "output", 'o', "FILE", 0, "Write the profile here", 0 },
	{ "size", OPTION_SIZE, "SIZE", 0,
	  "The size of the test data; by default a fifth of the free space, up to 16 GiB", 0 },
	{ "duration", OPTION_DURATION, "TIME", 0,
	  "How long to test each request size and queue depth; by default 3s", 0 },
	FORCE_OPTION,
	JSON_OPTION,
	{ 0 },
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &arguments->target;
	else if (key == 'o')
		arguments->output.path = arg;
	else if (key == OPTION_SIZE)
		arguments->settings.size_bytes = option_size(state, "--size", arg);
	else if (key == OPTION_DURATION)
		arguments->settings.point_ns = option_time(state, "--duration", arg);
	else if (key == OPTION_FORCE)
		arguments->output.force = true;
	else if (key == OPTION_JSON)
		arguments->json = true;
	else if (key == ARGP_KEY_END && !arguments->output.path)
		argp_error(state, "name the profile with -o FILE");
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static void render(json_object *profile)
{
	json_object *points = json_get(profile, "points"),
		    *not_valid = json_get(profile, "not_valid_because");

	sheet_line("The drive reads up to %s/s or %s IOPS, with a latency of %s at queue depth 1%s",
		   SHEET_SIZE(profile, "read_bytes_per_s"), SHEET_NUMBER(profile, "reads_per_s"),
		   SHEET_TIME(json_object_array_get_idx(points, 0), "read_latency_s"),
		   json_get_bool(profile, "valid") ? "" : ": NOT VALID");
	for (size_t i = 0; i < json_length(not_valid); i++)
		sheet_line("Not valid: %s.",
			   json_get_text(json_object_array_get_idx(not_valid, i), ""));
	sheet_line("%s", "");
	for (size_t i = 0; i < json_length(points); i++) {
		json_object *point = json_object_array_get_idx(points, i);
		bool reads = json_get_number(point, "read_depth") > 0;

		if (reads)
			sheet_row(SHEET_SIZE(point, "request_bytes"),
				  "reads at depth %s: %s/s, %s each",
				  SHEET_COUNT(point, "read_depth"),
				  SHEET_SIZE(point, "read_bytes_per_s"),
				  SHEET_TIME(point, "read_latency_s"));
		if (json_get_number(point, "write_depth") > 0)
			sheet_row(reads ? "" : SHEET_SIZE(point, "request_bytes"),
				  "%swrites at depth %s: %s/s", reads ? "beside " : "",
				  SHEET_COUNT(point, "write_depth"),
				  SHEET_SIZE(point, "write_bytes_per_s"));
	}
	sheet_row("Model", "sim:%s", json_get_text(profile, "model"));
}

/* The file is for publishing, and a sentence may name a path, so the codes stand for them. */
static int profile_write(const struct destination *destination, json_object *report,
			 struct error *err)
{
	AUTO_JSON json_object *profile = NULL;
	AUTO(output_discard) struct output output = { 0 };
	int rc = output_open_stream(&output, destination, err);

	if (rc < 0)
		return rc;
	if (json_object_deep_copy(report, &profile, NULL))
		return fail_memory(err);
	json_set(profile, "not_valid_because",
		 json_object_get(json_get(report, "not_valid_codes")));
	json_set_count(profile, "schema", 1);
	fprintf(output.stream, "%s\n",
		json_object_to_json_string_ext(profile, JSON_C_TO_STRING_PRETTY |
								JSON_C_TO_STRING_SPACED |
								JSON_C_TO_STRING_NOSLASHESCAPE));
	return output_commit(&output, err);
}

static int run(int argc, char **argv)
{
	static const struct argp_child children[] = { { &target_choice_argp }, { 0 } };
	static const struct argp argp = {
		options, parse, "--target TARGET -o DRIVE.json",
		"Measures a drive over request size, depth, reads and writes, for --target "
		"sim:profile=DRIVE.json.",
		children
	};
	AUTO(target_cleanup) struct target *target = NULL;
	AUTO_JSON json_object *profile = json_object_new_object();
	struct progress_bar bar;
	struct arguments arguments = { .settings.progress = &bar.progress };
	struct warnings warnings = { 0 };
	struct error err;
	int rc;

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	if (output_check(&arguments.output, &err))
		return command_fail(&err);
	rc = target_choice_open(&arguments.target, &target);
	if (rc)
		return rc;
	arguments.settings.writes =
		target_kind(target) != TARGET_DEVICE || arguments.target.options.allow_writes;
	signals_catch();
	progress_bar_start(&bar);
	rc = profile_run(take_pointer(&target), &arguments.settings, profile, &warnings, &err);
	progress_bar_clear(&bar);
	if (rc || profile_write(&arguments.output, profile, &err))
		return command_fail(&err);
	if (!destination_is_stdout(arguments.output.path))
		return command_report(profile, &warnings, arguments.json, render);
	command_warn(&warnings);
	return EXIT_DONE;
}

const struct command command_profile = { "profile",
					 "Measure a drive, so that replays can simulate it", run };
