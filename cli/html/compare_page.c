/* Lays out the page of `compare`: a bar for each result, in a chart for each figure. */
#include "compare_page.h"

#include "../program/sheet.h"
#include "../text/compare_table.h"
#include "../text/compare_text.h"
#include "base/arith.h"
#include "chart.h"
#include "exchange/compare.h"
#include "page.h"

static const struct charted_figure {
	struct field field;
	const char *quantity;
	enum measure measure;
} figures[] = {
	{ { "Accelerators", "accelerators", units_count }, "Count", MEASURE_COUNT },
	{ { "Utilization", "utilization_pct", sheet_pct }, "Per cent", MEASURE_NUMBER },
	{ { "Read throughput", "read_bytes_per_s", page_rate }, "Rate", MEASURE_BYTES_PER_S },
	{ { "Write throughput", "write_bytes_per_s", page_rate }, "Rate", MEASURE_BYTES_PER_S },
	{ { "Samples per second", "samples_per_s", sheet_number }, "Samples/s", MEASURE_NUMBER },
	{ { "Mean read latency", "mean_read_latency_s", units_time }, "Time", MEASURE_SECONDS },
	{ { "A checkpoint's time", "checkpoint_s", units_time }, "Time", MEASURE_SECONDS },
};

static void draw_figure(FILE *out, json_object *results, const struct charted_figure *figure)
{
	AUTO_JSON json_object *values = json_object_new_object();
	const struct chart chart = { figure->field.title,
				     figure->measure == MEASURE_SECONDS
					     ? "shorter is better, at the same count"
					     : NULL,
				     figure->quantity, figure->measure, values };
	size_t count = min(json_length(results), (size_t)COMPARE_MAX_RESULTS);
	struct plot_series bars[COMPARE_MAX_RESULTS];
	struct {
		char name[128], key[24];
	} texts[COMPARE_MAX_RESULTS];

	for (size_t i = 0; i < count; i++) {
		json_object *entry = json_object_array_get_idx(results, i);
		bool valid = json_get_bool(entry, "valid");
		bool bound =
			figure->measure == MEASURE_COUNT && json_get_bool(entry, "lower_bound");

		snprintf(texts[i].key, sizeof(texts[i].key), "%zu", i);
		snprintf(texts[i].name, sizeof(texts[i].name), "%s%s", json_get_text(entry, "name"),
			 !valid	 ? " (not valid)"
			 : bound ? ", at least"
				 : "");
		json_set_number(values, texts[i].key, json_get_number(entry, figure->field.path));
		bars[i] =
			(struct plot_series){ texts[i].name, texts[i].key,
					      !valid				    ? COLOUR_RED
					      : json_get_number(entry, "rank") == 1 ? COLOUR_DARK
										    : COLOUR_BLUE };
	}
	chart_bars_of(out, &chart, bars, count, figure->field.print);
}

static void draw(FILE *out, json_object *report)
{
	json_object *rows = json_get(report, "rows"), *warnings = json_get(report, "warnings");
	json_object *results = json_get(report, "results");
	struct field columns[COMPARE_MAX_COLUMNS];
	char subject[32];

	snprintf(subject, sizeof(subject), "%zu result%s", json_length(results),
		 json_length(results) == 1 ? "" : "s");
	page_begin(out, "traintrace compare", subject);
	page_answer(out, rows);
	page_caution(out, warnings);
	compare_table_make(report, columns);
	page_table(out, "Side by side", results, columns);
	/* A long name must not widen the page. */
	fputs("<div class=\"grid clip\">", out);
	for (size_t i = 0; i < COUNT_OF(figures); i++)
		draw_figure(out, results, &figures[i]);
	fputs("</div>", out);
	page_figures(out, rows);
	page_warnings(out, warnings);
	page_end(out);
}

int compare_page_write(const struct destination *page, json_object *report)
{
	struct error err;

	sheet_collect(report, compare_summary);
	return html_write(page, report, draw, &err) ? command_fail(&err) : EXIT_DONE;
}
