/* The conditions of a run: all but the drive that changes its figures. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* Copies them from a run of a stranger's result of this kind. */
void conditions_take(json_object *conditions, json_object *run, const char *kind);
/* Whether two entries were given the same work, so that their scores can be set in order. */
bool conditions_comparable(json_object *a, json_object *b);
/* Adds the report's `differences`. False if one of them is more than a note. */
bool conditions_write_differences(json_object *report, struct warnings *warnings);
