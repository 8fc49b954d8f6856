/* The reader of result files, against damaged and hostile ones. */
#include "exchange/compare.h"

#include <string.h>

#include "../support/check.h"
#include "base/arith.h"

#define GOLDEN_MOST_BYTES 65536

static const char *const golden[] = { SOURCE_DIR "/tests/golden/v1-replay.json",
				      SOURCE_DIR "/tests/golden/v1-sweep.json" };

static size_t golden_load(size_t index, char *bytes)
{
	AUTO_FILE FILE *in = fopen(golden[index], "re");

	REQUIRE(in);
	return fread(bytes, 1, GOLDEN_MOST_BYTES, in);
}

static int parse_alone(const char *bytes, size_t size, struct error *err)
{
	AUTO_JSON json_object *results = json_object_new_array();
	int rc = compare_parse(results, "theirs.json", bytes, size, err);

	CHECK_EQUAL(json_length(results), !rc);
	if (rc)
		CHECK_CONTAINS(err->message, "theirs.json");
	return rc;
}

static void a_result_cut_anywhere_is_refused(void)
{
	static char bytes[GOLDEN_MOST_BYTES];
	size_t size = golden_load(0, bytes);
	struct error err;

	CHECK_OK(parse_alone(bytes, size, &err), &err);
	for (size_t cut = 0; cut < size - 1; cut += 7)
		CU_ASSERT(parse_alone(bytes, cut, &err) < 0);
	CHECK_CONTAINS(err.message, "cut short");
}

static void shapes_that_cost_much_memory_are_refused(void)
{
	static const char *const fillers[] = { "{},", "0,", "[" };
	const size_t size = 3 << 20;
	AUTO_FREE char *bytes = malloc(size + 8);
	struct error err;

	REQUIRE(bytes);
	for (size_t i = 0; i < COUNT_OF(fillers); i++) {
		for (char *at = stpcpy(bytes, "{\"a\":["); at < bytes + size;)
			at = stpcpy(at, fillers[i]);
		CHECK_EQUAL(parse_alone(bytes, size, &err), -E2BIG);
	}
	CHECK_EQUAL(parse_alone(bytes, 1000, &err), -EINVAL);
}

static void damaged_results_are_read_or_refused_and_can_be_judged(void)
{
	static const char spice[] = "0123456789-e.\"{}[],: \\\xff";
	static char bytes[GOLDEN_MOST_BYTES];
	uint64_t seed = 1;
	size_t read = 0;

	for (int round = 0; round < 200; round++) {
		AUTO_JSON json_object *report = json_object_new_object();
		json_object *results = json_set_list(report, "results");
		struct warnings warnings = { 0 };
		struct error err;

		for (int i = 0; i < 4; i++) {
			size_t size = golden_load(round % 2, bytes);

			REQUIRE(size);
			bytes[random_next(&seed) % size] =
				spice[random_next(&seed) % sizeof(spice)];
			read += !compare_parse(results, "theirs.json", bytes, size, &err);
		}
		compare_judge(report, json_object_array_get_idx(results, 0), &warnings);
		CU_ASSERT(json_length(json_get(report, "best")) <= json_length(results));
	}
	CU_ASSERT(read > 100 && read < 800);
}

CU_TestInfo tests[] = {
	TEST(a_result_cut_anywhere_is_refused),
	TEST(shapes_that_cost_much_memory_are_refused),
	TEST(damaged_results_are_read_or_refused_and_can_be_judged),
	CU_TEST_INFO_NULL,
};
