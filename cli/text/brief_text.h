/* A brief in words, which its text and its page share. */
#pragma once

#include "base/json.h"
#include "phrase.h"

/* "unet3d, H100", of a test or a cell. */
struct phrase brief_test_words(json_object *test);
/* "12", "12 to 14", "12 or more" or "no count". */
struct phrase brief_count_words(json_object *cell);
const char *brief_limit_words(json_object *cell);
/* Of `price_per_accelerator` or `watts_per_accelerator`; empty where there is none. */
struct phrase brief_cost_words(json_object *cell, const char *key);
/* What a count means. */
struct phrase brief_lead_words(json_object *report);
/* The rows that say how it was tested. */
void brief_method_text(json_object *report);
void brief_text(json_object *report);
void brief_dry_run_text(json_object *report);
