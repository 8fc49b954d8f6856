/* Runs a replay from preparing the target to the result, one epoch at a time. */
#include "replay/replay.h"

#include "base/clock.h"
#include "result.h"

int replay_check(const struct workload *workload, struct error *err)
{
	uint64_t in_epoch = 0, most = 0;

	for (uint64_t i = 0; i < workload->steps && most < REPLAY_MIN_STEPS; i++) {
		struct step step;
		int rc = workload_step(workload, 0, i, &step, err);

		if (rc)
			return rc;
		in_epoch = step.starts_epoch ? 1 : in_epoch + 1;
		most = max(most, in_epoch);
	}
	if (most < REPLAY_MIN_STEPS)
		return fail(
			err, ENODATA,
			"too few steps for a closed loop: the longest epoch in the trace has %llu, "
			"and utilization needs at least %d; capture more of the job",
			(unsigned long long)most, REPLAY_MIN_STEPS);
	return 0;
}

static void counters_add_change(struct drive_counters *sum, const struct drive_counters *before,
				const struct drive_counters *after)
{
	sum->read_ops += after->read_ops - before->read_ops;
	sum->read_bytes += after->read_bytes - before->read_bytes;
	sum->read_ns += after->read_ns - before->read_ns;
	sum->write_ops += after->write_ops - before->write_ops;
	sum->write_bytes += after->write_bytes - before->write_bytes;
	sum->write_ns += after->write_ns - before->write_ns;
}

/* Emptying the cache is no part of the job, so it happens while the clocks stand still. */
static int replay_epoch(struct measurement *measurement, struct loop *loop, struct error *err)
{
	struct drive_counters before, after;
	int rc = target_evict(measurement->target, err);

	if (rc)
		return rc;
	measurement->has_drive = target_counters(measurement->target, &before);
	measurement->wall_ns -= clock_now_ns();
	measurement->cpu_ns -= clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	rc = loop_run_epoch(loop, measurement->settings->progress, err);
	measurement->cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	measurement->wall_ns += clock_now_ns();
	if (measurement->has_drive && target_counters(measurement->target, &after))
		counters_add_change(&measurement->drive, &before, &after);
	return rc;
}

int replay_run(const struct workload *workload, struct target *target,
	       const struct replay_settings *settings, json_object *report,
	       struct warnings *warnings, struct error *err)
{
	struct measurement measurement = { workload, settings, target };
	AUTO(pipeline_cleanup) struct pipeline *pipeline = NULL;
	AUTO(loop_cleanup) struct loop *loop = NULL;
	int rc = replay_check(workload, err);

	if (!rc && workload->compute_hidden && !settings->compute.step_ns)
		return fail(
			err, ENODATA,
			"the trace does not show a step's compute time; give it with --step-time");
	if (!rc)
		rc = pipeline_open(&pipeline, workload, &settings->compute, &measurement.tally,
				   err);
	if (!rc)
		rc = target_prepare(target, workload, settings->progress, &measurement.preparation,
				    err);
	if (!rc)
		rc = loop_open(&loop, pipeline, workload, target, err);
	while (!rc && !stop_requested && (rc = pipeline_begin_epoch(pipeline, err)) > 0)
		rc = replay_epoch(&measurement, loop, err);
	if (!rc)
		rc = target_evict(target, err);
	if (rc)
		return rc;
	measurement.interrupted = pipeline_steps_ended(pipeline) < workload->steps;
	tally_end_epoch(&measurement.tally, &(struct moment){ 0 });
	measurement.counts = loop_counts(loop);
	measurement.engine = loop_engine_name(loop);
	warnings_append(warnings, target_warnings(target));
	result_write(&measurement, report, warnings);
	return 0;
}
