/* Reads a clone record, and applies it to an analysis. */
#include "scaling.h"

#include <math.h>

#include "base/arith.h"
#include "workload/vary.h"

#define MOST_SPEEDUP 1e6

/* 0 for an absent key, and NAN for one that is no number within the limits. */
static double clone_number(json_object *clone, const char *key, double least, double most)
{
	double value = json_get_number(clone, key);

	if (!json_get(clone, key))
		return 0;
	return value >= least && value <= most ? value : NAN;
}

int scaling_read(struct scaling *scaling, json_object *header, struct error *err)
{
	json_object *clone = json_get(header, "workload.clone");
	double ranks = clone_number(clone, "ranks", 1, VARY_MAX_RANKS);
	double speedup = clone_number(clone, "speedup", 1 / MOST_SPEEDUP, MOST_SPEEDUP);
	double step_s = clone_number(clone, "step_s", 1e-9, TRACE_MAX_NS / 1e9);

	if (isnan(ranks + speedup + step_s) || ranks != floor(ranks))
		return fail(err, EBADMSG,
			    "the header's \"clone\" settings are out of range; scale the original "
			    "again");
	*scaling = (struct scaling){ (uint32_t)ranks, speedup, llround(step_s * 1e9) };
	return 0;
}

static int64_t scaling_ns(const struct scaling *scaling, int64_t ns)
{
	return llround(
		fmin((double)(scaling->step_ns ?: ns) / (scaling->speedup ?: 1), TRACE_MAX_NS));
}

void scaling_apply(const struct scaling *scaling, struct timing *timing, struct cadence *cadence)
{
	if (!scaling->step_ns && !scaling->speedup)
		return;
	timing->counted_ns = scaling->step_ns ? 0 : timing->counted_ns / scaling->speedup;
	timing->compute_hidden &= !scaling->step_ns;
	timing->compute_bounded &= !scaling->step_ns;
	for (struct compute_form *form = timing->forms; form < timing->forms + BOUNDS; form++)
		form->compute_ns = scaling_ns(scaling, form->compute_ns);
	cadence->compute_ns = (struct histogram){ 0 };
	for (size_t rank = 0; rank < timing->ranks.count; rank++) {
		for (uint64_t i = 0; i < timing->steps; i++) {
			struct timed_step record = timing_step(timing, rank, i);

			record.step.compute_ns = scaling_ns(scaling, record.step.compute_ns);
			timing_set_step(timing, rank, i, &record);
			if (!record.step.starts_epoch && !timing->compute_hidden)
				histogram_add(&cadence->compute_ns, record.step.compute_ns);
		}
	}
}

static void scale_counts(json_object *object, const char *const *keys, double factor)
{
	for (; *keys; keys++)
		if (json_get(object, *keys))
			json_set_count(
				object, *keys,
				(uint64_t)fmin(round(json_get_number(object, *keys) * factor),
					       0x1p63));
}

void scaling_write(const struct scaling *scaling, json_object *report)
{
	static const char *const files[] = { "dataset_files", "dataset_bytes", NULL };
	static const char *const reads[] = { "read_ops", "read_bytes", "metadata_ops", NULL };
	json_object *workload = json_get(report, "workload"),
		    *set = json_get(report, "working_set");
	json_object *diagnosis = json_get(report, "diagnosis");
	double captured = json_get_number(workload, "ranks"), share = scaling->ranks / captured;

	json_set_number(workload, "scaled_from_ranks", scaling->ranks ? captured : NAN);
	if (!scaling->ranks || isnan(captured))
		return;
	json_set_count(workload, "ranks", scaling->ranks);
	/* A copy has all the capture's files, also where it has only some of its ranks. */
	scale_counts(workload, files, ceil(share));
	scale_counts(json_get(report, "file_io"), reads, share);
	scale_counts(json_get(report, "block_io"), reads, share);
	scale_counts(json_get(report, "network_io"), reads, share);
	scale_counts(report, (const char *const[]){ "touched_bytes", NULL }, share);
	scale_counts(set, (const char *const[]){ "bytes", NULL }, share);
	/* Nothing says how much memory the scaled job's hosts have. */
	json_set(set, "memory_bytes", NULL);
	json_set(set, "memory_source", NULL);
	json_set(set, "storage_class", NULL);
	json_set(report, "step_period_s", NULL);
	json_set(json_get(report, "file_io"), "metadata_ops_per_s", NULL);
	json_set(json_get(report, "block_io"), "metadata_ops_per_s", NULL);
	json_set(diagnosis, "bound_by", NULL);
	json_set(diagnosis, "perfect_drive_pct", NULL);
	json_set(diagnosis, "more_cores_pct", NULL);
	json_set(diagnosis, "perfect_network_pct", NULL);
	json_set_text(diagnosis, "text",
		      "Only a replay gives its utilization. Latencies, queue depth, cache hits and "
		      "charts are those of the capture.");
}
