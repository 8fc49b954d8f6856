/* The parts of a replay's text that only synthetic workloads have. */
#pragma once

#include "base/json.h"

/* Prints the answer and gives true, if the workload is checkpoints alone. */
bool lone_checkpoints_text(json_object *result);
/* The official rules that were met, and those that were not. */
void rules_text(json_object *result);
