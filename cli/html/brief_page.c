/* Lays out the page of `brief`. */
#include "brief_page.h"

#include <math.h>

#include "../program/sheet.h"
#include "../text/brief_text.h"
#include "../text/rate_text.h"
#include "base/arith.h"
#include "exchange/brief.h"
#include "page.h"

#define item json_object_array_get_idx
#define BAR_PITCH 18
#define BAR_MOST_PCT 62 /* which leaves room for its figure */

/* Okabe and Ito's, which those with colour blindness can tell apart. */
static const char *const colours[BRIEF_MAX_DRIVES] = { "#0072b2", "#e69f00", "#009e73", "#cc79a7",
						       "#56b4e9", "#d55e00", "#000000", "#f0e442" };

static const struct field measures[] = {
	{ "Accelerators fed", "max_accelerators" },
	{ "Read throughput", "read_bytes_per_s", rate_bytes_per_s },
	{ "Samples per second", "samples_per_s", sheet_number },
}, costs[] = {
	{ "Price each", "price_per_accelerator" },
	{ "Watts each", "watts_per_accelerator" },
};

static void draw_swatch(FILE *out, size_t drive)
{
	fprintf(out,
		"<svg width=\"11\" height=\"11\" style=\"margin-right:.4em\">"
		"<rect width=\"11\" height=\"11\" fill=\"%s\"/></svg>",
		colours[drive]);
}

/* Of the cells of a test, or of all for NULL; NAN if none has one. */
static double greatest(json_object *report, json_object *test, const char *key)
{
	json_object *cells = json_get(report, "cells");
	double most = NAN;

	for (size_t i = 0; i < json_length(cells); i++)
		if (!test || brief_in_test(item(cells, i), test))
			most = fmax(most, json_get_number(item(cells, i), key));
	return most;
}

static void draw_bars(FILE *out, json_object *report, json_object *test,
		      const struct field *measure)
{
	json_object *drives = json_get(report, "drives");
	double most =
		greatest(report, measure->print == rate_bytes_per_s ? NULL : test, measure->path);

	fprintf(out, "<td><svg class=\"chart\" width=\"100%%\" height=\"%zu\">",
		json_length(drives) * BAR_PITCH);
	for (size_t i = 0; i < json_length(drives); i++) {
		json_object *cell = brief_cell(report, test, item(drives, i));
		double value = json_get_number(cell, measure->path);
		double pct = value > 0 ? BAR_MOST_PCT * value / most : 0;

		fprintf(out, "<rect y=\"%zu\" width=\"%.1f%%\" height=\"%d\" fill=\"%s\">",
			i * BAR_PITCH + 2, pct, BAR_PITCH - 3, colours[i]);
		page_element(out, "title", "%s", json_get_text(item(drives, i), "target"));
		fprintf(out, "</rect><text x=\"%.1f%%\" dx=\"5\" y=\"%zu\">", pct,
			(i + 1) * BAR_PITCH - 4);
		if (!measure->print)
			page_text(out, cell ? brief_count_words(cell).text : "not tested");
		else if (!isnan(value))
			page_text(out, measure->print(value).text);
		fputs("</text>", out);
	}
	fputs("</svg></td>", out);
}

static void draw_test_name(FILE *out, json_object *test)
{
	fputs("\n<tr><th scope=\"row\">", out);
	page_text(out, brief_test_words(test).text);
	if (json_length(json_get(test, "differences")))
		page_element(out, "div class=\"note\"", "not like for like");
	fputs("</th>", out);
}

static void draw_chart(FILE *out, json_object *report)
{
	json_object *tests = json_get(report, "tests"), *drives = json_get(report, "drives");

	fputs("\n<div class=\"legend\" style=\"font-size:1em;margin-top:1.2em\">", out);
	for (size_t i = 0; i < json_length(drives); i++) {
		fputs("<span>", out);
		draw_swatch(out, i);
		page_text(out, json_get_text(item(drives, i), "target"));
		fputs("</span>", out);
	}
	fputs("</div><table style=\"table-layout:fixed;margin-bottom:0\"><tr>"
	      "<th style=\"width:19%\">Test</th>",
	      out);
	for (size_t j = 0; j < COUNT_OF(measures); j++)
		page_element(out, "th", "%s", measures[j].title);
	for (size_t i = 0; i < json_length(tests); i++) {
		fputs("</tr>", out);
		draw_test_name(out, item(tests, i));
		for (size_t j = 0; j < COUNT_OF(measures); j++)
			draw_bars(out, report, item(tests, i), &measures[j]);
	}
	fputs("</tr></table><p class=\"note\">Throughput and samples are those at the count. Bars "
	      "of "
	      "throughput share one scale; the others have one for each test.</p>",
	      out);
}

static void draw_limit(FILE *out, json_object *report, json_object *cell)
{
	json_object *range = json_get(cell, "utilization_range_pct");
	bool wide = json_get_number(range, "greatest") - json_get_number(range, "least") >= 0.1;

	page_element(out, "td class=\"number\"", "%s", brief_count_words(cell).text);
	page_element(out, "td class=\"number\"", "%s%s%s", range ? SHEET_PCT(range, "least") : "",
		     wide ? " to " : "", wide ? SHEET_PCT(range, "greatest") : "");
	page_element(out, "td class=\"number\"", "%s%s",
		     json_get(cell, "floor_pct") ? SHEET_NUMBER(cell, "floor_pct") : "",
		     json_get(cell, "floor_pct") ? "%" : "");
	for (size_t k = 0; k < COUNT_OF(costs); k++)
		if (!isnan(greatest(report, NULL, costs[k].path)))
			page_element(out, "td class=\"number\"", "%s",
				     brief_cost_words(cell, costs[k].path).text);
	page_element(out, "td", "%s%s",
		     json_get_bool(cell, "valid") ? "" : "Not valid: ", brief_limit_words(cell));
}

static void draw_limits(FILE *out, json_object *report)
{
	json_object *tests = json_get(report, "tests"), *drives = json_get(report, "drives");

	fputs("\n<h2>What limited each count</h2><div class=\"wide\"><table><tr><th>Test</th>"
	      "<th>Drive</th><th class=\"number\">Count</th><th class=\"number\">Utilization</th>"
	      "<th class=\"number\">Floor</th>",
	      out);
	for (size_t k = 0; k < COUNT_OF(costs); k++)
		if (!isnan(greatest(report, NULL, costs[k].path)))
			page_element(out, "th class=\"number\"", "%s", costs[k].title);
	fputs("<th>Limit</th></tr>", out);
	for (size_t i = 0; i < json_length(tests); i++)
		for (size_t j = 0, shown = 0; j < json_length(drives); j++) {
			json_object *cell = brief_cell(report, item(tests, i), item(drives, j));

			if (!cell)
				continue;
			if (shown++)
				fputs("\n<tr class=\"more\"><td></td>", out);
			else
				draw_test_name(out, item(tests, i));
			fputs("<td style=\"min-width:7em\">", out);
			draw_swatch(out, j);
			page_text(out, json_get_text(cell, "target"));
			fputs("</td>", out);
			draw_limit(out, report, cell);
			fputs("</tr>", out);
		}
	fputs("</table></div>", out);
	if (!isnan(greatest(report, NULL, costs[0].path)) ||
	    !isnan(greatest(report, NULL, costs[1].path)))
		page_element(out, "p class=\"note\"",
			     "Price and watts are the drive's, as they were given, for each "
			     "accelerator that it feeds.");
}

static void draw_method(FILE *out, json_object *rows)
{
	fputs("\n<h2>How it was tested</h2><p>The workload's reads and writes are issued as its "
	      "data loader would issue them, and each step's compute is a wait of its length. No "
	      "accelerator is used. These are not MLPerf results.</p><table>",
	      out);
	for (size_t i = 0; i < json_length(rows); i++) {
		fputs("\n<tr>", out);
		page_element(out, "th scope=\"row\"", "%s", json_get_text(item(rows, i), "label"));
		page_element(out, "td", "%s", json_get_text(item(rows, i), "text"));
		fputs("</tr>", out);
	}
	fputs("</table>", out);
}

static void draw(FILE *out, json_object *report)
{
	json_object *warnings = json_get(report, "warnings");

	page_begin(out, json_get_text(report, "title"), json_get_text(report, "date"));
	fputs("<style>header{display:flex;justify-content:space-between;gap:2em;font-size:1.15em}"
	      "header b{white-space:nowrap}</style>",
	      out);
	page_element(out, "h1", "%s", json_get_text(report, "finding"));
	page_element(out, "p class=\"lead\"", "%s", brief_lead_words(report).text);
	page_caution(out, warnings);
	draw_chart(out, report);
	draw_limits(out, report);
	draw_method(out, json_get(report, "rows"));
	page_warnings(out, warnings);
	page_end(out);
}

int brief_page_write(const struct destination *page, json_object *report)
{
	struct error err;

	sheet_collect(report, brief_method_text);
	return html_write(page, report, draw, &err) ? command_fail(&err) : EXIT_DONE;
}
