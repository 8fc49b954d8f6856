/* Takes each result, which may be a stranger's, into a cell: one drive in one test. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "../compare/entry.h"
#include "base/arith.h"
#include "base/json_file.h"
#include "exchange/brief.h"

#define WORD_MOST_BYTES 40
#define MODEL_MOST_BYTES 200

void brief_start(json_object *report)
{
	static const char *const lists[] = { "cells", "drives", "tests", "results" };

	for (size_t i = 0; i < COUNT_OF(lists); i++)
		json_set_list(report, lists[i]);
}

void brief_label(json_object *result, struct brief_label label)
{
	const char *const keys[] = { "target", "workload", "accelerator_type", "date" };
	const char *const texts[] = { label.target, label.workload, label.accelerator_type,
				      label.date };
	json_object *member = json_get(result, "brief");

	if (!json_object_is_type(member, json_type_object))
		member = json_set_object(result, "brief");
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (texts[i] && *texts[i])
			json_set_text(member, keys[i], texts[i]);
}

static bool same(json_object *a, json_object *b, const char *key)
{
	return json_object_equal(json_get(a, key), json_get(b, key));
}

json_object *brief_drive(json_object *report, const char *name)
{
	json_object *drives = json_get(report, "drives");

	for (size_t i = 0; i < json_length(drives); i++)
		if (!strcmp(json_get_text(list_item(drives, i), "target"), name))
			return list_item(drives, i);
	return NULL;
}

bool brief_in_test(json_object *cell, json_object *test)
{
	return same(cell, test, "workload") && same(cell, test, "accelerator_type");
}

json_object *brief_cell(json_object *report, json_object *test, json_object *drive)
{
	json_object *cells = json_get(report, "cells");

	for (size_t i = 0; i < json_length(cells); i++)
		if (brief_in_test(list_item(cells, i), test) &&
		    same(list_item(cells, i), drive, "target"))
			return list_item(cells, i);
	return NULL;
}

/* The replay that stands for a result: a sweep's at its count, or else its first. */
static json_object *result_run(json_object *result)
{
	json_object *points = json_get(result, "points");

	for (size_t i = 0; i < json_length(points); i++)
		if (value_figure(list_item(points, i), "accelerators") ==
		    value_figure(result, "max_accelerators"))
			return list_item(points, i);
	return list_item(points, 0) ?: result;
}

/* An older result names its trace only on its command line. */
static const char *run_trace(json_object *run)
{
	json_object *words = json_get(run, "settings.arguments");

	if (json_get_text(run, "workload_name"))
		return json_get_text(run, "workload_name");
	for (size_t i = 0; i < json_length(words); i++) {
		const char *word = json_get_text(list_item(words, i), "") ?: "";

		if (!strcmp(strrchr(word, '.') ?: "", ".ttr"))
			return basename(word);
	}
	return NULL;
}

static void cell_name(json_object *cell, json_object *result, json_object *entry, const char *file)
{
	const char *target = json_get_text(result, "brief.target") ?: json_get_text(entry, "drive");
	const char *workload = json_get_text(result, "brief.workload");
	const char *type = json_get_text(result, "brief.accelerator_type");
	char word[BRIEF_NAME_BYTES + 1];

	/* A strict copy's result withholds its path, and one mount point may hold drive after
	 * drive. */
	if (!target && json_get_bool(cell, "simulated"))
		target = json_get_text(entry, "target");
	value_set_text(cell, "target", target ?: file, BRIEF_NAME_BYTES);
	if (!workload && run_trace(result_run(result))) {
		const char *trace = run_trace(result_run(result));
		size_t length = strlen(trace);

		if (!strcmp(strrchr(trace, '.') ?: "", ".ttr"))
			length -= strlen(".ttr");
		snprintf(word, sizeof(word), "%.*s", (int)length, trace);
		workload = word;
	}
	value_set_text(cell, "workload",
		       workload ?: json_get_text(entry, "conditions.fingerprint") ?: "unnamed",
		       BRIEF_NAME_BYTES);
	type = type ?: json_get_text(entry, "conditions.accelerator_type");
	snprintf(word, sizeof(word), "%s", type ?: "");
	for (char *at = word; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	json_set_text(cell, "accelerator_type", type ? word : NULL);
}

/* One run shows that a drive feeds at least its count, or nothing. */
static void cell_count(json_object *cell, json_object *result, json_object *entry)
{
	static const char *const figures[] = { "read_bytes_per_s", "samples_per_s",
					       "utilization_range_pct" };
	bool swept = !strcmp(json_get_text(entry, "kind"), "sweep");
	bool counted = json_get_bool(entry, "valid") && (swept || json_get_bool(entry, "passed"));
	double count = counted ? floor(value_figure(entry, "accelerators")) : NAN;
	const char *why_not_valid = json_get_text(entry, "not_valid_because");

	json_set_number(cell, "max_accelerators", count);
	json_set_number(cell, "max_accelerators_at_high_end",
			counted ? fmax(value_figure(result, "max_accelerators_at_high_end"), count)
				: NAN);
	json_set_bool(cell, "lower_bound",
		      counted && (!swept || json_get_bool(entry, "lower_bound")));
	json_set_text(cell, "limited_by",
		      !counted ? "not_valid"
		      : swept  ? json_get_text(entry, "limited_by")
			       : "maximum");
	for (size_t i = 0; i < COUNT_OF(figures); i++)
		json_set(cell, figures[i],
			 counted ? json_object_get(json_get(entry, figures[i])) : NULL);
	json_set_number(cell, "floor_pct", json_get_number(entry, "conditions.floor_pct"));
	json_set_text(cell, "metric", json_get_text(entry, "conditions.metric"));
	json_set_bool(cell, "valid", !isnan(count));
	json_set_text(cell, "not_valid_because",
		      !isnan(count) ? NULL
				    : why_not_valid ?: "its one run did not pass, which gives no count");
}

/* What compare's conditions leave out of how it was tested. */
static void cell_setup(json_object *setup, json_object *run, json_object *entry, bool simulated)
{
	json_object *drives = json_get(run, "target.drives"), *drive = list_item(drives, 0);

	value_set_text(setup, "model",
		       simulated ? json_get_text(entry, "target") : json_get_text(drive, "model"),
		       MODEL_MOST_BYTES);
	value_set_text(setup, "firmware", json_get_text(drive, "firmware"), WORD_MOST_BYTES);
	json_set_bool(setup, "loop_device", json_get(drive, "loop_backing"));
	json_set_number(setup, "capacity_bytes", value_figure(run, "target.capacity_bytes"));
	json_set_number(setup, "data_set_bytes", value_figure(run, "data_set.bytes"));
	json_set_bool(setup, "speedup_estimated", json_get_bool(run, "speedup_estimated"));
}

static int brief_place(json_object *report, json_object *cell, const char *file, struct error *err)
{
	json_object *drives = json_get(report, "drives"), *tests = json_get(report, "tests"),
		    *added;
	const char *name = json_get_text(cell, "target");
	size_t at = 0;

	if (brief_cell(report, cell, cell))
		return fail(err, EINVAL,
			    "%s is a second result of %s on %s; leave one out, or name them apart "
			    "as DRIVE,WORKLOAD=FILE",
			    file, json_get_text(cell, "workload"), name);
	if (json_length(json_get(report, "cells")) == BRIEF_MAX_CELLS ||
	    (!brief_drive(report, name) && json_length(drives) == BRIEF_MAX_DRIVES))
		return fail(err, EINVAL,
			    "%s: a brief holds at most %d drives and %d results; give a drive's "
			    "results one name, as DRIVE=FILE",
			    file, BRIEF_MAX_DRIVES, BRIEF_MAX_CELLS);
	if (!brief_drive(report, name)) {
		added = json_set_object(drives, NULL);
		json_set_text(added, "target", name);
		json_set(added, "price", NULL);
		json_set(added, "watts", NULL);
	}
	while (at < json_length(tests) && !brief_in_test(cell, list_item(tests, at)))
		at++;
	if (at == json_length(tests)) {
		added = json_set_object(tests, NULL);
		json_set_text(added, "workload", json_get_text(cell, "workload"));
		json_set_text(added, "accelerator_type", json_get_text(cell, "accelerator_type"));
	}
	json_set(json_get(report, "cells"), NULL, json_object_get(cell));
	return 0;
}

int brief_add(json_object *report, json_object *result, const char *file, struct error *err)
{
	AUTO_JSON json_object *cell = json_object_new_object(), *entry = json_object_new_object();
	int rc = cell && entry ? entry_fill(entry, result, file, err) : fail_memory(err);
	bool simulated;

	if (rc)
		return rc;
	if (json_get_bool(entry, "valid") && !json_get(entry, "utilization_range_pct") &&
	    !json_get(result, "points"))
		return fail(err, EINVAL,
			    "%s has no utilization, and so no count of accelerators; use compare "
			    "for it",
			    file);
	simulated = !strcmp(json_get_text(entry, "conditions.storage") ?: "", "modelled");
	json_set_bool(cell, "simulated", simulated);
	cell_name(cell, result, entry, file);
	cell_count(cell, result, entry);
	value_set_text(cell, "date", json_get_text(result, "brief.date"), WORD_MOST_BYTES);
	cell_setup(json_set_object(cell, "setup"), result_run(result), entry, simulated);
	json_set_text(entry, "name", json_get_text(cell, "target"));
	json_set(cell, "comparison", json_object_get(entry));
	rc = brief_place(report, cell, file, err);
	if (rc)
		return rc;
	brief_label(result, (struct brief_label){ json_get_text(cell, "target"),
						  json_get_text(cell, "workload") });
	json_set(json_get(report, "results"), NULL, json_object_get(result));
	return 0;
}

/* An earlier brief's prices hold until others are given. */
static void brief_take_prices(json_object *report, json_object *drives)
{
	static const char *const keys[] = { "price", "watts" };

	for (size_t i = 0; i < json_length(drives); i++) {
		json_object *from = list_item(drives, i);
		json_object *drive = brief_drive(report, json_get_text(from, "target") ?: "");

		for (size_t j = 0; j < COUNT_OF(keys); j++)
			if (value_figure(from, keys[j]) > 0)
				json_set_number(drive, keys[j], value_figure(from, keys[j]));
	}
}

int brief_read(json_object *report, const char *file, struct brief_label label, struct error *err)
{
	static const struct json_file_kind kind = {
		"result", "save the output of sweep or brief with --json"
	};
	AUTO_JSON json_object *saved = NULL;
	int rc = json_file_read(file, kind, &saved, err);
	json_object *results = json_get(saved, "cells") ? json_get(saved, "results") : NULL;

	if (rc)
		return rc;
	for (size_t i = 0; !rc && i < (json_length(results) ?: 1); i++) {
		json_object *result = json_length(results) ? list_item(results, i) : saved;

		if (!json_object_is_type(result, json_type_object))
			return fail(err, EINVAL, "%s is a broken brief; save it again with --json",
				    file);
		brief_label(result, label);
		rc = brief_add(report, result, file, err);
	}
	if (results)
		brief_take_prices(report, json_get(saved, "drives"));
	return rc;
}
