/* The cheapest change with which a replay would reach its floor. */
#pragma once

#include "../result/result.h"

/* Adds `advice` to a finished result. It only reads the target's description. */
void advice_write(const struct measurement *run, json_object *report, struct warnings *warnings);
