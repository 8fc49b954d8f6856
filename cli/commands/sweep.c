/* traintrace sweep: finds how many accelerators a target can feed. */
#include "replay/sweep.h"

#include <math.h>
#include <string.h>

#include "../html/sweep_page.h"
#include "../options/replay_options.h"
#include "../options/target_choice.h"
#include "../options/variation.h"
#include "../program/command.h"
#include "../text/dry_run.h"
#include "../text/sweep_text.h"
#include "base/arith.h"
#include "base/units.h"
#include "sweep.h"
#include "sweep_fold.h"

/* A count is first run for this share of the workload, if that is long enough to save time. */
#define SAMPLE_SHARE 0.1
#define LEAST_SAMPLE_S 10.0
#define LEAST_SAMPLED_RUN_S 30.0
#define WEIGHED_STEPS 1000UL
/* About so many counts are near the edge, and run whole. */
#define WHOLE_RUNS 4

enum {
	OPTION_FLOOR = OPTION_OWN,
	OPTION_MAX,
	OPTION_REQUIRE,
	OPTION_DRY_RUN,
};

struct arguments {
	struct trace_input *input;
	struct target_choice target;
	struct variation variation;
	struct replay_choice choice;
	json_object *words;
	json_object *made; /* the folder of the data set, if this sweep made it */
	bool grew;	   /* that one took over files of another */
	double run_s,
		sample_s; /* of a whole run and of its start; 0 in virtual time, and for none */
	double each_bytes_per_s; /* that an accelerator reads if it never waits */
	bool shares_fold;	 /* among its counts */
	struct sweep_fold fold;
	struct destination html;
	double floor_pct; /* NAN for the workload's */
	uint32_t group, most;
	bool json, required, ran, dry;
};

static const struct argp_option options[] = {
	{ "floor", OPTION_FLOOR, "PCT", 0,
	  "The lowest utilization that passes; by default 90, or the workload's own", 0 },
	{ "max", OPTION_MAX, "N", 0, "Try no more accelerators than this", 0 },
	{ "require", OPTION_REQUIRE, "PCT", 0,
	  "As --floor, and exit with 3 if not even one accelerator passes", 0 },
	DRY_RUN_OPTION(OPTION_DRY_RUN),
	JSON_OPTION,
	{ 0 },
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct arguments *arguments = state->input;
	void *inputs[] = { arguments->input, &arguments->target, &arguments->choice,
			   &arguments->variation, &arguments->html };
	struct error err;

	if (key == ARGP_KEY_INIT) {
		memcpy(state->child_inputs, inputs, sizeof(inputs));
	} else if (key == OPTION_FLOOR || key == OPTION_REQUIRE) {
		command_check_option(state, key == OPTION_FLOOR ? "--floor" : "--require",
				     units_parse_percent(arg, &arguments->floor_pct, &err), &err);
		arguments->required |= key == OPTION_REQUIRE;
	} else if (key == OPTION_MAX) {
		arguments->most = option_count(state, "--max", arg, VARY_MAX_RANKS);
	} else if (key == OPTION_DRY_RUN) {
		arguments->dry = dry_run_accept(state);
	} else if (key == OPTION_JSON) {
		arguments->json = true;
	} else if (key == ARGP_KEY_END && !arguments->most && arguments->floor_pct == 0) {
		argp_error(state,
			   "any number of accelerators stays above a floor of 0; give --max");
	} else {
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static int vary_input(struct arguments *arguments, struct variation variation,
		      struct replay_settings *settings, json_object *result, struct error *err)
{
	struct trace_input *input = arguments->input;

	workload_close(take_pointer(&input->workload));
	return analysis_workload(input->analysis, &input->workload, err)
		       ?: variation_make(input, variation, settings, result, err);
}

/* Of a count that may never run, so its warnings are dropped. */
static int vary_to_plan(void *context, struct variation variation, const struct workload **workload,
			struct error *err)
{
	struct arguments *arguments = context;
	struct replay_settings settings = arguments->choice.settings;
	AUTO_JSON json_object *facts = json_object_new_object();
	size_t warnings = arguments->input->warnings.count;
	int rc = vary_input(arguments, variation, &settings, facts, err);

	arguments->input->warnings.count = warnings;
	*workload = arguments->input->workload;
	return rc;
}

/* Replaces the input's workload by that of one count. */
static int vary_anew(struct arguments *arguments, uint32_t ranks, uint32_t room,
		     struct replay_settings *settings, json_object *result, struct error *err)
{
	struct fold_request request = { vary_to_plan,	      arguments,
					arguments->variation, arguments->group,
					arguments->most,      arguments->each_bytes_per_s };
	bool own_fold = request.variation.dataset_bytes && !arguments->shares_fold;
	int rc;

	request.variation.ranks = ranks;
	request.variation.ranks_with_files = own_fold ? 0 : room;
	rc = arguments->shares_fold ? sweep_fold_choose(&arguments->fold, &request, err) : 0;
	return rc ?: vary_input(arguments, request.variation, settings, result, err);
}

struct sweep_limits {
	uint32_t ranks, room;
	double most_s; /* 0 for the whole run */
};

/* Each point has a target and a workload of its own, so that it is the result of a plain replay. */
static int replay_alone(struct arguments *arguments, struct sweep_limits trial, json_object *result,
			struct error *err)
{
	struct trace_input *input = arguments->input;
	struct replay_settings settings = arguments->choice.settings;
	AUTO(workload_cleanup) struct workload *evaluation = NULL;
	AUTO(target_cleanup) struct target *target = NULL;
	struct warnings warnings = { 0 };
	int rc;

	/* The point before may have had no room. */
	team_resume(command_team);
	settings.idle_hosts = true;
	input->bar.accelerators = trial.ranks;
	rc = target_open(&target, arguments->target.text, err)
		     ?: target_configure(target, &arguments->target.options, err)
		     ?: vary_anew(arguments, trial.ranks, trial.room, &settings, result, err);
	/* Only now, since a workload that is varied for a duration has no end. */
	if (trial.most_s > 0)
		settings.duration_ns = (int64_t)(trial.most_s * 1e9);
	if (!rc)
		rc = replay_run(input->workload, target, &settings, result, &warnings, err);
	rc = team_agree(command_team, rc ?: analysis_evaluation(input->analysis, &evaluation, err),
			err);
	if (rc)
		return rc;
	if (evaluation)
		replay_omit_evaluation(result);
	replay_write_origin(input, &arguments->choice, arguments->words, result);
	json_set_count(result, "schema", 1);
	json_set_warnings(result, "warnings", &warnings);
	/* The start of a run is no part of the answer. */
	if (!trial.most_s)
		warnings_append(&input->warnings, &warnings);
	return 0;
}

static int remove_made(struct arguments *arguments, struct error *err)
{
	AUTO_JSON json_object *made = take_pointer(&arguments->made);

	return made ? target_clean_set(arguments->target.text, json_get_text(made, ""), err) : 0;
}

/*
 * A larger count's data set has taken over the files of the last, which can then go. Where it
 * cannot, as a fold cannot, they make way. One that was there before the sweep
 * stays.
 */
static int replay_trial(struct arguments *arguments, struct sweep_limits trial, json_object *result,
			struct error *err)
{
	int rc = replay_alone(arguments, trial, result, err);

	if (rc == -ENOSPC && arguments->made && !arguments->grew)
		rc = remove_made(arguments, err) ?: replay_alone(arguments, trial, result, err);
	if (!rc && json_get_bool(result, "data_set.made") && !command_team &&
	    !json_get(result, "error")) {
		rc = remove_made(arguments, err);
		arguments->grew = json_get_number(result, "data_set.written_bytes") <
				  json_get_number(result, "data_set.bytes");
		arguments->made = json_object_get(json_get(result, "data_set.folder"));
	}
	/* Once a point has run, only the count is new: so many readers outgrow --dataset-size. */
	if (rc == -EINVAL && arguments->ran)
		return -E2BIG;
	arguments->ran |= !rc;
	return rc;
}

static int replay_whole(void *context, uint32_t ranks, uint32_t room, json_object *result,
			struct error *err)
{
	return replay_trial(context, (struct sweep_limits){ ranks, room }, result, err);
}

static int replay_start(void *context, uint32_t ranks, uint32_t room, json_object *result,
			struct error *err)
{
	struct arguments *arguments = context;

	return replay_trial(arguments, (struct sweep_limits){ ranks, room, arguments->sample_s },
			    result, err);
}

/* Finds how long a run in real time is if nothing stalls, and whether to try its start first. */
static int time_run(struct arguments *arguments, struct error *err)
{
	const struct replay_settings *settings = &arguments->choice.settings;
	const struct workload *workload = arguments->input->workload;
	uint64_t weighed = min(workload->steps, WEIGHED_STEPS);
	double compute_ns = 0, bytes = 0;

	for (uint64_t i = 0; i < weighed; i++) {
		struct step step;
		int rc = workload_step(workload, 0, i, &step, err);

		if (rc)
			return rc;
		compute_ns +=
			(double)(settings->compute.step_ns ?: step.compute_ns) / (double)weighed;
		bytes += (double)step.bytes / (double)weighed;
	}
	arguments->each_bytes_per_s = 1e9 * bytes / compute_ns * settings->compute.speedup /
				      group_accelerators(workload->group, 1);
	compute_ns *=
		(double)(arguments->variation.steps ?: workload->steps) / settings->compute.speedup;
	arguments->run_s =
		(settings->duration_ns ? (double)settings->duration_ns : compute_ns) / 1e9;
	if (arguments->run_s >= LEAST_SAMPLED_RUN_S)
		arguments->sample_s = fmax(SAMPLE_SHARE * arguments->run_s, LEAST_SAMPLE_S);
	return 0;
}

static int plan_count(struct arguments *arguments, struct target *target, uint32_t ranks,
		      struct write_plan *plan, struct error *err)
{
	struct replay_settings settings = arguments->choice.settings;
	AUTO_JSON json_object *facts = json_object_new_object();

	return vary_anew(arguments, ranks, ranks, &settings, facts, err)
		       ?: target_plan(target, arguments->input->workload, plan, err);
}

/*
 * Plans for the largest count that may be run: --max, or as many as there is room for. That is 0
 * where neither bounds it, as when the data set does not grow.
 */
static int plan_largest(struct arguments *arguments, const struct sweep *sweep,
			struct target *target, uint32_t *count, struct write_plan *plan,
			struct error *err)
{
	uint32_t most = sweep->most / sweep->group * sweep->group;
	uint32_t first = min(round_up(sweep->first, sweep->group), (uint64_t)(most ?: UINT32_MAX));
	double each_bytes, each_files, more, added_bytes;
	struct error ignored;
	struct write_plan larger;
	int rc;

	*count = most;
	if (most && !plan_count(arguments, target, most, plan, &ignored) && plan->fits)
		return 0;
	*count = first;
	rc = plan_count(arguments, target, first, plan, err);
	if (rc || !plan->fits)
		return rc;
	*count = most;
	if (arguments->variation.dataset_bytes || !isfinite(plan->room_bytes) ||
	    plan_count(arguments, target, 2 * first, &larger, &ignored) ||
	    larger.bytes <= plan->bytes)
		return 0;
	/* Beyond the files that are there already, each count adds as much. */
	while (!larger.missing_bytes && 4 * first <= VARY_MAX_RANKS) {
		*plan = larger;
		first *= 2;
		rc = plan_count(arguments, target, 2 * first, &larger, err);
		if (rc)
			return rc;
	}
	each_bytes = (larger.bytes - plan->bytes) / first;
	each_files = (larger.files - plan->files) / first;
	more = fmin(first + (larger.room_bytes - larger.missing_bytes) / each_bytes,
		    (double)(most ?: VARY_MAX_RANKS) - first);
	more = floor(fmax(more, 0) / sweep->group) * sweep->group;
	*count = first + (uint32_t)more;
	added_bytes =
		fmax(larger.missing_bytes + (more - first) * each_bytes - plan->missing_bytes, 0);
	plan->files += more * each_files;
	plan->bytes += more * each_bytes;
	plan->missing_bytes += added_bytes;
	plan->fill_bytes = fmax(plan->fill_bytes - added_bytes, 0);
	return 0;
}

static int plan_sweep(struct arguments *arguments, const struct sweep *sweep, struct target *target,
		      json_object *report, struct error *err)
{
	struct trace_input *input = arguments->input;
	double passes = 0, counts, whole, starts, run_s = arguments->run_s;
	struct write_plan plan;
	uint32_t count;
	int rc;

	EACH_FORM(input->workload, form)
		passes += max(arguments->choice.settings.runs, 1U);
	arguments->fold.begun = true;
	rc = plan_largest(arguments, sweep, target, &count, &plan, err);
	if (rc)
		return rc;
	/* The doublings, and then the search between the last two. */
	counts = count ? fmin(ceil(log2(fmax((double)count / sweep->first, 1))) + WHOLE_RUNS,
			      (double)count / sweep->group)
		       : NAN;
	starts = sweep->sample ? counts : 0;
	whole = sweep->sample ? fmin(counts, WHOLE_RUNS) : counts;
	dry_run_write(&plan, target,
		      run_s > 0 ? passes * (starts * arguments->sample_s + whole * run_s) +
					  (starts + whole) *
						  (double)arguments->target.options.settle_ns / 1e9
				: NAN,
		      report);
	json_set_known(report, "accelerators", count);
	json_set_number(report, "run_s", run_s > 0 ? run_s : NAN);
	return 0;
}

static bool target_states_limit(const struct target *target)
{
	AUTO_JSON json_object *model = target_describe(target);

	return json_get(model, "bandwidth_bytes_per_s") || json_get(model, "iops") ||
	       json_get(model, "capacity_bytes");
}

static int check_target(const struct arguments *arguments, const struct target *target)
{
	struct error err;

	target_choice_level(target, &arguments->input->options);
	if (target_kind(target) != TARGET_SIM || arguments->most || target_states_limit(target))
		return EXIT_DONE;
	error_set(&err, EINVAL,
		  "a modelled drive with no bandwidth or iops feeds any number of accelerators; "
		  "add bandwidth= or iops=, or give --max");
	command_fail(&err);
	return EXIT_USAGE;
}

static int report_sweep(const struct arguments *arguments, json_object *report)
{
	int status =
		command_report(report, &arguments->input->warnings, arguments->json, sweep_text);

	if (arguments->html.path)
		status = sweep_page_write(&arguments->html, arguments->input, report) ?: status;
	if (status || json_get(report, "error"))
		return EXIT_FAILED;
	return arguments->required && json_get_number(report, "max_accelerators") < 1 ? EXIT_BELOW
										      : EXIT_DONE;
}

static void arguments_free(struct arguments *arguments)
{
	json_object_put(arguments->made);
}

int sweep_command(int argc, char **argv, json_object **kept)
{
	static const struct argp_child children[] = { { &trace_input_workload_argp },
						      { &target_choice_argp },
						      { &replay_choice_argp },
						      { &variation_argp },
						      { &html_argp },
						      { 0 } };
	static const struct argp argp = { options, parse, "TRACE --target TARGET",
					  "Finds the most accelerators that the target keeps at or "
					  "above the floor. The search starts from -n.",
					  children };
	AUTO(trace_input_close) struct trace_input input = { .options.pace_given = true };
	AUTO_JSON json_object *report = json_object_new_object();
	AUTO_JSON json_object *words = replay_arguments(argc, argv);
	AUTO(target_cleanup) struct target *target = NULL;
	AUTO(arguments_free)
	struct arguments arguments = { &input, .words = words, .floor_pct = NAN };
	struct replay_settings *settings = &arguments.choice.settings;
	struct sweep sweep = { .replay = replay_whole, .context = &arguments };
	struct error err;
	int status;

	argp_parse(&argp, argc, argv, 0, NULL, &arguments);
	if (input.options.pace != PACE_CLOSED) {
		error_set(&err, EINVAL, "a sweep judges utilization, so it needs --pace closed");
		command_fail(&err);
		return EXIT_USAGE;
	}
	status = target_choice_open(&arguments.target, &target) ?: check_target(&arguments, target);
	if (status)
		return status;
	signals_catch();
	if (html_check(&arguments.html, &input.trace, 1, &err) ||
	    replay_choice_open(&arguments.choice, &input, &err))
		return trace_input_fail(&input, &err);
	if (trace_input_lacks_steps(&input))
		return EXIT_USAGE;
	if (arguments.most && arguments.most < group_size(input.workload->group)) {
		error_set(&err, EINVAL,
			  "this job's accelerators share their readers in groups of %u; give --max "
			  "that or more",
			  group_size(input.workload->group));
		trace_input_fail(&input, &err);
		return EXIT_USAGE;
	}
	if (!isnan(arguments.floor_pct))
		settings->compute.floor_pct = arguments.floor_pct;
	sweep.metric = settings->metric;
	sweep.floor_pct = settings->compute.floor_pct;
	sweep.group = arguments.group = group_size(input.workload->group);
	sweep.first =
		arguments.variation.ranks
			?: group_accelerators(input.workload->group, team_hosts(command_team));
	sweep.most = arguments.most;
	if (target_kind(target) != TARGET_SIM && time_run(&arguments, &err))
		return trace_input_fail(&input, &err);
	/* A model is not written, and a warm cache cannot be tested on any fold. */
	arguments.shares_fold = arguments.variation.dataset_bytes &&
				target_kind(target) == TARGET_FOLDER &&
				settings->cache != CACHE_WARM && !settings->memory_bytes;
	sweep.sample = arguments.sample_s > 0 ? replay_start : NULL;
	if (!arguments.dry)
		target_close(take_pointer(&target));
	if (arguments.dry ? plan_sweep(&arguments, &sweep, target, report, &err)
			  : sweep_run(&sweep, report, &input.warnings, &err))
		return trace_input_fail(&input, &err);
	team_resume(command_team);
	progress_bar_clear(&input.bar);
	if (!arguments.dry)
		trace_input_withhold(&input, report);
	if (!kept)
		return arguments.dry ? dry_run_report(report, &input.warnings, arguments.json)
				     : report_sweep(&arguments, report);
	json_set_warnings(report, "warnings", &input.warnings);
	*kept = take_pointer(&report);
	return EXIT_DONE;
}

static int run(int argc, char **argv)
{
	return sweep_command(argc, argv, NULL);
}

const struct command command_sweep = { "sweep", "Find how many accelerators a target can feed",
				       run };
