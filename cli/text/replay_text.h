/* A replay's result as text. */
#pragma once

#include "base/json.h"

void replay_text(json_object *result);
