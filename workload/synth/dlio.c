/* DLIO's rules for what a run does, and for how long. */
#include "dlio.h"

#include <math.h>
#include <string.h>

#include "base/units.h"
#include "dlio_parts.h"
#include "dlio_time.h"
#include "interleave.h"
#include "workload/vary.h"

/* The fewest that MLPerf Storage accepts in an epoch. */
#define DEFAULT_STEPS 500UL
/* A loader that runs far ahead needs an epoch so many times as long, or it is never waited for. */
#define DEFAULT_LEADS 4
/* The share of an epoch that can move its utilization by 3 points. */
#define MOST_UNCOUNTED_SHARE 0.03

enum mlperf dlio_first_round(const struct settings *settings)
{
	if (WHOLE(KEY_FORMAT) == PATTERN_GROUPS || SAYS(KEY_STORAGE, "direct_fs") ||
	    GIVEN(KEY_LIBRARY) || GIVEN(KEY_SCHEME))
		return MLPERF_3;
	return WHOLE(KEY_DIRECT) || WHOLE(KEY_WRITES) || WHOLE(KEY_READS) ? MLPERF_2 : MLPERF_1;
}

/* An epoch goes through the data set, unless its steps are limited. With no size, they give it. */
static int dlio_length(const struct settings *settings, struct generator *generator,
		       struct warnings *warnings, struct error *err)
{
	uint64_t readers = generator->own_files ? generator_readers(generator) : 1;
	int rc;

	generator->epochs = WHOLE(KEY_EPOCHS);
	if (!GIVEN(KEY_FILES)) {
		uint64_t least =
			generator->pool_threads ? DEFAULT_LEADS * generator_lead(generator) : 0;

		generator->steps = WHOLE(KEY_STEPS) ?: max(DEFAULT_STEPS, least);
		generator->files =
			generator->ranks * readers *
			divide_up(divide_up(generator->steps, readers) * generator->batch_size,
				  generator->samples_per_file);
		return 0;
	}
	generator->files = WHOLE(KEY_FILES);
	generator->fixed_files = true;
	generator->most_steps = WHOLE(KEY_STEPS);
	rc = generator_set_ranks(generator, generator->ranks, err);
	if (!rc && generator->steps == GENERATOR_MAX_STEPS && !generator->most_steps)
		warnings_add(warnings, "an epoch is cut to %s steps, the limit",
			     units_count(GENERATOR_MAX_STEPS).text);
	if (!rc && generator->steps < generator->most_steps)
		warnings_add(warnings, "an epoch has only %s steps, since the data set ends there",
			     units_count((double)generator->steps).text);
	return rc;
}

/* What DLIO would count otherwise, or do between the epochs. */
static void dlio_metric(struct settings *settings, struct generator *generator)
{
	double uncounted = NUMBER(KEY_UNCOUNTED_FIRST) - 1 + NUMBER(KEY_UNCOUNTED_LAST);
	enum approximation kind =
		!WHOLE(KEY_UNCOUNTED_FIRST) ||
				uncounted > MOST_UNCOUNTED_SHARE * (double)generator->steps
			? APPROXIMATION_MANY_STEPS
			: APPROXIMATION_FEW_STEPS;
	uint64_t first = max(WHOLE(KEY_EVAL_FIRST_EPOCH), 1UL);

	if (WHOLE(KEY_UNCOUNTED_FIRST) != 1)
		settings_name(settings, kind, KEY_UNCOUNTED_FIRST);
	if (WHOLE(KEY_UNCOUNTED_LAST))
		settings_name(settings, kind, KEY_UNCOUNTED_LAST);
	if (!WHOLE(KEY_EVALUATES) || !WHOLE(KEY_TRAINS))
		return;
	settings_name(settings, APPROXIMATION_EVALUATION, KEY_EVALUATES);
	if (WHOLE(KEY_EVAL_FILES) && first <= generator->epochs)
		generator->evaluations =
			(generator->epochs - first) / max(WHOLE(KEY_EVAL_EPOCHS), 1UL) + 1;
}

static int dlio_training(struct settings *settings, struct generator *generator,
			 struct warnings *warnings, struct error *err)
{
	int rc;

	if (!GIVEN(KEY_FORMAT) && !GIVEN(KEY_SAMPLE_BYTES) && !GIVEN(KEY_FILES))
		return fail(err, ENODATA,
			    "the workload trains, and has no dataset section with a format or "
			    "record_length%s",
			    WHOLE(KEY_CHECKPOINTS)
				    ? "; for its checkpoints alone, give --set workflow.train=false"
				    : "");
	rc = dlio_time(settings, KEY_COMPUTE, &generator->compute_shape, &generator->compute_s,
		       &generator->compute_deviation_s, err);
	if (!rc && !(generator->compute_s > 0))
		return fail(err, ENODATA,
			    "the workload has no compute time, and so no utilization; give --set "
			    "%s=SECONDS",
			    WHOLE(KEY_TRAINS) ? "computation_time" : "eval_time");
	rc = rc ?: dlio_loader(settings, generator, warnings, err) ?: dlio_length(settings, generator, warnings, err);
	dlio_metric(settings, generator);
	return rc;
}

/* Evaluation alone is the same loop, over its own files. */
static int dlio_evaluation(struct settings *settings, struct generator *generator,
			   struct warnings *warnings, struct error *err)
{
	struct setting *of = settings->of;

	if (!WHOLE(KEY_EVAL_FILES))
		return fail(err, ENODATA,
			    "the workload only evaluates, and has no files for that; give --set "
			    "num_files_eval=N");
	of[KEY_FILES] = of[KEY_EVAL_FILES];
	of[KEY_FOLDERS] = of[KEY_EVAL_FOLDERS];
	of[KEY_BATCH_SIZE] = of[KEY_EVAL_BATCH_SIZE];
	of[KEY_STEPS].number = of[KEY_CHECKPOINTS].number = 0;
	memcpy(&of[KEY_COMPUTE], &of[KEY_EVAL_COMPUTE], TIME_KEYS * sizeof(*of));
	return dlio_training(settings, generator, warnings, err);
}

static int dlio_checkpoints_alone(const struct settings *settings, struct generator *generator,
				  struct error *err)
{
	uint64_t writes = WHOLE(KEY_WRITES);

	generator->restores = WHOLE(KEY_READS);
	generator->steps = writes + generator->restores;
	generator->compute_s = fmax(NUMBER(KEY_EVERY_SECONDS), 0);
	if (writes && generator->restores > writes)
		return fail(err, ERANGE,
			    "num_checkpoints_read is more than num_checkpoints_write; lower it, or "
			    "write none, to read checkpoints that are prepared beforehand");
	return 0;
}

static int dlio_workflow(struct settings *settings, struct generator *generator,
			 struct warnings *warnings, struct error *err)
{
	if (WHOLE(KEY_TRAINS))
		return dlio_training(settings, generator, warnings, err);
	if (WHOLE(KEY_CHECKPOINTS) && (WHOLE(KEY_WRITES) || WHOLE(KEY_READS)))
		return dlio_checkpoints_alone(settings, generator, err);
	if (WHOLE(KEY_EVALUATES))
		return dlio_evaluation(settings, generator, warnings, err);
	if (WHOLE(KEY_GENERATES))
		return fail(
			err, ENODATA,
			"%s only generates data, which traintrace prepare does for any trace; to "
			"train on it, give the training run's file, or --set workflow.train=true "
			"with its computation_time, batch_size and read_threads",
			settings->name);
	return fail(
		err, ENODATA,
		"the workload does not train, and has no checkpoints to write or read; give --set "
		"workflow.train=true, or workflow.checkpoint=true and num_checkpoints_write=N");
}

int dlio_translate(struct settings *settings, uint32_t ranks, enum mlperf round,
		   struct generator *generator, struct warnings *warnings, struct error *err)
{
	double parallel = NUMBER(KEY_TENSOR) * NUMBER(KEY_PIPELINE) * fmax(NUMBER(KEY_DATA), 1);
	bool subset = WHOLE(KEY_CHECKPOINTS) && WHOLE(KEY_MODE);
	int rc;

	*generator = (struct generator){
		.mlperf = round,
		.seed = WHOLE(KEY_SEED),
		.ranks = ranks
				 ?: (uint64_t)fmin(parallel, subset ? MLPERF_SUBSET_RANKS
								    : VARY_MAX_RANKS + 1),
		.epochs = 1,
		.floor_pct = 100 * NUMBER(KEY_FLOOR),
		.folders = 1,
		.samples_per_file = 1,
		.batch_size = 1,
		.sample_bytes = 1,
		.checkpoint_epochs = 1,
	};
	snprintf(generator->name, sizeof(generator->name), "%s", settings->of[KEY_NAME].word);
	if (GIVEN(KEY_STORAGE) && !SAYS(KEY_STORAGE, "local_fs") &&
	    !SAYS(KEY_STORAGE, "parallel_fs") && !SAYS(KEY_STORAGE, "direct_fs"))
		settings_name(settings, APPROXIMATION_OBJECT_STORE, KEY_STORAGE);
	rc = dlio_workflow(settings, generator, warnings, err);
	if (!rc && WHOLE(KEY_CHECKPOINTS))
		rc = dlio_checkpoints(settings, generator, err);
	rc = rc ?: generator_check(generator, err);
	if (!rc && interleave_has_stand_ins(generator))
		settings_name(settings, APPROXIMATION_SHORT_FILES, KEY_SAMPLES_PER_FILE);
	generator->approximations = settings->approximations;
	return rc;
}
