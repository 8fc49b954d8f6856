/*
 * Replays a job's passes of evaluation once its training has been, so that no figure or check of
 * that holds their reads. It then adds them to the figures of the whole run.
 */
#include "measure.h"
#include "result/hosts.h"
#include "workload/vary.h"

int replay_prepare_evaluation(const struct workload *evaluation, struct target *target,
			      const struct progress *progress, json_object *report,
			      struct error *err)
{
	struct preparation preparation;
	int rc;

	json_set(report, "evaluation_data_set", NULL);
	if (!evaluation || !evaluation->files)
		return 0;
	rc = target_prepare(target, evaluation, progress, &preparation, err);
	if (!rc)
		preparation_write(&preparation, json_set_object(report, "evaluation_data_set"));
	return rc;
}

/* The figures that are over the whole run's time, and to which evaluation adds nothing else. */
static void report_dilute(json_object *report, double share)
{
	const struct {
		json_object *parent;
		const char *key;
	} figures[] = { { report, "overall_utilization_pct" },
			{ report, "drive_writes_per_day" },
			{ json_get(report, "checkpoints"), "time_pct" } };

	for (size_t i = 0; i < COUNT_OF(figures); i++)
		json_set_number(figures[i].parent, figures[i].key,
				json_get_number(figures[i].parent, figures[i].key) * share);
}

void replay_omit_evaluation(json_object *report)
{
	report_dilute(report, NAN);
}

static int evaluation_run(struct measurement *measurement, struct error *err)
{
	struct hosts hosts = { target_team(measurement->target) };
	int rc = replay_measure(measurement, err) ?: hosts_add_run(&hosts, measurement, err);

	hosts_free(&hosts);
	return rc ?: measurement->cut_short ? -EIO : 0;
}

/* Without files there is only the trainer's time, and nothing to wait for. */
static int evaluation_sum_steps(struct measurement *measurement, struct error *err)
{
	struct stretch *all = &measurement->tally.all;
	struct step step;
	int rc = 0;

	for (; all->steps < measurement->workload->steps && !rc; all->steps++) {
		rc = workload_step(measurement->workload, 0, all->steps, &step, err);
		all->span_ns[TIMELINE_REAL] +=
			rc ? 0 : (double)step.host_ns + (double)step.compute_ns;
	}
	return rc;
}

static void report_add(json_object *report, const char *key, uint64_t count)
{
	if (json_get(report, key))
		json_set_count(report, key, json_object_get_uint64(json_get(report, key)) + count);
}

static void evaluation_write(const struct measurement *measurement,
			     const struct evaluations_due *due, json_object *report)
{
	const struct stretch *all = &measurement->tally.all;
	const struct loop_counts *counts = &measurement->counts;
	json_object *member = json_set_object(report, "evaluation");
	/* Those that --duration cut off would take as long as the others. */
	double own_s = (all->span_ns[TIMELINE_REAL] * (double)measurement->workload->steps /
				(double)max(all->steps, 1UL) +
			due->rest_ns) /
		       1e9;
	double training_s = json_get_number(report, "duration_s");
	double whole_s = training_s + own_s - due->paused_ns / 1e9;

	json_set_count(member, "passes", due->passes);
	json_set_number(member, "duration_s", own_s);
	json_set_count(member, "requested_read_bytes", counts->read_bytes);
	report_dilute(report, training_s / whole_s);
	json_set_number(report, "duration_s", whole_s);
	report_add(report, "ops", counts->ops);
	report_add(report, "read_ops", counts->read_ops);
	report_add(report, "requested_read_bytes", counts->read_bytes);
	report_add(report, "device_read_bytes", measurement->drive.read_bytes);
	report_add(report, "device_read_ops", measurement->drive.read_ops);
	json_set_number(report, "overall_read_bytes_per_s",
			json_get_number(report, "requested_read_bytes") / whole_s);
	json_set_number(report, "reads_per_s", json_get_number(report, "read_ops") / whole_s);
}

static int evaluation_replay(const struct workload *evaluation, struct target *target,
			     const struct replay_settings *settings, json_object *report,
			     struct error *err)
{
	struct evaluations_due due;
	AUTO(workload_cleanup)
	struct workload *workload = workload_evaluations_due(
		evaluation, json_object_get_uint64(json_get(report, "steps")), &due);
	AUTO_FREE struct measurement *measurement = malloc(sizeof(*measurement));
	int rc = team_agree(target_team(target), workload && measurement ? 0 : fail_memory(err),
			    err);

	if (rc || !workload || !measurement || !workload->steps)
		return rc;
	*measurement = (struct measurement){ workload, settings, target };
	rc = replay_prepare_evaluation(evaluation, target, settings->progress, report, err);
	if (rc)
		return rc;
	rc = evaluation->files ? evaluation_run(measurement, err)
			       : evaluation_sum_steps(measurement, err);
	if (rc)
		json_set_text(report, "error", err->message);
	else
		evaluation_write(measurement, &due, report);
	return rc;
}

int replay_evaluate(const struct workload *training, const struct workload *evaluation,
		    struct target *target, const struct replay_settings *settings,
		    json_object *report, struct warnings *warnings)
{
	struct replay_settings own = *settings;
	struct error err;
	int rc;

	json_set(report, "evaluation", NULL);
	json_set(report, "evaluation_data_set", NULL);
	if (!evaluation || json_get(report, "error"))
		return 0;
	/* That is the time of a step of training, whose data also has the memory first. */
	own.compute.step_ns = 0;
	if (own.memory_bytes)
		own.memory_bytes =
			(uint64_t)fmax((double)own.memory_bytes - workload_data_bytes(training), 0);
	rc = evaluation_replay(evaluation, target, &own, report, &err);
	if (!rc)
		return 0;
	replay_omit_evaluation(report);
	warnings_add(warnings,
		     "the evaluation was not replayed, so overall utilization is not known: %s",
		     err.message);
	return rc;
}
