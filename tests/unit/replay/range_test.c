/* Ranges over what a trace leaves open, in virtual time. Times in comments are ms. */
#include "../../../cli/program/sheet.h"
#include "../../../cli/text/replay_text.h"
#include "../support/check.h"
#include "../support/script.h"
#include "base/arith.h"

/* With 40 a batch and steps of 10, each batch of lead gives 25%. */
static struct script *open_script(void)
{
	struct script *script =
		script_new((struct workload_rank){ LOADER_WORKERS, 4, 1, 2 }, 1, 121, 10 * MS);

	script_assume_lead(script, 1, 4);
	return script;
}

static void a_range_holds_every_form(void)
{
	AUTO_FREE struct script *script = open_script();
	AUTO_JSON json_object *result = NULL;
	json_object *assumption;

	script->settings.runs = 2;
	result = script_replay(script, "sim:latency=40ms");
	CHECK_KEY(result, "sustained_utilization_pct", 50);
	CHECK_KEY(result, "utilization_range_pct.least", 25);
	CHECK_KEY(result, "utilization_range_pct.greatest", 100);
	CHECK_KEY(result, "mlperf_range_pct.least", 25);
	CHECK_KEY(result, "read_ops", 121);
	CHECK_KEY(result, "runs.count", 2);
	REQUIRE(json_length(json_get(result, "assumptions")) == 1);
	assumption = json_object_array_get_idx(json_get(result, "assumptions"), 0);
	CHECK_CONTAINS(json_get_text(assumption, "quantity"), "prefetch_batches");
	CHECK_KEY(assumption, "least", 1);
	CHECK_KEY(assumption, "used", 2);
	CHECK_KEY(assumption, "greatest", 4);
	CHECK_EQUAL(script->assumptions.chosen, BOUND_USED);
}

static void a_verdict_needs_both_ends(void)
{
	static const struct {
		const char *target, *passed, *figures, *verdict;
	} cases[] = {
		{ "sim:latency=5ms", "true", "100.0%", "PASSES" },
		{ "sim:latency=15ms", "null", "100.0% (66.7% to 100.0%)", "UNDECIDED" },
		{ "sim:latency=80ms", "false", "25.0% (12.5% to 50.0%)", "BELOW" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_FREE struct script *script = open_script();
		AUTO_JSON json_object *result = script_replay(script, cases[i].target);
		const char *line;

		CHECK_CONTAINS(json_object_to_json_string(json_get(result, "passed")),
			       cases[i].passed);
		sheet_collect(result, replay_text);
		line = json_get_text(json_object_array_get_idx(json_get(result, "rows"), 0),
				     "text");
		CHECK_CONTAINS(line, cases[i].figures);
		CHECK_CONTAINS(line, cases[i].verdict);
		CHECK_CONTAINS(line, "90%");
		if (!json_get(result, "passed"))
			CHECK_CONTAINS(line, "--prefetch");
	}
}

static void a_given_prefetch_is_no_longer_assumed(void)
{
	AUTO_FREE struct script *script = open_script();
	AUTO_JSON json_object *result = script_replay_varied(
		script, (struct variation){ .prefetch = 1 }, "sim:latency=80ms");

	CHECK_KEY(result, "utilization_range_pct.least", 50);
	CHECK_KEY(result, "utilization_range_pct.greatest", 50);
	CHECK_EQUAL(json_length(json_get(result, "assumptions")), 0);
}

static void other_workers_leave_the_prefetch_open(void)
{
	/* One worker with 1 to 3 batches ahead becomes two, whose every tenth batch is slow. */
	AUTO_FREE struct script *script =
		script_new((struct workload_rank){ LOADER_WORKERS, 1, 1, 1 }, 1, 120, 10 * MS);
	AUTO_JSON json_object *result = NULL;

	script_assume_lead(script, 1, 3);
	for (int i = 5; i < 120; i += 10)
		script->steps[0][i].batch.tail_ns = 50 * MS;
	result = script_replay_varied(
		script, (struct variation){ .workers = 2, .workers_given = true }, "sim:");
	CHECK_NEAR(json_get_number(result, "utilization_range_pct.least"), 100.0 * 100 / 130, 1);
	CHECK_KEY(result, "utilization_range_pct.greatest", 100);
}

CU_TestInfo tests[] = {
	TEST(a_range_holds_every_form),
	TEST(a_verdict_needs_both_ends),
	TEST(a_given_prefetch_is_no_longer_assumed),
	TEST(other_workers_leave_the_prefetch_open),
	CU_TEST_INFO_NULL,
};
