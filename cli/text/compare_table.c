/* Chooses the columns of a comparison, and prints them aligned. */
#include "compare_table.h"

#include <math.h>
#include <string.h>

#include "../program/sheet.h"
#include "base/arith.h"
#include "base/text.h"
#include "range_text.h"

#define FIRST_WIDE_CODE 0x2e80 /* from here on, most characters take two columns */

static const struct field all_columns[] = {
	{ "Result", "name" },
	{ "Accelerators", "accelerators", units_count },
	{ "Utilization", "utilization_pct", sheet_pct },
	{ "Range", "range" },
	{ "Whole run", "overall_utilization_pct", sheet_pct },
	{ "Checkpoint", "checkpoint_s", units_time },
	{ "Read/s", "read_bytes_per_s", units_size },
	{ "Written/s", "write_bytes_per_s", units_size },
	{ "Samples/s", "samples_per_s", sheet_number },
	{ "p99 read", "p99_read_latency_s", units_time },
	{ "Good", "good_grades", units_count },
	{ "Poor", "poor_grades", units_count },
	{ "Verdict", "verdict" },
};

static bool is_undecided(json_object *entry)
{
	return json_get_number(entry, "utilization_range_pct.least") <
	       json_get_number(entry, "conditions.floor_pct");
}

static const char *verdict_state(json_object *entry)
{
	const char *limit = json_get_text(entry, "limited_by");

	if (!json_get_bool(entry, "valid"))
		return "NOT VALID";
	if (json_get_bool(entry, "lower_bound"))
		return "a lower bound";
	if (limit && !strcmp(limit, "loader"))
		return "limited by the loader";
	if (!json_get(entry, "passed"))
		return is_undecided(entry) ? "undecided" : "";
	if (json_get_bool(entry, "passed"))
		return "passes";
	return json_get(entry, "utilization_pct") ? "below the floor" : "fails";
}

static void verdict_write(json_object *report, json_object *entry)
{
	bool first = json_get_number(entry, "rank") == 1 && !json_get_bool(report, "undecided") &&
		     json_length(json_get(report, "results")) > 1;
	const char *place = !first ? "" : json_get_bool(report, "tie") ? "tie" : "best";
	const char *state = verdict_state(entry);
	struct range_words range = range_words(entry);
	char verdict[64];

	snprintf(verdict, sizeof(verdict), "%s%s%s", place, *place && *state ? ", " : "", state);
	json_set_text(entry, "verdict", *verdict ? verdict : NULL);
	json_set_text(entry, "range", *range.ends ? range.ends : NULL);
}

void compare_table_make(json_object *report, struct field *columns)
{
	json_object *results = json_get(report, "results");

	for (size_t i = 0; i < json_length(results); i++)
		verdict_write(report, json_object_array_get_idx(results, i));
	for (size_t c = 0; c < COUNT_OF(all_columns); c++) {
		/* The whole run's figure says more than the judged one only with checkpoints. */
		const char *path = strcmp(all_columns[c].path, "overall_utilization_pct")
					   ? all_columns[c].path
					   : "checkpoint_s";
		bool filled = false;

		for (size_t i = 0; i < json_length(results); i++)
			filled |= json_get(json_object_array_get_idx(results, i), path) != NULL;
		if (filled)
			*columns++ = all_columns[c];
	}
	*columns = (struct field){ 0 };
}

/* As text_print() shows it. */
static int cell_width(const char *text)
{
	int width = 0;

	while (*text) {
		uint32_t code;
		size_t length = text_decode(text, &code);
		bool escaped = !length || text_is_control(code);

		width += escaped ? 4 : 1 + (code >= FIRST_WIDE_CODE);
		text += escaped ? 1 : length;
	}
	return width;
}

/* Row 0 holds the titles. A figure's text lasts as long as `figure`. */
static const char *cell_text(json_object *results, size_t row, const struct field *column,
			     struct quantity *figure)
{
	json_object *entry = row ? json_object_array_get_idx(results, row - 1) : NULL;

	if (!row)
		return column->title;
	if (!column->print)
		return json_get_text(entry, column->path) ?: "";
	*figure = sheet_quantity(entry, column->path, column->print);
	return json_get(entry, column->path) ? figure->text : "-";
}

void compare_table_print(json_object *report)
{
	json_object *results = json_get(report, "results");
	struct field columns[COMPARE_MAX_COLUMNS];
	int widths[COMPARE_MAX_COLUMNS] = { 0 };
	struct quantity figure;

	compare_table_make(report, columns);
	for (size_t row = 0; row <= json_length(results); row++)
		for (size_t c = 0; columns[c].title; c++)
			widths[c] = max(widths[c],
					cell_width(cell_text(results, row, &columns[c], &figure)));
	for (size_t row = 0; row <= json_length(results); row++) {
		int owed = 0; /* spaces, which no line ends with */

		for (size_t c = 0; columns[c].title; c++) {
			const char *text = cell_text(results, row, &columns[c], &figure);
			int spare = widths[c] - cell_width(text);

			if (*text || columns[c + 1].title)
				printf("%*s", owed + 2 + (columns[c].print ? spare : 0), "");
			text_print(stdout, text);
			owed = columns[c].print ? 0 : spare;
		}
		putchar('\n');
	}
}
