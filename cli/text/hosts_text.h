/* The rows of a replay's result that tell its hosts apart. */
#pragma once

#include "base/json.h"

void hosts_text(json_object *result);
