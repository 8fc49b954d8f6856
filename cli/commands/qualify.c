/* traintrace qualify: runs the DGX SuperPOD storage tests in a folder. */
#include "replay/qualify.h"

#include <string.h>

#include "../html/qualify_page.h"
#include "../options/trace_input.h"
#include "../program/command.h"
#include "../text/qualify_text.h"

enum {
	OPTION_SIZE = OPTION_OWN,
	OPTION_THREADS,
	OPTION_DURATION,
};

struct arguments {
	struct qualify_settings settings;
	struct destination html;
	bool json;
};

static const struct argp_option options[] = {
	{ "target", OPTION_TARGET, "DIR", 0, "A folder on the storage to test", 0 },
	{ "size", OPTION_SIZE, "SIZE", 0,
	  "The size of each test's files together; by default a quarter of memory, up to 32 GiB",
	  0 },
	{ "threads", OPTION_THREADS, "N,N...", 0,
	  "The thread counts to try beside 1; by default 4, 16 and so on, up to the number of "
	  "cores",
	  0 },
	{ "duration", OPTION_DURATION, "TIME", 0, "End a test after this long; by default 10s", 0 },
	JSON_OPTION,
	{ 0 },
};

static void parse_threads(const struct argp_state *state, char *list, uint32_t *threads)
{
	bool chosen[QUALIFY_MAX_THREADS + 1] = { 0 };
	size_t count = 0;

	for (const char *word; (word = strsep(&list, ","));)
		chosen[option_count(state, "--threads", word, QUALIFY_MAX_THREADS)] = true;
	memset(threads, 0, QUALIFY_MAX_COUNTS * sizeof(*threads));
	for (uint32_t i = 1; i <= QUALIFY_MAX_THREADS; i++) {
		if (chosen[i] && count == QUALIFY_MAX_COUNTS)
			argp_error(state, "--threads takes at most %d counts", QUALIFY_MAX_COUNTS);
		else if (chosen[i])
			threads[count++] = i;
	}
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;
	struct qualify_settings *settings = &arguments->settings;

	if (key == OPTION_TARGET)
		settings->folder = arg;
	else if (key == OPTION_SIZE)
		settings->size_bytes = option_size(state, "--size", arg);
	else if (key == OPTION_THREADS)
		parse_threads(state, arg, settings->threads);
	else if (key == OPTION_DURATION)
		settings->duration_ns = option_time(state, "--duration", arg);
	else if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &arguments->html;
	else if (key == OPTION_JSON)
		arguments->json = true;
	else if (key == ARGP_KEY_ARG || (key == ARGP_KEY_END && !settings->folder))
		argp_error(state, "name a folder on the storage with --target DIR");
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static int run(int argc, char **argv)
{
	static const struct argp_child children[] = { { &html_argp }, { 0 } };
	static const struct argp argp = {
		options, parse, "--target DIR",
		"Runs the DGX SuperPOD storage tests in a folder, grades them against their "
		"targets, and removes their files.",
		children
	};
	AUTO_JSON json_object *report = json_object_new_object();
	struct progress_bar bar;
	struct arguments arguments = { { .team = command_team, .progress = &bar.progress } };
	struct warnings warnings = { 0 };
	struct error err;
	int rc, status;

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	if (html_check(&arguments.html, NULL, 0, &err))
		return command_fail(&err);
	signals_catch();
	progress_bar_start(&bar);
	rc = qualify_run(&arguments.settings, report, &warnings, &err);
	progress_bar_clear(&bar);
	if (rc) {
		command_fail(&err);
		return rc == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
	}
	status = command_report(report, &warnings, arguments.json, qualify_text);
	if (arguments.html.path)
		status = qualify_page_write(&arguments.html, report) ?: status;
	return json_get(report, "error") ? EXIT_FAILED : status;
}

const struct command command_qualify = { "qualify", "Run the DGX SuperPOD storage tests", run };
