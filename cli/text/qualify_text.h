/* The result of `qualify`, as text. */
#pragma once

#include "base/json.h"
#include "base/units.h"

/* A result's `tests` begin with this many rows of the published table. */
#define QUALIFY_ROWS 8
#define QUALIFY_COLUMNS 5

extern const char *const qualify_column_titles[QUALIFY_COLUMNS];

json_object *qualify_cell(json_object *report, size_t row, size_t column);
/* "buffered 128 KiB" */
struct quantity qualify_row_title(json_object *test);
/* Whether this host's cache, and not the storage, gave the test its rate. */
bool qualify_cached(json_object *test);
struct quantity qualify_mib(double bytes);

void qualify_text(json_object *report);
/* The same without its table. */
void qualify_summary(json_object *report);
