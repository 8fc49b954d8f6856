/* Pairs two hosts' steps, and fits a line to the differences of their ends. */
#include "clocks.h"

#include <math.h>

#include "base/arith.h"
#include "base/cleanup.h"

#define BARRIER_LEAST_STEPS 3
/* Ranks that leave a barrier ask for their next batches within this share of a step. */
#define BARRIER_SPREAD_SHARE 0.1
/* A lag is judged by this many steps, and must match so many times better than any other. */
#define LAG_LEAST_STEPS 12
#define LAG_MOST_STEPS 256
#define LAG_MARGIN 2
/* The most that NTP corrects; more is no clock's fault. */
#define MOST_DRIFT 500e-6
#define DRIFT_LEAST_STEPS 30

/* Step k of `own` goes with step k + lag of the reference, for k from `first` up to `end`. */
struct step_pairing {
	const int64_t *reference, *own;
	int64_t lag, first, end;
};

static struct step_pairing pairing_at(const struct step_ends *reference,
				      const struct step_ends *own, int64_t lag)
{
	return (struct step_pairing){ reference->ns.items, own->ns.items, lag, max(-lag, 0L),
				      min((int64_t)own->ns.count,
					  (int64_t)reference->ns.count - lag) };
}

static bool pairing_gap(const struct step_pairing *pairing, int64_t step, int64_t *gap_ns)
{
	int64_t theirs = pairing->reference[step + pairing->lag], ours = pairing->own[step];

	*gap_ns = theirs - ours;
	return theirs != STEP_END_UNSEEN && ours != STEP_END_UNSEEN;
}

static int compare_ns(const void *a, const void *b)
{
	return ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

/* Sorts the values, of which there is at least one. */
static int64_t quantile_ns(int64_t *values, size_t count, double share)
{
	qsort(values, count, sizeof(*values), compare_ns);
	return values[(size_t)(share * (double)(count - 1))];
}

int64_t step_ends_period_ns(const struct step_ends *ends)
{
	AUTO_FREE int64_t *periods = calloc(ends->ns.count + 1, sizeof(*periods));
	const int64_t *ns = ends->ns.items;
	size_t count = 0;

	if (!periods)
		return -1;
	for (size_t i = 1; i < ends->ns.count; i++)
		if (ns[i - 1] != STEP_END_UNSEEN && ns[i] > ns[i - 1])
			periods[count++] = ns[i] - ns[i - 1];
	return count ? quantile_ns(periods, count, 0.5) : 0;
}

/* By how much paired steps differ in length, which no offset or drift changes. */
static double pairing_mismatch_ns(const struct step_pairing *pairing, int64_t period_ns)
{
	int64_t end = min(pairing->end, pairing->first + LAG_MOST_STEPS), count = 0;
	double sum_ns = 0;

	for (int64_t step = pairing->first + 1; step < end; step++) {
		int64_t before_ns, gap_ns;

		if (!pairing_gap(pairing, step - 1, &before_ns) ||
		    !pairing_gap(pairing, step, &gap_ns))
			continue;
		sum_ns += (double)min(llabs(gap_ns - before_ns), period_ns);
		count++;
	}
	return count < LAG_LEAST_STEPS ? INFINITY : sum_ns / (double)count;
}

/* Among the lags that pair at least half of the shorter trace. */
static bool lag_by_lengths(const struct step_ends *reference, const struct step_ends *own,
			   int64_t period_ns, int64_t *best_lag)
{
	int64_t half = (int64_t)min(reference->ns.count, own->ns.count) / 2;
	double best_ns = INFINITY, second_ns = INFINITY;

	for (int64_t lag = half - (int64_t)own->ns.count;
	     lag <= (int64_t)reference->ns.count - half; lag++) {
		struct step_pairing pairing = pairing_at(reference, own, lag);
		double mismatch_ns = pairing_mismatch_ns(&pairing, period_ns);

		second_ns = fmin(second_ns, fmax(mismatch_ns, best_ns));
		if (mismatch_ns < best_ns) {
			best_ns = mismatch_ns;
			*best_lag = lag;
		}
	}
	return isfinite(second_ns) && best_ns * LAG_MARGIN < second_ns;
}

/* The median lag between the ends that lie closest under the offset. */
static int64_t lag_by_hint(const struct step_ends *reference, const struct step_ends *own,
			   int64_t hint_ns, int64_t *lags)
{
	const int64_t *theirs = reference->ns.items;
	size_t count = 0, before = SIZE_MAX, after = 0;

	for (size_t step = 0; step < own->ns.count; step++) {
		int64_t ns = own->ns.items[step] + hint_ns;

		if (own->ns.items[step] == STEP_END_UNSEEN)
			continue;
		for (; after < reference->ns.count &&
		       (theirs[after] == STEP_END_UNSEEN || theirs[after] < ns);
		     after++)
			before = theirs[after] == STEP_END_UNSEEN ? before : after;
		if (before != SIZE_MAX && after < reference->ns.count)
			lags[count++] =
				(int64_t)(ns - theirs[before] < theirs[after] - ns ? before
										   : after) -
				(int64_t)step;
	}
	return count ? quantile_ns(lags, count, 0.5) : 0;
}

/* What the fit leaves of the pairs' differences, from `first` up to `end`. Gives their count. */
static size_t pairing_residues(const struct step_pairing *pairing, const struct clock_fit *fit,
			       int64_t first, int64_t end, int64_t *residues)
{
	size_t count = 0;
	int64_t gap_ns;

	for (int64_t step = first; step < end; step++)
		if (pairing_gap(pairing, step, &gap_ns))
			residues[count++] = gap_ns + pairing->own[step] -
					    clock_fit_apply(fit, pairing->own[step]);
	return count;
}

static struct clock_fit pairing_fit(const struct step_pairing *pairing, double drift,
				    int64_t *scratch)
{
	struct clock_fit fit = { .drift = drift };

	fit.steps = pairing_residues(pairing, &fit, pairing->first, pairing->end, scratch);
	if (!fit.steps)
		return fit;
	fit.offset_ns = quantile_ns(scratch, fit.steps, 0.5);
	for (size_t i = 0; i < fit.steps; i++)
		scratch[i] = llabs(scratch[i] - fit.offset_ns);
	fit.spread_ns = quantile_ns(scratch, fit.steps, 0.75);
	return fit;
}

/* From the medians of the first and the last third; 0 if they do not give one. */
static double pairing_drift(const struct step_pairing *pairing, int64_t *scratch)
{
	int64_t third = (pairing->end - pairing->first) / 3, gaps_ns[2], times_ns[2];
	const struct clock_fit none = { 0 };
	double drift;

	for (int i = 0; i < 2; i++) {
		int64_t first = i ? pairing->end - third : pairing->first;
		size_t count = pairing_residues(pairing, &none, first, first + third, scratch);

		if (count < DRIFT_LEAST_STEPS / 3)
			return 0;
		gaps_ns[i] = quantile_ns(scratch, count, 0.5);
		count = 0;
		for (int64_t step = first; step < first + third; step++)
			if (pairing->own[step] != STEP_END_UNSEEN)
				scratch[count++] = pairing->own[step];
		times_ns[i] = quantile_ns(scratch, count, 0.5);
	}
	drift = (double)(gaps_ns[1] - gaps_ns[0]) / (double)(times_ns[1] - times_ns[0]);
	return fabs(drift) <= MOST_DRIFT ? drift : 0;
}

int clock_fit_find(struct clock_fit *fit, const struct step_ends *reference,
		   const struct step_ends *own, const int64_t *hint_ns)
{
	AUTO_FREE int64_t *scratch = calloc(own->ns.count + 1, sizeof(*scratch));
	int64_t period_ns = step_ends_period_ns(reference), lag = 0;
	struct clock_fit drifting;
	struct step_pairing pairing;
	bool lag_shown;

	if (!scratch || period_ns < 0)
		return -1;
	lag_shown = lag_by_lengths(reference, own, period_ns, &lag);
	/* Then a pattern that matches at another lag does so by chance, as a short one may. */
	if (lag && reference->whole_run && own->whole_run && reference->ns.count == own->ns.count)
		lag_shown = false;
	if (!lag_shown)
		lag = hint_ns ? lag_by_hint(reference, own, *hint_ns, scratch) : 0;
	pairing = pairing_at(reference, own, lag);
	*fit = pairing_fit(&pairing, 0, scratch);
	drifting = pairing_fit(&pairing, pairing_drift(&pairing, scratch), scratch);
	/* A slope fits noise a little better too. */
	if (drifting.spread_ns < fit->spread_ns / 2)
		*fit = drifting;
	fit->lag_shown = lag_shown;
	return fit->steps >= BARRIER_LEAST_STEPS &&
	       (double)fit->spread_ns <= BARRIER_SPREAD_SHARE * (double)period_ns;
}
