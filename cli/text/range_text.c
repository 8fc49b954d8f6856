/* Puts ranges and assumptions into words. */
#include "range_text.h"

#include <string.h>

#include "../program/sheet.h"

/* A narrower range is within a replay's own error. */
#define WIDE_POINTS 2

struct range_words range_words(json_object *result)
{
	json_object *range = json_get(result, "utilization_range_pct");
	json_object *assumptions = json_get(result, "assumptions");
	double points = json_get_number(range, "greatest") - json_get_number(range, "least");
	struct range_words words = { "" };
	char remedies[sizeof(words.narrowing) - 32] = "";

	if (!(points > (json_get(result, "passed") ? WIDE_POINTS : 0)))
		return words;
	snprintf(words.ends, sizeof(words.ends), "%.20s to %.20s", SHEET_PCT(range, "least"),
		 SHEET_PCT(range, "greatest"));
	for (size_t i = 0; i < json_length(assumptions); i++) {
		const char *remedy =
			json_get_text(json_object_array_get_idx(assumptions, i), "remedy");
		size_t used = strlen(remedies);

		if (remedy && !strstr(remedies, remedy))
			snprintf(remedies + used, sizeof(remedies) - used, "%s%s", used ? "; " : "",
				 remedy);
	}
	if (*remedies)
		snprintf(words.narrowing, sizeof(words.narrowing), " To narrow the range: %s.",
			 remedies);
	return words;
}

void assumptions_text(json_object *result)
{
	json_object *assumptions = json_get(result, "assumptions");

	for (size_t i = 0; i < json_length(assumptions); i++) {
		json_object *each = json_object_array_get_idx(assumptions, i);

		sheet_row(i ? "" : "Assumed", "%s = %s; the trace only shows that it is %s to %s",
			  json_get_text(each, "quantity"), SHEET_NUMBER(each, "used"),
			  SHEET_NUMBER(each, "least"), SHEET_NUMBER(each, "greatest"));
	}
}

void estimate_text(json_object *result, const char *label)
{
	if (json_get_bool(result, "speedup_estimated"))
		sheet_row(label,
			  "the compute time on the %s is an estimate; give --step-time if you know "
			  "it",
			  json_get_text(result, "accelerator_type") ?: "accelerator");
}
