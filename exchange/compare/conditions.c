/* Lists what must be the same for results to be like for like, and finds where it is not. */
#include "conditions.h"

#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "base/units.h"
#include "values.h"

#define WORD_MOST_BYTES 40

enum weight {
	WEIGHT_WORK,  /* another question was asked, so nothing is ranked */
	WEIGHT_STATE, /* the drive was set up otherwise, which may be all of the gap */
	WEIGHT_NOTE,
};

static const char *const weight_names[] = { "work", "state", "note" };

static struct quantity print_plain(double value)
{
	struct quantity quantity;

	snprintf(quantity.text, sizeof(quantity.text), "%.8g", value);
	return quantity;
}

static struct quantity print_pct(double value)
{
	struct quantity quantity;

	snprintf(quantity.text, sizeof(quantity.text), "%.4g%%", value);
	return quantity;
}

static const struct condition {
	const char *key, *title;
	const char *path;			/* in a run; NULL where it is worked out */
	struct quantity (*print)(double value); /* NULL for text */
	const char
		*unset; /* what null means; without it, null is unknown and differs from nothing */
	enum weight weight;
	double within, within_share;
	bool blurs;   /* it differs between a trace and its strict copy */
	bool follows; /* from other differences, so it is named only when there are none */
} conditions[] = {
	{ "kind", "Kind of result" },
	{ "fingerprint", "Workload", "fingerprint", .unset = "none", .blurs = true },
	{ "mlperf_version", "MLPerf Storage", "mlperf_version" },
	{ "accelerator_type", "Accelerator", "accelerator_type", .unset = "as captured" },
	{ "accelerators", "Count", NULL, print_plain },
	{ "hosts", "Hosts", NULL, print_plain },
	{ "cache", "Cache mode", "settings.cache" },
	{ "page_cache_bytes", "The job's memory", "settings.page_cache_bytes", units_size, "none" },
	{ "pace", "Pace", "settings.pace" },
	{ "level", "Level", "settings.level" },
	{ "metric", "Metric", "metric", .unset = "not stated" },
	{ "floor_pct", "Floor", "floor_pct", print_pct },
	{ "step_time_s", "Step time", "settings.step_time_s", units_time, "the trace's" },
	{ "workers", "Workers", "variation.workers", print_plain, "the trace's" },
	{ "prefetch", "Prefetch", "variation.prefetch", print_plain, "the trace's" },
	{ "job_cores", "The job's cores", "variation.cores", print_plain, "the trace's" },
	{ "folded_bytes", "Folded to", NULL, units_size, "not folded", .within_share = 0.1 },
	{ "duration_s", "Duration", "settings.duration_s", units_time, "no limit" },
	{ "steps", "Steps", NULL, print_plain },
	{ "size_bytes", "Test size", "settings.size_bytes", units_size },
	{ "most_threads", "Most threads", NULL, print_plain },
	{ "speedup", "Speed-up", "speedup", print_plain, .within_share = 1e-4, .follows = true },
	{ "compute_s", "Compute time", "mean_step_compute_s", units_time, .within_share = 0.03,
	  .follows = true },
	{ "sample_compute_s", "Compute per sample", "sample_compute_s", units_time,
	  .within_share = 0.05 },
	{ "storage", "Storage", .weight = WEIGHT_STATE },
	{ "fill_pct", "Fill", "target.fill_pct", print_pct, .weight = WEIGHT_STATE, .within = 10 },
	{ "readahead_bytes", "Readahead", NULL, units_size, .weight = WEIGHT_STATE },
	{ "settle_s", "Rest", "target.settle_s", units_time, .weight = WEIGHT_NOTE },
	{ "file_system", "File system", "target.file_system", .weight = WEIGHT_NOTE },
	{ "drives", "Drives", NULL, print_plain, .weight = WEIGHT_NOTE },
	{ "engine", "Engine", "engine", .weight = WEIGHT_NOTE },
	{ "kernel", "Kernel", "host.kernel", .weight = WEIGHT_NOTE },
	{ "cores", "Cores", "host.cores", print_plain, .weight = WEIGHT_NOTE },
	{ "memory_bytes", "Memory", "host.memory_bytes", units_size, .weight = WEIGHT_NOTE,
	  .within_share = 0.1 },
	{ "version", "Version", "settings.version", .weight = WEIGHT_NOTE },
};

static void conditions_take_target(json_object *taken, json_object *run)
{
	json_object *drives = json_get(run, "target.drives");
	const char *kind = json_get_text(run, "target.kind");
	double readahead_bytes = value_figure(run, "target.readahead_bytes");

	for (size_t i = 0; i < json_length(drives); i++)
		readahead_bytes = fmax(readahead_bytes,
				       value_figure(list_item(drives, i), "readahead_bytes"));
	json_set_number(taken, "readahead_bytes", readahead_bytes);
	json_set_known(taken, "drives", json_length(drives));
	if (kind)
		json_set_text(taken, "storage",
			      !strcmp(kind, "sim") || !strcmp(kind, "null") ? "modelled" : "real");
}

void conditions_take(json_object *taken, json_object *run, const char *kind)
{
	json_object *threads = json_get(run, "settings.threads");

	for (size_t i = 0; i < COUNT_OF(conditions); i++) {
		const struct condition *condition = &conditions[i];
		json_object *value = condition->path ? json_get(run, condition->path) : NULL;

		if (condition->print)
			json_set_number(taken, condition->key, value_figure(value, ""));
		else
			value_set_text(taken, condition->key, json_get_text(value, ""),
				       WORD_MOST_BYTES);
	}
	json_set_text(taken, "kind", kind);
	value_set_text(taken, "origin", json_get_text(run, "origin.fingerprint"), WORD_MOST_BYTES);
	json_set_bool(taken, "blurred", json_get_bool(run, "origin.blurred"));
	json_set_count(taken, "hosts",
		       (uint64_t)fmax(fmax((double)json_length(json_get(run, "hosts")),
					   value_figure(run, "host_count")),
				      1));
	json_set_number(taken, "most_threads",
			value_figure(list_item(threads, json_length(threads) - 1), ""));
	/* A sweep's count is its answer, and a run of fixed length makes what steps it can. */
	if (!strcmp(kind, "replay"))
		json_set_number(taken, "accelerators", value_figure(run, "accelerators"));
	if (!json_get(run, "settings.duration_s") && !json_get(run, "error"))
		json_set_number(taken, "steps", value_figure(run, "steps"));
	if (json_get_bool(run, "variation.folded"))
		json_set_number(taken, "folded_bytes", value_figure(run, "data_set.bytes"));
	conditions_take_target(taken, run);
}

static json_object *condition_value(const struct condition *condition, json_object *entry)
{
	return json_get(json_get(entry, "conditions"), condition->key);
}

/* Whether they are of one workload, and either had its sizes blurred. */
static bool entries_share_origin(json_object *a, json_object *b)
{
	json_object *origin = json_get(a, "conditions.origin");

	return origin && json_object_equal(origin, json_get(b, "conditions.origin")) &&
	       (json_get_bool(a, "conditions.blurred") || json_get_bool(b, "conditions.blurred"));
}

static bool condition_differs(const struct condition *condition, json_object *a, json_object *b)
{
	json_object *left = condition_value(condition, a), *right = condition_value(condition, b);
	double x = json_get_number(left, ""), y = json_get_number(right, "");

	if (condition->blurs && entries_share_origin(a, b))
		return false;
	if (!left || !right)
		return condition->unset && left != right;
	if (!condition->print)
		return strcasecmp(json_object_get_string(left), json_object_get_string(right)) != 0;
	return fabs(x - y) > condition->within + condition->within_share * fmax(x, y);
}

bool conditions_comparable(json_object *a, json_object *b)
{
	for (size_t i = 0; i < COUNT_OF(conditions); i++)
		if (conditions[i].weight == WEIGHT_WORK && condition_differs(&conditions[i], a, b))
			return false;
	return json_object_equal(json_get(a, "score.measure"), json_get(b, "score.measure"));
}

static bool condition_varies(const struct condition *condition, json_object *results)
{
	for (size_t i = 0; i < json_length(results); i++)
		for (size_t j = 0; j < i; j++)
			if (condition_differs(condition, list_item(results, i),
					      list_item(results, j)))
				return true;
	return false;
}

static void condition_write(const struct condition *condition, json_object *results,
			    json_object *difference)
{
	json_object *values;

	json_set_text(difference, "key", condition->key);
	json_set_text(difference, "title", condition->title);
	json_set_text(difference, "weight", weight_names[condition->weight]);
	values = json_set_list(difference, "values");
	for (size_t i = 0; i < json_length(results); i++) {
		json_object *value = condition_value(condition, list_item(results, i));

		if (value && condition->print)
			json_set_text(values, NULL,
				      condition->print(json_object_get_double(value)).text);
		else
			json_set_text(values, NULL,
				      json_object_get_string(value) ?: condition->unset ?: "unknown");
	}
}

bool conditions_write_differences(json_object *report, struct warnings *warnings)
{
	json_object *results = json_get(report, "results");
	json_object *differences = json_set_list(report, "differences");
	bool alike = true;

	for (size_t i = 0; i < COUNT_OF(conditions); i++) {
		const struct condition *condition = &conditions[i];

		if ((condition->follows && !alike) || !condition_varies(condition, results))
			continue;
		condition_write(condition, results, json_set_object(differences, NULL));
		if (condition->weight == WEIGHT_NOTE)
			continue;
		alike = false;
		warnings_add(warnings, "not like for like: the results differ in %s",
			     condition->key);
	}
	return alike;
}
