/* The text of `needs`. */
#pragma once

#include "base/json.h"

void needs_text(json_object *report);
