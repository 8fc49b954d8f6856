/* The checks that a replay's books balance, in virtual time. Times in comments are ms. */
#include <string.h>

#include "../support/check.h"
#include "../support/script.h"
#include "base/arith.h"

#define WORKERS(workers, lead) ((struct workload_rank){ LOADER_WORKERS, workers, 1, lead })

static bool has_code(json_object *result, const char *code)
{
	return strstr(json_object_to_json_string(json_get(result, "not_valid_codes")), code);
}

/* 100 steps of 10 and 100 MB in all. The first batch also reads those of the last `buffered`. */
static struct script *buffer_script(struct workload_rank shape, uint32_t buffered)
{
	struct script *script = script_new(shape, 1, 100, 10 * MS);

	script->steps[0][0].batch.ops[0] = script_read((1 + buffered) * MB, 0);
	for (uint32_t i = 100 - buffered; i < 100; i++)
		script->steps[0][i].batch.count = 0;
	return script;
}

static void a_buffer_lowers_the_low_end_to_what_the_drive_can_feed(void)
{
	for (uint32_t buffered = 20; buffered < 100; buffered += 19) {
		AUTO_FREE struct script *script = buffer_script(WORKERS(1, 2), buffered);
		AUTO_JSON json_object *result = script_replay(script, "sim:bandwidth=50MB/s");

		CU_ASSERT(json_get_number(result, "utilization_pct") > 55);
		CHECK_NEAR(json_get_number(result, "sustained_utilization_pct"), 50, 1);
		CHECK_NEAR(json_get_number(result, "utilization_range_pct.least"), 50, 1);
		CHECK_EQUAL(json_length(json_get(result, "assumptions")), 1);
		CHECK_EQUAL(has_code(result, "untimed_reads"), buffered > 50);
		CHECK_NEAR(json_get_number(result, "samples_per_s"), 200, 4);
	}
}

/* As from a window that begins just after a shard was read: the next is read for step 50. */
static void a_run_that_ends_before_the_reading_does_not_pass(void)
{
	for (uint64_t first_bytes = 0; first_bytes <= MB; first_bytes += MB) {
		AUTO_FREE struct script *script = script_new(WORKERS(1, 2), 1, 100, 10 * MS);
		AUTO_JSON json_object *result = NULL;

		for (uint32_t i = 0; i < 100; i++)
			script->steps[0][i].batch.count = i == 50 || (i == 5 && first_bytes);
		script->steps[0][50].batch.ops[0] = script_read(100 * MB - first_bytes, 0);
		script->workload.step_bytes = MB;
		result = script_replay_varied(script, (struct variation){ .steps = 40 },
					      "sim:bandwidth=40MB/s");
		CU_ASSERT(has_code(result, "untimed_reads"));
	}
}

static void a_buffer_changes_nothing_on_a_drive_that_would_keep_up(void)
{
	AUTO_FREE struct script *script = buffer_script(WORKERS(1, 2), 99);
	AUTO_JSON json_object *result = script_replay(script, "sim:bandwidth=200MB/s");

	CHECK_KEY(result, "utilization_range_pct.least", 100);
	CU_ASSERT(json_get_bool(result, "passed"));
}

static void a_trainer_that_reads_for_itself_would_wait_for_all_of_it(void)
{
	AUTO_FREE struct script *script =
		buffer_script((struct workload_rank){ LOADER_TRAINER, 1, 1 }, 99);
	AUTO_JSON json_object *result = script_replay(script, "sim:bandwidth=200MB/s");

	CHECK_KEY(result, "utilization_range_pct.least", 100.0 * 10 / 15);
	CU_ASSERT(has_code(result, "untimed_reads"));
}

static void an_epoch_within_the_prefetch_is_not_judged_by_mlperfs_formula(void)
{
	for (int metric = 0; metric < METRICS; metric++) {
		AUTO_FREE struct script *script = script_new(WORKERS(8, 8), 1, 8, 10 * MS);
		AUTO_JSON json_object *result = NULL;

		script->settings.metric = metric;
		result = script_replay(script, "sim:latency=160ms");
		CHECK_KEY(result, "utilization_pct", 100);
		CHECK_KEY(result, "utilization_range_pct.least", 50);
		CHECK_KEY(result, "samples_per_s", 200);
		CHECK_EQUAL(has_code(result, "untimed_reads"), metric == METRIC_MLPERF);
	}
}

/* Within the 3 points that change nothing, and one more for the estimate of its rate. */
static void no_short_run_passes_for_more_than_the_drive_can_give(void)
{
	for (uint64_t round = 0, seed = 1; round < 300; round++) {
		uint32_t workers = 1 + random_next(&seed) % 6;
		AUTO_FREE struct script *script =
			script_new(WORKERS(workers, 2 * workers), 1 + round % SCRIPT_RANKS,
				   3 + random_next(&seed) % 30, 10 * MS);
		AUTO_JSON json_object *result = NULL;
		double fed_pct;

		script->settings.metric = round % METRICS;
		script_vary_batches(script, &seed);
		result = script_replay(script, "sim:bandwidth=80MB/s");
		fed_pct = 100 * 80e6 * 0.01 * json_get_number(result, "steps") /
			  json_get_number(result, "requested_read_bytes");
		CHECK_NEAR(fmax(json_get_number(result, "utilization_range_pct.least"), fed_pct),
			   fed_pct, 4);
	}
}

static void like_batches_that_share_no_bandwidth_have_no_range(void)
{
	for (uint64_t round = 0, seed = 1; round < 200; round++) {
		uint32_t workers = 1 + random_next(&seed) % 8;
		AUTO_FREE struct script *script =
			script_new(WORKERS(workers, 2 * workers), 1 + round % SCRIPT_RANKS,
				   3 + random_next(&seed) % 60, 10 * MS);
		AUTO_JSON json_object *result = NULL;

		EACH_STEP(script, each) {
			each->batch.ops[0].think_ns = (int64_t)(mix64(round) % (30 * MS));
			each->step.checkpoint = random_next(&seed) % 16 == 0;
		}
		result = script_replay(script, "sim:latency=29ms");
		CHECK_EQUAL(json_get_number(result, "utilization_range_pct.least"),
			    json_get_number(result, "sustained_utilization_pct"));
		CU_ASSERT(json_get_bool(result, "valid"));
	}
}

static void reads_that_are_left_out_matter_where_they_could_cost(void)
{
	static const struct {
		const char *target;
		double share;
		bool valid;
	} cases[] = {
		{ "sim:bandwidth=400MB/s", 1, true },
		/* The workers have time to spare, and the drive has none. */
		{ "sim:bandwidth=125MB/s", 0.5, false },
		{ "sim:bandwidth=125MB/s", 0.2, true },
		{ "sim:bandwidth=50MB/s", 0.1, false },
		{ "sim:bandwidth=50MB/s", 0.05, true },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_FREE struct script *script = script_new(WORKERS(4, 8), 1, 250, 10 * MS);
		AUTO_JSON json_object *result = NULL;

		script->workload.unreplayed_share = cases[i].share;
		result = script_replay(script, cases[i].target);
		CHECK_EQUAL(has_code(result, "unreplayed_reads"), !cases[i].valid);
	}
}

static void the_model_is_a_replay_on_the_captured_drive(void)
{
	for (uint64_t round = 0, seed = 1; round < 100; round++) {
		AUTO_FREE struct script *script =
			script_new(WORKERS(2, 3), 1 + round % SCRIPT_RANKS, 30, 10 * MS);
		AUTO_JSON json_object *result = NULL;
		struct warnings not_valid = { 0 };
		struct replay_model model;
		struct error err;

		EACH_STEP(script, each) {
			each->batch.count = random_next(&seed) % SCRIPT_OPS;
			each->step.checkpoint = random_next(&seed) % 16 == 0;
			for (uint32_t i = 0; i < each->batch.count; i++) {
				each->batch.ops[i] =
					script_read(MB, (int64_t)(random_next(&seed) % (4 * MS)));
				each->batch.ops[i].overlap = random_next(&seed) % 3;
				each->batch.ops[i].captured_ns = 7 * MS;
			}
		}
		script->steps[0][15].step.starts_epoch = true;
		result = script_replay(script, "sim:latency=7ms");
		script->workload.captured_pct = json_get_number(result, "utilization_pct");
		CHECK_OK(replay_check_model(&script->workload, &model, &not_valid, &err), &err);
		CHECK_NEAR(model.pct, script->workload.captured_pct, 1e-6);
		CHECK_EQUAL(not_valid.count, 0);
	}
}

static void a_model_must_come_near_the_job_in_some_form(void)
{
	/* Its forms give 25%, 50% and 75%. */
	for (int pct = 15; pct <= 85; pct += 10) {
		AUTO_FREE struct script *script = script_new(WORKERS(4, 2), 1, 241, 10 * MS);
		struct warnings not_valid = { 0 };
		struct replay_model model;
		struct error err;

		script_assume_lead(script, 1, 3);
		script->workload.captured_pct = pct;
		EACH_STEP(script, each)
			each->batch.ops[0].captured_ns = 40 * MS;
		CHECK_OK(replay_check_model(&script->workload, &model, &not_valid, &err), &err);
		CHECK_NEAR(model.pct, 50, 0.5);
		CHECK_EQUAL(not_valid.count, pct < 25 || pct > 75);
		CU_ASSERT(!not_valid.count || !strcmp(not_valid.code[0], "model_mismatch"));
	}
}

CU_TestInfo tests[] = {
	TEST(a_buffer_lowers_the_low_end_to_what_the_drive_can_feed),
	TEST(a_run_that_ends_before_the_reading_does_not_pass),
	TEST(a_buffer_changes_nothing_on_a_drive_that_would_keep_up),
	TEST(a_trainer_that_reads_for_itself_would_wait_for_all_of_it),
	TEST(an_epoch_within_the_prefetch_is_not_judged_by_mlperfs_formula),
	TEST(no_short_run_passes_for_more_than_the_drive_can_give),
	TEST(like_batches_that_share_no_bandwidth_have_no_range),
	TEST(reads_that_are_left_out_matter_where_they_could_cost),
	TEST(the_model_is_a_replay_on_the_captured_drive),
	TEST(a_model_must_come_near_the_job_in_some_form),
	CU_TEST_INFO_NULL,
};
