/* A comparison, as text. */
#pragma once

#include "base/json.h"

void compare_text(json_object *report);
/* The same without its table. */
void compare_summary(json_object *report);
