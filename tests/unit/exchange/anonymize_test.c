/* The allow-list of events, and the check that a copy is analyzed as its original. */
#include "../../../exchange/anonymize/agreement.h"
#include "../../../exchange/anonymize/allowed.h"
#include "../support/check.h"
#include "exchange/anonymize.h"

static void unlisted_kinds_fields_and_flags_are_left_out(void)
{
	struct event event = { 1, 2, 3, 4, 5, 6, 7, EVENT_CLOSE, UINT16_MAX }, copy;

	CU_ASSERT(allowed_event(&event, &copy));
	CU_ASSERT(copy.start_ns == 1 && copy.duration_ns == 2 && copy.object == 7);
	CU_ASSERT(!copy.offset && !copy.length && !copy.result && !copy.flags);
	event.kind = EVENT_KINDS - 1;
	CU_ASSERT(!allowed_event(&event, &copy));
}

static void every_mark_keeps_its_meaning(void)
{
	for (int mark = MARK_STEP_BEGIN; mark <= MARK_EVALUATION; mark++) {
		struct event event = { .kind = EVENT_MARK, .flags = (uint16_t)mark }, copy;

		CU_ASSERT(allowed_event(&event, &copy) && copy.flags == mark);
	}
}

/* The warning, or an empty text where they agree. */
static const char *difference(const char *original, const char *copy, enum likeness likeness)
{
	static struct warnings warnings;
	AUTO_JSON json_object *was = json_tokener_parse(original);
	AUTO_JSON json_object *is = json_tokener_parse(copy);
	bool same;

	REQUIRE(was && is);
	warnings = (struct warnings){ 0 };
	same = agreement_check(was, is, likeness, &warnings);
	CU_ASSERT(same == !warnings.count);
	return warnings.text[0];
}

static void a_whole_copy_may_differ_in_texts_alone(void)
{
	const char *original = "{'drives': [{'name': 'sda', 'ops': 9}], 'complete': true}";

	CU_ASSERT(!*difference(original, "{'drives': [{'name': null, 'ops': 9}], 'complete': true}",
			       LIKENESS_WHOLE));
	CHECK_CONTAINS(difference(original, "{'drives': [{'ops': 8}]}", LIKENESS_WHOLE),
		       "drives.ops is 8 where the original's is 9");
	CHECK_CONTAINS(difference(original, "{'drives': []}", LIKENESS_WHOLE), "drives is");
	CHECK_CONTAINS(
		difference(original, "{'drives': [{'ops': 9}], 'complete': false}", LIKENESS_WHOLE),
		"complete is false");
	CU_ASSERT(!*difference(original, "{'drives': []}", LIKENESS_PART));
}

static void a_blurred_copy_keeps_its_counts_and_nearly_its_sizes(void)
{
	const char *bytes = "{'step_bytes': {'mean': 1000}}";
	const char *near = "{'step_bytes': {'mean': 1015}}";

	CU_ASSERT(!*difference(bytes, near, LIKENESS_BLURRED));
	CHECK_CONTAINS(difference(bytes, near, LIKENESS_PART), "step_bytes.mean");
	CHECK_CONTAINS(difference(bytes, "{'step_bytes': {'mean': 1030}}", LIKENESS_BLURRED),
		       "with --exact");
	CHECK_CONTAINS(difference("{'workload': {'steps': 900}}", "{'workload': {'steps': 901}}",
				  LIKENESS_BLURRED),
		       "workload.steps");
	CHECK_CONTAINS(difference(bytes, "{}", LIKENESS_BLURRED), "is null");
}

static void sentences_lose_their_paths_and_hosts(void)
{
	AUTO_JSON json_object *result = json_tokener_parse(
		"{'hosts': [{'host': 0, 'name': 'gpu7'}], 'target': {'kind': 'folder', 'path': "
		"'/mnt/our data'}, 'error': 'cannot read /mnt/our data/x/1: Input/output error'}");
	static struct warnings warnings;

	warnings_add(&warnings, "host 0 (gpu7): job.ttr is cut; see /home/me and /sys/block");
	anonymize_withhold("job.ttr", result, &warnings);
	CHECK_CONTAINS(json_get_text(result, "error"), "read (withheld): Input/output error");
	CHECK_CONTAINS(warnings.text[0],
		       "host 0 ((withheld)): (withheld) is cut; see (withheld) and /sys/block");
}

CU_TestInfo tests[] = {
	TEST(sentences_lose_their_paths_and_hosts),
	TEST(unlisted_kinds_fields_and_flags_are_left_out),
	TEST(every_mark_keeps_its_meaning),
	TEST(a_whole_copy_may_differ_in_texts_alone),
	TEST(a_blurred_copy_keeps_its_counts_and_nearly_its_sizes),
	CU_TEST_INFO_NULL,
};
