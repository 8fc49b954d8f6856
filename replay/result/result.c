/* Writes one run's figures. */
#include "result.h"

#include <math.h>

#include "../engine/sim/model.h"
#include "../host/reach.h"

/* Batches come in waves, so over fewer of those, utilization says little of the drive. */
#define WINDOW_LEAST_WAVES 4
/* Checkpoints are cheap if they take no more of the time than this. */
#define CHEAP_SHARE 0.01

static double share_from(const struct histogram *histogram, uint64_t value)
{
	uint64_t weight = 0;

	for (unsigned i = histogram_bucket(value); i < HISTOGRAM_BUCKETS; i++)
		weight += histogram->buckets[i];
	return (double)weight / (double)histogram->weight;
}

double measurement_busy_share(const struct measurement *measurement, uint64_t depth)
{
	return share_from(&measurement->counts.target_depth, depth);
}

/* By the half of the bytes that came at the greatest depths. A checkpoint may have had that time.
 */
double measurement_best_bytes_per_ns(const struct measurement *measurement)
{
	const struct histogram *read_depth = &measurement->counts.read_depth;
	uint64_t depth = max(histogram_quantile(read_depth, 0.5), 1U);
	double writing_ns = tally_writing_ns(&measurement->tally);
	double deep_ns = measurement_busy_share(measurement, depth) * (double)measurement->ran_ns;
	double busy_ns = measurement_busy_share(measurement, 1) * (double)measurement->ran_ns;

	return (double)read_depth->weight *
	       fmax(share_from(read_depth, depth) / fmax(deep_ns - writing_ns, 0), 1 / busy_ns);
}

/* Bursts, and readahead while no read waits, make the reads' own times overstate a known limit. */
static double measurement_stated_bytes_per_ns(const struct measurement *measurement)
{
	const struct target *target = measurement->target;
	const struct sim_model *model = target_model(target);
	double own_bytes = measurement_own_bytes(measurement);
	double bytes_per_s = model && model->read_bytes_per_s
				     ? (double)model->read_bytes_per_s * target_model_drives(target)
				     : target_cgroup_bytes_per_s(target);

	if (!own_bytes)
		return INFINITY;
	return bytes_per_s / 1e9 * (double)measurement->counts.read_bytes / own_bytes;
}

void measurement_limit_rate(struct measurement *measurement)
{
	balance_limit_rate(&measurement->tally.balance,
			   fmin(measurement_best_bytes_per_ns(measurement),
				measurement_stated_bytes_per_ns(measurement)),
			   measurement->workload->step_bytes * measurement->workload->ranks);
}

double measurement_own_bytes(const struct measurement *measurement)
{
	return (double)(target_kind(measurement->target) == TARGET_SIM
				? measurement->drive.read_bytes
				: measurement->drive.own_read_bytes);
}

double measurement_others_bytes(const struct measurement *measurement)
{
	struct reach reach = target_reach(measurement->target);

	return measurement->has_drive && reach.counts_all_own
		       ? reach_others_bytes(reach, &measurement->drive, measurement->counts.syncs)
		       : NAN;
}

static double result_seconds(const struct measurement *measurement)
{
	const struct tally *tally = &measurement->tally;

	/* In a run that was cut off, the steps that had ended are not all that was done. */
	if (tally->all.steps < measurement->workload->steps)
		return (double)measurement->ran_ns / 1e9;
	return tally_whole_ns(tally) / 1e9;
}

/* Another accelerator's timeline has this run's I/O times, so only a known limit holds it back. */
static double result_end_pct(const struct measurement *measurement, const struct tally *tally,
			     enum timeline timeline)
{
	double drive_ns = tally->balance.due_bytes / measurement_stated_bytes_per_ns(measurement);

	return fmin(tally_sustained_pct(tally, timeline),
		    100 * tally->counted.compute_ns[timeline] / drive_ns);
}

static void result_utilization(const struct measurement *measurement, const struct tally *tally,
			       json_object *report)
{
	const struct compute_scale *compute = &measurement->settings->compute;
	struct stalls stalls = tally_stalls(tally);
	json_object *member;

	json_set_number(report, "utilization_pct", tally_mlperf_pct(tally, TIMELINE_REAL));
	json_set_number(report, "sustained_utilization_pct",
			tally_fair_pct(tally, METRIC_SUSTAINED));
	json_set_number(report, "overall_utilization_pct", tally_overall_pct(tally));
	/* Quicker reads may end the first step sooner by more than they do the last. */
	json_set_number(report, "ceiling_pct",
			fmax(tally_mlperf_pct(tally, TIMELINE_PERFECT),
			     tally_mlperf_pct(tally, TIMELINE_REAL)));
	json_set_number(report, "sustained_ceiling_pct",
			fmax(tally_sustained_pct(tally, TIMELINE_PERFECT),
			     tally_sustained_pct(tally, TIMELINE_REAL)));
	member = json_set_object(report, "stall_s");
	json_set_number(member, "storage", stalls.storage_s);
	json_set_number(member, "loader", stalls.loader_s);
	json_set_number(member, "barrier", stalls.barrier_s);
	json_set_number(member, "replayer", stalls.replayer_s);

	json_set_number(report, "core_wait_pct",
			100 * tally->core_wait_ns / (tally->core_wait_ns + tally->work_ns));
	json_set_number(report, "network_wait_pct", 100 * tally->network_ns / tally->think_ns);
	json_set_count(
		report, "accelerators",
		group_accelerators(measurement->workload->group, measurement->workload->ranks));
	json_set_count(report, "ranks", measurement->workload->ranks);
	json_set_text(report, "accelerator_type",
		      *compute->accelerator ? compute->accelerator : NULL);
	json_set_text(report, "captured_on", *compute->captured_on ? compute->captured_on : NULL);
	json_set_number(report, "speedup", compute->step_ns ? NAN : compute->speedup);
	json_set_bool(report, "speedup_estimated", compute->estimated);
	json_set(report, "speedup_range", NULL);
	if (compute->least_speedup < compute->greatest_speedup) {
		member = json_set_object(report, "speedup_range");
		json_set_number(member, "least", compute->least_speedup);
		json_set_number(member, "greatest", compute->greatest_speedup);
		json_set_number(member, "sustained_pct_at_least",
				result_end_pct(measurement, tally, TIMELINE_SLOWEST));
		json_set_number(member, "sustained_pct_at_greatest",
				result_end_pct(measurement, tally, TIMELINE_FASTEST));
	}
}

/* The counted steps' time; or more, where they lived on what was read before them. */
static double result_fed_ns(const struct measurement *measurement, const struct tally *tally)
{
	enum metric judged = measurement->settings->metric;

	if (balance_timed_share(&tally->balance, METRIC_MLPERF) < BALANCE_LEAST_SHARE ||
	    tally_was_spared(tally, judged))
		return fmax(tally->balance.fair_span_ns[METRIC_MLPERF],
			    tally->counted.span_ns[TIMELINE_REAL]);
	return tally->counted.span_ns[TIMELINE_REAL];
}

/* Over the window of the judged utilization; or the whole run, where there is none. */
static double result_read_bytes_per_s(const struct measurement *measurement,
				      const struct tally *tally)
{
	const struct stretch *counted = &tally->counted;
	double sustained_pct = tally_fair_pct(tally, METRIC_SUSTAINED);

	if (!counted->steps)
		return (double)measurement->counts.read_bytes / result_seconds(measurement);
	if (measurement->settings->metric == METRIC_SUSTAINED && sustained_pct > 0)
		return 1e9 * counted->bytes / counted->compute_ns[TIMELINE_REAL] * sustained_pct /
		       100;
	return 1e9 * counted->bytes / result_fed_ns(measurement, tally);
}

static void result_pace(const struct measurement *measurement, const struct tally *tally,
			json_object *report)
{
	const struct stretch *counted = &tally->counted;
	double counted_s = result_fed_ns(measurement, tally) / 1e9;
	/* The job's own, which no drive changes. */
	double compute_s = counted->compute_ns[TIMELINE_PERFECT] / 1e9;

	json_set_count(report, "steps", tally->all.steps);
	json_set_count(report, "epochs", tally->all.steps - counted->steps);
	json_set_number(report, "duration_s", result_seconds(measurement));
	json_set_number(report, "mean_step_compute_s", compute_s / (double)counted->steps);
	json_set_number(report, "samples_per_s",
			tally->samples_unknown ? NAN : counted->samples / counted_s);
	json_set_number(report, "read_bytes_per_s", result_read_bytes_per_s(measurement, tally));
	json_set_number(report, "needed_read_bytes_per_s", counted->bytes / compute_s);
}

static void result_io(const struct measurement *measurement, json_object *report)
{
	const struct loop_counts *counts = &measurement->counts;
	enum target_kind kind = target_kind(measurement->target);
	struct drive_counters drive = measurement->drive;
	bool known = measurement->has_drive;
	double seconds = result_seconds(measurement);
	json_object *member;

	json_set_number(report, "captured_hit_pct",
			measurement->workload->level == LEVEL_BLOCK &&
					measurement->workload->pace == PACE_CLOSED
				? measurement->workload->captured_hit_pct
				: NAN);
	json_set_number(report, "memory_hit_pct",
			100 * measurement->memory.held_bytes / measurement->memory.first_bytes);
	json_set_count(report, "ops", counts->ops);
	json_set_count(report, "read_ops", counts->read_ops);
	json_set_count(report, "requested_read_bytes", counts->read_bytes);
	json_set_count(report, "requested_write_bytes", counts->write_bytes);
	json_set_number(report, "overall_read_bytes_per_s", (double)counts->read_bytes / seconds);
	json_set(report, "device_read_bytes",
		 known ? json_object_new_uint64(drive.read_bytes) : NULL);
	json_set(report, "device_read_ops", known ? json_object_new_uint64(drive.read_ops) : NULL);
	json_set(report, "device_write_bytes",
		 known ? json_object_new_uint64(drive.write_bytes) : NULL);
	json_set(report, "device_write_ops",
		 known ? json_object_new_uint64(drive.write_ops) : NULL);
	json_set_number(report, "other_io_bytes", measurement_others_bytes(measurement));
	json_set_count(report, "padding_bytes", counts->padding_bytes);
	json_set_number(report, "reads_per_s", (double)counts->read_ops / seconds);
	json_set_number(report, "device_mean_read_latency_s",
			known ? (double)drive.read_ns / 1e9 / (double)drive.read_ops : NAN);
	json_set_number(report, "device_mean_queue_depth",
			known ? (double)(drive.read_ns + drive.write_ns) / 1e9 / seconds : NAN);
	member = json_set_distribution(report, "read_latency_s", &counts->read_latency_ns, 1e-9);
	json_set_number(member, "p999",
			(double)histogram_quantile(&counts->read_latency_ns, 0.999) * 1e-9);
	member = json_set_distribution(report, "queue_depth", &counts->depth, 1);
	json_set_number(member, "mean", counts->transfer_ns / 1e9 / seconds);
	json_set_distribution(report, "lateness_s", &counts->lateness_ns, 1e-9);
	json_set_number(report, "stolen_cpu_pct",
			kind == TARGET_SIM ? NAN : 100 * measurement->stolen_share);
	json_set_number(report, "denied_cpu_pct",
			kind == TARGET_SIM ? NAN
					   : 100 * fmin((double)measurement->denied_ns /
								(double)measurement->ran_ns,
							1));
}

/* What checkpoints cost a job that trains. */
static void result_saves(const struct measurement *measurement, json_object *checkpoints)
{
	const struct tally *tally = &measurement->tally;
	double count = workload_trains(measurement->workload) && tally->checkpoints
			       ? (double)tally->checkpoints
			       : NAN;
	bool saved = workload_trains(measurement->workload) &&
		     (tally->checkpoints || tally->cut_held_ns > 0);
	double background_ns = tally->background_ns / (double)tally->background_writes;
	double others = (double)(tally->checkpoints - tally->blocking);
	double save_ns = (tally->blocking_ns + (others ? others * background_ns : 0)) / count;
	double spared_ns = tally_spared_ns(tally);
	double crowded_ns = tally_crowded_ns(tally) + spared_ns;
	double cheap_ns =
		(tally->blocking_ns + tally->snapshot_ns + crowded_ns) / count / CHEAP_SHARE;

	json_set_number(checkpoints, "mean_background_s", background_ns / 1e9);
	json_set(checkpoints, "synced",
		 isnan(count) ? NULL : json_object_new_boolean(measurement->counts.syncs != 0));
	json_set_number(checkpoints, "mean_save_s", save_ns / 1e9);
	json_set_number(checkpoints, "time_pct",
			saved ? 100 * (tally_held_ns(tally) + crowded_ns) /
					(tally_whole_ns(tally) + spared_ns)
			      : NAN);
	json_set_number(checkpoints, "shortest_interval_s",
			isnan(save_ns) ? NAN : fmax(cheap_ns, save_ns) / 1e9);
}

static void result_checkpoints(const struct measurement *measurement, json_object *checkpoints)
{
	const struct tally *tally = &measurement->tally;
	const struct workload *workload = measurement->workload;
	uint64_t bytes = workload->lone_checkpoint_bytes;
	uint64_t writes = tally->checkpoints - tally->restores;
	uint64_t restores = tally->restores + (measurement->restore_ns > 0);
	double write_s = (tally->checkpoint_ns - tally->restore_ns) / 1e9 / (double)writes;
	double restore_s = (tally->restore_ns + measurement->restore_ns) / 1e9 / (double)restores;

	json_set_count(checkpoints, "count", writes);
	json_set_number(checkpoints, "mean_duration_s", write_s);
	json_set_known(checkpoints, "bytes_each", bytes);
	json_set_number(checkpoints, "write_bytes_per_s", bytes ? (double)bytes / write_s : NAN);
	json_set_count(checkpoints, "restores", restores);
	json_set_number(checkpoints, "mean_restore_s", restore_s);
	json_set_number(checkpoints, "read_bytes_per_s",
			(double)(bytes ?: workload->restore_bytes) / restore_s);
	result_saves(measurement, checkpoints);
}

void result_write_figures(const struct measurement *measurement, json_object *report)
{
	static const struct tally no_steps;
	bool closed = workload_trains(measurement->workload);
	const struct tally *tally = closed ? &measurement->tally : &no_steps;
	double period_ns = tally->counted.span_ns[TIMELINE_REAL] / (double)tally->counted.steps;

	result_utilization(measurement, tally, report);
	result_pace(measurement, tally, report);
	result_io(measurement, report);
	result_checkpoints(measurement, json_set_object(report, "checkpoints"));
	history_write(&tally->history, fmax(WINDOW_LEAST_WAVES * tally->wave * period_ns, 0),
		      report);
	json_set_number(report, "behind_s",
			measurement->workload->pace == PACE_RECORDED
				? (double)measurement->tally.behind_ns / 1e9
				: NAN);
	if (!closed) {
		json_set(report, "stall_s", NULL);
		json_set(report, "steps", NULL);
	}
	if (measurement->workload->pace != PACE_CLOSED) {
		json_set(report, "accelerators", NULL);
		json_set(report, "ranks", NULL);
	}
}

void preparation_write(const struct preparation *preparation, json_object *report)
{
	json_set_text(report, "folder", preparation->folder);
	json_set_count(report, "files", preparation->files);
	json_set_count(report, "bytes", preparation->bytes);
	json_set_count(report, "written_bytes", preparation->written_bytes);
	json_set_bool(report, "made", preparation->made);
}
