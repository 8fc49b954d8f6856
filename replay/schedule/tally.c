/* The sums behind utilization. */
#include "tally.h"

#include <math.h>

void tally_begin_epoch(struct tally *tally, uint64_t steps, uint32_t lead, uint32_t wave)
{
	/*
	 * The first `lead` batches were asked for all at once, and during the last `lead` the
	 * loader winds down. Whole waves between them begin and end with the queue in the same
	 * state.
	 */
	uint64_t waves = steps > 2ULL * lead ? (steps - 1 - 2ULL * lead) / wave : 0;

	tally->step = 0;
	tally->wave = wave;
	tally->epoch = tally->steady = (struct stretch){ 0 };
	tally->steady_from = waves >= 2 ? lead : 0;
	tally->steady_to = waves >= 2 ? lead + waves * wave : steps;
	tally->unsteady |= waves < 2;
}

static void stretch_add(struct stretch *stretch, const struct step_outcome *outcome)
{
	stretch->steps++;
	stretch->bytes += (double)outcome->bytes;
	stretch->samples += (double)outcome->samples;
	for (int i = 0; i < TIMELINES; i++) {
		stretch->span_ns[i] += (double)outcome->span.on[i];
		stretch->compute_ns[i] += outcome->compute_ns[i];
		stretch->starved_ns[i] += outcome->starved_ns[i];
	}
}

void tally_step(struct tally *tally, const struct step_outcome *outcome)
{
	double span_ns = (double)outcome->span.on[TIMELINE_REAL], counts = tally->step != 0;

	history_add(&tally->history, span_ns,
		    (struct bucket){ counts * span_ns, counts * outcome->compute_ns[TIMELINE_REAL],
				     (double)outcome->bytes });
	stretch_add(&tally->all, outcome);
	if (tally->step) {
		stretch_add(&tally->epoch, outcome);
		stretch_add(&tally->counted, outcome);
	}
	if (outcome->beside_save)
		stretch_add(tally->step ? &tally->beside_saves : &tally->first_beside_saves,
			    outcome);
	else if (outcome->spared_save)
		tally->spared_span_ns += span_ns;
	if (tally->step > tally->steady_from && tally->step <= tally->steady_to)
		stretch_add(&tally->steady, outcome);
	tally->samples_unknown |= !outcome->samples_known;
	tally->restoring = outcome->restores;
	tally->step++;
}

void tally_checkpoint(struct tally *tally, int64_t ns, bool background, int64_t snapshot_ns)
{
	history_add(&tally->history, (double)ns, (struct bucket){ 0 });
	tally->checkpoints++;
	tally->checkpoint_ns += (double)ns;
	tally->blocking += !background;
	tally->blocking_ns += background ? 0 : (double)ns;
	tally->snapshot_ns += (double)snapshot_ns;
	tally->restores += tally->restoring;
	tally->restore_ns += tally->restoring ? (double)ns : 0;
}

static double share_pct(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : NAN;
}

void tally_end_epoch(struct tally *tally, const struct load *load, double unreplayed_share)
{
	const struct stretch *epoch = &tally->epoch;
	const struct stretch *steady = tally->steady.steps ? &tally->steady : epoch;
	double sustained_ns[TIMELINES];

	if (!epoch->steps)
		return;
	tally->epochs++;
	tally->steady_span_ns += steady->span_ns[TIMELINE_REAL];
	tally->last_epoch_steps = epoch->steps;
	for (int i = 0; i < TIMELINES; i++) {
		double as_steady_ns =
			steady->compute_ns[i] > 0
				? steady->span_ns[i] * epoch->compute_ns[i] / steady->compute_ns[i]
				: epoch->span_ns[i];

		tally->last_epoch_pct[i] = share_pct(epoch->compute_ns[i], epoch->span_ns[i]);
		tally->epoch_pct_sum[i] += tally->last_epoch_pct[i];
		/* A loader that is a little too slow lives on its lead for longer than a short run.
		 */
		sustained_ns[i] =
			fmax(as_steady_ns, (double)load->period.on[i] * (double)epoch->steps);
		tally->sustained_span_ns[i] += sustained_ns[i];
	}
	balance_add_epoch(&tally->balance, load, (double)epoch->steps,
			  (double[]){ [METRIC_SUSTAINED] = sustained_ns[TIMELINE_REAL],
				      [METRIC_MLPERF] = epoch->span_ns[TIMELINE_REAL] },
			  unreplayed_share);
	tally->epoch = (struct stretch){ 0 };
}

/* A run may end a few steps into an epoch, and those live on the loader's first wave of batches. */
double tally_mlperf_pct(const struct tally *tally, enum timeline timeline)
{
	double epochs = (double)tally->epochs, steps = (double)tally->last_epoch_steps, missing;

	if (tally->epochs < 2)
		return tally->epochs ? tally->epoch_pct_sum[timeline] : NAN;
	missing = fmax(1 - steps * (epochs - 1) / ((double)tally->counted.steps - steps), 0);
	return (tally->epoch_pct_sum[timeline] - missing * tally->last_epoch_pct[timeline]) /
	       (epochs - missing);
}

double tally_sustained_pct(const struct tally *tally, enum timeline timeline)
{
	return share_pct(tally->counted.compute_ns[timeline], tally->sustained_span_ns[timeline]);
}

double tally_pct(const struct tally *tally, enum metric metric)
{
	return (metric == METRIC_MLPERF ? tally_mlperf_pct : tally_sustained_pct)(tally,
										  TIMELINE_REAL);
}

double tally_borne_pct(const struct tally *tally, enum metric metric)
{
	return tally_pct(tally, metric) * tally->balance.span_ns[metric] /
	       tally->balance.fair_span_ns[metric];
}

bool tally_was_spared(const struct tally *tally, enum metric metric)
{
	return tally_pct(tally, metric) - tally_borne_pct(tally, metric) > BALANCE_POINTS;
}

double tally_fair_pct(const struct tally *tally, enum metric metric)
{
	return (tally_was_spared(tally, metric) ? tally_borne_pct : tally_greatest_pct)(tally,
											metric);
}

double tally_greatest_pct(const struct tally *tally, enum metric metric)
{
	double pct = tally_pct(tally, metric);
	double fed_pct = pct * tally->balance.span_ns[metric] / tally->balance.drive_ns;

	return metric == METRIC_SUSTAINED && pct - fed_pct > RATE_POINTS ? fed_pct : pct;
}

static double stretch_drive_ns(const struct stretch *stretch)
{
	return stretch->span_ns[TIMELINE_PUNCTUAL] - stretch->span_ns[TIMELINE_PERFECT];
}

/* `beside` are among so many steps, and the others show what the drive costs without a save. */
static double stretch_crowded_ns(const struct stretch *beside, uint64_t steps, double drive_ns)
{
	double beside_ns = stretch_drive_ns(beside);
	double usual_ns = (drive_ns - beside_ns) / fmax((double)(steps - beside->steps), 1);

	return fmax(beside_ns - (double)beside->steps * fmax(usual_ns, 0), 0);
}

double tally_crowded_ns(const struct tally *tally)
{
	double counted_ns = stretch_drive_ns(&tally->counted);

	return stretch_crowded_ns(&tally->beside_saves, tally->counted.steps, counted_ns) +
	       stretch_crowded_ns(&tally->first_beside_saves,
				  tally->all.steps - tally->counted.steps,
				  stretch_drive_ns(&tally->all) - counted_ns);
}

/*
 * The start of a save tells little of the rest: steps live on their prefetch, and writes go to the
 * cache. So unless most of it was seen, the reads may have stood still.
 */
double tally_spared_ns(const struct tally *tally)
{
	double beside_ns = tally->beside_saves.span_ns[TIMELINE_PUNCTUAL] +
			   tally->first_beside_saves.span_ns[TIMELINE_PUNCTUAL];

	if (beside_ns <= tally->spared_span_ns)
		return tally->spared_span_ns;
	return tally->spared_span_ns * tally_crowded_ns(tally) / beside_ns;
}

double tally_writing_ns(const struct tally *tally)
{
	return tally->checkpoint_ns + tally->background_ns + tally->cut_writing_ns;
}

double tally_held_ns(const struct tally *tally)
{
	return tally->checkpoint_ns + tally->cut_held_ns;
}

double tally_whole_ns(const struct tally *tally)
{
	return tally->all.span_ns[TIMELINE_REAL] + tally_held_ns(tally);
}

double tally_overall_pct(const struct tally *tally)
{
	return share_pct(tally->all.compute_ns[TIMELINE_REAL], tally_whole_ns(tally));
}

/* A host's own ranks are stalled only by their own batches, which shows the slow host. */
static double tally_stalled_ns(const struct tally *tally, enum timeline timeline)
{
	const struct stretch *counted = &tally->counted;

	return tally->of_one_host ? counted->starved_ns[timeline]
				  : counted->span_ns[timeline] - counted->compute_ns[timeline];
}

static double stall_s(double ns)
{
	return ns >= 1 ? ns / 1e9 : 0;
}

struct stalls tally_stalls(const struct tally *tally)
{
	const struct stretch *counted = &tally->counted;
	double idle_ns = counted->span_ns[TIMELINE_REAL] - counted->compute_ns[TIMELINE_REAL];
	double real_ns = tally_stalled_ns(tally, TIMELINE_REAL);
	double punctual_ns = fmin(tally_stalled_ns(tally, TIMELINE_PUNCTUAL), real_ns);
	double perfect_ns = fmin(tally_stalled_ns(tally, TIMELINE_PERFECT), punctual_ns);
	double loader_ns = fmin(counted->starved_ns[TIMELINE_PERFECT], perfect_ns);

	return (struct stalls){
		.storage_s = stall_s(punctual_ns - perfect_ns),
		.loader_s = stall_s(loader_ns),
		.barrier_s = stall_s(idle_ns - real_ns + perfect_ns - loader_ns),
		.replayer_s = stall_s(real_ns - punctual_ns),
	};
}
