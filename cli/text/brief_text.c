/* Puts a brief into words: its counts, what limited them, and how they were found. */
#include "brief_text.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "../program/sheet.h"
#include "base/arith.h"
#include "exchange/brief.h"
#include "rate_text.h"
#include "target_text.h"

#define item json_object_array_get_idx

PRINTF_LIKE(2) static void phrase_add(struct phrase *phrase, const char *format, ...)
{
	size_t used = strlen(phrase->text);
	va_list args;

	va_start(args, format);
	vsnprintf(phrase->text + used, sizeof(phrase->text) - used, format, args);
	va_end(args);
}

struct phrase brief_test_words(json_object *test)
{
	const char *type = json_get_text(test, "accelerator_type") ?: "";
	struct phrase phrase = { "" };

	phrase_add(&phrase, "%s%s", json_get_text(test, "workload"), *type ? ", " : "");
	for (; *type; type++)
		phrase_add(&phrase, "%c", toupper((unsigned char)*type));
	return phrase;
}

struct phrase brief_count_words(json_object *cell)
{
	struct phrase phrase = { "" };

	if (!json_get_bool(cell, "valid"))
		return (struct phrase){ "no count" };
	phrase_add(&phrase, "%s", SHEET_COUNT(cell, "max_accelerators"));
	if (json_get_bool(cell, "lower_bound"))
		phrase_add(&phrase, " or more");
	else if (json_get_number(cell, "max_accelerators_at_high_end") >
		 json_get_number(cell, "max_accelerators"))
		phrase_add(&phrase, ", perhaps %s",
			   SHEET_COUNT(cell, "max_accelerators_at_high_end"));
	return phrase;
}

const char *brief_limit_words(json_object *cell)
{
	static const char *const limits[][2] = {
		{ "storage", "the drive" },
		{ "loader", "the loader's CPU time, on any drive" },
		{ "host", "the test host, not the drive" },
		{ "maximum", "no more were tried" },
		{ "room", "space for the data set" },
	};

	if (!json_get_bool(cell, "valid"))
		return json_get_text(cell, "not_valid_because");
	for (size_t i = 0; i < COUNT_OF(limits); i++)
		if (!strcmp(limits[i][0], json_get_text(cell, "limited_by") ?: ""))
			return limits[i][1];
	return "the next count's run was not valid";
}

struct phrase brief_cost_words(json_object *cell, const char *key)
{
	struct phrase phrase = { "" };

	if (json_get(cell, key))
		phrase_add(&phrase, "%s%s", json_get_bool(cell, "lower_bound") ? "at most " : "",
			   SHEET_NUMBER(cell, key));
	return phrase;
}

struct phrase brief_lead_words(json_object *report)
{
	struct phrase phrase = { "Each count is the most accelerators whose utilization stayed at "
				 "or above the floor." };

	if (json_get_bool(report, "simulated"))
		phrase_add(&phrase, " Simulated counts come from a model of the drive, not from "
				    "the drive itself.");
	return phrase;
}

static struct phrase drive_words(json_object *cell)
{
	json_object *setup = json_get(cell, "setup");
	json_object *conditions = json_get(cell, "comparison.conditions");
	struct phrase phrase = { "" };

	if (!strcmp(json_get_text(conditions, "kind"), "dlio"))
		return (struct phrase){ "measured by DLIO, whose summary does not name the drive" };
	if (json_get_bool(cell, "simulated")) {
		phrase_add(&phrase, "simulated as %s", json_get_text(setup, "model") ?: "a model");
		return phrase;
	}
	if (json_get_number(conditions, "drives") > 1)
		phrase_add(&phrase, "%s x ", SHEET_COUNT(conditions, "drives"));
	phrase_add(&phrase, "%s",
		   json_get_bool(setup, "loop_device")
			   ? "a loop device, not a real drive"
			   : json_get_text(setup, "model") ?: "a drive of unknown model");
	if (json_get(setup, "firmware"))
		phrase_add(&phrase, ", firmware %s", json_get_text(setup, "firmware"));
	if (json_get(setup, "capacity_bytes"))
		phrase_add(&phrase, ", %s",
			   sheet_quantity(setup, "capacity_bytes", rate_bytes).text);
	if (json_get(conditions, "file_system"))
		phrase_add(&phrase, ", %s", json_get_text(conditions, "file_system"));
	if (json_get(conditions, "readahead_bytes"))
		phrase_add(&phrase, ", readahead %s", SHEET_SIZE(conditions, "readahead_bytes"));
	if (json_get(conditions, "kernel"))
		phrase_add(&phrase, "; Linux %s, %s cores, %s of memory",
			   json_get_text(conditions, "kernel"), SHEET_COUNT(conditions, "cores"),
			   SHEET_SIZE(conditions, "memory_bytes"));
	if (json_get_number(conditions, "hosts") > 1)
		phrase_add(&phrase, "; %s hosts", SHEET_COUNT(conditions, "hosts"));
	if (json_get(cell, "date"))
		phrase_add(&phrase, "; tested on %s", json_get_text(cell, "date"));
	return phrase;
}

static struct phrase workload_words(json_object *cell)
{
	static const struct {
		const char *key, *before, *after;
		struct quantity (*print)(double value);
	} facts[] = {
		{ "comparison.conditions.steps", "", " steps", units_count },
		{ "comparison.conditions.duration_s", "runs of ", "", units_time },
		{ "comparison.conditions.step_time_s", "steps of ", "", units_time },
		{ "comparison.conditions.workers", "", " workers", units_count },
		{ "comparison.conditions.prefetch", "prefetch ", "", units_count },
		{ "comparison.conditions.job_cores", "", " cores", sheet_number },
	};
	json_object *conditions = json_get(cell, "comparison.conditions");
	double pct = 100 * json_get_number(cell, "setup.data_set_bytes") /
		     json_get_number(cell, "setup.capacity_bytes");
	struct phrase phrase = { "" };

	phrase_add(&phrase, "%s",
		   strcmp(json_get_text(cell, "metric") ?: "", "mlperf")
			   ? "sustained utilization"
			   : "utilization by MLPerf's formula");
	if (json_get(conditions, "mlperf_version"))
		phrase_add(&phrase, ", modelled on MLPerf Storage %s",
			   json_get_text(conditions, "mlperf_version"));
	if (json_get(conditions, "cache"))
		phrase_add(&phrase, ", %s cache", json_get_text(conditions, "cache"));
	for (size_t i = 0; i < COUNT_OF(facts); i++)
		if (json_get(cell, facts[i].key))
			phrase_add(&phrase, ", %s%s%s", facts[i].before,
				   sheet_quantity(cell, facts[i].key, facts[i].print).text,
				   facts[i].after);
	if (json_get_number(cell, "comparison.runs") > 1)
		phrase_add(&phrase, ", the mean of %s runs", SHEET_COUNT(cell, "comparison.runs"));
	if (json_get(conditions, "folded_bytes"))
		phrase_add(&phrase, ", data set reduced by --dataset-size");
	if (pct > 0 && pct < TARGET_TINY_PCT && !json_get_bool(cell, "simulated"))
		phrase_add(&phrase,
			   "; its data filled under %d%% of %s, and a larger data set may be read "
			   "more slowly",
			   TARGET_TINY_PCT, json_get_text(cell, "target"));
	if (json_get_bool(cell, "setup.speedup_estimated"))
		phrase_add(&phrase, "; the step time on the %s is an estimate",
			   json_get_text(cell, "accelerator_type") ?: "accelerator");
	return phrase;
}

/* A row for each name that the cells have under `key`, and each different thing to say of it. */
static void print_distinct(json_object *cells, const char *key,
			   struct phrase (*words)(json_object *cell))
{
	AUTO_JSON json_object *names = json_object_new_object();

	for (size_t i = 0; i < json_length(cells); i++) {
		const char *name = json_get_text(item(cells, i), key);
		json_object *said = NULL;

		if (!json_get_bool(item(cells, i), "valid"))
			continue;
		if (!json_object_object_get_ex(names, name, &said))
			said = json_set_object(names, name);
		json_set(said, words(item(cells, i)).text, NULL);
	}
	json_object_object_foreach(names, name, said) {
		/* A row's label is not made safe for a terminal. */
		const char *label = strcmp(key, "target") ? "Workload" : "Drive";

		json_object_object_foreach(said, text, unused) {
			(void)unused;
			sheet_row(label, "%s: %s", name, text);
		}
	}
}

void brief_method_text(json_object *report)
{
	print_distinct(json_get(report, "cells"), "target", drive_words);
	print_distinct(json_get(report, "cells"), "workload", workload_words);
}

static void print_cell(json_object *cell, int width)
{
	struct phrase line = { "" };

	if (json_get(cell, "read_bytes_per_s"))
		phrase_add(&line, "; %s",
			   sheet_quantity(cell, "read_bytes_per_s", rate_bytes_per_s).text);
	if (json_get(cell, "samples_per_s"))
		phrase_add(&line, ", %s samples/s", SHEET_NUMBER(cell, "samples_per_s"));
	if (json_get(cell, "price_per_accelerator"))
		phrase_add(&line, "; costs %s each",
			   brief_cost_words(cell, "price_per_accelerator").text);
	if (json_get(cell, "watts_per_accelerator"))
		phrase_add(&line, "; %s W each",
			   brief_cost_words(cell, "watts_per_accelerator").text);
	sheet_line("  %-*s  %4s%s%s%s; %s: %s", width, json_get_text(cell, "target"),
		   brief_count_words(cell).text,
		   json_get(cell, "floor_pct") ? " at a floor of " : "",
		   json_get(cell, "floor_pct") ? SHEET_PCT(cell, "floor_pct") : "", line.text,
		   json_get_bool(cell, "valid") ? "limit" : "NOT VALID", brief_limit_words(cell));
}

void brief_text(json_object *report)
{
	json_object *tests = json_get(report, "tests"), *drives = json_get(report, "drives");
	int width = 0;

	for (size_t j = 0; j < json_length(drives); j++)
		width = max(width, (int)strlen(json_get_text(item(drives, j), "target")));
	sheet_line("%s", json_get_text(report, "finding"));
	sheet_line("%s", "");
	for (size_t i = 0; i < json_length(tests); i++) {
		sheet_line("%s%s", brief_test_words(item(tests, i)).text,
			   json_length(json_get(item(tests, i), "differences"))
				   ? " (not like for like)"
				   : "");
		for (size_t j = 0; j < json_length(drives); j++)
			if (brief_cell(report, item(tests, i), item(drives, j)))
				print_cell(brief_cell(report, item(tests, i), item(drives, j)),
					   width);
	}
	sheet_line("%s", "");
	brief_method_text(report);
}

void brief_dry_run_text(json_object *report)
{
	json_object *sweeps = json_get(report, "sweeps");
	struct phrase line = { "" };

	if (json_get(report, "estimated_s"))
		phrase_add(&line, ", and take up to about %s", SHEET_TIME(report, "estimated_s"));
	sheet_line("%s write up to %s%s. Nothing was written.",
		   json_get_bool(report, "fits") ? "Would" : "Not all would fit. It would",
		   SHEET_SIZE(report, "write_bytes"), line.text);
	for (size_t i = 0; i < json_length(sweeps); i++) {
		json_object *sweep = item(sweeps, i);

		line = (struct phrase){ "" };
		if (json_get(sweep, "room_bytes"))
			phrase_add(&line, ", with %s available", SHEET_SIZE(sweep, "room_bytes"));
		if (json_get(sweep, "estimated_s"))
			phrase_add(&line, "; about %s", SHEET_TIME(sweep, "estimated_s"));
		if (json_get(sweep, "refusal"))
			phrase_add(&line, "; %s", json_get_text(sweep, "refusal"));
		sheet_line("  %s, %s: %s%s", json_get_text(sweep, "brief.target"),
			   brief_test_words(json_get(sweep, "brief")).text,
			   SHEET_SIZE(sweep, "write_bytes"), line.text);
	}
}
