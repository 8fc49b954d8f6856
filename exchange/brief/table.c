/* Writes a brief's cells as CSV (RFC 4180). */
#include "../compare/entry.h"
#include "../export/csv.h"
#include "base/arith.h"
#include "exchange/brief.h"

#define TEXT_MOST_BYTES 400

static const char *const columns[] = {
	"target",
	"workload",
	"accelerator_type",
	"max_accelerators",
	"read_bytes_per_s",
	"samples_per_s",
	"limited_by",
	"lower_bound",
	"max_accelerators_at_high_end",
	"floor_pct",
	"metric",
	"price_per_accelerator",
	"watts_per_accelerator",
	"simulated",
	"date",
	"not_valid_because",
};

static void write_value(FILE *out, json_object *value)
{
	char text[TEXT_MOST_BYTES], cell[4 * TEXT_MOST_BYTES + 3];

	if (json_object_is_type(value, json_type_string)) {
		snprintf(text, sizeof(text), "%s", json_object_get_string(value));
		fwrite(cell, 1, put_cell(cell, text) - cell, out);
	} else if (value) {
		fputs(json_object_to_json_string(value), out);
	}
}

void brief_csv(FILE *out, json_object *report)
{
	json_object *cells = json_get(report, "cells");

	for (size_t i = 0; i < COUNT_OF(columns); i++)
		fprintf(out, "%s%s", columns[i], i + 1 < COUNT_OF(columns) ? "," : "\r\n");
	for (size_t row = 0; row < json_length(cells); row++)
		for (size_t i = 0; i < COUNT_OF(columns); i++) {
			write_value(out, json_get(list_item(cells, row), columns[i]));
			fputs(i + 1 < COUNT_OF(columns) ? "," : "\r\n", out);
		}
}
