/* The report of `analyze` as a page. */
#pragma once

#include "../options/trace_input.h"
#include "file.h"

/*
 * For after the report is printed. It gains the charts, the trace's name and the rows that
 * `render` prints, and the page is drawn from it alone. Returns the exit status.
 */
int analysis_page_write(const struct destination *page, const struct trace_input *input,
			json_object *report, void (*render)(json_object *report));
