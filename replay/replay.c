/* Runs a replay from preparing the target to the result. */
#include "replay/replay.h"

#include "advice/advice.h"
#include "measure.h"
#include "result/hosts.h"
#include "result/range.h"
#include "target/lazy_init.h"
#include "workload/vary.h"

int replay_check(const struct workload *workload, struct error *err)
{
	uint64_t steps = min(workload->cycle_steps ?: workload->steps, workload->steps);
	uint64_t in_epoch = 0, most = 0;

	if (!workload_trains(workload))
		return 0;
	for (uint64_t i = 0; i < steps && most < REPLAY_MIN_STEPS; i++) {
		struct step step;
		int rc = workload_step(workload, 0, i, &step, err);

		if (rc)
			return rc;
		in_epoch = step.starts_epoch ? 1 : in_epoch + 1;
		most = max(most, in_epoch);
	}
	if (most < REPLAY_MIN_STEPS)
		return fail(err, ENODATA,
			    "too few steps: the longest epoch in the trace has %llu, and "
			    "utilization needs at least %d; capture more of the job, or give synth "
			    "more num_files_train",
			    (unsigned long long)most, REPLAY_MIN_STEPS);
	return 0;
}

/* A run of its own, so that no figure of the training holds its reads. */
static int replay_restore(const struct measurement *of, double *restore_ns, struct error *err)
{
	AUTO(workload_cleanup) struct workload *workload = workload_restore(of->workload);
	AUTO_FREE struct measurement *measurement = malloc(sizeof(*measurement));
	struct replay_settings settings = *of->settings;
	int rc = team_agree(target_team(of->target), workload && measurement ? 0 : fail_memory(err),
			    err);

	if (rc || !workload || !measurement)
		return rc;
	settings.duration_ns = settings.memory_bytes = 0;
	*measurement = (struct measurement){ workload, &settings, of->target };
	rc = replay_measure(measurement, err);
	*restore_ns = measurement->tally.restore_ns;
	return rc ?: measurement->cut_short ? -(stop_requested ? EINTR : EIO) : 0;
}

/* What the runs of a replay add up to. */
struct run_series {
	struct measurement last, other; /* of the used form, and of another */
	json_object *runs;
	uint32_t passes;    /* through the workload, in any form */
	double timed_share; /* the least that lowered a range; or NAN */
	struct hosts hosts;
	struct warnings not_valid;
};

static void run_series_close(struct run_series *series)
{
	if (!series)
		return;
	json_object_put(series->runs);
	hosts_free(&series->hosts);
	free(series);
}
DEFINE_CLEANUP(run_series)

/* Forgets the runs so far. */
static int series_start(struct run_series *series, struct error *err)
{
	struct team *team = target_team(series->last.target);

	json_object_put(series->runs);
	hosts_free(&series->hosts);
	series->hosts = (struct hosts){ team };
	series->runs = json_object_new_array();
	series->timed_share = NAN;
	series->not_valid = series->last.settings->not_valid;
	return series->runs ? 0 : fail_memory(err);
}

/* One run of each form. Its figures are the used form's, and its ranges those of all. */
static int series_add_run(struct run_series *series, struct error *err)
{
	struct measurement *last = &series->last;
	const struct workload *workload = last->workload;
	struct ranges ranges = RANGES_EMPTY;
	json_object *figures;
	int rc = 0;

	EACH_FORM(workload, form) {
		struct measurement *each = form == BOUND_USED ? last : &series->other;

		if (rc || last->cut_short)
			continue;
		*each = (struct measurement){ workload, last->settings, last->target };
		if (each == last && workload->restore_bytes)
			rc = replay_restore(each, &each->restore_ns, err);
		rc = rc ?: replay_measure(each, err) ?: hosts_add_run(&series->hosts, each, err);
		if (rc)
			continue;
		series->passes++;
		measurement_limit_rate(each);
		last->cut_short = each->cut_short;
		if (each == last || !each->cut_short)
			ranges_add(&ranges, each);
		result_check_validity(each, &series->not_valid);
	}
	/* A part of a run would spoil the mean of the whole ones. */
	if (rc || (last->cut_short && json_length(series->runs)))
		return rc;
	figures = json_set_object(series->runs, NULL);
	result_write_figures(last, figures);
	series->timed_share = fmin(series->timed_share, ranges.timed_share);
	ranges_write(&ranges, last->settings->metric, figures);
	return 0;
}

static int series_run(struct run_series *series, struct error *err)
{
	struct measurement *last = &series->last;
	int rc = 0;

	while (!rc && !last->cut_short &&
	       json_length(series->runs) < max(last->settings->runs, 1U)) {
		rc = series_add_run(series, err);
		if (!rc && !last->cut_short)
			rc = lazy_init_await(last->target, series->hosts.team, &series->not_valid,
					     last->settings->progress, err);
		if (rc > 0)
			rc = series_start(series, err);
	}
	return rc;
}

static int series_write(struct run_series *series, const struct preparation *preparation,
			json_object *report, struct warnings *warnings, struct error *err)
{
	struct warnings notes = { 0 };
	int rc;

	result_write_mean(series->runs, report);
	assumptions_write(series->last.workload, series->timed_share, report);
	target_write(series->last.target, series->passes, report);
	result_check_left_out(report, &series->not_valid);
	rc = hosts_write(&series->hosts, &series->last, preparation, report, &series->not_valid,
			 &notes, err);
	if (rc)
		return rc;
	preparation_write(preparation, json_set_object(report, "data_set"));
	result_write_context(&series->last, &series->not_valid, report, warnings);
	warnings_append(warnings, &notes);
	advice_write(&series->last, report, warnings);
	/* What the hosts do next may depend on it. */
	return hosts_spread(&series->hosts, report, err);
}

int replay_run(const struct workload *workload, struct target *target,
	       const struct replay_settings *settings, json_object *report,
	       struct warnings *warnings, struct error *err)
{
	AUTO(run_series_cleanup) struct run_series *series = calloc(1, sizeof(*series));
	struct preparation preparation;
	struct error ignored;
	int rc;

	if (!series)
		return fail_memory(err);
	series->last = (struct measurement){ workload, settings, target };
	rc = series_start(series, err) ?: replay_check(workload, err);
	if (!rc && workload->compute_hidden && !settings->compute.step_ns)
		return fail(
			err, ENODATA,
			"the trace does not show a step's compute time; give it with --step-time");
	rc = rc ?: hosts_check(&series->hosts, workload, settings, err)
		?: target_prepare(target, workload, settings->progress, &preparation, err);
	rc = rc ?: series_run(series, err);
	if (rc)
		return rc;
	/* This removes the files that the replay made; the next one does, if it cannot. */
	if (settings->cache != CACHE_WARM || series->last.cut_short)
		target_evict(target, &ignored);
	return series_write(series, &preparation, report, warnings, err);
}
