/* Lays out the page of `qualify`: a chart for each row of the table. */
#include "qualify_page.h"

#include "../program/sheet.h"
#include "../text/qualify_text.h"
#include "chart.h"
#include "page.h"

static enum colour grade_colour(const char *grade)
{
	if (!grade)
		return COLOUR_PALE;
	return *grade == 'g' ? COLOUR_BLUE : *grade == 'f' ? COLOUR_AMBER : COLOUR_RED;
}

/*
 * The targets differ, so a bar is the share of its own, and is full once that is met. Several hosts
 * have no targets here, and get their rates.
 */
static void draw_row(FILE *out, json_object *report, size_t row)
{
	AUTO_JSON json_object *values = json_object_new_object();
	bool graded = json_get(qualify_cell(report, row, 0), "target_bytes_per_s");
	char title[64], names[QUALIFY_COLUMNS][128];
	struct chart chart = { title, NULL, "Rate", MEASURE_BYTES_PER_S, values };

	if (graded)
		chart = (struct chart){ title,		NULL,	"Per cent of NVIDIA's target",
					MEASURE_NUMBER, values, .least_top = 100 };
	snprintf(title, sizeof(title), "%s, %s",
		 row < QUALIFY_ROWS / 2 ? "One thread" : "Best thread count",
		 qualify_row_title(qualify_cell(report, row, 0)).text);
	for (size_t i = 0; i < QUALIFY_COLUMNS; i++) {
		json_object *test = qualify_cell(report, row, i);
		const char *grade = json_get_text(test, "grade"), *key = qualify_column_titles[i];
		double rate = json_get_number(test, "bytes_per_s");
		double target = json_get_number(test, "target_bytes_per_s");

		snprintf(names[i], sizeof(names[i]), graded ? "%s%s: %s of %s MiB/s, %s" : "%s%s",
			 key, qualify_cached(test) ? "*" : "",
			 sheet_quantity(test, "bytes_per_s", qualify_mib).text,
			 sheet_quantity(test, "target_bytes_per_s", qualify_mib).text,
			 grade ?: "not graded");
		json_set_number(values, key,
				!graded		? rate
				: rate > target ? 100
						: 100 * rate / target);
		chart.series[i] = (struct plot_series){ names[i], key, grade_colour(grade) };
	}
	chart_bars(out, &chart, graded ? NULL : page_rate);
}

static void draw(FILE *out, json_object *report)
{
	json_object *rows = json_get(report, "rows"), *warnings = json_get(report, "warnings");

	page_begin(out, "traintrace qualify", json_get_text(report, "target.path"));
	page_answer(out, rows);
	page_caution(out, warnings);
	fputs("<div class=\"grid\">", out);
	for (size_t row = 0; row < QUALIFY_ROWS; row++)
		draw_row(out, report, row);
	fputs("</div>", out);
	page_figures(out, rows);
	page_warnings(out, warnings);
	page_end(out);
}

int qualify_page_write(const struct destination *page, json_object *report)
{
	struct error err;

	sheet_collect(report, qualify_summary);
	return html_write(page, report, draw, &err) ? command_fail(&err) : EXIT_DONE;
}
