/* The text form of an analysis. */
#pragma once

#include "base/json.h"

void analyze_text(json_object *report);
