/* The rows of a text report that say what the target is. */
#pragma once

#include "base/json.h"

/* From the report's `target` and `raw`. Nothing for null and sim. */
void target_text(json_object *report);
