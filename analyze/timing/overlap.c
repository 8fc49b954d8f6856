/*
 * The compute time of steps that are queued. While the accelerator does not run dry, it is their
 * period. Else it is what the host's synchronizations and the GPUs' counters leave of its bounds.
 */
#include "overlap.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/histogram.h"
#include "groups.h"
#include "partner.h"
#include "queue.h"
#include "syncs.h"

/* About a time slice of the host's scheduler. */
#define JITTER_NS (4.0 * NS_PER_MS)
/* A step is quick, if it takes less than this share of the others. */
#define QUICK 0.6
/* Bounds that are no further apart than this are a measurement. */
#define NARROW 1.06

/* What shows that a trainer went on at a certain point of its accelerator's work. */
enum anchor {
	ANCHOR_DRAINED, /* it synchronized */
	ANCHOR_HELD,	/* it took longer than with an empty queue, so that was full */
	ANCHOR_STEADY,	/* it has had its data for more steps than any queue holds */
	ANCHORS,
};

/* The time from one anchor to the next of its kind, where the accelerator had work throughout. */
struct anchor_periods {
	bool open;
	uint64_t from;
	double from_ns, dry_ns; /* since then: the most that it can have lacked work */
	double sum_ns, steps;
};

struct queue_survey {
	struct queue queue;
	struct histogram busy, waits; /* of plain steps but epochs' first */
	struct histogram stalled;     /* the busy times of those that found the queue empty */
	double empty_ns;	      /* their median, or infinity */
	double long_ns;		      /* the upper quartile of all busy times */
	uint64_t waited;	      /* steps */
	struct anchor_periods periods[ANCHORS];
	struct histogram leads; /* how long the accelerator went on after the trainer did */
	bool held;		/* some step had to wait for the accelerator */
};

static void survey_free(struct queue_survey *survey)
{
	queue_free(&survey->queue);
}

static double joint_busy_ns(const struct joint_times *step)
{
	return step->ended_ns - step->begun_ns;
}

static double quantile_ns(const struct histogram *histogram, double share)
{
	return (double)histogram_quantile(histogram, share);
}

static void survey_take(struct queue_survey *survey)
{
	struct queue *queue = &survey->queue;

	queue_fill(queue);
	for (uint64_t i = 0; i < queue->steps.count; i++) {
		struct joint_times step = table_get(&queue->steps, i);

		if (!step.plain || step.first)
			continue;
		histogram_add(&survey->busy, (uint64_t)joint_busy_ns(&step));
		histogram_add(&survey->waits, (uint64_t)step.wait_ns);
		survey->waited += step.wait_ns > SMALL_WAIT * joint_busy_ns(&step);
	}
	survey->long_ns = quantile_ns(&survey->busy, 0.75);
	for (uint64_t i = 0; i < queue->steps.count; i++) {
		struct joint_times step = table_get(&queue->steps, i);

		if (step.plain &&
		    (step.first ? joint_starts_empty(queue, i) : step.wait_ns > survey->long_ns))
			histogram_add(&survey->stalled, (uint64_t)joint_busy_ns(&step));
	}
	survey->empty_ns = survey->stalled.weight ? quantile_ns(&survey->stalled, 0.5) : INFINITY;
}

/* A bit for each. `steady` counts the steps in a row that neither waited nor synchronized. */
static unsigned survey_anchors(const struct queue_survey *survey, const struct joint_times *step,
			       uint64_t *steady)
{
	uint64_t ready = survey->queue.timing->log->ranks.items[0].shape.lead;
	bool plain = step->plain && !step->first;

	if (!plain || joint_drains(step)) {
		*steady = 0;
		return plain << ANCHOR_DRAINED;
	}
	/* One that is far longer than the others synchronized unseen. */
	if (joint_busy_ns(step) > 2 * survey->long_ns + JITTER_NS)
		return *steady = 0;
	*steady = step->wait_ns <= SMALL_WAIT * joint_busy_ns(step) ? *steady + 1 : 0;
	return (joint_busy_ns(step) > survey->empty_ns * 5 / 4 + JITTER_NS) << ANCHOR_HELD |
	       (*steady > ready + QUEUE_MOST_STEPS) << ANCHOR_STEADY;
}

static void periods_anchor(struct anchor_periods *periods, uint64_t index, double ns)
{
	if (periods->open && periods->dry_ns <= SMALL_WAIT * (ns - periods->from_ns)) {
		periods->sum_ns += ns - periods->from_ns;
		periods->steps += (double)(index - periods->from);
	}
	*periods = (struct anchor_periods){ true, index, ns, 0, periods->sum_ns, periods->steps };
}

/* Follows the queue with a compute time, which may be the least possible. */
static void survey_follow(struct queue_survey *survey, double compute_ns)
{
	/* The least that a trainer is ahead at an anchor: an empty queue saves it that time. */
	double full_ns = fmax(compute_ns - survey->empty_ns / QUICK, 0), lead_ns = 0;
	uint64_t steady = 0, stayed = 0, left = 0;
	struct joint_times before = { 0 };
	unsigned was = 0;

	memset(survey->periods, 0, sizeof(survey->periods));
	survey->leads = (struct histogram){ 0 };
	for (uint64_t i = 0; i < survey->queue.steps.count; i++) {
		struct joint_times step = table_get(&survey->queue.steps, i);
		unsigned anchors = survey_anchors(survey, &step, &steady);
		bool follows = step.plain && before.plain && !step.first;
		double dry_ns = fmax(step.wait_ns - lead_ns, 0);
		double left_ns = follows ? lead_ns - (step.begun_ns - before.ended_ns) : 0;

		/* Between two anchors that the accelerator joins, an error must not add up. */
		if (!(anchors & was) || dry_ns > SMALL_WAIT * compute_ns)
			lead_ns = fmax(fmax(left_ns, 0) + compute_ns - joint_busy_ns(&step), 0);
		if (joint_drains(&step) ? anchors & was : anchors)
			lead_ns = fmax(lead_ns, full_ns);
		if (joint_drains(&step))
			lead_ns = step.finished ? 0 : fmin(lead_ns, compute_ns);
		if (step.plain)
			histogram_add(&survey->leads, (uint64_t)fmin(lead_ns, TRACE_MAX_NS));
		for (enum anchor kind = 0; kind < ANCHORS; kind++) {
			survey->periods[kind].open &= follows;
			survey->periods[kind].dry_ns += dry_ns;
			if (anchors & 1U << kind)
				periods_anchor(&survey->periods[kind], i, step.ended_ns);
		}
		if (was & 1U << ANCHOR_HELD && follows && !joint_drains(&step) &&
		    joint_busy_ns(&step) <= 2 * survey->long_ns &&
		    step.wait_ns <= SMALL_WAIT * joint_busy_ns(&before))
			++*(anchors & 1U << ANCHOR_HELD ? &stayed : &left);
		before = step;
		was = anchors;
	}
	/* A full queue stays full while data comes. Else those steps were only long. */
	if (stayed < LEAST_SAMPLES || left > stayed / 4)
		survey->periods[ANCHOR_HELD].steps = 0;
}

/* By the kind of anchor that shows the most steps; 0 if too few do. */
static double survey_period_ns(const struct queue_survey *survey)
{
	const struct anchor_periods *most = survey->periods;

	for (enum anchor kind = 0; kind < ANCHORS; kind++)
		most = survey->periods[kind].steps > most->steps ? &survey->periods[kind] : most;
	return most->steps < LEAST_SAMPLES ? 0 : most->sum_ns / most->steps;
}

/*
 * A trainer that waits for an event a step behind waits, after a stall, for the whole step that
 * ended the stall. That time, if it is much the same throughout; else 0.
 */
static double survey_restart_ns(const struct queue_survey *survey)
{
	struct histogram restarts = { 0 };

	for (uint64_t i = 1; i < survey->queue.steps.count; i++) {
		struct joint_times step = table_get(&survey->queue.steps, i);
		struct joint_times before = table_get(&survey->queue.steps, i - 1);
		double ns = step.ended_ns - before.begun_ns;

		if (step.awaits_event && step.plain && !step.first && before.plain &&
		    before.wait_ns > ns && joint_busy_ns(&before) < SMALL_WAIT * ns &&
		    joint_busy_ns(&step) > fmax(QUICK * ns, JITTER_NS))
			histogram_add(&restarts, (uint64_t)ns);
	}
	if (restarts.weight < max(survey->busy.weight / 8, (uint64_t)LEAST_SAMPLES) ||
	    quantile_ns(&restarts, 0.75) > NARROW * quantile_ns(&restarts, 0.25))
		return 0;
	return quantile_ns(&restarts, 0.5);
}

/* With no sign of an accelerator, only steps that are quick after a stall speak of a queue. */
static bool survey_finds_quick_steps(const struct queue_survey *survey)
{
	if (survey->stalled.weight >= LEAST_SAMPLES && survey->empty_ns < survey->long_ns / 5)
		return true;
	return survey->periods[ANCHOR_HELD].steps && survey->empty_ns < QUICK * survey->long_ns &&
	       !trainer_computes_itself(survey->queue.timing, survey->queue.census);
}

/* For such a job. False if its steps are their own; else a thread's time for them, or 0. */
static bool survey_finds_queue(const struct queue_survey *survey, double *partner_ns)
{
	const struct timing *timing = survey->queue.timing;
	double busy_ns = quantile_ns(&survey->busy, 0.5);
	bool quick = survey_finds_quick_steps(survey);

	if (survey->busy.weight < LEAST_SAMPLES)
		return false;
	if (quick || survey->waited > survey->busy.weight / 8)
		*partner_ns = (double)partner_compute_ns(timing, survey->queue.census);
	if (*partner_ns <= 2 * fmin(survey->empty_ns, busy_ns))
		*partner_ns = 0;
	/* An unmarked step that is next to nothing is in doubt too. */
	return quick || *partner_ns ||
	       (!timing->log->shown.exactly && busy_ns < histogram_mean(&survey->waits) / 20);
}

/* How far the trainer runs ahead, if that is the compute time. */
static struct compute_form survey_form(struct queue_survey *survey, double compute_ns)
{
	compute_ns = fmax(fmin(compute_ns, TRACE_MAX_NS), 1);
	survey_follow(survey, compute_ns);
	return (struct compute_form){ llround(compute_ns),
				      fmin(quantile_ns(&survey->leads, 0.75) / compute_ns,
					   QUEUE_MOST_STEPS) };
}

/*
 * A trainer that never had to wait for its accelerator may get further ahead than it was seen to.
 * One that reads its own batches hides as much of that as it does get ahead.
 */
static double survey_most_ahead(const struct queue_survey *survey, const struct compute_form *form)
{
	const struct timing *timing = survey->queue.timing;
	bool dry = (double)form->compute_ns * NARROW <
		   histogram_mean(&survey->busy) + histogram_mean(&survey->waits);

	if (!survey->held)
		return QUEUE_MOST_STEPS;
	return timing->ranks.items[0].loader == LOADER_TRAINER && !dry ? fmax(form->run_ahead, 1)
								       : form->run_ahead;
}

/* A trainer that is over a step ahead shows its own time for launching one, which is the host's. */
static void timing_queue(struct timing *timing, double launch_ns, bool by_period)
{
	const struct compute_form *used = &timing->forms[BOUND_USED];
	double host_ns = 0;

	launch_ns = used->run_ahead > 1 && launch_ns < (double)used->compute_ns ? launch_ns : 0;
	for (size_t r = 0; r < timing->ranks.count; r++) {
		struct timed_rank *rank = &timing->ranks.items[r];

		for (uint64_t i = 0; i < rank->steps.count; i++) {
			struct timed_step record = table_get(&rank->steps, i);

			if (!r && !record.step.starts_epoch)
				host_ns += (double)(record.step.host_ns + record.step.tidy_ns) /
					   (double)rank->steps.count;
			record.step.tidy_ns += llround(launch_ns);
			record.step.compute_ns = used->compute_ns;
			table_set(&rank->steps, i, record);
		}
	}
	/* A period holds the host's time, so that must not count again. */
	for (struct compute_form *form = timing->forms; form < timing->forms + BOUNDS; form++)
		form->run_ahead =
			fmin(fmax(form->run_ahead,
				  by_period ? 2 * host_ns / (double)form->compute_ns : 0) +
				     launch_ns / (double)form->compute_ns,
			     QUEUE_MOST_STEPS);
	timing->queued = true;
}

static void survey_settle(struct queue_survey *survey, struct timing *timing, struct bounds bounds,
			  bool by_period)
{
	struct compute_form *forms = timing->forms;
	double middle_ns = (bounds.least_ns + bounds.greatest_ns) / 2;

	timing->compute_hidden = timing->compute_bounded =
		bounds.greatest_ns > NARROW * bounds.least_ns;
	forms[BOUND_LEAST] = forms[BOUND_GREATEST] = forms[BOUND_USED] =
		survey_form(survey, middle_ns);
	if (timing->compute_bounded) {
		forms[BOUND_LEAST] = survey_form(survey, bounds.least_ns);
		forms[BOUND_GREATEST] = survey_form(survey, bounds.greatest_ns);
	}
	forms[BOUND_GREATEST].run_ahead = survey_most_ahead(survey, &forms[BOUND_GREATEST]);
	timing_queue(timing, timing->compute_bounded ? 0 : survey->empty_ns, by_period);
}

struct habits {
	bool on_gpu, finishes, sleeps, updates;
};

static struct habits timing_habits(struct timing *timing, const struct census *census)
{
	uint64_t steps = 0, calling = 0, finished = 0, sleeps = 0, updates = 0;

	for (size_t r = 0; r < timing->ranks.count; r++) {
		struct timed_rank *rank = &timing->ranks.items[r];

		calling += syncs_mark(rank, census);
		for (uint64_t i = 0; i < rank->steps.count; i++) {
			struct timed_step record = table_get(&rank->steps, i);

			steps += !record.end_unseen;
			finished += record.finished;
			sleeps += record.is_sleep;
			updates += record.updates;
		}
	}
	return (struct habits){
		calling || ((census->calls_accelerator || census->libraries & LIBRARY_DRIVER) &&
			    sleeps <= steps / 2),
		finished > steps * 3 / 4,
		!calling && sleeps > steps / 2,
		updates,
	};
}

/* A starved trainer that runs ahead has quick steps at even spacing too, after each long wait. */
static bool survey_finds_groups(const struct queue_survey *survey, bool on_gpu)
{
	const struct timing *timing = survey->queue.timing;

	/* With backward passes in the log, the long step of a few is one that synchronized. */
	if (timing->log->shown.exactly || survey->busy.weight < LEAST_SAMPLES ||
	    (on_gpu && timing->log->shown.evaluation) || !groups_show(timing))
		return false;
	return survey->waits.sum < survey->busy.sum / 10 ||
	       (!on_gpu && trainer_computes_itself(timing, survey->queue.census));
}

static double clamp(double value, struct bounds bounds)
{
	return fmin(fmax(value, bounds.least_ns), bounds.greatest_ns);
}

void overlap_measure(struct timing *timing, const struct census *census, int64_t given_ns)
{
	AUTO(survey_free) struct queue_survey survey = { { timing, census } };
	struct bounds bounds, counted;
	double known_ns = 0, period_ns;
	struct habits habits;

	if (timing->compute_hidden)
		return;
	habits = timing_habits(timing, census);
	timing->on_gpu = habits.on_gpu;
	survey_take(&survey);
	counted = queue_counter_bounds(&survey.queue, &timing->counted_ns);
	if (survey_finds_groups(&survey, habits.on_gpu)) {
		groups_mend(timing);
		return;
	}
	/* With no probe on the optimizer, the counters show whether its work followed the last
	 * call. */
	if (habits.finishes && !habits.updates && counted.least_ns > histogram_mean(&survey.busy)) {
		habits.finishes = false;
		queue_unfinish(&survey.queue);
	}
	if (habits.finishes || habits.sleeps)
		return;
	bounds = queue_host_bounds(&survey.queue);
	/* A trainer is busy for longer than a step only when it waits for several. */
	bounds.least_ns = fmax(bounds.least_ns, quantile_ns(&survey.busy, 0.25));
	bounds.greatest_ns = fmax(bounds.greatest_ns, bounds.least_ns);
	survey_follow(&survey, bounds.least_ns);
	if (!habits.on_gpu && !survey_finds_queue(&survey, &known_ns))
		return;
	period_ns = known_ns ? 0 : survey_period_ns(&survey);
	survey.held = !habits.on_gpu || period_ns || survey.periods[ANCHOR_DRAINED].from;
	/* A period holds the ranks' exchange too, which a partner's own time does not. */
	if (period_ns && !habits.on_gpu && timing->ranks.count > 1)
		timing->exchange_ns =
			min(partner_exchange_ns(timing, census), (int64_t)period_ns / 2);
	if (period_ns)
		known_ns = period_ns - (double)timing->exchange_ns;
	bounds = (struct bounds){ clamp(counted.least_ns, bounds),
				  clamp(counted.greatest_ns, bounds) };
	/* The counters err both ways, so their middle is good though they are twice as wide. */
	if (!known_ns && counted.greatest_ns <= NARROW * NARROW * counted.least_ns)
		known_ns = (bounds.least_ns + bounds.greatest_ns) / 2;
	if (!known_ns && !counted.least_ns)
		known_ns = survey_restart_ns(&survey);
	if (!known_ns && given_ns)
		known_ns = clamp((double)given_ns, bounds);
	survey_settle(&survey, timing, known_ns ? (struct bounds){ known_ns, known_ns } : bounds,
		      period_ns);
}
