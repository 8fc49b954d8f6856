/* The file that --html names. */
#pragma once

#include "../program/command.h"
#include "../program/destination.h"

/* A child parser, whose input is a struct destination: --html and --force. */
extern const struct argp html_argp;

/* For before the work: fails unless a page made from these files can be written, if one is wanted.
 */
int html_check(struct destination *page, const char *const *sources, size_t count,
	       struct error *err);
/* An older report stays until the new one is whole. */
int html_write(const struct destination *page, json_object *report,
	       void (*draw)(FILE *out, json_object *report), struct error *err);
