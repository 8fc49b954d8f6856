/* A sweep's result as text. */
#pragma once

#include "base/json.h"

void sweep_text(json_object *report);
