#pragma once

#include "base/json.h"

/* The last line of a replay's report; none where it has no advice. */
void advice_text(json_object *result);
