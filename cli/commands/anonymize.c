/* traintrace anonymize: makes a trace or a result safe to share. */
#include "exchange/anonymize.h"

#include <string.h>

#include "../options/trace_input.h"
#include "../options/trace_output.h"
#include "../program/sheet.h"

enum {
	OPTION_STRICT = OPTION_OWN,
	OPTION_EXACT,
	OPTION_KEY_FILE,
	OPTION_PATH,
};

/* Of the text in a row. */
#define ROW_COLUMNS 80

struct arguments {
	struct anonymize_job job;
	struct trace_output output;
	bool level_given;
};

static const struct argp_option options[] = {
	{ "strict", OPTION_STRICT, NULL, 0,
	  "Blur file sizes, checkpoints and the shape of the folder tree; the default", 0 },
	{ "exact", OPTION_EXACT, NULL, 0,
	  "Keep exact sizes and the folder tree, which can identify a public data set or a model",
	  0 },
	{ "key-file", OPTION_KEY_FILE, "FILE", 0,
	  "Hash names with the secret in this file, so that they match across traces", 0 },
	{ "path", OPTION_PATH, "DIR", 0,
	  "Leave out all but the files under DIR, and the drives that hold them; may be repeated",
	  0 },
	{ 0 },
};

static void choose_level(const struct argp_state *state, bool strict)
{
	struct arguments *arguments = state->input;

	if (arguments->level_given && arguments->job.strict != strict)
		argp_error(state, "--strict blurs sizes and --exact keeps them; give one");
	arguments->level_given = true;
	arguments->job.strict = strict;
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &arguments->output;
	else if (key == OPTION_STRICT || key == OPTION_EXACT)
		choose_level(state, key == OPTION_STRICT);
	else if (key == OPTION_KEY_FILE)
		arguments->job.key_file = arg;
	else if (key == OPTION_PATH)
		option_path(state, arg, &arguments->job.options);
	else
		return command_parse_trace(key, arg, state, &arguments->job.trace);
	return 0;
}

static void render_words(const char *label, json_object *list)
{
	char row[2 * ROW_COLUMNS];
	size_t length = 0;

	for (size_t i = 0; i < json_length(list); i++) {
		const char *word = json_object_get_string(json_object_array_get_idx(list, i));

		if (length && length + strlen(word) > ROW_COLUMNS) {
			sheet_row(label, "%s", row);
			label = "";
			length = 0;
		}
		if (strlen(word) > ROW_COLUMNS) {
			sheet_row(label, "\"%s\"", word);
			label = "";
		} else {
			length += sprintf(row + length, "%s\"%s\"", length ? " " : "", word);
		}
	}
	if (length)
		sheet_row(label, "%s", row);
}

static void render_trace(json_object *report)
{
	sheet_line("Anonymized %s event%s%s%s", SHEET_COUNT(report, "events"),
		   SHEET_PLURAL(report, "events"),
		   json_get_bool(report, "strict") ? ", with sizes and folders blurred" : "",
		   json_get_bool(report, "same_analysis")
			   ? "; analyze gives the same figures for the copy"
			   : "");
	if (json_get_bool(report, "filtered"))
		sheet_line("Only the files under --path were kept and compared: checkpoints "
			   "elsewhere are left out.");
	if (json_get_number(report, "left_out_events") > 0)
		sheet_row("Left out", "%s events", SHEET_COUNT(report, "left_out_events"));
	render_words("Strings left", json_get(report, "strings"));
	render_words("Header keys", json_get(report, "header_keys"));
	if (json_get(report, "made_up_paths.example")) {
		sheet_row("Paths", "%s, all of hashes under %s, such as",
			  SHEET_COUNT(report, "made_up_paths.count"),
			  json_get_bool(report, "keyed") ? "your key"
							 : "a random key that was not saved");
		sheet_row("", "%s", json_get_text(report, "made_up_paths.example"));
	}
}

static void render(json_object *report)
{
	json_object *inferable = json_get(report, "inferable");

	if (json_get(report, "events")) {
		render_trace(report);
	} else {
		sheet_line("Anonymized a result%s",
			   json_get_bool(report, "strict") ? ", with sizes rounded" : "");
		render_words("Strings left", json_get(report, "strings"));
	}
	for (size_t i = 0; i < json_length(inferable); i++)
		sheet_row(i ? "" : "Can be inferred", "%s",
			  json_object_get_string(json_object_array_get_idx(inferable, i)));
}

static int anonymize_write(void *context, const struct trace_place *place, json_object *report,
			   struct warnings *warnings, struct error *err)
{
	struct anonymize_job *job = context;
	int rc;

	job->fd = place->fd;
	job->out_name = place->name;
	job->written = place->written;
	job->options.progress = place->progress;
	rc = anonymize_takes_result(job->trace, err);
	return rc < 0 ? rc : (rc ? anonymize_result : anonymize_run)(job, report, warnings, err);
}

static int run(int argc, char **argv)
{
	static const struct argp_child children[] = { { &trace_output_argp }, { 0 } };
	static const struct argp argp = {
		options, parse, "TRACE -o OUT\nRESULT.json -o OUT",
		"Writes a copy of a trace, a result or a drive's profile without its "
		"names, and says what remains in it.",
		children
	};
	struct arguments arguments = { .job.strict = true };
	char *inputs[2];

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	inputs[0] = (char *)arguments.job.trace;
	inputs[1] = (char *)arguments.job.key_file;
	return trace_output_run(&arguments.output,
				&(struct trace_maker){ &arguments.job, inputs, inputs[1] ? 2 : 1,
						       anonymize_write, render });
}

const struct command command_anonymize = { "anonymize", "Make a trace or a result safe to share",
					   run };
