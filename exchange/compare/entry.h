/* An entry: the little of a stranger's result that a comparison uses, each part of a known type. */
#pragma once

#include "exchange/compare.h"
#include "values.h"

/* Fails if it is no result that can be compared. */
int entry_fill(json_object *entry, json_object *result, const char *file, struct error *err);
