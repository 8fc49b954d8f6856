/* Parses and applies the options that vary a workload. */
#include "variation.h"

#include <string.h>

#include "../program/command.h"
#include "../program/sheet.h"
#include "base/units.h"

enum {
	OPTION_STEPS = OPTION_OWN + 0x500,
	OPTION_DATASET_SIZE,
	OPTION_CHECKPOINT,
	OPTION_WORKERS,
	OPTION_PREFETCH,
	OPTION_CORES,
};

static const struct argp_option options[] = {
	{ "num-accelerators", 'n', "N", 0,
	  "The number of accelerators; by default as many as the trace has", 0 },
	{ "workers", OPTION_WORKERS, "N", 0, "Replay with N loader workers per rank", 0 },
	{ "prefetch", OPTION_PREFETCH, "N", 0, "Replay with N batches prefetched per worker", 0 },
	{ "cores", OPTION_CORES, "N", 0, "Replay as if the job had N cores per host", 0 },
	{ "steps", OPTION_STEPS, "N", 0,
	  "Run the first N steps, repeating the trace if it has fewer", 0 },
	{ "dataset-size", OPTION_DATASET_SIZE, "SIZE", 0,
	  "Fold the data set into SIZE, by reading the same files repeatedly", 0 },
	{ "checkpoint", OPTION_CHECKPOINT, "SIZE,EVERY[,HOW]", 0,
	  "Add a checkpoint of SIZE after a number of steps (2GB,500) or an amount of compute time "
	  "(2GB,10m). HOW is sharded, background, or both",
	  0 },
	{ 0 },
};

/* A bare number, or one of thousands, counts steps. */
static void parse_checkpoint(const struct argp_state *state, const char *text,
			     struct variation *variation)
{
	char copy[128], *rest = copy;
	const char *size, *every, *word;
	bool fits = snprintf(copy, sizeof(copy), "%s", text) < (int)sizeof(copy), counts;

	size = strsep(&rest, ",");
	every = strsep(&rest, ",");
	variation->checkpoint_sharded = variation->checkpoint_background = false;
	while ((word = strsep(&rest, ","))) {
		word += strspn(word, " ");
		if (!strcasecmp(word, "sharded"))
			variation->checkpoint_sharded = true;
		else if (!strcasecmp(word, "background"))
			variation->checkpoint_background = true;
		else
			fits = false;
	}
	if (!fits || !every || !*every) {
		argp_error(state, "--checkpoint takes SIZE,EVERY[,sharded][,background]: 2GB,500 "
				  "(steps) or 2GB,10m (compute)");
		return;
	}
	counts = strchr("0123456789kK", every[strlen(every) - 1]);
	variation->checkpoint_bytes = option_size(state, "--checkpoint", size);
	variation->checkpoint_steps =
		counts ? option_count(state, "--checkpoint's steps", every, VARY_MAX_STEPS) : 0;
	variation->checkpoint_ns = counts ? 0 : option_time(state, "--checkpoint's time", every);
}

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct variation *variation = state->input;
	struct error err;

	switch (key) {
	case 'n':
		variation->ranks = option_count(state, "-n", arg, VARY_MAX_RANKS);
		return 0;
	case OPTION_WORKERS:
		variation->workers =
			strcmp(arg, "0") ? option_count(state, "--workers", arg, VARY_MAX_WORKERS)
					 : 0;
		variation->workers_given = true;
		return 0;
	case OPTION_PREFETCH:
		variation->prefetch = option_count(state, "--prefetch", arg, VARY_MAX_PREFETCH);
		return 0;
	case OPTION_CORES:
		command_check_option(state, "--cores",
				     units_parse_number(arg, &variation->cores, &err), &err);
		if (variation->cores < 0.01 || variation->cores > 1e6)
			argp_error(state, "--cores must be from 0.01 to 1000000");
		return 0;
	case OPTION_STEPS:
		variation->steps = option_count(state, "--steps", arg, VARY_MAX_STEPS);
		if (variation->steps < REPLAY_MIN_STEPS)
			argp_error(state, "--steps must be at least %d, to give a utilization",
				   REPLAY_MIN_STEPS);
		return 0;
	case OPTION_DATASET_SIZE:
		variation->dataset_bytes = option_size(state, "--dataset-size", arg);
		return 0;
	case OPTION_CHECKPOINT:
		parse_checkpoint(state, arg, variation);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp variation_argp = { options, parse };

bool variation_needs_steps(const struct variation *variation)
{
	return variation->ranks || variation->steps || variation->workers_given ||
	       variation->prefetch || variation->checkpoint_bytes || variation->cores > 0;
}

/* How often a later epoch hits depends on all of the data set, and on the order of the reads. */
static void check_repeats(const struct trace_input *input, struct replay_settings *settings,
			  json_object *report)
{
	if (!((double)input->workload->steps > json_get_number(report, "variation.trace_steps")) ||
	    analysis_is_synthetic(input->analysis))
		return;
	if (!analysis_has_whole_epoch(input->analysis))
		warnings_add_coded(
			&settings->not_valid, "memory_repeats",
			"the trace may cover only part of the data set, so repeating it would "
			"overstate the cache hits of --memory; capture a whole epoch");
	else if (!json_get_bool(report, "variation.shuffled") &&
		 (double)settings->memory_bytes < workload_data_bytes(input->workload))
		warnings_add_coded(&settings->not_valid, "memory_repeats",
				   "this job streams its files, so repeated epochs cannot be "
				   "reshuffled and the cache hits of --memory may be wrong; "
				   "capture as many epochs as you replay");
}

int variation_make(struct trace_input *input, struct variation variation,
		   struct replay_settings *settings, json_object *report, struct error *err)
{
	struct rank_group group = input->workload->group;
	int rc = group_ranks(group, variation.ranks, &variation.ranks, err)
			 ?: group_ranks(group, variation.ranks_with_files,
					&variation.ranks_with_files, err);

	if (rc)
		return rc;
	variation.ranks = variation.ranks ?: analysis_scaled_ranks(input->analysis);
	variation.endless = settings->duration_ns;
	rc = workload_vary(&input->workload, &variation, &settings->compute, report,
			   &input->warnings, err);
	if ((settings->cache == CACHE_WARM || settings->memory_bytes) &&
	    json_get_bool(report, "variation.folded"))
		warnings_add_coded(
			&settings->not_valid, "folded_warm_cache",
			"a data set folded by --dataset-size fits in the page cache more easily "
			"than the real one; leave that out, or use --cache cold without --memory");
	if (rc || !settings->memory_bytes)
		return rc;
	check_repeats(input, settings, report);
	return replay_check_memory(input->workload, team_hosts(command_team), err);
}

int variation_apply(struct trace_input *input, struct variation variation,
		    struct replay_settings *settings, json_object *report)
{
	struct error err;
	int rc = variation_make(input, variation, settings, report, &err);

	if (!rc)
		return EXIT_DONE;
	trace_input_fail(input, &err);
	return rc == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
}

int variation_open_evaluation(struct trace_input *input, const struct variation *variation,
			      struct error *err)
{
	struct variation own = { .ranks = input->workload->ranks,
				 .dataset_bytes = variation->dataset_bytes };
	AUTO_JSON json_object *ignored = json_object_new_object();
	int rc = analysis_evaluation(input->analysis, &input->evaluation, err);

	if (rc || !input->evaluation)
		return rc;
	rc = workload_vary(&input->evaluation, &own, &COMPUTE_AS_CAPTURED, ignored,
			   &input->warnings, err);
	if (rc != -EINVAL || input->evaluation->ranks != own.ranks)
		return rc;
	warnings_add(&input->warnings,
		     "--dataset-size was not applied to the evaluation's data set: %s",
		     err->message);
	return 0;
}

void variation_text(json_object *report)
{
	json_object *facts = json_get(report, "variation");

	if (json_get(report, "ranks") &&
	    json_get_number(report, "ranks") != json_get_number(report, "accelerators"))
		sheet_row("Readers", "%s rank%s for the %s accelerator%s, in the job's own ratio",
			  SHEET_COUNT(report, "ranks"), SHEET_PLURAL(report, "ranks"),
			  SHEET_COUNT(report, "accelerators"),
			  SHEET_PLURAL(report, "accelerators"));
	if (json_get(facts, "trace_ranks"))
		sheet_row("Scaled", "from %s rank%s; each copy has its own files%s",
			  SHEET_COUNT(facts, "trace_ranks"), SHEET_PLURAL(facts, "trace_ranks"),
			  json_get(facts, "cores") ? "" : " and cores");
	if (json_get(facts, "cores"))
		sheet_row("Cores", "what if: %g on each host", json_get_number(facts, "cores"));
	if (json_get(facts, "workers"))
		sheet_row("Loader", "what if: %s worker%s per rank, prefetch %s%s",
			  SHEET_COUNT(facts, "workers"), SHEET_PLURAL(facts, "workers"),
			  SHEET_COUNT(facts, "prefetch"),
			  json_get_bool(facts, "cores_shared") ? ", on fewer cores than that" : "");
	if (json_get_number(report, "steps") > json_get_number(facts, "trace_steps"))
		sheet_row("Repeated", "the trace's %s steps, in %s order",
			  SHEET_COUNT(facts, "trace_steps"),
			  json_get_bool(facts, "shuffled") ? "a fresh" : "the same");
	if (json_get_bool(facts, "folded"))
		sheet_row("Folded", "from a data set of %s", SHEET_SIZE(facts, "unfolded_bytes"));
	if (json_get(facts, "checkpoint_bytes"))
		sheet_row("Checkpoint size", "%s, every %s step%s%s%s",
			  SHEET_SIZE(facts, "checkpoint_bytes"),
			  SHEET_COUNT(facts, "checkpoint_every_steps"),
			  SHEET_PLURAL(facts, "checkpoint_every_steps"),
			  json_get_bool(facts, "checkpoint_sharded") ? ", sharded" : "",
			  json_get_bool(facts, "checkpoint_background") ? ", in the background"
									: "");
}
