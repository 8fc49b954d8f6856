/*
 * A workload's fingerprint is made from exact sizes, so in a strict copy it would confirm a guess
 * of them. An origin is made only from what such a copy shows anyway: counts, times and rough
 * totals.
 */
#include "origin.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/arith.h"
#include "blur.h"
#include "exchange/anonymize.h"
#include "workload/synth.h"

#define TOTAL_BITS 4

static void origin_set(json_object *object, const char *key, uint64_t origin)
{
	char text[NAME_DIGITS + 1];

	snprintf(text, sizeof(text), "%016" PRIx64, origin);
	json_set_text(object, key, origin ? text : NULL);
}

/* Blurring a generator again changes nothing, so its copy comes to the same number. */
static uint64_t origin_of_generator(json_object *header)
{
	AUTO_JSON json_object *blurred = json_object_new_object();
	struct error ignored;
	uint64_t origin = 0;

	if (synth_anonymize(header, blurred, blur_declared_size, &ignored))
		return 0;
	for (const char *at = json_object_to_json_string(blurred); *at; at++)
		origin = mix64(origin + (unsigned char)*at);
	return origin;
}

/* 0 where nothing but its sizes tells it from another trace. */
static uint64_t origin_of_trace(const struct analysis *analysis)
{
	json_object *header = analysis_header(analysis);
	const char *declared = json_get_text(header, "anonymized.origin");
	uint64_t bytes = 0;

	if (analysis_is_synthetic(analysis))
		return origin_of_generator(header);
	if (declared)
		return strtoull(declared, NULL, 16);
	if (json_get(header, "import.has_times") && !json_get_bool(header, "import.has_times"))
		return 0;
	for (uint32_t id = 1; id <= evidence_last_file(analysis); id++) {
		struct file_evidence file = evidence_of_file(analysis, id);

		bytes += file.role == ROLE_DATA ? file.size_bytes : 0;
	}
	return mix64(mix64(mix64(analysis_status(analysis)->events) + analysis_end_ns(analysis)) +
		     blur_round(bytes, TOTAL_BITS));
}

void origin_declare(const struct analysis *analysis, json_object *anonymized)
{
	uint64_t origin = analysis_is_synthetic(analysis) ? 0 : origin_of_trace(analysis);

	if (origin)
		origin_set(anonymized, "origin", origin);
}

/* --path changes them. A closed loop leaves out the others, such as libraries, in any case. */
static uint64_t count_replayed_files(const struct analysis *analysis, enum pace pace)
{
	uint64_t count = 0;

	for (uint32_t id = 1;
	     !analysis_is_synthetic(analysis) && id <= evidence_last_file(analysis); id++) {
		struct file_evidence file = evidence_of_file(analysis, id);

		count += file.kept && (file.read_bytes || file.written_bytes) &&
			 (pace != PACE_CLOSED || file.role == ROLE_DATA ||
			  file.role == ROLE_CHECKPOINT);
	}
	return count;
}

bool anonymize_is_strict_copy(const struct analysis *analysis)
{
	return json_get_bool(analysis_header(analysis), "anonymized.strict");
}

void anonymize_write_origin(const struct analysis *analysis, enum pace pace, json_object *result)
{
	const uint64_t choices[] = {
		count_replayed_files(analysis, pace),
		json_object_get_uint64(json_get(result, "variation.checkpoint_bytes")),
		json_object_get_uint64(json_get(result, "variation.checkpoint_every_steps")),
	};
	json_object *member = json_set_object(result, "origin");
	uint64_t origin = origin_of_trace(analysis);

	for (size_t i = 0; origin && i < COUNT_OF(choices); i++)
		origin = mix64(origin + choices[i]);
	origin_set(member, "fingerprint", origin);
	json_set_bool(member, "blurred", anonymize_is_strict_copy(analysis));
}
