/* Makes and runs the small copies of a replay. */
#include "trial.h"

#include <math.h>

#include "../measure.h"
#include "replay/team.h"
#include "workload/synthetic.h"

#define LEAST_STEPS 64
/* With this many, more ranks tell more than more steps do. */
#define USUAL_STEPS 128
/* A trial is so many times as long as its loader's lead. */
#define LEADS_A_TRIAL 4
/* A cache's hits have settled by then. */
#define MOST_EPOCHS 20
/* A trace's ranks may differ, so they are kept together, up to a usual host's. One is doubled, to
 * have an exchange. */
#define MOST_KEPT_RANKS 8U

static double run_epochs(const struct measurement *run)
{
	return (double)(run->tally.all.steps - run->tally.counted.steps);
}

static uint32_t run_host_ranks(const struct measurement *run)
{
	return divide_up(run->workload->ranks, team_hosts(target_team(run->target)));
}

/* The ranks that share `cpu.cores`. */
static uint32_t run_core_ranks(const struct measurement *run)
{
	return min(run->workload->cpu.ranks ?: UINT32_MAX, run_host_ranks(run));
}

static void trials_restore(const struct trials *trials)
{
	if (trials->run && trials->run->workload->assumptions)
		*trials->run->workload->assumptions = trials->assumptions;
}

static int trial_vary(const struct trials *trials, struct variation variation,
		      struct workload **workload, json_object *report, struct error *err)
{
	const struct replay_settings *settings = trials->run->settings;
	struct warnings ignored = { 0 };

	trials_restore(trials);
	variation.endless = false;
	variation.dataset_bytes = variation.ranks_with_files = 0;
	*workload = workload_borrow(settings->basis->unvaried, &variation);
	if (!*workload)
		return fail_memory(err);
	return workload_vary(workload, &variation, &settings->compute, report, &ignored, err);
}

/* A key of the variation's facts; NAN if the workload cannot be varied so. */
static double trials_probe(const struct trials *trials, struct variation variation, const char *key)
{
	AUTO(workload_cleanup) struct workload *workload = NULL;
	AUTO_JSON json_object *report = json_object_new_object();
	struct error ignored;

	variation.ranks = trials->ranks;
	variation.steps = trials->steps;
	if (trial_vary(trials, variation, &workload, report, &ignored))
		return NAN;
	return json_get_number(json_get(report, "variation"), key);
}

/* The variation knows how each kind of loader counts its workers and prefetch. */
static void trials_find_loader(struct trials *trials)
{
	struct variation variation = trials->run->settings->basis->variation, other = variation;
	double workers, prefetch;

	other.prefetch = 1;
	workers = fmax(trials_probe(trials, other, "workers"), 0);
	variation.workers_given = true;
	variation.workers = (uint32_t)workers + 1;
	prefetch = trials_probe(trials, variation, "prefetch");
	trials->turns[KNOB_WORKERS] = !isnan(prefetch);
	variation.workers--;
	if (isnan(prefetch))
		prefetch = trials_probe(trials, variation, "prefetch");
	trials->turns[KNOB_PREFETCH] = true;
	trials->own.values[KNOB_WORKERS] = workers;
	trials->own.values[KNOB_PREFETCH] = fmax(prefetch, 1);
}

int trials_open(struct trials *trials, const struct measurement *run, json_object *report,
		struct error *err)
{
	const struct replay_settings *settings = run->settings;
	const struct workload *workload = run->workload;
	const struct sim_model *model = target_model(run->target);
	struct error ignored;

	*trials = (struct trials){ run, .last = malloc(sizeof(*trials->last)) };
	if (workload->assumptions)
		trials->assumptions = *workload->assumptions;
	if (!trials->last)
		return fail_memory(err);
	trials_size(trials, 0);
	trials_find_loader(trials);
	trials->own.values[KNOB_CORES] =
		workload->cpu.cores * run_host_ranks(run) / run_core_ranks(run);
	trials->own.values[KNOB_MEMORY] = (double)settings->memory_bytes;
	trials->own.values[KNOB_DRIVE] = 100;
	if (settings->basis->whole_data || settings->memory_bytes)
		trials->data_bytes = fmax(json_get_number(report, "variation.unfolded_bytes"),
					  workload_data_bytes(workload));
	trials->turns[KNOB_CORES] = workload->cpu.cores > 0;
	trials->turns[KNOB_MEMORY] =
		settings->cache == CACHE_COLD &&
		trials->data_bytes > (double)settings->memory_bytes &&
		2 * run->counts.direct_read_bytes < run->counts.read_bytes &&
		(!model || model->readahead_bytes) &&
		!replay_check_memory(workload, team_hosts(target_team(run->target)), &ignored);
	trials->turns[KNOB_DRIVE] = true;
	return 0;
}

void trials_size(struct trials *trials, double ops)
{
	const struct measurement *run = trials->run;
	const struct workload *unvaried = run->settings->basis->unvaried;
	double ranks = run->workload->ranks, steps = (double)run->tally.all.steps;
	double rank_steps = ops / fmax((double)run->counts.ops / ranks / steps, 1);
	double kept = workload_is_synthetic(unvaried)
			      ? 1
			      : min(max(unvaried->ranks, 2U), MOST_KEPT_RANKS);
	double sets = floor(rank_steps / fmin(steps, USUAL_STEPS) / kept);

	trials->ranks = (uint32_t)fmin(fmax(sets, 1) * kept, ranks);
	trials->steps = (uint64_t)fmin(fmax(rank_steps / trials->ranks, LEAST_STEPS), steps);
}

double trials_share(const struct trials *trials)
{
	return (double)trials->ranks / trials->run->workload->ranks;
}

double trials_lead(const struct trials *trials, struct setup setup)
{
	struct workload_rank shape;

	workload_rank(trials->run->workload, 0, &shape);
	return setup.values[KNOB_PREFETCH] *
	       (shape.loader == LOADER_SHARED ? 1 : setup.values[KNOB_WORKERS]);
}

double trials_most_lead(const struct trials *trials)
{
	return (double)trials->run->tally.all.steps / run_epochs(trials->run) / 2;
}

static int trial_open_workload(const struct trials *trials, struct setup setup,
			       struct workload **workload, struct error *err)
{
	const struct measurement *run = trials->run;
	AUTO_JSON json_object *report = json_object_new_object();
	struct variation variation = run->settings->basis->variation;
	double all_steps = (double)run->tally.all.steps;
	double steps = fmax((double)trials->steps, LEADS_A_TRIAL * trials_lead(trials, setup));
	uint32_t core_ranks = min(run_core_ranks(run), trials->ranks);
	double cores = setup.values[KNOB_CORES] * core_ranks / run_host_ranks(run);
	int rc;

	if (setup.values[KNOB_MEMORY] > 0 || run->settings->cache == CACHE_WARM)
		steps = ceil(all_steps * MOST_EPOCHS / run_epochs(run));
	variation.ranks = trials->ranks;
	variation.steps = (uint64_t)fmin(steps, all_steps);
	if (setup.values[KNOB_WORKERS] != trials->own.values[KNOB_WORKERS]) {
		variation.workers = (uint32_t)setup.values[KNOB_WORKERS];
		variation.workers_given = true;
	}
	if (setup.values[KNOB_PREFETCH] != trials->own.values[KNOB_PREFETCH])
		variation.prefetch = (uint32_t)setup.values[KNOB_PREFETCH];
	if (variation.cores > 0 || setup.values[KNOB_CORES] != trials->own.values[KNOB_CORES])
		variation.cores = cores;
	rc = trial_vary(trials, variation, workload, report, err);
	if (rc)
		return rc;
	(*workload)->cpu.cores = cores;
	(*workload)->cpu.ranks = core_ranks;
	return 0;
}

static uint64_t rate_times(uint64_t rate, double factor)
{
	return (uint64_t)fmin((double)rate * factor, 0x1p62);
}

static struct sim_model trial_drive(const struct trials *trials, struct setup setup)
{
	struct sim_model drive = trials->drive;
	double speed = setup.values[KNOB_DRIVE] / 100;

	drive.read_bytes_per_s = rate_times(drive.read_bytes_per_s, speed);
	drive.write_bytes_per_s = rate_times(drive.write_bytes_per_s, speed);
	drive.ops_per_s = rate_times(drive.ops_per_s, speed);
	drive.latency_ns = (int64_t)((double)drive.latency_ns / speed);
	drive.write_latency_ns = (int64_t)((double)drive.write_latency_ns / speed);
	drive.request_bytes_per_s = rate_times(drive.request_bytes_per_s, speed);
	return drive;
}

double trial_pct(const struct measurement *measurement)
{
	return tally_borne_pct(&measurement->tally, measurement->settings->metric);
}

int trials_run(struct trials *trials, struct setup setup, bool all_forms, double *pct,
	       struct error *err)
{
	AUTO(workload_cleanup) struct workload *workload = NULL;
	AUTO(target_cleanup) struct target *target = NULL;
	struct replay_settings settings = *trials->run->settings;
	struct measurement *last = trials->last;
	int rc = trial_open_workload(trials, setup, &workload, err)
			 ?: target_open_model(&target, trial_drive(trials, setup), err);

	if (rc)
		return rc;
	*pct = NAN;
	settings.duration_ns = 0;
	settings.progress = NULL;
	if (setup.values[KNOB_MEMORY] > 0)
		settings.memory_bytes =
			(uint64_t)ceil(setup.values[KNOB_MEMORY] / trials->data_bytes *
				       workload_data_bytes(workload));
	EACH_FORM(workload, form) {
		trials->ranged |= form != BOUND_USED;
		if (rc || (!all_forms && form != BOUND_USED))
			continue;
		*last = (struct measurement){ workload, &settings, target };
		rc = replay_measure(last, err) ?: last->cut_short ? -EINTR : 0;
		measurement_limit_rate(last);
		*pct = fmin(*pct, trial_pct(last));
	}
	return rc;
}

void trials_close(struct trials *trials)
{
	trials_restore(trials);
	free(trials->last);
}
