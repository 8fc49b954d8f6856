/* What stands beside a result's figures: the verdict, and all that it takes to repeat the run. */
#include <math.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "base/units.h"
#include "result.h"

#define SECONDS_A_DAY 86400

const char *const cache_names[] = { "cold", "warm", "direct", NULL };
const char *const metric_names[] = { "sustained", "mlperf", NULL };

double replay_judged_pct(json_object *report)
{
	const char *metric = json_get_text(report, "metric");
	bool mlperf = metric && !strcmp(metric, metric_names[METRIC_MLPERF]);

	return json_get_number(report, mlperf ? "utilization_pct" : "sustained_utilization_pct");
}

static void context_verdict(const struct measurement *last, const struct warnings *not_valid,
			    json_object *report, struct warnings *warnings)
{
	double floor_pct = last->settings->compute.floor_pct;
	bool closed = workload_trains(last->workload);
	bool passes = !not_valid->count &&
		      json_get_number(report, "utilization_range_pct.least") >= floor_pct;
	bool may_pass = !not_valid->count &&
			json_get_number(report, "utilization_range_pct.greatest") >= floor_pct;

	json_set_text(report, "metric", metric_names[last->settings->metric]);
	json_set_number(report, "floor_pct", floor_pct);
	json_set(report, "passed",
		 closed && passes == may_pass ? json_object_new_boolean(passes) : NULL);
	json_set_bool(report, "valid", !not_valid->count);
	json_set_warnings(report, "not_valid_because", not_valid);
	json_set_warning_codes(report, "not_valid_codes", not_valid);
	json_set_text(report, "error", last->cut_short);
	for (size_t i = 0; i < not_valid->count; i++)
		warnings_add(warnings, "the result is not valid: %s", not_valid->text[i]);
	if (last->settings->memory_bytes && last->tally.all.steps == last->tally.counted.steps + 1)
		warnings_add(warnings,
			     "the run has one epoch, and --memory serves only later ones; "
			     "add some with --steps");
	if (closed && last->tally.unsteady)
		warnings_add(warnings, "the loader prefetches a large part of each epoch, so the "
				       "figures are rough; capture more steps per epoch");
}

static void context_wear(json_object *report)
{
	json_object *drives = json_get(report, "target.drives");
	double written = json_get_number(report, "device_write_bytes"), capacity = 0;

	/* A checkpoint that is not synced may reach the drive only after the run. */
	if (json_get_number(report, "checkpoints.count") > 0 && !json_get(report, "raw"))
		written = fmax(written, json_get_number(report, "requested_write_bytes"));
	for (size_t i = 0; i < json_length(drives); i++)
		capacity += json_get_number(json_object_array_get_idx(drives, i), "size_bytes");
	if (json_get_bool(report, "simulated"))
		capacity = json_get_number(report, "target.capacity_bytes");
	json_set_number(report, "drive_writes_per_day",
			written / capacity / json_get_number(report, "duration_s") * SECONDS_A_DAY);
}

/* A raw device that is only read is spared the job's writes, and checkpoints take no time on it. */
void result_check_left_out(json_object *report, struct warnings *not_valid)
{
	double bytes = json_get_number(report, "raw.left_out.write_bytes");

	if (100 * bytes > BALANCE_POINTS * json_get_number(report, "requested_read_bytes"))
		warnings_add_coded(
			not_valid, "writes_left_out",
			"%s of writes were left out, so the drive had less to do than in "
			"the job; --allow-writes replays them",
			units_size(bytes).text);
}

void result_write_host(json_object *host)
{
	struct utsname system;
	struct sysinfo info;

	json_set_text(host, "kernel", uname(&system) ? NULL : system.release);
	json_set_count(host, "cores", get_nprocs());
	json_set_known(host, "memory_bytes",
		       sysinfo(&info) ? 0 : (uint64_t)info.totalram * info.mem_unit);
}

/* Makes the drives of the report's target those of all its hosts. */
static void context_add_drives(json_object *report)
{
	json_object *hosts = json_get(report, "hosts"), *all = json_get(report, "target.drives");

	for (size_t host = 1; host < json_length(hosts); host++) {
		json_object *each = json_object_array_get_idx(hosts, host);
		json_object *drives = json_get(each, "target.drives");

		if (json_get_number(each, "counting_host") != (double)host)
			continue;
		for (size_t i = 0; i < json_length(drives); i++)
			json_set(all, NULL, json_object_get(json_object_array_get_idx(drives, i)));
	}
}

void result_write_context(const struct measurement *last, const struct warnings *not_valid,
			  json_object *report, struct warnings *warnings)
{
	const struct replay_settings *settings = last->settings;
	json_object *member;
	char fingerprint[20];

	context_verdict(last, not_valid, report, warnings);
	snprintf(fingerprint, sizeof(fingerprint), "%016llx",
		 (unsigned long long)last->workload->fingerprint);
	json_set_text(report, "fingerprint", fingerprint);
	json_set_text(report, "engine", last->engine);
	json_set(report, "target", target_describe(last->target));
	json_set_bool(report, "simulated",
		      target_kind(last->target) == TARGET_SIM ||
			      target_kind(last->target) == TARGET_NULL);
	context_add_drives(report);
	context_wear(report);
	result_write_host(json_set_object(report, "host"));
	member = json_set_object(report, "settings");
	json_set_text(member, "version", TRAINTRACE_VERSION);
	json_set_text(member, "cache", cache_names[settings->cache]);
	json_set_known(member, "page_cache_bytes", settings->memory_bytes);
	json_set_text(member, "pace", pace_names[last->workload->pace]);
	json_set_text(member, "level", level_names[last->workload->level]);
	json_set_count(member, "loops", last->loops);
	json_set_number(member, "duration_s",
			settings->duration_ns ? (double)settings->duration_ns / 1e9 : NAN);
	json_set_number(member, "step_time_s",
			settings->compute.step_ns ? (double)settings->compute.step_ns / 1e9 : NAN);
}
