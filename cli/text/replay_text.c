/* Prints a replay's result: the answer, the reason, and then the figures. */
#include "replay_text.h"

#include <math.h>
#include <string.h>

#include "../options/variation.h"
#include "../program/sheet.h"
#include "advice_text.h"
#include "hosts_text.h"
#include "range_text.h"
#include "rate_text.h"
#include "replay/replay.h"
#include "synth_text.h"
#include "target_text.h"

/* Fewer lost points than this need no explaining. */
#define SLIGHT_POINTS 2
/* Checkpoints are outside the judged figure; from this share of the time, the answer names them. */
#define COSTLY_CHECKPOINTS_PCT 5

static bool is_closed(json_object *result)
{
	return json_get(result, "stall_s");
}

static const char *verdict_words(json_object *result)
{
	if (!json_get_bool(result, "valid"))
		return "NOT VALID, so not compared with";
	if (!json_get(result, "passed"))
		return "UNDECIDED against";
	return json_get_bool(result, "passed") ? "PASSES" : "BELOW";
}

static void print_utilization(json_object *result)
{
	const char *type = json_get_text(result, "accelerator_type");
	const char *metric = json_get_text(result, "metric");
	struct range_words range = range_words(result);
	double pct = replay_judged_pct(result);
	char saving[96] = "";

	if (json_get_number(result, "checkpoints.time_pct") >= COSTLY_CHECKPOINTS_PCT)
		snprintf(saving, sizeof(saving), ", %s checkpoints take %s of the time",
			 json_get_bool(result, "passed") ? "but" : "and",
			 SHEET_PCT(result, "checkpoints.time_pct"));
	sheet_line("Utilization: %s%s%s%s %s on %s %s%s: %s the %s%% floor%s%s%s%s",
		   isnan(pct) ? "unknown" : sheet_pct(pct).text, *range.ends ? " (" : "",
		   range.ends, *range.ends ? ")" : "",
		   metric && !strcmp(metric, "mlperf") ? "by MLPerf's formula" : "sustained",
		   SHEET_COUNT(result, "accelerators"), type ? type : "accelerator",
		   SHEET_PLURAL(result, "accelerators"), verdict_words(result),
		   SHEET_NUMBER(result, "floor_pct"), simulated_words(result), saving,
		   *range.narrowing ? "." : "", range.narrowing);
}

static void print_throughput(json_object *result)
{
	if (json_get(result, "captured.steps") || json_get(result, "rules"))
		sheet_line(
			"No utilization%s: the %s pace has no steps. Replay with --pace closed to "
			"get one.",
			simulated_words(result), json_get_text(result, "settings.pace"));
	else
		sheet_line("No utilization%s: no steps were found in the trace. Give a --step-time "
			   "and --batch-size that fit its reads, or add step marks to the job (see "
			   "docs/frameworks.md).",
			   simulated_words(result));
	sheet_line("Throughput: %s in %s reads/s at the %s pace%s",
		   SHEET_RATE(result, "read_bytes_per_s"), SHEET_NUMBER(result, "reads_per_s"),
		   json_get_text(result, "settings.pace"),
		   json_get_bool(result, "valid") ? "" : ": NOT VALID");
}

static void print_answer(json_object *result)
{
	json_object *not_valid = json_get(result, "not_valid_because");

	if (is_closed(result))
		print_utilization(result);
	else if (!lone_checkpoints_text(result))
		print_throughput(result);
	for (size_t i = 0; i < json_length(not_valid); i++)
		sheet_line("Not valid: %s.",
			   json_get_text(json_object_array_get_idx(not_valid, i), ""));
}

static void print_reason(json_object *result)
{
	double ceiling = json_get_number(result, "sustained_ceiling_pct");
	double by_drive = ceiling - json_get_number(result, "sustained_utilization_pct");
	const char *cause = json_get_number(result, "network_wait_pct") > 50
				    ? "wait for the network"
				    : "CPU time";

	if (!json_get_bool(result, "valid") || !is_closed(result))
		return;
	if (by_drive >= SLIGHT_POINTS && by_drive >= 100 - ceiling)
		sheet_line("Storage is the limit: a perfect drive would give %s.",
			   sheet_pct(ceiling).text);
	else if (by_drive >= SLIGHT_POINTS)
		sheet_line("The loader's %s is the main limit: a perfect drive would give only %s.",
			   cause, sheet_pct(ceiling).text);
	else if (ceiling < json_get_number(result, "floor_pct"))
		sheet_line("The loader's %s is the limit: a faster drive would not help.", cause);
	else if (json_get_number(result, "checkpoints.time_pct") >= COSTLY_CHECKPOINTS_PCT)
		sheet_line("Reads keep up, but checkpoints bring utilization down to %s overall.",
			   SHEET_PCT(result, "overall_utilization_pct"));
	else if (*range_words(result).ends)
		sheet_line("Storage keeps up if the loader is as assumed.");
	else
		sheet_line("Storage keeps up: a faster drive would not help.");
}

static void print_compute(json_object *result)
{
	json_object *range = json_get(result, "speedup_range");
	const char *from = json_get_text(result, "captured_on");
	double speedup = json_get_number(result, "speedup");

	if (json_get(result, "speedup") && speedup != 1 && !json_get(result, "rules"))
		sheet_row("Compute", "%s per step: the captured%s%s time divided by %s",
			  SHEET_TIME(result, "mean_step_compute_s"), from ? " " : "",
			  from ? from : "", sheet_number(speedup).text);
	else
		sheet_row("Compute", "%s per step", SHEET_TIME(result, "mean_step_compute_s"));
	estimate_text(result, "");
	if (range)
		sheet_row("",
			  "the speedup depends on the model: %sx would give about %s, and %sx "
			  "about %s",
			  SHEET_NUMBER(range, "least"), SHEET_PCT(range, "sustained_pct_at_least"),
			  SHEET_NUMBER(range, "greatest"),
			  SHEET_PCT(range, "sustained_pct_at_greatest"));
}

static void print_steps(json_object *result)
{
	json_object *spread = json_get(result, "runs.sustained_utilization_pct");
	json_object *worst = json_get(result, "worst_window");

	sheet_row("Utilization",
		  "%s sustained, %s by MLPerf's formula (%s on a perfect drive), %s overall",
		  SHEET_PCT(result, "sustained_utilization_pct"),
		  SHEET_PCT(result, "utilization_pct"), SHEET_PCT(result, "ceiling_pct"),
		  SHEET_PCT(result, "overall_utilization_pct"));
	if (json_get(spread, "stdev"))
		sheet_row("", "the mean of %s runs; sustained utilization ranged from %s to %s",
			  SHEET_COUNT(result, "runs.count"), SHEET_PCT(spread, "min"),
			  SHEET_PCT(spread, "max"));
	if (json_get_number(worst, "utilization_pct") <
	    json_get_number(result, "sustained_utilization_pct") - SLIGHT_POINTS)
		sheet_row("", "at worst %s, for %s starting at %s",
			  SHEET_PCT(worst, "utilization_pct"), SHEET_TIME(worst, "duration_s"),
			  SHEET_TIME(worst, "start_s"));
	assumptions_text(result);
	sheet_row("Stalls", "storage %s, loader %s, other ranks %s, replayer %s",
		  SHEET_TIME(result, "stall_s.storage"), SHEET_TIME(result, "stall_s.loader"),
		  SHEET_TIME(result, "stall_s.barrier"), SHEET_TIME(result, "stall_s.replayer"));
	if (json_get_number(result, "core_wait_pct") >= SLIGHT_POINTS &&
	    json_get_number(result, "sustained_ceiling_pct") < json_get_number(result, "floor_pct"))
		sheet_row("",
			  "the loader waited for a free core %s of the time that it was runnable",
			  SHEET_PCT(result, "core_wait_pct"));
	print_compute(result);
	sheet_row("Throughput", "%s read, of the %s that full utilization needs",
		  SHEET_RATE(result, "read_bytes_per_s"),
		  SHEET_RATE(result, "needed_read_bytes_per_s"));
	if (json_get(result, "samples_per_s"))
		sheet_row("", "%s samples/s", SHEET_NUMBER(result, "samples_per_s"));
}

static void print_reads(json_object *result)
{
	json_object *latency = json_get(result, "read_latency_s"),
		    *captured = json_get(result, "captured");

	if (json_get(result, "device_read_bytes"))
		sheet_row("Reads", "%s requested; the drive gave %s in %s requests",
			  SHEET_SIZE(result, "requested_read_bytes"),
			  SHEET_SIZE(result, "device_read_bytes"),
			  SHEET_COUNT(result, "device_read_ops"));
	else
		sheet_row("Reads", "%s requested; the target has no drive counters",
			  SHEET_SIZE(result, "requested_read_bytes"));
	if (json_length(json_get(result, "target.drives")) && json_get(captured, "device_read_ops"))
		sheet_row("", "the captured job's drives gave %s in %s (cache hits: %s)",
			  SHEET_SIZE(captured, "device_read_bytes"),
			  SHEET_COUNT(captured, "device_read_ops"),
			  SHEET_PCT(captured, "cache_hit_pct"));
	if (json_get(result, "memory_hit_pct"))
		sheet_row("", "what if: a page cache of %s, which served %s of the reads",
			  SHEET_SIZE(result, "settings.page_cache_bytes"),
			  SHEET_PCT(result, "memory_hit_pct"));
	if (json_get_number(result, "padding_bytes") > 0)
		sheet_row("", "direct I/O added %s of padding",
			  SHEET_SIZE(result, "padding_bytes"));
	if (latency)
		sheet_row("Read latency", "mean %s, median %s, p99 %s, p99.9 %s",
			  SHEET_TIME(latency, "mean"), SHEET_TIME(latency, "p50"),
			  SHEET_TIME(latency, "p99"), SHEET_TIME(latency, "p999"));
	if (json_length(json_get(result, "hosts")) > 1)
		sheet_row("Queue depth", "mean %s over all hosts; at the drives, mean %s",
			  SHEET_NUMBER(result, "queue_depth.mean"),
			  SHEET_NUMBER(result, "device_mean_queue_depth"));
	else if (json_get(result, "queue_depth"))
		sheet_row("Queue depth", "mean %s, max %s; at the drive, mean %s",
			  SHEET_NUMBER(result, "queue_depth.mean"),
			  SHEET_COUNT(result, "queue_depth.max"),
			  SHEET_NUMBER(result, "device_mean_queue_depth"));
}

static void print_writes(json_object *result)
{
	if (json_get(result, "checkpoints.mean_background_s"))
		sheet_row("Checkpoints",
			  "%s, taking %s each in the background; each paused training for %s",
			  SHEET_COUNT(result, "checkpoints.count"),
			  SHEET_TIME(result, "checkpoints.mean_background_s"),
			  SHEET_TIME(result, "checkpoints.mean_duration_s"));
	else if (json_get_number(result, "checkpoints.count") > 0)
		sheet_row("Checkpoints", "%s, taking %s each",
			  SHEET_COUNT(result, "checkpoints.count"),
			  SHEET_TIME(result, "checkpoints.mean_duration_s"));
	if (json_get(result, "checkpoints.shortest_interval_s"))
		sheet_row("", "they take %s of the time; for under 1%%, save at most every %s",
			  SHEET_PCT(result, "checkpoints.time_pct"),
			  SHEET_TIME(result, "checkpoints.shortest_interval_s"));
	if (json_get(result, "checkpoints.synced") && !json_get_bool(result, "checkpoints.synced"))
		sheet_row("", "the job does not fsync them, so they may reach the drive later");
	if (is_closed(result) && json_get(result, "checkpoints.mean_restore_s"))
		sheet_row("Restore", "%s before the first step, at %s/s",
			  SHEET_TIME(result, "checkpoints.mean_restore_s"),
			  SHEET_SIZE(result, "checkpoints.read_bytes_per_s"));
	if (json_get_number(result, "requested_write_bytes") > 0)
		sheet_row("Writes", "%s requested; drive writes per day: %s",
			  SHEET_SIZE(result, "requested_write_bytes"),
			  SHEET_NUMBER(result, "drive_writes_per_day"));
	else if (is_closed(result) && !(json_get_number(result, "checkpoints.count") > 0))
		sheet_row("Checkpoints", "none in this run; --checkpoint adds them");
}

void replay_text(json_object *result)
{
	const char *folder = json_get_text(result, "data_set.folder");
	json_object *settings = json_get(result, "settings");

	print_answer(result);
	print_reason(result);
	tested_text(result);
	sheet_line("%s", "");
	if (is_closed(result))
		print_steps(result);
	print_reads(result);
	print_writes(result);
	if (json_get(result, "evaluation"))
		sheet_row("Evaluation", "%s read in %s, which counts only in overall utilization",
			  SHEET_SIZE(result, "evaluation.requested_read_bytes"),
			  SHEET_TIME(result, "evaluation.duration_s"));
	if (is_closed(result))
		sheet_row("Run", "%s steps in %s epoch%s, %s", SHEET_COUNT(result, "steps"),
			  SHEET_COUNT(result, "epochs"), SHEET_PLURAL(result, "epochs"),
			  SHEET_TIME(result, "duration_s"));
	else
		sheet_row("Run", "%s operations in %s", SHEET_COUNT(result, "ops"),
			  SHEET_TIME(result, "duration_s"));
	if (json_get(result, "behind_s"))
		sheet_row("", "at most %s behind the recorded times",
			  SHEET_TIME(result, "behind_s"));
	sheet_row("", "%s level, %s cache, %s engine; I/O issued late by %s at p99",
		  json_get_text(settings, "level"), json_get_text(settings, "cache"),
		  json_get_text(result, "engine"), SHEET_TIME(result, "lateness_s.p99"));
	target_text(result);
	hosts_text(result);
	variation_text(result);
	rules_text(result);
	if (folder && !json_get(result, "checkpoints.bytes_each"))
		sheet_row("Data set", "%s kept in %s%s clean removes it",
			  SHEET_SIZE(result, "data_set.bytes"), folder,
			  json_length(json_get(result, "hosts")) > 1 ? "; traintrace-mpi"
								     : "; traintrace");
	advice_text(result);
}
