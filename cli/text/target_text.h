/* The rows of a text report that say what the target is. */
#pragma once

#include "base/json.h"

/* Below this share of a drive, its own cache and mapping tables may hold much of a data set. */
#define TARGET_TINY_PCT 1

/* What a report's first line adds: nothing, unless its target was a model. */
const char *simulated_words(json_object *report);
/* Lines for under an answer: what ran on what, and a data set that may flatter the drive. */
void tested_text(json_object *result);
/* From the report's `target` and `raw`. */
void target_text(json_object *report);
