/* Prints the verdict of `qualify`, its table, and what to know of it. */
#include "qualify_text.h"

#include <string.h>

#include "../program/sheet.h"
#include "replay/qualify.h"
#include "target_text.h"

#define MOST_FINDINGS 8

const char *const qualify_column_titles[] = { "Write", "Read", "Reread", "Random read",
					      "Random reread" };

json_object *qualify_cell(json_object *report, size_t row, size_t column)
{
	return json_object_array_get_idx(json_get(report, "tests"), row * QUALIFY_COLUMNS + column);
}

struct quantity qualify_row_title(json_object *test)
{
	double bytes = json_get_number(test, "block_bytes");
	struct quantity title;

	snprintf(title.text, sizeof(title.text), "%s %.0f %s", json_get_text(test, "mode"),
		 bytes / (bytes < MIB ? KIB : MIB), bytes < MIB ? "KiB" : "MiB");
	return title;
}

bool qualify_cached(json_object *test)
{
	return json_get_number(test, "cache_pct") > QUALIFY_CACHED_PCT;
}

struct quantity qualify_mib(double bytes)
{
	return sheet_number(bytes / MIB);
}

static void print_answer(json_object *report)
{
	size_t hosts = json_length(json_get(report, "hosts"));
	char on[48] = "";

	if (hosts)
		snprintf(on, sizeof(on), " on %zu hosts", hosts);
	sheet_line("DGX SuperPOD storage tests%s: %s", on,
		   !json_get_bool(report, "valid")   ? "NOT VALID"
		   : json_get_bool(report, "passed") ? "PASSED"
						     : "FAILED");
	if (json_get_bool(report, "valid"))
		sheet_line("%s good, %s fair and %s poor; a pass is 80%% good and none poor.",
			   SHEET_COUNT(report, "grades.good"), SHEET_COUNT(report, "grades.fair"),
			   SHEET_COUNT(report, "grades.poor"));
	else
		sheet_line("Because %s.", json_object_get_string(json_object_array_get_idx(
						  json_get(report, "not_valid_because"), 0)));
	sheet_line("%s", "");
}

/* A line of the table: for each test of the row, a figure under `key` and perhaps its grade. */
static void print_cells(json_object *report, size_t row, const char *title, const char *key)
{
	bool rates = !strcmp(key, "bytes_per_s");
	char line[256];
	int length = snprintf(line, sizeof(line), "  %-16s", title);

	for (size_t i = 0; i < QUALIFY_COLUMNS; i++) {
		json_object *test = qualify_cell(report, row, i);
		struct quantity figure = sheet_quantity(
			test, key, strcmp(key, "threads") ? qualify_mib : units_count);

		length += snprintf(line + length, sizeof(line) - length, "%8s%c%-4s",
				   json_get(test, key) ? figure.text : "-",
				   rates && qualify_cached(test) ? '*' : ' ',
				   rates ? json_get_text(test, "grade") ?: "" : "");
	}
	while (line[length - 1] == ' ')
		length--;
	sheet_line("%.*s", length, line);
}

static void print_table(json_object *report)
{
	const char *const *titles = qualify_column_titles;

	for (size_t row = 0; row < QUALIFY_ROWS; row++) {
		json_object *first = qualify_cell(report, row, 0);
		bool single = row < QUALIFY_ROWS / 2;

		if (row % (QUALIFY_ROWS / 2) == 0)
			sheet_line("%-21s%5s%13s%13s%15s%15s",
				   single ? "One thread, MiB/s" : "Best count, MiB/s", titles[0],
				   titles[1], titles[2], titles[3], titles[4]);
		print_cells(report, row, qualify_row_title(first).text, "bytes_per_s");
		if (json_get(first, "target_bytes_per_s"))
			print_cells(report, row, "  target", "target_bytes_per_s");
		if (!single)
			print_cells(report, row, "  threads", "threads");
		if ((row + 1) % (QUALIFY_ROWS / 2) == 0)
			sheet_line("%s", "");
	}
}

static void print_notes(json_object *report)
{
	json_object *findings = json_get(report, "findings"), *unit;
	bool cached = false;

	for (size_t i = 0; (unit = qualify_cell(report, QUALIFY_ROWS, i)); i++)
		sheet_row(i ? "" : "Scalable unit", "%s %s/s, against a target of %s/s: %s",
			  json_get_text(unit, "test"), SHEET_SIZE(unit, "bytes_per_s"),
			  SHEET_SIZE(unit, "target_bytes_per_s"),
			  json_get_text(unit, "grade") ?: "not graded");
	sheet_row("Grades",
		  "good meets NVIDIA's target; fair is traintrace's own grade, for half of it");
	for (size_t i = 0; i < (size_t)QUALIFY_ROWS * QUALIFY_COLUMNS; i++)
		cached |= qualify_cached(qualify_cell(report, 0, i));
	if (cached)
		sheet_row("* Cache", "served from this host's page cache, which only a buffered "
				     "reread should be");
	for (size_t i = 0; i < json_length(findings) && i <= MOST_FINDINGS; i++)
		sheet_row(i ? "" : "Falls off", "%s",
			  i < MOST_FINDINGS
				  ? json_object_get_string(json_object_array_get_idx(findings, i))
				  : "and more: see --json");
	sheet_row("Each test", "%s%s, for %s at most", SHEET_SIZE(report, "settings.size_bytes"),
		  json_get(report, "hosts") ? " a host" : "",
		  SHEET_TIME(report, "settings.duration_s"));
	target_text(report);
}

void qualify_text(json_object *report)
{
	print_answer(report);
	print_table(report);
	print_notes(report);
}

void qualify_summary(json_object *report)
{
	print_answer(report);
	print_notes(report);
}
