/* Judges each test as compare would, and puts what they show together in a sentence. */
#include <math.h>
#include <string.h>

#include "../compare/entry.h"
#include "base/units.h"
#include "exchange/brief.h"

static double cell_count(json_object *cell)
{
	return json_get_number(cell, "max_accelerators");
}

static void judge_test(json_object *report, json_object *test, struct warnings *warnings)
{
	AUTO_JSON json_object *comparison = json_object_new_object();
	json_object *entries = json_set_list(comparison, "results"), *differences, *kept;
	json_object *cells = json_get(report, "cells");
	const char *type = json_get_text(test, "accelerator_type");
	struct warnings ignored = { 0 };

	for (size_t i = 0; i < json_length(cells); i++)
		if (brief_in_test(list_item(cells, i), test) &&
		    json_get_bool(list_item(cells, i), "valid"))
			json_set(entries, NULL,
				 json_object_get(json_get(list_item(cells, i), "comparison")));
	compare_judge(comparison, NULL, &ignored);
	json_set_bool(test, "comparable", json_get_bool(comparison, "comparable"));
	kept = json_set_list(test, "differences");
	differences = json_get(comparison, "differences");
	for (size_t i = 0; i < json_length(differences); i++) {
		json_object *difference = list_item(differences, i);

		if (!strcmp(json_get_text(difference, "weight"), "note"))
			continue;
		json_set_text(kept, NULL, json_get_text(difference, "key"));
		warnings_add(warnings, "%s%s%s is not like for like: the results differ in %s",
			     json_get_text(test, "workload"), type ? " on " : "", type ?: "",
			     json_get_text(difference, "key"));
	}
}

/* How one drive fares against all others, over the tests. */
struct standing {
	size_t compared, ahead, level;	    /* with more than every other; with exactly as many */
	double least_ratio, greatest_ratio; /* to the next best, where both counts are exact */
	bool ratios_whole;		    /* every test that it leads has one */
};

/* A lower bound may hide any count, and runs that differ may hide a gap. */
static bool cell_beats(json_object *a, json_object *b)
{
	return cell_count(a) > cell_count(b) && !json_get_bool(b, "lower_bound") &&
	       json_get_number(a, "comparison.rank") < json_get_number(b, "comparison.rank");
}

static void standing_add(struct standing *standing, json_object *report, json_object *test,
			 json_object *drive)
{
	json_object *drives = json_get(report, "drives"), *own = brief_cell(report, test, drive);
	bool ahead = true, level = !json_get_bool(own, "lower_bound");
	double next = 0;

	if (!json_get_bool(test, "comparable"))
		return;
	for (size_t i = 0; i < json_length(drives); i++) {
		json_object *other = brief_cell(report, test, list_item(drives, i));

		if (!json_get_bool(other, "valid"))
			return;
		if (other == own)
			continue;
		ahead &= cell_beats(own, other);
		level &= cell_count(own) == cell_count(other) &&
			 !json_get_bool(other, "lower_bound");
		next = fmax(next, cell_count(other));
	}
	standing->compared++;
	standing->ahead += ahead;
	standing->level += level;
	if (!ahead)
		return;
	standing->ratios_whole &= next > 0 && !json_get_bool(own, "lower_bound");
	standing->least_ratio = fmin(standing->least_ratio, cell_count(own) / next);
	standing->greatest_ratio = fmax(standing->greatest_ratio, cell_count(own) / next);
}

static struct standing drive_standing(json_object *report, json_object *drive)
{
	struct standing standing = { .least_ratio = INFINITY, .ratios_whole = true };
	json_object *tests = json_get(report, "tests");

	for (size_t i = 0; i < json_length(tests); i++)
		standing_add(&standing, report, list_item(tests, i), drive);
	return standing;
}

static void write_share(FILE *out, size_t count, size_t tests)
{
	if (count < tests)
		fprintf(out, " in %zu of %zu tests", count, tests);
	else if (tests == 2)
		fputs(" in both tests", out);
	else if (tests > 2)
		fprintf(out, " in all %zu tests", tests);
}

/* Rounded down, so that it claims no more than was measured. */
static struct quantity ratio_text(double ratio)
{
	double scale = ratio < 1.01 ? 1e4 : ratio < 2 ? 100 : 10;
	struct quantity quantity;

	snprintf(quantity.text, sizeof(quantity.text), "%g", floor(ratio * scale + 1e-9) / scale);
	return quantity;
}

static void write_lead(FILE *out, json_object *report, size_t leader, struct standing standing)
{
	json_object *drives = json_get(report, "drives");
	struct quantity least = ratio_text(standing.least_ratio);
	struct quantity greatest = ratio_text(standing.greatest_ratio);
	bool two = json_length(drives) == 2;

	fprintf(out, "%s feeds ", json_get_text(list_item(drives, leader), "target"));
	if (!standing.ratios_whole)
		fputs("more accelerators than ", out);
	else if (strcmp(least.text, greatest.text) != 0)
		fprintf(out, "%s to %s times as many accelerators as ", least.text, greatest.text);
	else
		fprintf(out, "%s times as many accelerators as ", least.text);
	fputs(two ? json_get_text(list_item(drives, !leader), "target") : "the next best drive",
	      out);
	write_share(out, standing.ahead, json_length(json_get(report, "tests")));
}

static void write_contest(FILE *out, json_object *report)
{
	json_object *drives = json_get(report, "drives");
	size_t tests = json_length(json_get(report, "tests")), leader = 0;
	struct standing standings[BRIEF_MAX_DRIVES] = { 0 };

	for (size_t i = 0; i < json_length(drives); i++) {
		standings[i] = drive_standing(report, list_item(drives, i));
		leader = standings[i].ahead > standings[leader].ahead ? i : leader;
	}
	if (standings[leader].ahead) {
		write_lead(out, report, leader, standings[leader]);
		for (size_t i = 0; i < json_length(drives); i++)
			if (i != leader && standings[i].ahead)
				fprintf(out, "; %s leads in %zu",
					json_get_text(list_item(drives, i), "target"),
					standings[i].ahead);
	} else if (standings[0].level) {
		fputs("The drives feed the same number of accelerators", out);
		write_share(out, standings[0].level, tests);
	} else if (standings[0].compared) {
		fputs("No drive is shown to feed more accelerators than the rest", out);
	} else {
		fputs("The drives are not ranked: no test has valid, comparable results for all of "
		      "them",
		      out);
	}
}

static void write_alone(FILE *out, json_object *report)
{
	json_object *cells = json_get(report, "cells");
	const char *name = json_get_text(list_item(cells, 0), "target");
	double least = INFINITY, greatest = 0;
	bool lower_bound = false;
	size_t valid = 0;

	for (size_t i = 0; i < json_length(cells); i++) {
		least = fmin(least, cell_count(list_item(cells, i)));
		greatest = fmax(greatest, cell_count(list_item(cells, i)));
		lower_bound |= json_get_bool(list_item(cells, i), "lower_bound");
		valid += json_get_bool(list_item(cells, i), "valid");
	}
	if (!valid) {
		fprintf(out, "%s has no valid result", name);
		return;
	}
	fprintf(out, "%s feeds %s", name, lower_bound ? "at least " : "");
	if (least < greatest)
		fprintf(out, "%s to ", units_count(least).text);
	fprintf(out, "%s accelerator%s", units_count(greatest).text, greatest == 1 ? "" : "s");
	if (least < greatest && valid == json_length(cells))
		fputs(", depending on the test", out);
	else
		write_share(out, valid, json_length(cells));
}

static void judge_cell(json_object *report, json_object *cell, struct warnings *warnings)
{
	json_object *drive = brief_drive(report, json_get_text(cell, "target"));
	json_object *own = json_get(cell, "comparison.warnings");

	json_set_number(cell, "price_per_accelerator",
			json_get_number(drive, "price") / cell_count(cell));
	json_set_number(cell, "watts_per_accelerator",
			json_get_number(drive, "watts") / cell_count(cell));
	for (size_t i = 0; i < json_length(own); i++)
		warnings_add(warnings, "%s on %s: %s", json_get_text(cell, "workload"),
			     json_get_text(cell, "target"), json_get_text(list_item(own, i), ""));
}

void brief_judge(json_object *report, struct warnings *warnings)
{
	json_object *cells = json_get(report, "cells"), *tests = json_get(report, "tests");
	char finding[1024] = "";
	FILE *out = fmemopen(finding, sizeof(finding) - 1, "w");
	size_t simulated = 0;
	bool unlike = false;

	for (size_t i = 0; i < json_length(tests); i++) {
		judge_test(report, list_item(tests, i), warnings);
		unlike |= json_get_bool(list_item(tests, i), "comparable") &&
			  json_length(json_get(list_item(tests, i), "differences"));
	}
	for (size_t i = 0; i < json_length(cells); i++) {
		judge_cell(report, list_item(cells, i), warnings);
		simulated += json_get_bool(list_item(cells, i), "simulated");
	}
	if (out) {
		(json_length(json_get(report, "drives")) > 1 ? write_contest : write_alone)(out,
											    report);
		if (unlike)
			fputs(", on set-ups that differ", out);
		if (simulated)
			fputs(simulated < json_length(cells) ? " (partly simulated)"
							     : " (simulated)",
			      out);
		fclose(out);
	}
	json_set_bool(report, "simulated", simulated);
	json_set_text(report, "finding", finding);
}
