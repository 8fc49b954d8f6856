/* Prints the rows of text reports. */
#include "sheet.h"

#include <math.h>
#include <stdarg.h>

#include "base/text.h"

/* Stands in for standard output, for as long as sheet_collect runs. */
static json_object *collected;

__attribute__((format(printf, 2, 0))) static void sheet_print(const char *label, const char *format,
							      va_list args)
{
	char text[8192];

	vsnprintf(text, sizeof(text), format, args);
	if (collected) {
		json_object *row = json_set_object(collected, NULL);

		json_set_text(row, "label", label);
		json_set_text(row, "text", text);
		return;
	}
	if (label)
		printf("  %-15s ", label);
	text_print(stdout, text);
	putchar('\n');
}

void sheet_collect(json_object *report, void (*render)(json_object *report))
{
	collected = json_set_list(report, "rows");
	if (collected)
		render(report);
	collected = NULL;
}

void sheet_line(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	sheet_print(NULL, format, args);
	va_end(args);
}

void sheet_row(const char *label, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	sheet_print(label, format, args);
	va_end(args);
}

struct quantity sheet_quantity(json_object *report, const char *path,
			       struct quantity (*print)(double value))
{
	double value = json_get_number(report, path);

	return isnan(value) ? (struct quantity){ "unknown" } : print(value);
}

struct quantity sheet_pct(double value)
{
	struct quantity quantity;

	snprintf(quantity.text, sizeof(quantity.text), "%.1f%%", value);
	return quantity;
}

struct quantity sheet_number(double value)
{
	struct quantity quantity;

	if (value >= 1000)
		return units_count(value);
	snprintf(quantity.text, sizeof(quantity.text), value > 0 && value < 0.001 ? "%.4f" : "%.3g",
		 value);
	return quantity;
}

void sheet_distribution(const char *label, json_object *distribution,
			struct quantity (*print)(double value))
{
	if (distribution)
		sheet_row(label, "mean %s, median %s, p99 %s",
			  sheet_quantity(distribution, "mean", print).text,
			  sheet_quantity(distribution, "p50", print).text,
			  sheet_quantity(distribution, "p99", print).text);
}

void sheet_trims_and_flushes(const char *label, json_object *layer)
{
	double flushes = json_get_number(layer, "flush_ops");

	if (json_get_number(layer, "trim_ops") > 0)
		sheet_row(label, "%s in %s trim%s, %s flush%s", SHEET_SIZE(layer, "trim_bytes"),
			  SHEET_COUNT(layer, "trim_ops"), SHEET_PLURAL(layer, "trim_ops"),
			  SHEET_COUNT(layer, "flush_ops"), flushes == 1 ? "" : "es");
	else if (flushes > 0)
		sheet_row(label, "%s flush%s", SHEET_COUNT(layer, "flush_ops"),
			  flushes == 1 ? "" : "es");
}
