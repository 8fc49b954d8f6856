/* DLIO's summary.json as a result. */
#pragma once

#include "base/error.h"
#include "base/json.h"

bool dlio_is_summary(json_object *result);
/* Fills an empty `run` with the summary's figures, under the keys that a replay has for them. */
int dlio_restate(json_object *summary, json_object *run, const char *file, struct error *err);
