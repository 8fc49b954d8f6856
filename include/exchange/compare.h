/* Reading results of replay, sweep and qualify, and setting them side by side. */
#pragma once

#include "base/json.h"

#define COMPARE_MAX_RESULTS 64
/* A job passes within this share of its time on the baseline. */
#define COMPARE_BASELINE_PCT 5

/*
 * Sums up the bytes of a result file, which may be anything, as a new entry of `results`. They
 * cost bounded time and memory. `file` names it, there and in messages.
 */
int compare_parse(json_object *results, const char *file, const void *bytes, size_t size,
		  struct error *err);
/* The same from a file; "-" is standard input. */
int compare_read(json_object *results, const char *file, struct error *err);
/* Fails unless it is a result of replay, sweep or qualify. `file` is for messages. */
int compare_check(const char *file, json_object *result, struct error *err);
/* The whole result in a file, if compare_read takes it. The caller puts it, also on failure. */
int compare_load(const char *file, json_object **result, struct error *err);
/* Judges the entries of the report's `results`. `baseline` is one of them, or NULL. */
void compare_judge(json_object *report, json_object *baseline, struct warnings *warnings);
