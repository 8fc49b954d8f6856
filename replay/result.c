/* Writes a replay's figures, and judges whether the drive is what made them. */
#include "result.h"

#include <math.h>

#include "base/units.h"

/* Below this share of what a cold cache must read, the cache made the number. */
#define LEAST_DRIVE_SHARE 0.9
/* Above these, the replayer did: the points that it cost, and its loop's share of a core. */
#define MOST_REPLAYER_POINTS 2.0
#define MOST_LOOP_CPU_SHARE 0.9

static double result_seconds(const struct measurement *measurement)
{
	const struct tally *tally = &measurement->tally;

	return (tally->all.span_ns[TIMELINE_REAL] + tally->checkpoint_ns) / 1e9;
}

static void result_utilization(const struct measurement *measurement, json_object *report)
{
	const struct compute_scale *compute = &measurement->settings->compute;
	const struct tally *tally = &measurement->tally;
	struct stalls stalls = tally_stalls(tally);
	json_object *member;

	json_set_number(report, "utilization_pct", tally_mlperf_pct(tally, TIMELINE_REAL));
	json_set_number(report, "sustained_utilization_pct",
			tally_sustained_pct(tally, TIMELINE_REAL));
	json_set_number(report, "overall_utilization_pct", tally_overall_pct(tally));
	json_set_number(report, "ceiling_pct", tally_mlperf_pct(tally, TIMELINE_PERFECT));
	json_set_number(report, "sustained_ceiling_pct",
			tally_sustained_pct(tally, TIMELINE_PERFECT));
	member = json_set_object(report, "stall_s");
	json_set_number(member, "storage", stalls.storage_s);
	json_set_number(member, "loader", stalls.loader_s);
	json_set_number(member, "barrier", stalls.barrier_s);
	json_set_number(member, "replayer", stalls.replayer_s);

	json_set_count(report, "accelerators", measurement->workload->ranks);
	json_set_text(report, "accelerator_type",
		      *compute->accelerator ? compute->accelerator : NULL);
	json_set_text(report, "captured_on", *compute->captured_on ? compute->captured_on : NULL);
	json_set_number(report, "speedup", compute->step_ns ? NAN : compute->speedup);
	json_set(report, "speedup_range", NULL);
	if (compute->least_speedup < compute->greatest_speedup) {
		member = json_set_object(report, "speedup_range");
		json_set_number(member, "least", compute->least_speedup);
		json_set_number(member, "greatest", compute->greatest_speedup);
		json_set_number(member, "sustained_pct_at_least",
				tally_sustained_pct(tally, TIMELINE_SLOWEST));
		json_set_number(member, "sustained_pct_at_greatest",
				tally_sustained_pct(tally, TIMELINE_FASTEST));
	}
}

static void result_pace(const struct measurement *measurement, json_object *report)
{
	const struct tally *tally = &measurement->tally;
	const struct stretch *counted = &tally->counted;
	double counted_s = counted->span_ns[TIMELINE_REAL] / 1e9;
	double compute_s = counted->compute_ns[TIMELINE_REAL] / 1e9;

	json_set_count(report, "steps", tally->all.steps);
	json_set_count(report, "epochs", tally->all.steps - counted->steps);
	json_set_number(report, "duration_s", result_seconds(measurement));
	json_set_number(report, "mean_step_compute_s", compute_s / (double)counted->steps);
	json_set_number(report, "samples_per_s",
			tally->samples_unknown ? NAN : counted->samples / counted_s);
	json_set_number(report, "needed_read_bytes_per_s", counted->bytes / compute_s);
}

static void result_io(const struct measurement *measurement, json_object *report)
{
	const struct loop_counts *counts = measurement->counts;
	enum target_kind kind = target_kind(measurement->target);
	struct drive_counters drive = measurement->drive;
	bool known = measurement->has_drive || kind == TARGET_SIM;
	double seconds = result_seconds(measurement);
	json_object *member;

	/* The modelled drive has no cache: it serves exactly what is asked. */
	if (kind == TARGET_SIM)
		drive = (struct drive_counters){ counts->read_ops, counts->read_bytes,
						 counts->write_ops, counts->write_bytes,
						 (int64_t)counts->read_latency_ns.sum };
	json_set_count(report, "ops", counts->ops);
	json_set_count(report, "read_ops", counts->read_ops);
	json_set_count(report, "requested_read_bytes", counts->read_bytes);
	json_set_count(report, "requested_write_bytes", counts->write_bytes);
	json_set_number(report, "read_bytes_per_s", (double)counts->read_bytes / seconds);
	json_set(report, "device_read_bytes",
		 known ? json_object_new_uint64(drive.read_bytes) : NULL);
	json_set(report, "device_read_ops", known ? json_object_new_uint64(drive.read_ops) : NULL);
	json_set_number(report, "device_mean_read_latency_s",
			known ? (double)drive.read_ns / 1e9 / (double)drive.read_ops : NAN);
	json_set_number(report, "device_mean_queue_depth",
			known ? (double)(drive.read_ns + drive.write_ns) / 1e9 / seconds : NAN);
	member = json_set_distribution(report, "read_latency_s", &counts->read_latency_ns, 1e-9);
	json_set_number(member, "p999",
			(double)histogram_quantile(&counts->read_latency_ns, 0.999) * 1e-9);
	json_set_distribution(report, "queue_depth", &counts->depth, 1);
	json_set_distribution(report, "lateness_s", &counts->lateness_ns, 1e-9);
}

static void result_doubts(const struct measurement *measurement, struct warnings *doubts)
{
	const struct tally *tally = &measurement->tally;
	enum target_kind kind = target_kind(measurement->target);
	double cold_bytes = (double)measurement->workload->cold_bytes;
	double late_points = tally_sustained_pct(tally, TIMELINE_PUNCTUAL) -
			     tally_sustained_pct(tally, TIMELINE_REAL);
	double storage_points = tally_sustained_pct(tally, TIMELINE_PERFECT) -
				tally_sustained_pct(tally, TIMELINE_PUNCTUAL);
	double cpu_share = (double)measurement->cpu_ns / (double)measurement->wall_ns;

	if (measurement->interrupted) {
		warnings_add(doubts, "the replay was stopped after %s of %s steps",
			     units_count((double)tally->all.steps).text,
			     units_count((double)measurement->workload->steps).text);
	} else if (measurement->has_drive &&
		   (double)measurement->drive.read_bytes < LEAST_DRIVE_SHARE * cold_bytes) {
		warnings_add(doubts, "a cache served the reads: the drive gave %s of the %s needed",
			     units_size((double)measurement->drive.read_bytes).text,
			     units_size(cold_bytes).text);
	}
	if (target_in_memory(measurement->target))
		warnings_add(doubts, "the target is in memory, so no drive was tested");
	if (late_points > MOST_REPLAYER_POINTS)
		warnings_add(
			doubts,
			"the replayer ran late, which cost %.1f points; use an idle or faster host",
			late_points);
	if (kind != TARGET_SIM && cpu_share > MOST_LOOP_CPU_SHARE &&
	    storage_points > MOST_REPLAYER_POINTS)
		warnings_add(
			doubts,
			"the replayer was busy for %.0f%% of the run, so this host's CPU may be "
			"the limit, and not the drive",
			100 * cpu_share);
}

static void result_verdict(const struct measurement *measurement, json_object *report,
			   struct warnings *warnings)
{
	double floor_pct = measurement->settings->compute.floor_pct;
	double sustained_pct = tally_sustained_pct(&measurement->tally, TIMELINE_REAL);
	struct warnings doubts = measurement->settings->doubts;

	result_doubts(measurement, &doubts);
	json_set_text(report, "metric", "sustained");
	json_set_number(report, "floor_pct", floor_pct);
	json_set_bool(report, "passed", !doubts.count && sustained_pct >= floor_pct);
	json_set_bool(report, "valid", !doubts.count);
	json_set_warnings(report, "not_valid_because", &doubts);
	for (size_t i = 0; i < doubts.count; i++)
		warnings_add(warnings, "the result is not valid: %s", doubts.text[i]);
	if (measurement->tally.unsteady)
		warnings_add(warnings,
			     "an epoch has few steps beside the loader's prefetch, so the "
			     "figures are rough; a longer capture would firm them up");
}

void result_write(const struct measurement *measurement, json_object *report,
		  struct warnings *warnings)
{
	json_object *data_set;

	result_utilization(measurement, report);
	result_verdict(measurement, report, warnings);
	result_pace(measurement, report);
	result_io(measurement, report);
	json_set_text(report, "engine", measurement->engine);
	json_set(report, "target", target_describe(measurement->target));
	data_set = json_set_object(report, "data_set");
	preparation_write(&measurement->preparation, data_set);
}

void preparation_write(const struct preparation *preparation, json_object *report)
{
	json_set_text(report, "folder", preparation->folder);
	json_set_count(report, "files", preparation->files);
	json_set_count(report, "bytes", preparation->bytes);
	json_set_count(report, "written_bytes", preparation->written_bytes);
}
