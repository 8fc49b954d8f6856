/* traintrace compare: sets results side by side. */
#include "exchange/compare.h"

#include <string.h>
#include <sys/stat.h>

#include "../html/compare_page.h"
#include "../program/command.h"
#include "../text/compare_text.h"

enum {
	OPTION_BASELINE = OPTION_OWN,
};

struct arguments {
	const char *files[COMPARE_MAX_RESULTS];
	size_t count;
	const char *baseline;
	struct destination html;
	bool json;
};

static const struct argp_option options[] = {
	{ "baseline", OPTION_BASELINE, "RESULT", 0,
	  "A result to compare the others with, such as local storage's; they pass within 5% of "
	  "its time",
	  0 },
	JSON_OPTION,
	{ 0 },
};

static bool same_file(const char *a, const char *b)
{
	struct stat left, right;

	return !strcmp(a, b) || (!stat(a, &left) && !stat(b, &right) &&
				 left.st_dev == right.st_dev && left.st_ino == right.st_ino);
}

static void add_file(const struct argp_state *state, const char *file)
{
	struct arguments *arguments = state->input;

	if (arguments->count == COMPARE_MAX_RESULTS)
		argp_error(state, "at most %d results at a time", COMPARE_MAX_RESULTS);
	else
		arguments->files[arguments->count++] = file;
}

/* The count, where it is not among them. */
static size_t baseline_place(const struct arguments *arguments)
{
	size_t i = 0;

	while (i < arguments->count && !same_file(arguments->files[i], arguments->baseline))
		i++;
	return i;
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;

	if (key == OPTION_BASELINE)
		arguments->baseline = arg;
	else if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &arguments->html;
	else if (key == OPTION_JSON)
		arguments->json = true;
	else if (key == ARGP_KEY_ARG)
		add_file(state, arg);
	else if (key == ARGP_KEY_NO_ARGS)
		argp_error(state, "name the results: files saved from replay, sweep or qualify "
				  "with --json");
	else if (key == ARGP_KEY_END && arguments->baseline &&
		 baseline_place(arguments) == arguments->count)
		add_file(state, arguments->baseline);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static int run(int argc, char **argv)
{
	static const struct argp_child children[] = { { &html_argp }, { 0 } };
	static const struct argp argp = {
		options, parse, "RESULT.json...",
		"Compares results that were saved from replay, sweep or qualify with --json, and "
		"says where their workloads or settings differ.",
		children
	};
	AUTO_JSON json_object *report = json_object_new_object();
	json_object *results = json_set_list(report, "results"), *baseline = NULL;
	struct arguments arguments = { 0 };
	struct warnings warnings = { 0 };
	struct error err;
	int status;

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	if (html_check(&arguments.html, arguments.files, arguments.count, &err))
		return command_fail(&err);
	for (size_t i = 0; i < arguments.count; i++)
		if (compare_read(results, arguments.files[i], &err))
			return command_fail(&err);
	if (arguments.baseline)
		baseline = json_object_array_get_idx(results, baseline_place(&arguments));
	compare_judge(report, baseline, &warnings);
	status = command_report(report, &warnings, arguments.json, compare_text);
	return arguments.html.path ? compare_page_write(&arguments.html, report) ?: status : status;
}

const struct command command_compare = { "compare", "Compare saved results", run };
