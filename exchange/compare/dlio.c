/* Restates the summary.json of DLIO, and so of MLPerf Storage, in the keys of a replay. */
#include "dlio.h"

#include <math.h>
#include <string.h>

#include "base/units.h"
#include "values.h"

/* DLIO's MB and GB are MiB and GiB. */
static double summary_figure(json_object *summary, const char *key, double unit)
{
	return value_figure(json_get(summary, "metric"), key) * unit;
}

static bool summary_fits_in_memory(json_object *summary)
{
	json_object *hosts = json_get(summary, "potential_caching");

	for (size_t i = 0; i < json_length(hosts); i++)
		if (json_get_number(list_item(hosts, i), "") > 0)
			return true;
	return false;
}

/* A summary names neither its model nor its accelerator, so their sizes and times stand in. */
static void restate_training(json_object *summary, json_object *run)
{
	double pct = summary_figure(summary, "train_au_mean_percentage", 1);
	double samples_per_s =
		summary_figure(summary, "train_throughput_mean_samples_per_second", 1);
	double bytes_per_s = summary_figure(summary, "train_io_mean_MB_per_second", MIB);
	const char *verdict = json_get_text(summary, "metric.train_au_meet_expectation");
	json_object *not_valid = json_set_list(run, "not_valid_because");
	char work[64];

	json_set_text(run, "metric", "mlperf");
	json_set_number(run, "utilization_pct", pct);
	json_set_number(run, "samples_per_s", samples_per_s);
	json_set_number(run, "read_bytes_per_s", bytes_per_s);
	json_set_number(run, "sample_compute_s",
			value_figure(run, "accelerators") * pct / 100 / samples_per_s);
	snprintf(work, sizeof(work), "DLIO, %.0f x %s",
		 value_figure(summary, "num_samples_per_file"),
		 units_size(fmin(bytes_per_s / samples_per_s, 0x1p60)).text);
	json_set_text(run, "fingerprint", work);
	if (verdict && strcmp(verdict, "success") != 0)
		json_set_text(
			not_valid, NULL,
			"it missed its floor, so MLPerf Storage does not count its throughput");
	if (summary_fits_in_memory(summary))
		json_set_text(
			not_valid, NULL,
			"its data set fits in a host's memory, so a cache may have served it");
	json_set_bool(run, "valid", !json_length(not_valid));
	if (verdict)
		json_set_bool(run, "passed", !json_length(not_valid));
}

static void restate_checkpoints(json_object *summary, json_object *run)
{
	json_object *checkpoints = json_set_object(run, "checkpoints");
	double bytes = summary_figure(summary, "checkpoint_size_GB", GIB);
	double write = summary_figure(summary, "save_checkpoint_io_mean_GB_per_second", GIB);
	char work[64];

	json_set_number(checkpoints, "mean_duration_s",
			summary_figure(summary, "save_checkpoint_duration_mean_seconds", 1));
	if (json_get(run, "metric"))
		return;
	json_set_number(checkpoints, "bytes_each", bytes);
	json_set_number(checkpoints, "write_bytes_per_s", write);
	json_set_number(checkpoints, "read_bytes_per_s",
			summary_figure(summary, "load_checkpoint_io_mean_GB_per_second", GIB));
	snprintf(work, sizeof(work), "DLIO, %s %s", isnan(write) ? "reads" : "writes",
		 units_size(fmin(bytes, 0x1p60)).text);
	json_set_text(run, "fingerprint", work);
	json_set_bool(run, "valid", true);
}

bool dlio_is_summary(json_object *result)
{
	return json_get(result, "num_accelerators") && json_get(result, "metric");
}

int dlio_restate(json_object *summary, json_object *run, const char *file, struct error *err)
{
	json_set_number(run, "accelerators", value_figure(summary, "num_accelerators"));
	json_set_number(run, "host_count", value_figure(summary, "num_hosts"));
	if (json_get(summary, "metric.train_au_mean_percentage"))
		restate_training(summary, run);
	else if (!(summary_figure(summary, "checkpoint_size_GB", 1) > 0))
		return fail(
			err, EINVAL,
			"%s is DLIO's summary of a run that neither trained nor saved checkpoints, "
			"such as one that generated data; give that of the run itself",
			file);
	restate_checkpoints(summary, run);
	return 0;
}
