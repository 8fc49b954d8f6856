/* The result of `sweep` as a page. */
#pragma once

#include "../options/trace_input.h"
#include "file.h"

/* For after the result is printed. Returns the exit status. */
int sweep_page_write(const struct destination *page, const struct trace_input *input,
		     json_object *report);
