/* Has the steps of a timing measured, and sums them up. */
#include "cadence.h"

#include <math.h>

#include "barrier.h"
#include "base/arith.h"
#include "compute.h"
#include "host_time.h"
#include "overlap.h"

struct cadence_sums {
	double compute_ns, span_ns; /* of the epoch under way */
	int64_t done_ns;       /* when accelerators that are run ahead of finished the last step */
	int64_t checkpoint_ns; /* when the last began */
	double pct_sum;
	uint64_t epochs;
};

static void sums_end_epoch(struct cadence_sums *sums)
{
	if (sums->span_ns > 0) {
		sums->pct_sum += fmin(100 * sums->compute_ns / sums->span_ns, 100);
		sums->epochs++;
	}
	sums->compute_ns = sums->span_ns = 0;
}

static void cadence_add_checkpoint(struct cadence *cadence, struct cadence_sums *sums,
				   const struct timing *timing, uint64_t step)
{
	int64_t start_ns = INT64_MAX, end_ns = 0;
	bool background = false;

	for (size_t i = 0; i < timing->ranks.count; i++) {
		struct timed_step record = timing_step(timing, i, step);

		if (!record.saves)
			continue;
		start_ns = min(start_ns, record.checkpoint_start_ns);
		end_ns = max(end_ns, record.checkpoint_end_ns);
		background |= !record.step.checkpoint;
		cadence->checkpoint_bytes += record.checkpoint_bytes;
	}
	if (start_ns > end_ns)
		return;
	if (cadence->checkpoints++)
		histogram_add(&cadence->checkpoint_interval_ns,
			      max(start_ns - sums->checkpoint_ns, 0));
	sums->checkpoint_ns = start_ns;
	cadence->background_checkpoints += background;
	histogram_add(&cadence->checkpoint_ns, end_ns - start_ns);
}

static void cadence_add_step(struct cadence *cadence, struct cadence_sums *sums,
			     const struct timing *timing, uint64_t step)
{
	double ranks = (double)timing->ranks.count, compute_ns = 0, span_ns = 0;
	int64_t apart_ns = 0, done_ns = 0, before_ns = sums->done_ns;
	bool first = timing_step(timing, 0, step).step.starts_epoch;

	for (size_t i = 0; i < timing->ranks.count; i++) {
		struct timed_step record = timing_step(timing, i, step);
		int64_t period_ns =
			first ? 0
			      : max(record.ended_ns - timing_step(timing, i, step - 1).ended_ns, 0);

		/* All ranks wait for the one that writes a checkpoint. */
		apart_ns = max(apart_ns, step_apart_ns(&record));
		done_ns = max(done_ns, max(record.taken_ns, first ? 0 : before_ns) +
					       record.step.compute_ns + timing->exchange_ns);
		compute_ns += (double)record.step.compute_ns / ranks;
		span_ns += (double)period_ns / ranks;
		if (first || record.in_first_group)
			continue;
		histogram_add(&cadence->period_ns, period_ns);
		if (!timing->compute_hidden)
			histogram_add(&cadence->compute_ns, record.step.compute_ns);
	}
	sums->done_ns = min(done_ns + apart_ns, TRACE_MAX_NS);
	if (first) {
		sums_end_epoch(sums);
		return;
	}
	sums->compute_ns += compute_ns;
	sums->span_ns +=
		timing->queued ? (double)(done_ns - before_ns) : span_ns - (double)apart_ns;
}

static void timing_set_compute(struct timing *timing, int64_t compute_ns)
{
	for (size_t i = 0; i < timing->ranks.count; i++) {
		for (uint64_t step = 0; step < timing->steps; step++) {
			struct timed_step record = timing_step(timing, i, step);

			record.step.compute_ns = compute_ns;
			timing_set_step(timing, i, step, &record);
		}
	}
	timing->compute_hidden = timing->compute_bounded = false;
	timing->exchange_ns = 0;
}

int cadence_measure(struct cadence *cadence, struct timing *timing, const struct census *census,
		    const struct analysis_options *options, struct error *err)
{
	struct cadence_sums sums = { 0 };
	int rc = timing->log->shown.compute ? 0 : barrier_measure(timing, census, err);

	cadence->utilization_pct = NAN;
	for (size_t id = 1; !timing->steps && id < census->files.count; id++)
		cadence->checkpoints_unknown |= census->files.items[id].role == ROLE_CHECKPOINT;
	if (rc || !timing->steps)
		return rc;
	for (size_t i = 0; i < timing->ranks.count; i++) {
		checkpoints_claim(&timing->ranks.items[i]);
		if (!timing->log->shown.compute)
			host_time_measure(&timing->ranks.items[i], census,
					  timing->log->shown.exactly ||
						  timing->log->shown.evaluation);
	}
	if (timing->log->shown.compute)
		marked_measure(timing);
	compute_measure(timing);
	overlap_measure(timing, census, options->step_ns);
	timing->compute_given = options->step_ns;
	if (options->step_ns)
		timing_set_compute(timing, options->step_ns);
	for (uint64_t step = 0; step < timing->steps; step++) {
		cadence_add_checkpoint(cadence, &sums, timing, step);
		cadence_add_step(cadence, &sums, timing, step);
	}
	sums_end_epoch(&sums);
	if (sums.epochs && !timing->compute_hidden)
		cadence->utilization_pct = sums.pct_sum / (double)sums.epochs;
	return 0;
}

void cadence_write(const struct cadence *cadence, const struct timing *timing, json_object *report)
{
	json_object *workload = json_get(report, "workload");
	const struct compute_form *forms = timing->forms;
	json_object *member;

	json_set_number(report, "utilization_pct", cadence->utilization_pct);
	json_set_distribution(report, "step_compute_s", &cadence->compute_ns, 1e-9);
	json_set(report, "step_compute_bounds_s", NULL);
	if (timing->compute_hidden) {
		member = json_set_object(report, "step_compute_bounds_s");
		json_set_number(member, "least", (double)forms[BOUND_LEAST].compute_ns / 1e9);
		json_set_number(member, "greatest",
				timing->compute_bounded
					? (double)forms[BOUND_GREATEST].compute_ns / 1e9
					: histogram_mean(&cadence->period_ns) / 1e9);
	}
	json_set_distribution(report, "step_period_s", &cadence->period_ns, 1e-9);
	json_set_number(workload, "run_ahead_steps",
			timing->steps && !timing->compute_hidden
				? round(100 * forms[BOUND_USED].run_ahead) / 100
				: NAN);
	json_set_number(workload, "evaluation_passes",
			timing->steps ? (double)timing->log->evaluations : NAN);
	member = json_set_object(report, "checkpoints");
	json_set(member, "count",
		 cadence->checkpoints_unknown ? NULL
					      : json_object_new_uint64(cadence->checkpoints));
	json_set(member, "bytes",
		 cadence->checkpoints_unknown ? NULL
					      : json_object_new_uint64(cadence->checkpoint_bytes));
	json_set(member, "restored_bytes",
		 timing->steps ? json_object_new_uint64(cadence->restored_bytes) : NULL);
	json_set_distribution(member, "duration_s", &cadence->checkpoint_ns, 1e-9);
	json_set_distribution(member, "interval_s", &cadence->checkpoint_interval_ns, 1e-9);
	json_set(member, "blocking",
		 cadence->checkpoints ? json_object_new_boolean(!cadence->background_checkpoints)
				      : NULL);
}
