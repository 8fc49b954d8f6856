/* Applies the variations that were asked for, in an order in which each can build on the last. */
#include <math.h>

#include "base/units.h"
#include "workload/synthetic.h"
#include "wrapper.h"

/* Each is null where it does not apply. */
static const char *const fact_keys[] = {
	"trace_has_checkpoints",
	"trace_steps",
	"shuffled",
	"unfolded_bytes",
	"folded",
	"checkpoint_bytes",
	"checkpoint_every_steps",
	"checkpoint_sharded",
	"checkpoint_background",
	"trace_ranks",
	"clones_shuffled",
	"workers",
	"prefetch",
	"cores_shared",
	"cores",
};

struct rhythm {
	double mean_compute_ns;
	bool checkpoints;
};

static int rhythm_measure(struct rhythm *rhythm, const struct workload *workload, struct error *err)
{
	for (uint64_t i = 0; i < workload->steps * workload->ranks; i++) {
		struct step step;
		int rc = workload_step(workload, i / workload->steps, i % workload->steps, &step,
				       err);

		if (rc)
			return rc;
		rhythm->mean_compute_ns +=
			(double)step.compute_ns / (double)(workload->steps * workload->ranks);
		rhythm->checkpoints |= step.checkpoint || step.background_checkpoint;
	}
	return 0;
}

static uint64_t checkpoint_steps(const struct variation *variation, const struct rhythm *rhythm,
				 const struct compute_scale *scale)
{
	double step_ns = (scale->step_ns ? (double)scale->step_ns : rhythm->mean_compute_ns) /
			 scale->speedup;
	double steps = round((double)variation->checkpoint_ns / fmax(step_ns, 1));

	return variation->checkpoint_steps ?: (uint64_t)fmin(fmax(steps, 1), VARY_MAX_STEPS);
}

static int vary_checkpoints(struct workload **workload, const struct variation *variation,
			    uint64_t every_steps, json_object *facts, struct warnings *warnings,
			    struct error *err)
{
	json_set_count(facts, "checkpoint_bytes", variation->checkpoint_bytes);
	json_set_bool(facts, "checkpoint_sharded", variation->checkpoint_sharded);
	json_set_bool(facts, "checkpoint_background", variation->checkpoint_background);
	json_set_count(facts, "checkpoint_every_steps", every_steps);
	if (every_steps > (*workload)->steps)
		warnings_add(warnings,
			     "the run ends before its first added checkpoint, at step %s; lengthen "
			     "it with --steps",
			     units_count((double)every_steps).text);
	return checkpoints_wrap(workload, variation, every_steps, err);
}

/* Other loaders, ranks and lengths, for a workload that has only what its trace recorded. */
static int vary_recorded(struct workload **workload, const struct variation *variation,
			 const struct compute_scale *scale, struct stream_survey *survey,
			 struct rhythm *rhythm, json_object *facts, struct error *err)
{
	const struct workload *base = *workload;
	bool closed = base->pace == PACE_CLOSED;
	bool repeats = base->steps && (variation->steps || variation->endless);
	bool clones = variation->ranks && (variation->ranks != base->ranks ||
					   variation->ranks_with_files > base->ranks);
	bool reloads = variation->workers_given || variation->prefetch;
	struct gil_use gil = { 0 };
	int rc;

	if (!closed && (variation->steps || variation->checkpoint_bytes || clones || reloads))
		return fail(
			err, EINVAL,
			"%s needs --pace closed, and this replay's pace is %s, which has no steps",
			clones		   ? "more than one accelerator"
			: reloads	   ? "--workers or --prefetch"
			: variation->steps ? "--steps"
					   : "--checkpoint",
			pace_names[base->pace]);
	rc = rhythm_measure(rhythm, base, err);
	if (closed)
		json_set_bool(facts, "trace_has_checkpoints", rhythm->checkpoints);
	if (!rc && closed && (repeats || clones || reloads || variation->dataset_bytes))
		rc = survey_take(survey, base, 0, base->steps, err);
	if (!rc && (reloads || variation->cores > 0))
		rc = gil_measure(&gil, base, err);
	if (!rc && reloads)
		rc = loader_wrap(workload, variation, survey, facts, err);
	rc = rc ?: gil_wrap(workload, &gil, scale, err);
	if (!rc && clones)
		rc = clones_wrap(workload, variation, survey, facts, err);
	if (!rc && repeats)
		rc = repeat_wrap(workload, variation, survey, facts, err);
	return rc;
}

int workload_vary(struct workload **workload, const struct variation *variation,
		  const struct compute_scale *scale, json_object *report, struct warnings *warnings,
		  struct error *err)
{
	json_object *facts = json_set_object(report, "variation");
	struct stream_survey survey = { 0 };
	struct rhythm rhythm = { 0 };
	int rc;

	for (size_t i = 0; i < COUNT_OF(fact_keys); i++)
		json_set(facts, fact_keys[i], NULL);
	if (variation->cores > 0) {
		if (!((*workload)->cpu.cores > 0))
			return fail(err, EINVAL,
				    "--cores needs a captured job at --pace closed, since only a "
				    "capture shows the loader's CPU time");
		json_set_number(facts, "cores", variation->cores);
		(*workload)->cpu.cores = variation->cores;
		(*workload)->cpu.ranks = 0;
	}
	if (workload_is_synthetic(*workload)) {
		rhythm.mean_compute_ns = 1e9 * ((struct synthetic *)*workload)->generator.compute_s;
		rc = synthetic_vary(*workload, variation, &survey, facts, err);
	} else {
		rc = vary_recorded(workload, variation, scale, &survey, &rhythm, facts, err);
	}
	if (!rc && variation->dataset_bytes)
		rc = fold_wrap(workload, variation, &survey, facts, err);
	if (!rc && variation->checkpoint_bytes)
		rc = vary_checkpoints(workload, variation,
				      checkpoint_steps(variation, &rhythm, scale), facts, warnings,
				      err);
	return rc;
}
