/* The pieces of a text report: labelled rows, and quantities taken from its JSON. */
#pragma once

#include "base/json.h"
#include "base/units.h"

/* Something to show of a JSON object. Lists of them end with a zeroed one. */
struct field {
	const char *title, *path;
	struct quantity (*print)(double value); /* NULL for text */
};

/* Both make their text safe for a terminal. */
void sheet_line(const char *format, ...) PRINTF_LIKE(1);
void sheet_row(const char *label, const char *format, ...) PRINTF_LIKE(2);
/* Adds what `render` would print to the report, as `rows` of {label, text}. A line has no label. */
void sheet_collect(json_object *report, void (*render)(json_object *report));

/* Each is "unknown" for null. They last until the end of the statement. */
#define SHEET_SIZE(report, path) sheet_quantity(report, path, units_size).text
#define SHEET_TIME(report, path) sheet_quantity(report, path, units_time).text
#define SHEET_COUNT(report, path) sheet_quantity(report, path, units_count).text
#define SHEET_PCT(report, path) sheet_quantity(report, path, sheet_pct).text
#define SHEET_NUMBER(report, path) sheet_quantity(report, path, sheet_number).text
/* "" or "s". */
#define SHEET_PLURAL(report, path) (json_get_number(report, path) == 1 ? "" : "s")

struct quantity sheet_quantity(json_object *report, const char *path,
			       struct quantity (*print)(double value));
struct quantity sheet_pct(double value);
struct quantity sheet_number(double value);
/* Under a layer's reads and writes: its trims and flushes; no row if it has none. */
void sheet_trims_and_flushes(const char *label, json_object *layer);
/* "mean 3 ms, median 2 ms, p99 9 ms"; no row where the distribution is null. */
void sheet_distribution(const char *label, json_object *distribution,
			struct quantity (*print)(double value));
