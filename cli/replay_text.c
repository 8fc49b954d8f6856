/* Prints a replay's result: the answer, the reason, and then the figures. */
#include "replay_text.h"

#include "sheet.h"

/* Fewer lost points than this need no explaining. */
#define SLIGHT_POINTS 2

static void print_answer(json_object *result)
{
	const char *type = json_get_text(result, "accelerator_type");
	json_object *doubts = json_get(result, "not_valid_because");

	sheet_line("Utilization: %s sustained on %s %s%s: %s the %s%% floor",
		   SHEET_PCT(result, "sustained_utilization_pct"),
		   SHEET_COUNT(result, "accelerators"), type ? type : "accelerator",
		   SHEET_PLURAL(result, "accelerators"),
		   !json_get_bool(result, "valid")   ? "NOT VALID, so not judged by"
		   : json_get_bool(result, "passed") ? "PASSES"
						     : "BELOW",
		   SHEET_NUMBER(result, "floor_pct"));
	for (size_t i = 0; i < json_length(doubts); i++)
		sheet_line("Not valid: %s.",
			   json_get_text(json_object_array_get_idx(doubts, i), ""));
}

static void print_reason(json_object *result)
{
	double ceiling = json_get_number(result, "sustained_ceiling_pct");
	double by_drive = ceiling - json_get_number(result, "sustained_utilization_pct");

	if (!json_get_bool(result, "valid"))
		return;
	if (by_drive >= SLIGHT_POINTS && by_drive >= 100 - ceiling)
		sheet_line("Storage is the limit: a perfect drive would give %s.",
			   sheet_pct(ceiling).text);
	else if (by_drive >= SLIGHT_POINTS)
		sheet_line("The loader's CPU time is the main limit: a perfect drive would give "
			   "only %s.",
			   sheet_pct(ceiling).text);
	else if (ceiling < json_get_number(result, "floor_pct"))
		sheet_line("The loader's CPU time is the limit: a faster drive would not help.");
	else
		sheet_line("Storage keeps up: a faster drive would not help.");
}

static void print_compute(json_object *result)
{
	json_object *range = json_get(result, "speedup_range");
	const char *from = json_get_text(result, "captured_on");
	double speedup = json_get_number(result, "speedup");

	if (json_get(result, "speedup") && speedup != 1)
		sheet_row("Compute", "%s a step: the captured%s%s time divided by %s",
			  SHEET_TIME(result, "mean_step_compute_s"), from ? " " : "",
			  from ? from : "", sheet_number(speedup).text);
	else
		sheet_row("Compute", "%s a step", SHEET_TIME(result, "mean_step_compute_s"));
	if (range)
		sheet_row("", "models differ: %s would give about %s, and %s about %s",
			  SHEET_NUMBER(range, "least"), SHEET_PCT(range, "sustained_pct_at_least"),
			  SHEET_NUMBER(range, "greatest"),
			  SHEET_PCT(range, "sustained_pct_at_greatest"));
}

static void print_io(json_object *result)
{
	sheet_row("Throughput", "%s/s read, of the %s/s that full utilization needs",
		  SHEET_SIZE(result, "read_bytes_per_s"),
		  SHEET_SIZE(result, "needed_read_bytes_per_s"));
	if (json_get(result, "samples_per_s"))
		sheet_row("", "%s samples/s", SHEET_NUMBER(result, "samples_per_s"));
	if (json_get(result, "device_read_bytes"))
		sheet_row("Reads", "%s requested; the drive gave %s in %s requests",
			  SHEET_SIZE(result, "requested_read_bytes"),
			  SHEET_SIZE(result, "device_read_bytes"),
			  SHEET_COUNT(result, "device_read_ops"));
	else
		sheet_row("Reads", "%s requested; no drive counted them",
			  SHEET_SIZE(result, "requested_read_bytes"));
	sheet_distribution("Read latency", json_get(result, "read_latency_s"), units_time);
	if (json_get(result, "queue_depth"))
		sheet_row("Queue depth", "mean %s, most %s",
			  SHEET_NUMBER(result, "queue_depth.mean"),
			  SHEET_COUNT(result, "queue_depth.max"));
}

void replay_text(json_object *result)
{
	const char *folder = json_get_text(result, "data_set.folder");

	print_answer(result);
	print_reason(result);
	sheet_line("%s", "");
	sheet_row("Utilization", "%s by MLPerf's formula (ceiling %s), %s over the whole run",
		  SHEET_PCT(result, "utilization_pct"), SHEET_PCT(result, "ceiling_pct"),
		  SHEET_PCT(result, "overall_utilization_pct"));
	sheet_row("Stalls", "storage %s, loader %s, barrier %s, replayer %s",
		  SHEET_TIME(result, "stall_s.storage"), SHEET_TIME(result, "stall_s.loader"),
		  SHEET_TIME(result, "stall_s.barrier"), SHEET_TIME(result, "stall_s.replayer"));
	print_compute(result);
	print_io(result);
	sheet_row("Run", "%s steps in %s epoch%s, %s, on the %s engine",
		  SHEET_COUNT(result, "steps"), SHEET_COUNT(result, "epochs"),
		  SHEET_PLURAL(result, "epochs"), SHEET_TIME(result, "duration_s"),
		  json_get_text(result, "engine"));
	if (folder)
		sheet_row("Data set", "%s kept in %s; traintrace clean removes it",
			  SHEET_SIZE(result, "data_set.bytes"), folder);
}
