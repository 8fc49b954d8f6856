/* Tries changes in the order of their price, and then takes back what of them is not needed. */
#include "advice.h"

#include <math.h>

#include "fit.h"
#include "replay/team.h"

/* A trial has about this share of the replay's operations, within these bounds. */
#define TRIAL_SHARE (1.0 / 64)
#define TRIAL_LEAST_OPS 20e3
#define TRIAL_MOST_OPS 500e3
/* One that misses the replay's figure by over BALANCE_POINTS is made so much larger, once. */
#define TRIAL_GROWTH 8
/* If it still misses by this much, it is a model of something else. */
#define MOST_MISS_POINTS 5
/* Kept above the floor, where a trial is not the replay itself. */
#define MARGIN_POINTS 1.5

#define MOST_PREFETCH 16
#define MOST_WORKERS 32
/* A page cache also holds metadata and logs. */
#define MEMORY_MARGIN 1.05
#define MOST_DOUBLINGS 14
/* A doubling that gains less shows that the limit is elsewhere. */
#define LEAST_GAIN 1.003
/* Cores and a drive's speed are found to within this. */
#define RESOLUTION 1.04
/* A drive that has to be this much faster than its shortfall suggests is not all that is wrong. */
#define DRIVE_EXCESS 1.5

#define KNOB(knob) (1U << KNOB_##knob)
#define LOADER_KNOBS (KNOB(PREFETCH) | KNOB(WORKERS))

static const char *const knob_names[] = { "prefetch", "workers", "cores", "memory", "drive" };
static const char *const knob_keys[] = { "prefetch", "workers", "cores", "memory_bytes",
					 "drive_speedup" };

/* Each knob alone, and then with the cheaper ones. */
static const unsigned ladder[] = {
	KNOB(PREFETCH),
	KNOB(WORKERS),
	LOADER_KNOBS,
	KNOB(CORES),
	KNOB(CORES) | LOADER_KNOBS,
	KNOB(MEMORY),
	KNOB(MEMORY) | KNOB(CORES) | LOADER_KNOBS,
	KNOB(DRIVE),
	KNOB(DRIVE) | KNOB(CORES) | LOADER_KNOBS,
};

struct advice_search {
	struct trials trials;
	double floor_pct;
	bool by_low_end;	   /* of each trial's range; else by its used form */
	double run_pct, model_pct; /* with nothing changed */
	double best_pct;	   /* of any trial */
};

struct answer {
	struct setup setup;
	double pct; /* 0 for none */
};

static double trials_ample_bytes(const struct trials *trials)
{
	return ceil(MEMORY_MARGIN * trials->data_bytes);
}

static void search_close(struct advice_search *search)
{
	trials_close(&search->trials);
}

/* The model's idle time is scaled to the replay's, so that their gap closes as the stalls do. */
static int search_try(struct advice_search *search, struct answer *answer, struct error *err)
{
	int rc = trials_run(&search->trials, answer->setup, search->by_low_end, &answer->pct, err);

	answer->pct += (search->run_pct - search->model_pct) *
		       fmin((100 - answer->pct) / fmax(100 - search->model_pct, 1e-6), 1);
	search->best_pct = fmax(search->best_pct, answer->pct);
	return rc;
}

static int search_calibrate(struct advice_search *search, struct error *err)
{
	struct trials *trials = &search->trials;
	double ops = fmin(fmax(TRIAL_SHARE * (double)trials->run->counts.ops, TRIAL_LEAST_OPS),
			  TRIAL_MOST_OPS);
	int rc = 0;

	for (int round = 0; round < 2 && !rc; round++) {
		trials_size(trials, round ? TRIAL_GROWTH * ops : ops);
		rc = fit_drive(trials, err)
			     ?: trials_run(trials, trials->own, search->by_low_end,
					   &search->model_pct, err);
		if (fabs(search->model_pct - search->run_pct) <= BALANCE_POINTS)
			break;
	}
	return rc;
}

/* Workers come before prefetch where an epoch has no room for both. Memory holds all or nothing. */
static struct setup setup_raise(const struct trials *trials, unsigned knobs, double factor)
{
	struct setup setup = trials->own;
	double *values = setup.values, most_lead = trials_most_lead(trials);

	if (knobs & KNOB(WORKERS)) {
		double own = values[KNOB_WORKERS];

		values[KNOB_WORKERS] = fmin(fmax(own, 0.5) * factor, fmax(2 * own, MOST_WORKERS));
		while (values[KNOB_WORKERS] > own && trials_lead(trials, setup) > most_lead)
			values[KNOB_WORKERS]--;
	}
	if ((knobs & KNOB(PREFETCH)) && trials_lead(trials, setup) > 0) {
		double own = values[KNOB_PREFETCH];

		values[KNOB_PREFETCH] = fmin(own * factor, fmax(2 * own, MOST_PREFETCH));
		while (values[KNOB_PREFETCH] > own && trials_lead(trials, setup) > most_lead)
			values[KNOB_PREFETCH]--;
	}
	if (knobs & KNOB(CORES))
		values[KNOB_CORES] = ceil(values[KNOB_CORES] * factor);
	if (knobs & KNOB(MEMORY))
		values[KNOB_MEMORY] = trials_ample_bytes(trials);
	if (knobs & KNOB(DRIVE))
		values[KNOB_DRIVE] *= factor;
	return setup;
}

static bool setups_are_same(struct setup one, struct setup other)
{
	for (int knob = 0; knob < KNOBS; knob++)
		if (one.values[knob] != other.values[knob])
			return false;
	return true;
}

static double search_aim_pct(const struct advice_search *search)
{
	const struct trials *trials = &search->trials;
	bool exact = target_model(trials->run->target) && trials_share(trials) == 1 &&
		     trials->steps == trials->run->tally.all.steps;

	return search->floor_pct + (exact ? 0 : MARGIN_POINTS);
}

/* The least of one knob that still reaches the floor. `low` is known to fail, or NAN. */
static int search_trim(struct advice_search *search, struct answer *answer, enum knob knob,
		       double low, struct error *err)
{
	double own = search->trials.own.values[knob], *high = &answer->setup.values[knob];
	struct answer less = *answer;
	double *value = &less.setup.values[knob];
	bool from_own = isnan(low);
	int rc = 0;

	while (!rc && *high > own) {
		*value = from_own ? own : fmax(floor(sqrt(low * *high)), floor(low) + 1);
		if (!from_own &&
		    (*value >= *high || *high <= RESOLUTION * low || knob == KNOB_MEMORY))
			break;
		from_own = false;
		less.pct = 0;
		if (trials_lead(&search->trials, less.setup) > 0 ||
		    less.setup.values[KNOB_PREFETCH] == search->trials.own.values[KNOB_PREFETCH])
			rc = search_try(search, &less, err);
		if (less.pct >= fmin(search_aim_pct(search), answer->pct))
			*answer = less;
		else
			low = *value;
	}
	return rc;
}

/* Doubles these knobs together, since two limits that are equal yield to neither alone. */
static int search_climb(struct advice_search *search, unsigned knobs, struct answer *found,
			struct error *err)
{
	struct answer last = { search->trials.own, search->run_pct };
	bool alone = __builtin_popcount(knobs) == 1;

	for (int round = 1; round <= MOST_DOUBLINGS; round++) {
		struct answer next = { setup_raise(&search->trials, knobs, ldexp(1, round)) };
		int rc = setups_are_same(next.setup, last.setup) ? 0
								 : search_try(search, &next, err);

		if (rc || next.pct < fmin(LEAST_GAIN * last.pct, search->floor_pct))
			return rc;
		if (next.pct >= search->floor_pct) {
			/* A deep prefetch crowds the cores at an epoch's start, and so asks for
			 * more. */
			if (!alone)
				rc = search_trim(search, &next, KNOB_PREFETCH, NAN, err);
			for (int knob = KNOBS - 1; knob >= 0 && !rc; knob--)
				rc = search_trim(search, &next, knob,
						 alone ? last.setup.values[knob] : NAN, err);
			*found = next;
			return rc;
		}
		last = next;
	}
	return 0;
}

/* The first epoch is cold however much memory there is. */
static unsigned search_usable_knobs(const struct advice_search *search)
{
	const struct tally *tally = &search->trials.run->tally;
	unsigned knobs = 0;

	for (int knob = 0; knob < KNOBS; knob++)
		knobs |= (unsigned)search->trials.turns[knob] << knob;
	if (tally->epochs < 2 ||
	    100 - (100 - search->run_pct) / (double)tally->epochs < search->floor_pct)
		knobs &= ~KNOB(MEMORY);
	return knobs;
}

/* Whether the last trial's bytes alone take too long for the floor, however they are asked for. */
static bool search_lacks_bandwidth(const struct advice_search *search)
{
	const struct trials *trials = &search->trials;
	double bytes_per_s = fit_bytes_per_s(trials) * trials_share(trials);
	double compute_s = trials->last->tally.all.compute_ns[TIMELINE_REAL] / 1e9;

	return trials->run->settings->cache != CACHE_WARM && !trials->run->settings->memory_bytes &&
	       100 * compute_s * bytes_per_s < (search->floor_pct - MOST_MISS_POINTS) *
						       (double)trials->last->drive.read_bytes;
}

static int search_run(struct advice_search *search, struct answer *best, struct error *err)
{
	unsigned usable = search_usable_knobs(search), tried = 0;
	unsigned needed = search_lacks_bandwidth(search) ? KNOB(MEMORY) | KNOB(DRIVE) : usable;
	int rc = 0;

	for (size_t i = 0; i < COUNT_OF(ladder) && !rc; i++) {
		unsigned knobs = ladder[i] & usable;
		double speed = best->setup.values[KNOB_DRIVE];
		struct answer found = { 0 };

		if (best->pct &&
		    speed <= fmax(DRIVE_EXCESS * 100 * search->floor_pct / search->run_pct, 100))
			break;
		if (!(knobs & needed) || (tried >> knobs & 1))
			continue;
		tried |= 1U << knobs;
		rc = search_climb(search, knobs, &found, err);
		if (found.pct &&
		    (!best->pct || DRIVE_EXCESS * found.setup.values[KNOB_DRIVE] < speed))
			*best = found;
	}
	return rc;
}

static void advice_write_answer(const struct advice_search *search, const struct answer *answer,
				json_object *report)
{
	const struct trials *trials = &search->trials;
	json_object *advice = json_get(report, "advice");
	bool from_memory = false;

	for (int knob = 0; knob < KNOBS; knob++) {
		double value = answer->setup.values[knob];

		if (value == trials->own.values[knob])
			continue;
		json_set_text(advice, "change", knob_names[knob]);
		if (knob == KNOB_DRIVE)
			json_set_number(advice, knob_keys[knob], value / 100);
		else
			json_set_count(advice, knob_keys[knob], (uint64_t)value);
		from_memory |= knob == KNOB_MEMORY;
	}
	if (from_memory)
		return;
	json_set_number(advice, "needed_read_bytes_per_s",
			json_get_number(report, "needed_read_bytes_per_s") * answer->pct / 100);
	json_set_number(advice, "shown_read_bytes_per_s",
			1e9 * measurement_best_bytes_per_ns(trials->run));
	if (json_get(advice, "drive_speedup") && trials->turns[KNOB_MEMORY] &&
	    tally_sustained_pct(&trials->run->tally, TIMELINE_PERFECT) >= search->floor_pct)
		json_set_count(advice, "later_epochs_memory_bytes",
			       (uint64_t)trials_ample_bytes(trials));
}

static void advice_write_model(const struct advice_search *search, json_object *model)
{
	const struct trials *trials = &search->trials;

	json_set_number(model, "utilization_pct", search->model_pct);
	json_set_count(model, "ranks", trials->ranks);
	json_set_count(model, "steps", trials->steps);
	json_set_number(model, "bandwidth_bytes_per_s", fit_bytes_per_s(trials));
	json_set_number(model, "latency_s", (double)trials->drive.latency_ns / 1e9);
}

/* Without an answer, `best_pct` is NAN if the trials are no model of the run. */
static int search_end(struct advice_search *search, bool by_low_end, json_object *report,
		      struct answer *answer, struct error *err)
{
	int rc;

	search->by_low_end = by_low_end;
	search->run_pct = trial_pct(search->trials.run);
	if (by_low_end && json_length(json_get(report, "assumptions")))
		search->run_pct = fmin(search->run_pct,
				       json_get_number(report, "utilization_range_pct.least"));
	search->best_pct = NAN;
	rc = search_calibrate(search, err);
	if (rc || !(fabs(search->model_pct - search->run_pct) <= MOST_MISS_POINTS))
		return rc;
	search->best_pct = search->run_pct;
	return search_run(search, answer, err);
}

/* What a change gives at the end that it was not searched by. */
static int search_try_other_end(struct advice_search *search, struct setup setup, double *pct,
				struct error *err)
{
	double found_pct;
	int rc = trials_run(&search->trials, setup, search->by_low_end, &found_pct, err);
	double shift = *pct - found_pct;

	rc = rc ?: trials_run(&search->trials, setup, !search->by_low_end, pct, err);
	*pct = fmin(*pct + shift, 100);
	return rc;
}

/* A change has to hold at the low end of its own range. Where none does, the likeliest is given. */
static int advice_find(const struct measurement *run, json_object *report, struct error *err)
{
	AUTO(search_close)
	struct advice_search search = { .floor_pct = run->settings->compute.floor_pct };
	json_object *advice = json_get(report, "advice");
	struct answer answer = { 0 };
	double other_pct;
	int rc = trials_open(&search.trials, run, report, err)
			 ?: search_end(&search, true, report, &answer, err);

	if (!rc && !answer.pct && search.trials.ranged &&
	    tally_fair_pct(&run->tally, run->settings->metric) < search.floor_pct)
		rc = search_end(&search, false, report, &answer, err);
	if (rc)
		return rc;
	advice_write_model(&search, json_set_object(advice, "trial"));
	if (isnan(search.best_pct))
		return 0;
	json_set_number(advice, "utilization_pct", search.best_pct);
	json_set_text(advice, "change", "unreachable");
	if (!answer.pct)
		return 0;
	other_pct = answer.pct;
	if (search.trials.ranged)
		rc = search_try_other_end(&search, answer.setup, &other_pct, err);
	if (rc)
		return rc;
	json_set_number(advice, "least_pct", fmin(other_pct, answer.pct));
	answer.pct = search.by_low_end ? fmax(other_pct, answer.pct) : answer.pct;
	json_set_number(advice, "utilization_pct", answer.pct);
	advice_write_answer(&search, &answer, report);
	return 0;
}

void advice_write(const struct measurement *run, json_object *report, struct warnings *warnings)
{
	static const char *const other_keys[] = {
		"utilization_pct",	     "least_pct",
		"needed_read_bytes_per_s",   "shown_read_bytes_per_s",
		"later_epochs_memory_bytes", "trial"
	};
	bool passed = json_get_bool(report, "passed");
	json_object *advice;
	struct error err;

	json_set(report, "advice", NULL);
	if (!run->settings->basis || !workload_trains(run->workload) ||
	    !json_get_bool(report, "valid") || team_host(target_team(run->target)))
		return;
	advice = json_set_object(report, "advice");
	json_set_text(advice, "change", passed ? "none" : "unknown");
	for (size_t i = 0; i < COUNT_OF(knob_keys); i++)
		json_set(advice, knob_keys[i], NULL);
	for (size_t i = 0; i < COUNT_OF(other_keys); i++)
		json_set(advice, other_keys[i], NULL);
	if (!passed && advice_find(run, report, &err))
		warnings_add(warnings, "there is no advice: %s", err.message);
}
