/* The clean command: removes the data sets under a target. */
#include "../program/command.h"
#include "base/units.h"
#include "replay/target.h"

struct clean_options {
	const char *target;
	bool as_json;
};

static error_t clean_parse(int key, char *arg, struct argp_state *state)
{
	struct clean_options *options = state->input;

	if (key == OPTION_TARGET)
		options->target = arg;
	else if (key == OPTION_JSON)
		options->as_json = true;
	else if (key == ARGP_KEY_ARG || (key == ARGP_KEY_END && !options->target))
		argp_error(state, "name the folder with --target DIR");
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static void clean_render(json_object *report)
{
	double files = json_get_number(report, "removed_files");

	if (files > 0)
		printf("Removed %s file%s, %s.\n", units_count(files).text, files > 1 ? "s" : "",
		       units_size(json_get_number(report, "removed_bytes")).text);
	else
		puts("No data files to remove.");
}

static int clean_run(int argc, char **argv)
{
	static const struct argp_option known[] = {
		{ "target", OPTION_TARGET, "DIR", 0, "The folder that was given to replay", 0 },
		JSON_OPTION,
		{ 0 },
	};
	static const struct argp parser = {
		known, clean_parse, NULL,
		"Removes all that traintrace made under a folder, and nothing else."
	};
	struct clean_options options = { 0 };
	struct warnings warnings = { 0 };
	AUTO_JSON json_object *report = json_object_new_object();
	struct cleaning cleaning;
	struct error err;

	argp_parse(&parser, argc, argv, 0, NULL, &options);
	if (target_clean_hosts(command_team, options.target, &cleaning, &warnings, &err))
		return command_fail(&err);
	json_set_count(report, "removed_files", cleaning.files);
	json_set_count(report, "removed_bytes", cleaning.bytes);
	return command_report(report, &warnings, options.as_json, clean_render);
}

const struct command command_clean = {
	.name = "clean",
	.summary = "Remove the data sets that were written under a target",
	.run = clean_run,
};
