/* An allow-list can lack something that the analyzer needs. This keeps that from passing unseen. */
#include "agreement.h"

#include <math.h>
#include <stdio.h>

#include "base/arith.h"

#define PLAIN_SHARE 0.001
#define BLURRED_SHARE 0.02
#define KEY_BYTES 128
#define NOT_VALID_COUNT "count of reasons to distrust a replay"

/* What a replay rests on. */
static const struct agreed_figure {
	const char *key;
	bool exact;
} figures[] = {
	{ "workload.ranks", true },
	{ "workload.accelerators", true },
	{ "workload.steps", true },
	{ "workload.epochs", true },
	{ "workload.workers_per_rank", true },
	{ "workload.prefetch_batches", true },
	{ "workload.batch_size", true },
	{ "checkpoints.count", true },
	{ NOT_VALID_COUNT, true },
	{ "step_bytes.mean" },
	{ "step_compute_s.mean" },
	{ "utilization_pct" },
	{ "accelerator_busy_pct" },
};

void agreement_note(const struct analysis *analysis, json_object *findings)
{
	struct warnings not_valid = { 0 };

	analysis_write(analysis, findings);
	analysis_check_validity(analysis, &not_valid);
	json_set_count(findings, NOT_VALID_COUNT, not_valid.count);
}

static bool values_agree(json_object *original, json_object *copy, double share)
{
	double was = json_object_get_double(original), is = json_object_get_double(copy);

	return !original == !copy && fabs(is - was) <= fabs(was) * share;
}

static void warn_of(const char *key, json_object *original, json_object *copy, const char *advice,
		    struct warnings *warnings)
{
	warnings_add(
		warnings,
		"the copy's %s is %.24s where the original's is %.24s, so a replay may differ%s",
		key, json_object_to_json_string(copy), json_object_to_json_string(original),
		advice);
}

/* All but texts. Stops at the first that differs. A report is a few levels deep. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool trees_agree(const char *key, json_object *original, json_object *copy,
			struct warnings *warnings)
{
	char inner[KEY_BYTES];

	if (json_object_is_type(original, json_type_string))
		return true;
	if (json_object_is_type(original, json_type_object)) {
		json_object_object_foreach(original, name, value) {
			snprintf(inner, sizeof(inner), "%s%s%s", key, *key ? "." : "", name);
			if (!trees_agree(inner, value, json_get(copy, name), warnings))
				return false;
		}
		return true;
	}
	if (json_length(original) && json_length(original) == json_length(copy)) {
		for (size_t i = 0; i < json_length(original); i++)
			if (!trees_agree(key, json_object_array_get_idx(original, i),
					 json_object_array_get_idx(copy, i), warnings))
				return false;
		return true;
	}
	if (json_length(original) == json_length(copy) && values_agree(original, copy, PLAIN_SHARE))
		return true;
	warn_of(key, original, copy, "", warnings);
	return false;
}

bool agreement_check(json_object *original, json_object *copy, enum likeness likeness,
		     struct warnings *warnings)
{
	bool blurred = likeness == LIKENESS_BLURRED, same = true;

	for (const struct agreed_figure *figure = figures; figure < figures + COUNT_OF(figures);
	     figure++) {
		json_object *was = json_get(original, figure->key),
			    *is = json_get(copy, figure->key);

		if (values_agree(was, is,
				 figure->exact ? 0
				 : blurred     ? BLURRED_SHARE
					       : PLAIN_SHARE))
			continue;
		same = false;
		warn_of(figure->key, was, is, blurred ? "; try it with --exact" : "", warnings);
	}
	return same && (likeness != LIKENESS_WHOLE || trees_agree("", original, copy, warnings));
}
