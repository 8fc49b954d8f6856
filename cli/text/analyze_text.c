/* Renders an analysis as a screenful: the answer, the job, what it needs, and its I/O. */
#include "analyze_text.h"

#include <string.h>

#include "../program/sheet.h"
#include "base/arith.h"
#include "format/gpu_gap.h"

#define LINE_COLUMNS 88
#define DRIVES_SHOWN 4

/* Part of a row. Returned by value, as a quantity is. */
struct clause {
	char text[128];
};

/* Empty unless it holds. */
#define CLAUSE(holds, ...)                                                                         \
	({                                                                                         \
		struct clause clause = { "" };                                                     \
		if (holds)                                                                         \
			snprintf(clause.text, sizeof(clause.text), __VA_ARGS__);                   \
		clause;                                                                            \
	}).text

/* Stands beside each figure that lost events weaken. */
static struct clause loss_note(json_object *report)
{
	double lost = json_get_number(report, "lost_events");
	struct clause note = { "" };

	if (lost > 0)
		snprintf(note.text, sizeof(note.text), " (%s%% of events lost)",
			 sheet_number(max(100 * lost / (lost + json_get_number(report, "events")),
					  0.0001))
				 .text);
	return note;
}

static void render_paragraph(const char *text)
{
	while (text && *text) {
		const char *space =
			strlen(text) > LINE_COLUMNS ? memrchr(text, ' ', LINE_COLUMNS + 1) : NULL;
		int length = space ? (int)(space - text) : (int)strlen(text);

		sheet_line("%.*s", length, text);
		text += length + (space != NULL);
	}
}

static void render_answer(json_object *report)
{
	const char *accelerator = json_get_text(report, "accelerator_type");

	if (json_get(report, "workload.scaled_from_ranks"))
		sheet_line("Scaled to %s %s%s, from a capture of %s rank%s",
			   SHEET_COUNT(report, "workload.accelerators"),
			   accelerator ? accelerator : "accelerator",
			   SHEET_PLURAL(report, "workload.accelerators"),
			   SHEET_COUNT(report, "workload.scaled_from_ranks"),
			   SHEET_PLURAL(report, "workload.scaled_from_ranks"));
	else
		sheet_line("Utilization as captured: %s%s%s%s",
			   SHEET_PCT(report, "utilization_pct"), accelerator ? " on " : "",
			   accelerator ? accelerator : "", loss_note(report).text);
	render_paragraph(json_get_text(report, "diagnosis.text"));
}

static void render_accelerators(json_object *report)
{
	static const char *const reasons[] = {
		[GPU_GAP_QUERY_FAILED] = "nvidia-smi failed",
		[GPU_GAP_NO_ANSWER] = "nvidia-smi stopped answering",
		[GPU_GAP_NOT_LISTED] = "nvidia-smi listed none of the job's processes",
		[GPU_GAP_UNSUPPORTED] = "the driver has no counter, as under MIG",
		[GPU_GAP_SHARED] = "another process used the same GPU",
		[GPU_GAP_TOO_SHORT] = "the capture was too short for the driver's counter",
		[GPU_GAP_NO_DRIVER] = "no nvidia-smi was found",
	};
	enum gpu_gap gap = gpu_gap_named(json_get_text(report, "accelerator_busy_unknown_because"));
	const char *reason = gap < COUNT_OF(reasons) ? reasons[gap] : NULL;
	json_object *workload = json_get(report, "workload");
	bool grouped = json_get_number(workload, "accelerator_group") > 1;

	if (!grouped && !reason && !json_get(report, "accelerator_busy_pct"))
		return;
	sheet_row("Accelerators", "%s%s%s%s", SHEET_COUNT(workload, "accelerators"),
		  CLAUSE(grouped, " in groups of %s", SHEET_COUNT(workload, "accelerator_group")),
		  CLAUSE(json_get(report, "accelerator_busy_pct"),
			 ", %s busy by the driver's counters",
			 SHEET_PCT(report, "accelerator_busy_pct")),
		  CLAUSE(reason, "; busy time unknown: %s", reason));
}

static void render_job(json_object *report)
{
	json_object *workload = json_get(report, "workload");
	double network_bytes = json_get_number(report, "network_io.read_bytes");

	sheet_row("Job", "%s rank%s, %s step%s in %s epoch%s%s (step source: %s)",
		  SHEET_COUNT(workload, "ranks"), SHEET_PLURAL(workload, "ranks"),
		  SHEET_COUNT(workload, "steps"), SHEET_PLURAL(workload, "steps"),
		  SHEET_COUNT(workload, "epochs"), SHEET_PLURAL(workload, "epochs"),
		  CLAUSE(json_get_number(workload, "evaluation_passes") > 0,
			 ", %s evaluation pass%s", SHEET_COUNT(workload, "evaluation_passes"),
			 *SHEET_PLURAL(workload, "evaluation_passes") ? "es" : ""),
		  json_get_text(workload, "step_source"));
	render_accelerators(report);
	if (!json_get(workload, "workers_per_rank"))
		sheet_row("Loader", "not shown by the trace");
	else if (json_get_number(workload, "workers_per_rank") == 0)
		sheet_row("Loader", "no workers; the training process reads the data");
	else
		sheet_row("Loader", "%s worker%s per rank, prefetch %s",
			  SHEET_COUNT(workload, "workers_per_rank"),
			  SHEET_PLURAL(workload, "workers_per_rank"),
			  SHEET_COUNT(workload, "prefetch_batches"));
	if (network_bytes > 0)
		sheet_row("Network", "%s of data came through sockets",
			  units_size(network_bytes).text);
	if (json_get_number(report, "step_bytes.max") == 0) {
		sheet_row("Data set", "the batches read no file%s",
			  network_bytes > 0 ? "" : ": the data is in memory, or not in files");
		return;
	}
	sheet_row("Data set", "%s%s file%s, %s; %s of it was read",
		  json_get_bool(workload, "whole_epoch") ? "" : "at least ",
		  SHEET_COUNT(workload, "dataset_files"), SHEET_PLURAL(workload, "dataset_files"),
		  SHEET_SIZE(workload, "dataset_bytes"), SHEET_SIZE(report, "touched_bytes"));
	if (json_get(workload, "batch_size"))
		sheet_row("Batch", "%s sample%s, %s", SHEET_COUNT(workload, "batch_size"),
			  SHEET_PLURAL(workload, "batch_size"),
			  SHEET_SIZE(report, "step_bytes.mean"));
	else
		sheet_row("Batch",
			  "%s; the trace does not show how many samples, so give --batch-size",
			  SHEET_SIZE(report, "step_bytes.mean"));
	sheet_distribution("Sample size", json_get(report, "sample_bytes"), units_size);
}

static void render_cadence(json_object *report)
{
	json_object *bounds = json_get(report, "step_compute_bounds_s");
	json_object *checkpoints = json_get(report, "checkpoints");

	sheet_distribution("Compute time", json_get(report, "step_compute_s"), units_time);
	if (bounds && !json_get(report, "step_compute_s"))
		sheet_row("Compute time", "not measured, between %s and %s; give --step-time",
			  SHEET_TIME(bounds, "least"), SHEET_TIME(bounds, "greatest"));
	if (json_get_number(report, "workload.run_ahead_steps") > 0)
		sheet_row("Run-ahead", "the host runs %.2f steps ahead of the GPU",
			  json_get_number(report, "workload.run_ahead_steps"));
	sheet_distribution("Step period", json_get(report, "step_period_s"), units_time);
	if (json_get_number(checkpoints, "restored_bytes") > 0)
		sheet_row("Restore", "%s before the first step",
			  SHEET_SIZE(checkpoints, "restored_bytes"));
	if (json_get_number(checkpoints, "count") > 0)
		sheet_row("Checkpoints", "%s, %s in all%s%s%s", SHEET_COUNT(checkpoints, "count"),
			  SHEET_SIZE(checkpoints, "bytes"),
			  CLAUSE(json_get(checkpoints, "duration_s.mean"), ", %s each",
				 SHEET_TIME(checkpoints, "duration_s.mean")),
			  CLAUSE(json_get(checkpoints, "interval_s.mean"), ", every %s",
				 SHEET_TIME(checkpoints, "interval_s.mean")),
			  CLAUSE(json_get(checkpoints, "blocking"), ", %s",
				 json_get_bool(checkpoints, "blocking") ? "blocking"
									: "in the background"));
	else
		sheet_row("Checkpoints", "none in the trace");
}

static void render_working_set(json_object *set)
{
	const char *class = json_get_text(set, "storage_class");
	const char *source = json_get_text(set, "memory_source");
	const char *least = json_get_bool(set, "lower_bound") ? "at least " : "";

	if (!json_get(set, "bytes"))
		return;
	sheet_row("Working set", "%s%s%s%s", least, SHEET_SIZE(set, "bytes"),
		  json_get_bool(set, "bypasses_cache")
			  ? ", read with O_DIRECT"
			  : CLAUSE(source, " against %s of %s", SHEET_SIZE(set, "memory_bytes"),
				   strcmp(source, "host") ? "memory limit" : "memory"),
		  CLAUSE(class, ": needs %s\"%s\" storage, in DGX SuperPOD terms",
			 strcmp(class, "best") ? least : "", class));
}

static void render_demand(json_object *report)
{
	json_object *needs = json_get(report, "accelerator_needs");

	if (json_get(needs, "read_bytes_per_s"))
		sheet_row("Needs", "%s/s per accelerator, in %s reads/s%s%s",
			  SHEET_SIZE(needs, "read_bytes_per_s"),
			  SHEET_NUMBER(needs, "file_reads_per_s"),
			  CLAUSE(json_get(needs, "block_reads_per_s"), " (%s IOPS at the drive)",
				 SHEET_NUMBER(needs, "block_reads_per_s")),
			  loss_note(report).text);
	render_working_set(json_get(report, "working_set"));
	if (json_get_bool(report, "working_set.lower_bound") &&
	    json_get(report, "workload.dataset_bytes"))
		sheet_row("", "counts only the files that were read; the trace has no whole epoch");
	if (json_get(report, "cache_hit_pct"))
		sheet_row("Page cache", "%s hits, read amplification %.2f%s",
			  SHEET_PCT(report, "cache_hit_pct"),
			  json_get_number(report, "read_amplification"), loss_note(report).text);
}

static void render_layer(const char *label, json_object *layer, const char *note)
{
	sheet_row(label, "%s in %s read%s, %s in %s write%s%s", SHEET_SIZE(layer, "read_bytes"),
		  SHEET_COUNT(layer, "read_ops"), SHEET_PLURAL(layer, "read_ops"),
		  SHEET_SIZE(layer, "write_bytes"), SHEET_COUNT(layer, "write_ops"),
		  SHEET_PLURAL(layer, "write_ops"), note);
	sheet_trims_and_flushes("", layer);
	if (json_get(layer, "read_request_bytes") &&
	    (json_get(layer, "read_latency_s") || json_get(layer, "read_sequential_pct")))
		sheet_row("  per read", "median %s in %s, p99 %s; %s sequential",
			  SHEET_SIZE(layer, "read_request_bytes.p50"),
			  SHEET_TIME(layer, "read_latency_s.p50"),
			  SHEET_TIME(layer, "read_latency_s.p99"),
			  SHEET_PCT(layer, "read_sequential_pct"));
}

static void render_depth(json_object *report)
{
	json_object *depth = json_get(report, "queue_depth"), *drives = json_get(report, "drives");
	size_t count = json_length(drives);

	if (depth)
		sheet_row("Queue depth", "mean %s (Little's law: %s), p99 %s, max %s%s",
			  SHEET_NUMBER(depth, "mean"), SHEET_NUMBER(depth, "littles_law"),
			  SHEET_COUNT(depth, "p99"), SHEET_COUNT(depth, "max"),
			  loss_note(report).text);
	for (size_t i = 0; count > 1 && i < count && i < DRIVES_SHOWN; i++) {
		json_object *drive = json_object_array_get_idx(drives, i);

		sheet_row("", "mean %s on %.32s, with %s read",
			  SHEET_NUMBER(drive, "queue_depth.mean"), json_get_text(drive, "name"),
			  SHEET_SIZE(drive, "read_bytes"));
	}
	if (count > DRIVES_SHOWN)
		sheet_row("", "and %zu more in --json", count - DRIVES_SHOWN);
}

static void render_synthetic(json_object *report)
{
	json_object *generator = json_get(report, "generator");
	const char *name = json_get_text(generator, "name");
	const char *accelerator = json_get_text(report, "accelerator_type");

	sheet_line("Synthetic workload: %.64s%s%s", name && *name ? name : "unnamed",
		   accelerator ? " on " : "", accelerator ? accelerator : "");
	render_paragraph(json_get_text(report, "diagnosis.text"));
	sheet_line("%s", "");
	if (json_get(report, "workload.batch_size")) {
		render_job(report);
		render_cadence(report);
		sheet_row("Floor", "%s", SHEET_PCT(generator, "floor_pct"));
	} else {
		sheet_row("Checkpoints", "%s from %s rank%s, %s in all; %s read back",
			  SHEET_COUNT(report, "checkpoints.count"),
			  SHEET_COUNT(report, "workload.ranks"),
			  SHEET_PLURAL(report, "workload.ranks"),
			  SHEET_SIZE(report, "checkpoints.bytes"),
			  SHEET_COUNT(generator, "restores"));
	}
	render_demand(report);
	render_layer("File I/O", json_get(report, "file_io"), "");
}

void analyze_text(json_object *report)
{
	struct clause note = loss_note(report);

	if (json_get(report, "generator")) {
		render_synthetic(report);
		return;
	}
	if (json_get(report, "workload.steps")) {
		render_answer(report);
		sheet_line("%s", "");
		render_job(report);
		render_cadence(report);
	} else {
		sheet_line("I/O statistics only: no steps found");
	}
	sheet_line("%s", "");
	render_demand(report);
	render_layer("File I/O", json_get(report, "file_io"), note.text);
	if (json_get_number(report, "file_io.metadata_ops_per_s") > 0)
		sheet_row("  metadata", "%s calls, %s per second",
			  SHEET_COUNT(report, "file_io.metadata_ops"),
			  SHEET_NUMBER(report, "file_io.metadata_ops_per_s"));
	else if (json_get_number(report, "file_io.metadata_ops") > 0)
		sheet_row("  metadata", "%s calls", SHEET_COUNT(report, "file_io.metadata_ops"));
	render_layer("Block I/O", json_get(report, "block_io"), note.text);
	render_depth(report);
	sheet_row("Trace", "%s events in %s, %s lost%s", SHEET_COUNT(report, "events"),
		  SHEET_TIME(report, "duration_s"), SHEET_COUNT(report, "lost_events"),
		  json_get_bool(report, "complete") ? "" : "; NOT COMPLETE");
}
