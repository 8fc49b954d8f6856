/* The file that --html names. */
#pragma once

#include "../command.h"

#define HTML_OPTION                                                                                \
	{                                                                                          \
		"html", OPTION_HTML, "FILE", 0, "Also write the report as a page with charts", 0   \
	}

/* For argp parsers: gives the option's file, or ends the program with the reason why not. */
const char *html_option(const struct argp_state *state, const char *path);
/* Fails if the path holds something other than a report. For before the work is done. */
int html_check(const char *path, struct error *err);
/* An older report stays until the new one is whole. */
int html_write(const char *path, json_object *report, void (*draw)(FILE *out, json_object *report),
	       struct error *err);
