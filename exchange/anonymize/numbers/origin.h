/* What a trace and its anonymized copies have in common, whatever was done to their sizes. */
#pragma once

#include "analyze/analysis.h"

/* Adds `origin` to a header's `anonymized`, where the copy could not work it out again. */
void origin_declare(const struct analysis *analysis, json_object *anonymized);
