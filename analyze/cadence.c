/* Measures the steps of a plan. */
#include "cadence.h"

#include <math.h>

#include "base/arith.h"

/* How much of a step's blocking checkpoint lies between two times. */
static int64_t checkpoint_within(const struct step_record *record, int64_t from_ns, int64_t to_ns)
{
	if (!record->step.checkpoint)
		return 0;
	return max(min(record->checkpoint_end_ns, to_ns) -
			   max(record->checkpoint_start_ns, from_ns),
		   0);
}

static int64_t record_compute_ns(const struct step_record *record)
{
	return max(record->ended_ns - record->taken_ns - record->step.tidy_ns - record->barrier_ns -
			   checkpoint_within(record, record->taken_ns, record->ended_ns),
		   0);
}

/* Sets the times of the epoch that starts at `first`, and returns where the next starts. */
static uint64_t rank_measure_epoch(struct plan_rank *rank, uint64_t first)
{
	struct histogram seen = { 0 };
	int64_t ended_ns = 0;
	uint64_t end = first;

	for (bool last = false; !last; end++) {
		struct step_record record = table_get(&rank->steps, end), next = { 0 };

		last = end + 1 == rank->steps.count ||
		       (next = table_get(&rank->steps, end + 1)).step.starts_epoch;
		record.step.checkpoint =
			record.checkpoint_part &&
			(end + 1 == rank->steps.count || record.checkpoint_end_ns <= next.taken_ns);
		record.step.compute_ns = record_compute_ns(&record);
		if (!record.end_unseen && (end > first || next.end_unseen))
			histogram_add(&seen, record.step.compute_ns);
		/* What follows an epoch's last step is not all compute, so it counts as a usual
		 * one. */
		if (record.end_unseen && seen.weight) {
			if (end > first && table_get(&rank->steps, end - 1).end_unseen)
				record.asked_ns = record.taken_ns = ended_ns;
			record.step.compute_ns = (int64_t)histogram_quantile(&seen, 0.5);
			record.ended_ns = record.taken_ns + record.step.tidy_ns +
					  record.step.compute_ns + record.barrier_ns;
		}
		ended_ns = record.ended_ns;
		table_set(&rank->steps, end, record);
	}
	return end;
}

static void rank_measure(struct plan_rank *rank)
{
	for (uint64_t first = 0; first < rank->steps.count;) {
		if (first) {
			struct step_record last = table_get(&rank->steps, first - 1);
			struct step_record record = table_get(&rank->steps, first);

			record.step.pause_ns = max(
				record.asked_ns - last.ended_ns -
					checkpoint_within(&last, last.ended_ns, record.asked_ns),
				0);
			table_set(&rank->steps, first, record);
		}
		first = rank_measure_epoch(rank, first);
	}
}

struct epoch_sums {
	double compute_ns, span_ns;
	double pct_sum;
	uint64_t epochs;
};

static void sums_end_epoch(struct epoch_sums *sums)
{
	if (sums->span_ns > 0) {
		sums->pct_sum += fmin(100 * sums->compute_ns / sums->span_ns, 100);
		sums->epochs++;
	}
	sums->compute_ns = sums->span_ns = 0;
}

/* The longest that any rank spent on a checkpoint in a step: all of them wait for it. */
static int64_t cadence_add_checkpoint(struct cadence *cadence, const struct plan *plan,
				      uint64_t step)
{
	bool any = false, background = false;
	int64_t longest_ns = 0;

	for (size_t i = 0; i < plan->ranks.count; i++) {
		const struct plan_rank *rank = &plan->ranks.items[i];
		struct step_record record =
			table_get(&rank->steps, table_get(&rank->replayed, step));

		any |= record.checkpoint_part != 0;
		background |= record.checkpoint_part && !record.step.checkpoint;
		cadence->checkpoint_bytes += record.checkpoint_bytes;
		longest_ns = max(longest_ns,
				 checkpoint_within(&record, record.taken_ns, record.ended_ns));
	}
	cadence->checkpoints += any;
	cadence->background_checkpoints += background;
	return longest_ns;
}

void cadence_measure(struct cadence *cadence, struct plan *plan,
		     const struct analysis_options *options)
{
	struct epoch_sums sums = { 0 };

	for (size_t i = 0; i < plan->ranks.count; i++)
		rank_measure(&plan->ranks.items[i]);
	for (uint64_t step = 0; step < plan->steps; step++) {
		int64_t checkpoint_ns = cadence_add_checkpoint(cadence, plan, step);

		for (size_t i = 0; i < plan->ranks.count; i++) {
			struct plan_rank *rank = &plan->ranks.items[i];
			uint64_t place = table_get(&rank->replayed, step);
			struct step_record record = table_get(&rank->steps, place);
			int64_t period_ns;

			if (options->step_ns) {
				record.step.compute_ns = options->step_ns;
				table_set(&rank->steps, place, record);
			}
			if (record.step.starts_epoch) {
				sums_end_epoch(&sums);
				continue;
			}
			period_ns = max(
				record.ended_ns - table_get(&rank->steps, place - 1).ended_ns, 0);
			histogram_add(&cadence->compute_ns, record.step.compute_ns);
			histogram_add(&cadence->period_ns, period_ns);
			sums.compute_ns += (double)record.step.compute_ns;
			sums.span_ns += (double)(period_ns - checkpoint_ns);
		}
	}
	sums_end_epoch(&sums);
	cadence->utilization_pct = sums.epochs ? sums.pct_sum / (double)sums.epochs : NAN;
}
