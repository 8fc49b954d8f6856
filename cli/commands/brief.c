/* traintrace brief: sweeps drives with workloads and accelerator types, and reports them together.
 */
#include <string.h>

#include "../html/brief_page.h"
#include "../options/trace_input.h"
#include "../program/output.h"
#include "../text/brief_text.h"
#include "../text/dry_run.h"
#include "base/arith.h"
#include "brief_plan.h"
#include "exchange/anonymize.h"

enum {
	OPTION_PRICE = OPTION_OWN,
	OPTION_WATTS,
	OPTION_TITLE,
	OPTION_CSV,
	OPTION_RESULTS,
	OPTION_DRY_RUN,
	OPTION_SET,
	OPTION_MLPERF,
	/* These go on to every sweep. */
	OPTION_FLOOR,
	OPTION_MAX,
	OPTION_METRIC,
	OPTION_CACHE,
	OPTION_STEPS,
	OPTION_DURATION,
	OPTION_DATASET_SIZE,
	OPTION_WORKERS,
	OPTION_PREFETCH,
	OPTION_CORES,
	OPTION_CAPTURED_ON,
	OPTION_LIKE,
	OPTION_STEP_TIME,
	/* And these to those of real drives. */
	OPTION_RUNS,
	OPTION_FILL,
	OPTION_SETTLE,
	OPTION_ALLOW_WRITES,
};

struct cost {
	struct named_argument named;
	const char *key;
	double value;
};

struct arguments {
	struct brief_plan plan;
	struct named_argument results[BRIEF_MAX_CELLS];
	const char *sources[2 * BRIEF_MAX_CELLS];
	struct cost costs[2 * BRIEF_MAX_DRIVES];
	size_t result_count, source_count, cost_count;
	struct destination html, csv;
	const char *title;
	bool json;
};

static const struct argp_option options[] = {
	{ "target", OPTION_TARGET, "NAME=TARGET", 0,
	  "A drive, and its folder, block device or sim: model; may be repeated", 0 },
	{ "accelerator-type", 'g', "TYPE,...", 0, "The accelerators to count, such as a100,h100",
	  0 },
	{ "price", OPTION_PRICE, "NAME=X", 0, "The price of the drive NAME, in any currency", 0 },
	{ "watts", OPTION_WATTS, "NAME=X", 0, "The power that the drive NAME draws", 0 },
	{ "title", OPTION_TITLE, "TEXT", 0, "The page's title", 0 },
	{ "html", OPTION_HTML, "FILE", 0, "Also write the report as a page with charts", 0 },
	{ "csv", OPTION_CSV, "FILE", 0, "Also write the results as CSV", 0 },
	{ "force", OPTION_FORCE, NULL, 0, "Let --html and --csv replace any file", 0 },
	{ "results", OPTION_RESULTS, "DIR", 0,
	  "Save each sweep in DIR, and reuse those already there", 0 },
	DRY_RUN_OPTION(OPTION_DRY_RUN),
	JSON_OPTION,
	{ NULL, 0, NULL, 0, "As for synth:", 1 },
	{ "set", OPTION_SET, "KEY=VALUE", 0, "Change one of DLIO's keys; may be repeated", 0 },
	{ "mlperf", OPTION_MLPERF, "VERSION", 0, "Follow MLPerf Storage 1.0, 2.0 or 3.0", 0 },
	{ NULL, 0, NULL, 0, "As for sweep:", 2 },
	{ "floor", OPTION_FLOOR, "PCT", 0,
	  "The lowest utilization that passes; by default 90, or the workload's own", 0 },
	{ "max", OPTION_MAX, "N", 0, "Try no more accelerators than this", 0 },
	{ "metric", OPTION_METRIC, "NAME", 0,
	  "Which utilization to compare with the floor: sustained or mlperf", 0 },
	{ "cache", OPTION_CACHE, "MODE", 0, "cold, warm or direct", 0 },
	{ "steps", OPTION_STEPS, "N", 0, "Run N steps", 0 },
	{ "duration", OPTION_DURATION, "TIME", 0, "Run each count for this long", 0 },
	{ "dataset-size", OPTION_DATASET_SIZE, "SIZE", 0,
	  "Fold each data set into SIZE, by reading the same files repeatedly", 0 },
	{ "workers", OPTION_WORKERS, "N", 0, "Replay with N loader workers per rank", 0 },
	{ "prefetch", OPTION_PREFETCH, "N", 0, "Replay with N batches prefetched per worker", 0 },
	{ "cores", OPTION_CORES, "N", 0, "Replay as if the job had N cores per host", 0 },
	{ "captured-on", OPTION_CAPTURED_ON, "TYPE", 0, "The accelerator that the jobs ran on", 0 },
	{ "like", OPTION_LIKE, "WORKLOAD", 0,
	  "Use this workload's published speedup between accelerators", 0 },
	{ "step-time", OPTION_STEP_TIME, "TIME", 0, "The compute time per step", 0 },
	{ "runs", OPTION_RUNS, "N", 0, "Judge each count on a real drive by the mean of N runs",
	  0 },
	{ "fill", OPTION_FILL, "PCT", 0, "First write until a real drive is this full", 0 },
	{ "settle", OPTION_SETTLE, "TIME", 0,
	  "Leave a real drive idle for this long after preparing it", 0 },
	{ "allow-writes", OPTION_ALLOW_WRITES, NULL, 0, "Let block devices be overwritten", 0 },
	{ 0 },
};

static struct named_argument split_name(const struct argp_state *state, const char *text,
					const char *equals)
{
	struct named_argument named = { .text = equals ? equals + 1 : text };

	if (equals && (equals == text || equals - text > BRIEF_NAME_BYTES || !equals[1]))
		argp_error(state, "%s: give a name of 1 to %d bytes, then = and what it names",
			   text, BRIEF_NAME_BYTES);
	snprintf(named.name, sizeof(named.name), "%.*s", equals ? (int)(equals - text) : 0, text);
	return named;
}

/* A path, or a model, may hold = too. */
static struct named_argument parse_named(const struct argp_state *state, const char *text)
{
	bool whole = !access(text, F_OK) || !strncasecmp(text, "sim:", strlen("sim:"));

	return split_name(state, text, whole ? NULL : strchr(text, '='));
}

static void add_drive(const struct argp_state *state, const char *text, struct brief_plan *plan)
{
	struct named_argument drive = parse_named(state, text);

	if (!*drive.name)
		snprintf(drive.name, sizeof(drive.name), "%s", text);
	for (size_t i = 0; i < plan->drive_count; i++)
		if (!strcmp(plan->drives[i].name, drive.name))
			argp_error(state,
				   "two drives are called %s; name them apart, as NAME=TARGET",
				   drive.name);
	if (plan->drive_count == BRIEF_MAX_DRIVES)
		argp_error(state, "at most %d drives at a time", BRIEF_MAX_DRIVES);
	else
		plan->drives[plan->drive_count++] = drive;
}

static void add_types(const struct argp_state *state, char *list, struct brief_plan *plan)
{
	struct error err;

	for (char *rest, *type = strtok_r(list, ", ", &rest); type;
	     type = strtok_r(NULL, ", ", &rest)) {
		command_check_option(state, "-g", accelerator_check(type, &err), &err);
		for (size_t i = 0; i < plan->type_count; i++)
			if (!strcasecmp(plan->types[i], type))
				argp_error(state, "-g has %s twice", type);
		if (plan->type_count == PLAN_MAX_TYPES)
			argp_error(state, "at most %d accelerator types", PLAN_MAX_TYPES);
		else
			plan->types[plan->type_count++] = type;
	}
}

static void add_workload(const struct argp_state *state, struct plan_workload workload,
			 struct brief_plan *plan)
{
	const char *file = basename(workload.named.text), *dot = strrchr(file, '.');
	char *name = workload.named.name;

	if (!*name)
		snprintf(name, sizeof(workload.named.name), "%.*s",
			 dot && dot > file ? (int)(dot - file) : BRIEF_NAME_BYTES, file);
	for (size_t i = 0; i < plan->workload_count; i++)
		if (!strcmp(plan->workloads[i].named.name, name))
			argp_error(state,
				   "two workloads are called %s; name them apart, as NAME=FILE",
				   name);
	plan->workloads[plan->workload_count++] = workload;
}

/* What is no file is taken for a built-in's name. */
static void add_input(const struct argp_state *state, const char *text, struct arguments *arguments)
{
	struct named_argument named = parse_named(state, text);
	const char *ending = strrchr(named.text, '.') ?: "";
	struct stat st = { 0 };
	bool found = !stat(named.text, &st);
	bool is_data = S_ISREG(st.st_mode) && strcasecmp(ending, ".yaml") != 0 &&
		       strcasecmp(ending, ".yml") != 0;
	struct error err;

	if (!strcmp(named.text, "-") || S_ISFIFO(st.st_mode))
		argp_error(state,
			   "%s is a pipe, and brief reads its inputs again; save it to a file",
			   named.text);
	if (!found && (!strcasecmp(ending, ".json") || !strcasecmp(ending, ".ttr")))
		argp_failure(state, EXIT_FAILED, errno, "cannot open %s", named.text);
	if (arguments->source_count == BRIEF_MAX_CELLS) {
		argp_error(state, "at most %d workloads and results at a time", BRIEF_MAX_CELLS);
		return;
	}
	arguments->sources[arguments->source_count++] = named.text;
	if (is_data &&
	    (!strcasecmp(ending, ".json") || anonymize_takes_result(named.text, &err) > 0))
		arguments->results[arguments->result_count++] = named;
	else
		add_workload(state, (struct plan_workload){ named, is_data }, &arguments->plan);
}

static void add_cost(const struct argp_state *state, const char *option, const char *text,
		     struct arguments *arguments)
{
	struct cost cost = { split_name(state, text, strrchr(text, '=')), option + strlen("--") };
	struct error err;

	if (!*cost.named.name)
		argp_error(state, "%s takes NAME=X, with a drive's name", option);
	command_check_option(state, option, units_parse_number(cost.named.text, &cost.value, &err),
			     &err);
	if (arguments->cost_count == COUNT_OF(arguments->costs))
		argp_error(state, "%s is taken once for each drive", option);
	else
		arguments->costs[arguments->cost_count++] = cost;
}

static error_t pass_on(const struct argp_state *state, int key, const char *arg,
		       struct brief_plan *plan)
{
	json_object *words = key < OPTION_RUNS ? plan->words : plan->real_words;
	const struct argp_option *option = options;
	char word[32];

	if (key < OPTION_FLOOR || key > OPTION_ALLOW_WRITES)
		return ARGP_ERR_UNKNOWN;
	while (option->key != key)
		option++;
	snprintf(word, sizeof(word), "--%s", option->name);
	json_set_text(words, NULL, word);
	if (arg)
		json_set_text(words, NULL, arg);
	if (key == OPTION_CAPTURED_ON)
		plan->compute.captured_on = arg;
	else if (key == OPTION_LIKE)
		plan->compute.like = arg;
	else if (key == OPTION_STEP_TIME)
		plan->compute.step_ns = option_time(state, word, arg);
	plan->allow_writes |= key == OPTION_ALLOW_WRITES;
	return 0;
}

static void check_arguments(const struct argp_state *state, struct arguments *arguments)
{
	struct brief_plan *plan = &arguments->plan;
	const char *html = arguments->html.path, *csv = arguments->csv.path;

	if (!arguments->source_count)
		argp_error(state, "name traces, workloads such as unet3d, or results");
	if (plan->workload_count && !plan->drive_count)
		argp_error(state, "name a drive for %s with --target NAME=TARGET",
			   plan->workloads[0].named.text);
	if (!plan->workload_count && (plan->drive_count || plan->type_count ||
				      json_length(plan->words) || json_length(plan->real_words)))
		argp_error(state,
			   "results are reported as they are; --target, -g and the options of "
			   "a sweep need a trace or a workload");
	if (plan->compute.step_ns && plan->type_count > 1)
		argp_error(state, "--step-time applies to one accelerator type; give -g only one");
	plan->type_count = plan->type_count ?: 1;
	if (plan->drive_count * plan->workload_count * plan->type_count > BRIEF_MAX_CELLS)
		argp_error(state, "a brief holds at most %d sweeps", BRIEF_MAX_CELLS);
	if ((html && destination_is_stdout(html)) || (csv && destination_is_stdout(csv)))
		argp_error(state,
			   "--html and --csv take a file's name; standard output has the report");
	if (html && csv && !strcmp(html, csv))
		argp_error(state, "--html and --csv name the same file");
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;
	struct brief_plan *plan = &arguments->plan;

	switch (key) {
	case ARGP_KEY_ARG:
		add_input(state, arg, arguments);
		return 0;
	case OPTION_TARGET:
		add_drive(state, arg, plan);
		return 0;
	case 'g':
		add_types(state, arg, plan);
		return 0;
	case OPTION_PRICE:
	case OPTION_WATTS:
		add_cost(state, key == OPTION_PRICE ? "--price" : "--watts", arg, arguments);
		return 0;
	case OPTION_TITLE:
		arguments->title = arg;
		return 0;
	case OPTION_HTML:
		arguments->html.path = arg;
		return 0;
	case OPTION_CSV:
		arguments->csv.path = arg;
		return 0;
	case OPTION_FORCE:
		arguments->html.force = arguments->csv.force = true;
		return 0;
	case OPTION_RESULTS:
		plan->folder = arg;
		return 0;
	case OPTION_DRY_RUN:
		plan->dry = true;
		return 0;
	case OPTION_JSON:
		arguments->json = true;
		return 0;
	case OPTION_SET:
		if (plan->synth.change_count == SYNTH_MAX_CHANGES)
			argp_error(state, "--set is taken at most %d times", SYNTH_MAX_CHANGES);
		plan->synth.changes[plan->synth.change_count++] = arg;
		return 0;
	case OPTION_MLPERF:
		plan->synth.mlperf = MLPERF_1 + option_choice(state, "--mlperf", arg, mlperf_names);
		return 0;
	case ARGP_KEY_END:
		check_arguments(state, arguments);
		return 0;
	default:
		return pass_on(state, key, arg, plan);
	}
}

static int check_outputs(struct arguments *arguments, struct error *err)
{
	int rc = html_check(&arguments->html, arguments->sources, arguments->source_count, err);

	arguments->plan.private.path = "";
	for (size_t i = 0; !rc && i < arguments->source_count; i++) {
		rc = destination_add_source(&arguments->plan.private, arguments->sources[i], err);
		if (!rc && arguments->csv.path)
			rc = destination_add_source(&arguments->csv, arguments->sources[i], err);
	}
	return rc || !arguments->csv.path ? rc : output_check(&arguments->csv, err);
}

/* A result's name is DRIVE[,WORKLOAD[,TYPE]]. */
static int read_results(struct arguments *arguments, json_object *report, struct error *err)
{
	int rc = 0;

	for (size_t i = 0; !rc && i < arguments->result_count; i++) {
		char *rest = arguments->results[i].name;
		struct brief_label label = { strsep(&rest, ",") };

		label.workload = strsep(&rest, ",");
		label.accelerator_type = rest;
		rc = brief_read(report, arguments->results[i].text, label, err);
	}
	return rc;
}

static int check_costs(const struct arguments *arguments, json_object *report, struct error *err)
{
	for (size_t i = 0; i < arguments->cost_count; i++) {
		const struct cost *cost = &arguments->costs[i];
		bool known = brief_drive(report, cost->named.name);

		for (size_t j = 0; j < arguments->plan.drive_count; j++)
			known |= !strcmp(arguments->plan.drives[j].name, cost->named.name);
		if (!known)
			return fail(
				err, EINVAL,
				"--%s: no drive is called %s; name one with --target NAME=TARGET "
				"or NAME=RESULT",
				cost->key, cost->named.name);
	}
	return 0;
}

static int write_csv(const struct destination *file, json_object *report)
{
	AUTO(output_discard) struct output output = { 0 };
	struct error err;

	if (output_open_stream(&output, file, &err))
		return command_fail(&err);
	brief_csv(output.stream, report);
	return output_commit(&output, &err) ? command_fail(&err) : EXIT_DONE;
}

static int report_brief(const struct arguments *arguments, json_object *report)
{
	struct warnings warnings = { 0 };
	int status;

	for (size_t i = 0; i < arguments->cost_count; i++)
		json_set_number(brief_drive(report, arguments->costs[i].named.name),
				arguments->costs[i].key, arguments->costs[i].value);
	brief_judge(report, &warnings);
	status = command_report(report, &warnings, arguments->json, brief_text);
	if (arguments->csv.path)
		status = write_csv(&arguments->csv, report) ?: status;
	return arguments->html.path ? brief_page_write(&arguments->html, report) ?: status : status;
}

static int report_dry_run(const struct arguments *arguments)
{
	AUTO_JSON json_object *report = json_object_new_object();
	struct warnings warnings = { 0 };
	int status = plan_dry_run(&arguments->plan, report);

	status = status ?: command_report(report, &warnings, arguments->json, brief_dry_run_text);
	return status || json_get_bool(report, "fits") ? status : EXIT_FAILED;
}

static int run(int argc, char **argv)
{
	static const struct argp argp = {
		options, parse,
		"[NAME=]TRACE|WORKLOAD... --target NAME=TARGET...\n"
		"[DRIVE[,WORKLOAD[,TYPE]]=]RESULT.json...",
		"Sweeps each drive with each trace or workload and each accelerator type, and "
		"reports them together, with any earlier results. If it is stopped, run the same "
		"command to resume."
	};
	AUTO_JSON json_object *report = json_object_new_object(), *kept = json_object_new_array();
	AUTO_JSON json_object *words = json_object_new_array(),
			      *real_words = json_object_new_array();
	struct arguments arguments = { { .words = words, .real_words = real_words, .kept = kept },
				       .title = "Accelerators that each drive can feed" };
	bool failed = false;
	struct error err;
	int status;

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	json_set_text(report, "title", arguments.title);
	json_set_text(report, "date", plan_today().text);
	json_set(report, "finding", NULL);
	brief_start(report);
	if (check_outputs(&arguments, &err) || read_results(&arguments, report, &err))
		return command_fail(&err);
	if (check_costs(&arguments, report, &err)) {
		command_fail(&err);
		return EXIT_USAGE;
	}
	status = plan_check(&arguments.plan);
	if (status || arguments.plan.dry)
		return status ?: report_dry_run(&arguments);
	status = plan_run(&arguments.plan, report, &failed) ?: report_brief(&arguments, report);
	if (!status && !failed)
		plan_finish(&arguments.plan);
	return status ?: failed ? EXIT_FAILED : EXIT_DONE;
}

const struct command command_brief = { "brief", "Compare drives over workloads, on one page", run };
