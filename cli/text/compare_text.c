/* Prints a comparison: who is ahead, the table, and what stands in the way of the answer. */
#include "compare_text.h"

#include <math.h>
#include <string.h>

#include "../program/sheet.h"
#include "compare_table.h"
#include "exchange/compare.h"
#include "phrase.h"
#include "range_text.h"

#define MOST_NAMED 6

static json_object *item(json_object *report, const char *path, size_t index)
{
	json_object *list = json_get(report, path);

	return index < json_length(list) ? json_object_array_get_idx(list, index) : NULL;
}

static const char *name_of(json_object *entry)
{
	return json_get_text(entry, "name");
}

/* "a, b and c", of a list of texts. */
static struct phrase phrase_list(json_object *words)
{
	struct phrase phrase = { "" };
	size_t count = json_length(words);

	for (size_t i = 0; i < count && i <= MOST_NAMED; i++) {
		size_t used = strlen(phrase.text), room = sizeof(phrase.text) - used;

		if (i == MOST_NAMED)
			snprintf(phrase.text + used, room, " and %zu more", count - i);
		else
			snprintf(phrase.text + used, room, "%s%s",
				 !i		 ? ""
				 : i + 1 < count ? ", "
						 : " and ",
				 json_object_get_string(item(words, "", i)));
	}
	return phrase;
}

static struct phrase phrase_score(json_object *entry)
{
	const char *measure = json_get_text(entry, "score.measure");
	struct phrase phrase;

	if (!strcmp(measure, "accelerators"))
		snprintf(phrase.text, sizeof(phrase.text), "%s%s %s%s",
			 json_get_bool(entry, "lower_bound") ? "at least " : "",
			 SHEET_COUNT(entry, "score.value"),
			 json_get_text(entry, "conditions.accelerator_type") ?: "accelerator",
			 SHEET_PLURAL(entry, "score.value"));
	else if (!strcmp(measure, "throughput"))
		snprintf(phrase.text, sizeof(phrase.text), "%s/s",
			 SHEET_SIZE(entry, "score.value"));
	else
		snprintf(phrase.text, sizeof(phrase.text), "%s%s utilization%s",
			 *range_words(entry).ends ? "at least " : "",
			 SHEET_PCT(entry, "score.value"),
			 strcmp(measure, "utilization") ? " overall" : "");
	return phrase;
}

/* The highest score among those ranked first, or among the other ranked ones. */
static json_object *find_leader(json_object *report, bool first)
{
	json_object *leader = NULL, *entry;

	for (size_t i = 0; (entry = item(report, "results", i)); i++)
		if (json_get(entry, "rank") && (json_get_number(entry, "rank") == 1) == first &&
		    !(json_get_number(entry, "score.value") <=
		      json_get_number(leader, "score.value")))
			leader = entry;
	return leader;
}

static const char *simulated_share(json_object *report)
{
	size_t count = 0, modelled = 0;

	for (json_object *entry; (entry = item(report, "results", count)); count++)
		modelled += !strcmp(json_get_text(entry, "conditions.storage") ?: "", "modelled");
	return !modelled ? "" : modelled < count ? " (partly simulated)" : " (simulated)";
}

static void print_ranking(json_object *report)
{
	json_object *leader = find_leader(report, true), *next = find_leader(report, false);
	struct phrase best = phrase_list(json_get(report, "best"));
	const char *simulated = simulated_share(report);

	if (!json_get_bool(report, "comparable"))
		sheet_line("Not ranked: these results are of different workloads or settings%s",
			   simulated);
	else if (!leader)
		sheet_line("Not ranked: no result is valid%s", simulated);
	else if (json_get_bool(report, "undecided"))
		sheet_line("Undecided between %s: a sweep ended before its drive's limit%s",
			   best.text, simulated);
	else if (json_get_bool(report, "tie"))
		sheet_line("A tie: %s are too close to rank, at about %s%s", best.text,
			   phrase_score(leader).text, simulated);
	else if (next)
		sheet_line("%s is best: %s, against %s for %s%s", best.text,
			   phrase_score(leader).text, phrase_score(next).text, name_of(next),
			   simulated);
	else
		sheet_line("%s is the only valid result: %s%s", best.text,
			   phrase_score(leader).text, simulated);
}

static bool difference_is_note(json_object *difference)
{
	return !strcmp(json_get_text(difference, "weight"), "note");
}

static void print_likeness(json_object *report)
{
	AUTO_JSON json_object *titles = json_object_new_array();
	json_object *each;

	for (size_t i = 0; (each = item(report, "differences", i)); i++) {
		char title[64];

		snprintf(title, sizeof(title), "%s", json_get_text(each, "title"));
		*title |= 'a' - 'A';
		if (!difference_is_note(each))
			json_set_text(titles, NULL, title);
	}
	if (json_length(titles))
		sheet_line("NOT LIKE FOR LIKE: they differ in %s.", phrase_list(titles).text);
}

static void print_answer(json_object *report)
{
	size_t tested = 0, passed = 0;
	json_object *entry;

	print_ranking(report);
	print_likeness(report);
	if (json_get(item(report, "results", 1), "headroom"))
		sheet_line("All pass the %s%% floor; sweep would tell how many more each can feed.",
			   SHEET_NUMBER(item(report, "results", 0), "conditions.floor_pct"));
	for (size_t i = 0; (entry = item(report, "results", i)); i++) {
		tested += json_get(entry, "baseline.passed") != NULL;
		passed += json_get_bool(entry, "baseline.passed");
	}
	if (tested)
		sheet_line("Within %d%% of the run time on %s: %zu of %zu results.",
			   COMPARE_BASELINE_PCT, json_get_text(report, "baseline"), passed, tested);
	sheet_line("%s", "");
}

/* A row for each value, with the results that have it. */
static void print_difference(json_object *report, json_object *difference)
{
	json_object *value, *other;

	for (size_t i = 0; (value = item(difference, "values", i)); i++) {
		AUTO_JSON json_object *names = json_object_new_array();
		size_t first = i;

		for (size_t j = 0; (other = item(difference, "values", j)); j++) {
			if (!json_object_equal(value, other))
				continue;
			first = j < first ? j : first;
			json_set_text(names, NULL, name_of(item(report, "results", j)));
		}
		if (first == i)
			sheet_row(i ? "" : json_get_text(difference, "title"), "%s: %s",
				  json_object_get_string(value), phrase_list(names).text);
	}
}

static bool note_invalid(const char *label, json_object *entry)
{
	if (json_get_bool(entry, "valid"))
		return false;
	sheet_row(label, "%s: %s", name_of(entry), json_get_text(entry, "not_valid_because"));
	return true;
}

static bool note_baseline(const char *label, json_object *entry)
{
	double pct = json_get_number(entry, "baseline.extra_time_pct");
	const char *verdict = json_get_bool(entry, "baseline.passed") ? "passes" : "FAILS";

	if (!json_get(entry, "baseline"))
		return false;
	if (!json_get(entry, "baseline.passed"))
		sheet_row(label, "%s cannot be judged: one of the two is %s", name_of(entry),
			  isnan(pct) ? "not valid, or of another workload" : "only a lower bound");
	else if (isnan(pct))
		sheet_row(label, "%s %s: it feeds no accelerator", name_of(entry), verdict);
	else
		sheet_row(label, "%s %s: the work takes %.1f%% %s time", name_of(entry), verdict,
			  fabs(pct), pct < 0 ? "less" : "more");
	return true;
}

static bool note_headroom(const char *label, json_object *entry)
{
	char ratio[64] = "";

	if (!json_get(entry, "headroom"))
		return false;
	if (json_get_number(entry, "headroom.read_time_ratio") > 1.005)
		snprintf(ratio, sizeof(ratio), ", %s times the quickest",
			 SHEET_NUMBER(entry, "headroom.read_time_ratio"));
	sheet_row(label, "%s: %.1f points above the floor; its mean read takes %s%s",
		  name_of(entry), json_get_number(entry, "headroom.points"),
		  SHEET_TIME(entry, "mean_read_latency_s"), ratio);
	return true;
}

static bool note_spread(const char *label, json_object *entry)
{
	const char *measure = json_get_text(entry, "score.measure");
	struct quantity (*print)(double value) = !strcmp(measure, "accelerators") ? units_count
						 : !strcmp(measure, "throughput") ? units_size
										  : sheet_pct;

	if (!(json_get_number(entry, "runs") > 1) || !json_get(entry, "score.max"))
		return false;
	sheet_row(label, "%s: %s to %s%s over %s runs", name_of(entry),
		  sheet_quantity(entry, "score.min", print).text,
		  sheet_quantity(entry, "score.max", print).text, print == units_size ? "/s" : "",
		  SHEET_COUNT(entry, "runs"));
	return true;
}

static bool note_one_run(const char *label, json_object *entry)
{
	if (json_get_number(entry, "runs") != 1 ||
	    strcmp(json_get_text(entry, "conditions.storage") ?: "", "real") != 0)
		return false;
	sheet_row(label, "%s: unknown, from one run; --runs measures it", name_of(entry));
	return true;
}

static bool note_runs(const char *label, json_object *entry)
{
	return note_spread(label, entry) || note_one_run(label, entry);
}

static bool note_target(const char *label, json_object *entry)
{
	const char *path = json_get_text(entry, "target"), *drive = json_get_text(entry, "drive");

	if (path)
		sheet_row(label, "%s: %s%s%s", name_of(entry), path, drive ? ", " : "",
			  drive ?: "");
	return path;
}

static bool note_workload(const char *label, json_object *entry)
{
	const char *workload = json_get_text(entry, "workload_name");

	if (workload)
		sheet_row(label, "%s: %s", name_of(entry), workload);
	return workload;
}

static void print_each(json_object *report, const char *label,
		       bool (*note)(const char *label, json_object *entry))
{
	json_object *entry;

	for (size_t i = 0; (entry = item(report, "results", i)); i++)
		if (note(label, entry))
			label = "";
}

static void print_differences(json_object *report, const char *heading, bool notes)
{
	json_object *difference;

	for (size_t i = 0; (difference = item(report, "differences", i)); i++) {
		if (difference_is_note(difference) != notes)
			continue;
		if (heading) {
			sheet_line("%s", "");
			sheet_line("%s", take_pointer(&heading));
		}
		print_difference(report, difference);
	}
}

static void print_notes(json_object *report)
{
	print_each(report, "Not valid", note_invalid);
	print_each(report, "Baseline", note_baseline);
	print_each(report, "Headroom", note_headroom);
	print_each(report, "Spread", note_runs);
	print_each(report, "Tested with", note_workload);
	print_each(report, "Target", note_target);
	print_differences(report, "Not like for like:", false);
	print_differences(report, "Other differences:", true);
}

void compare_text(json_object *report)
{
	print_answer(report);
	compare_table_print(report);
	sheet_line("%s", "");
	print_notes(report);
}

void compare_summary(json_object *report)
{
	print_answer(report);
	print_notes(report);
}
