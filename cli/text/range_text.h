/* The words for a result's range of utilization, and for what would narrow it. */
#pragma once

#include "base/json.h"

/* Each is empty where there is nothing to say. */
struct range_words {
	char ends[64];	      /* "48.0% to 61.2%", if that is wide or there is no verdict */
	char narrowing[1024]; /* a sentence, with a space before it */
};

/* Of a replay's result, or of an entry of a comparison. */
struct range_words range_words(json_object *result);
/* A row for each assumption. */
void assumptions_text(json_object *result);
/* A row, if the compute time rests on an estimated ratio between accelerators. */
void estimate_text(json_object *result, const char *label);
