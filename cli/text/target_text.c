/* Prints a target, its drives, and where a trace lies on a raw device. */
#include "target_text.h"

#include <math.h>
#include <string.h>

#include "../program/sheet.h"
#include "rate_text.h"

static void print_subject(json_object *result)
{
	json_object *target = json_get(result, "target"), *drives = json_get(target, "drives");
	json_object *drive = json_length(drives) ? json_object_array_get_idx(drives, 0) : NULL;
	const char *workload = json_get_text(result, "workload_name") ?: "an anonymized trace";
	const char *name = json_get_text(drive, "model") ?: json_get_text(drive, "name");
	const char *path = json_get_text(target, "path"),
		   *type = json_get_text(target, "file_system");
	double count = fmax(json_get_number(target, "drive_count"), (double)json_length(drives));
	bool limited = json_get(target, "bandwidth_bytes_per_s");
	char many[48] = "";

	if (count > 1)
		snprintf(many, sizeof(many), "%.0f x ", count);
	if (json_get(target, "drive_count"))
		sheet_line("Tested: %s, on a model of %s%s%s.", workload,
			   count > 1 ? "a stripe of drives" : "a drive",
			   limited ? " that reads " : "",
			   limited ? SHEET_RATE(target, "bandwidth_bytes_per_s") : "");
	else if (json_get_bool(result, "simulated"))
		sheet_line("Tested: %s, on a perfect drive.", workload);
	else
		sheet_line("Tested: %s, on %s%s%s%s%s%s.", workload, many, name ?: "storage",
			   type ? " with " : "", type ?: "", path ? " at " : "", path ?: "");
}

void tested_text(json_object *result)
{
	double pct = 100 * json_get_number(result, "data_set.bytes") /
		     json_get_number(result, "target.capacity_bytes");

	print_subject(result);
	if (json_get_bool(result, "variation.folded"))
		sheet_line("The data set of %s was folded to fit --dataset-size, so the same files "
			   "were read repeatedly.",
			   SHEET_SIZE(result, "variation.unfolded_bytes"));
	if (pct > 0 && pct < TARGET_TINY_PCT && !json_get_bool(result, "simulated"))
		sheet_line("The data set is %s, under %d%% of the target's %s: a larger one may be "
			   "read more slowly.",
			   SHEET_SIZE(result, "data_set.bytes"), TARGET_TINY_PCT,
			   SHEET_SIZE(result, "target.capacity_bytes"));
}

static void print_drive(json_object *drive)
{
	const char *model = json_get_text(drive, "model");
	const char *firmware = json_get_text(drive, "firmware");
	const char *speed = json_get_text(drive, "link_speed");
	const char *backing = json_get_text(drive, "loop_backing");

	sheet_row("Drive", "%s: %s%s%s%s%s, readahead %s", json_get_text(drive, "name"),
		  model ? model : "", model ? ", " : "", SHEET_SIZE(drive, "size_bytes"),
		  firmware ? ", firmware " : "", firmware ? firmware : "",
		  SHEET_SIZE(drive, "readahead_bytes"));
	if (backing && strcmp(backing, "direct_file") != 0)
		sheet_row("", "a loop device over %s, so these are not a real drive's figures",
			  strcmp(backing, "memory") ? "a cached file" : "memory");
	if (json_get(drive, "read_limit_bytes_per_s"))
		sheet_row("", "a cgroup limited its reads to %s/s",
			  SHEET_SIZE(drive, "read_limit_bytes_per_s"));
	if (speed)
		sheet_row("", "link %s, %s lanes", speed, SHEET_COUNT(drive, "link_width"));
	if (json_get(drive, "temperature_after_c"))
		sheet_row("", "%s C before, %s C after",
			  SHEET_NUMBER(drive, "temperature_before_c"),
			  SHEET_NUMBER(drive, "temperature_after_c"));
}

/* In the units of a data sheet too, so that a rate that was misread shows. */
static void print_model(json_object *target)
{
	double bytes_per_s = json_get_number(target, "bandwidth_bytes_per_s");

	if (bytes_per_s > 0)
		sheet_row("Target", "a model of %s/s, which is %.6g MB/s or %.4g Gbit/s",
			  SHEET_SIZE(target, "bandwidth_bytes_per_s"), bytes_per_s / 1e6,
			  bytes_per_s * 8 / 1e9);
	else
		sheet_row("Target", "a model with no limit on read bandwidth");
	sheet_row("", "%s drive%s, latency %s, readahead %s", SHEET_COUNT(target, "drive_count"),
		  SHEET_PLURAL(target, "drive_count"), SHEET_TIME(target, "latency_s"),
		  SHEET_SIZE(target, "readahead_bytes"));
	if (json_get(target, "iops"))
		sheet_row("", "%s IOPS", SHEET_COUNT(target, "iops"));
	if (json_get(target, "write_bandwidth_bytes_per_s") &&
	    json_get_number(target, "write_bandwidth_bytes_per_s") != bytes_per_s)
		sheet_row("", "writes at %s/s", SHEET_SIZE(target, "write_bandwidth_bytes_per_s"));
	if (json_get_number(target, "burst_s") > 0)
		sheet_row("", "saves up %s of idle time for bursts", SHEET_TIME(target, "burst_s"));
	if (json_get(target, "capacity_bytes"))
		sheet_row("", "capacity %s", SHEET_SIZE(target, "capacity_bytes"));
}

const char *simulated_words(json_object *report)
{
	return json_get_bool(report, "simulated") ? " (simulated)" : "";
}

void target_text(json_object *report)
{
	json_object *target = json_get(report, "target"), *raw = json_get(report, "raw");
	json_object *drives = json_get(target, "drives");
	const char *type = json_get_text(target, "file_system");

	if (json_get(target, "drive_count"))
		print_model(target);
	if (json_get(target, "drive_count") || !json_get(target, "capacity_bytes"))
		return;
	sheet_row("Target", "%s: %s%s%s, fill %s", json_get_text(target, "path"), type ? type : "",
		  type ? ", " : "", SHEET_SIZE(target, "capacity_bytes"),
		  SHEET_PCT(target, "fill_pct"));
	if (json_get_number(target, "settle_s") > 0)
		sheet_row("", "rested for %s", SHEET_TIME(target, "settle_s"));
	if (raw)
		sheet_row("", "the trace spans %s, %s of the device", SHEET_SIZE(raw, "span_bytes"),
			  SHEET_PCT(raw, "span_pct"));
	if (json_get_number(raw, "padding_bytes") > 0)
		sheet_row("", "%s of padding was added, to align requests to sectors of %s",
			  SHEET_SIZE(raw, "padding_bytes"), SHEET_SIZE(raw, "sector_bytes"));
	for (size_t i = 0; i < json_length(drives); i++)
		print_drive(json_object_array_get_idx(drives, i));
}
