/* Lanes and trainers that share the job's cores, in virtual time. Times in comments are ms. */
#include "../support/check.h"
#include "../support/script.h"
#include "base/arith.h"

#define WORKERS(workers) ((struct workload_rank){ LOADER_WORKERS, workers, 1, 2 * (workers) })

/* A step is 10, and a batch is one read and so much decoding. */
static struct script *decoding(uint32_t workers, int64_t work_ns, double cores)
{
	struct script *script = script_new(WORKERS(workers), 1, 240, 10 * MS);

	EACH_STEP(script, each)
		each->batch.tail_ns = work_ns;
	for (uint64_t i = 0; i < 240; i++)
		script->steps[0][i].batch.ops[0].offset = (240 - i) * 3 * MB;
	script->shares.work = 1;
	script->workload.cpu = (struct cpu_use){ cores, 1, .loader_load = 1, .own_waits = 1 };
	return script;
}

static double sustained_pct(struct script *script, struct variation variation, const char *target)
{
	AUTO_JSON json_object *result = script_replay_varied(script, variation, target);

	return json_get_number(result, "sustained_utilization_pct");
}

static void more_workers_hide_latency_but_decode_no_faster_than_the_cores(void)
{
	static const struct {
		uint32_t workers;
		double cores, pct, within;
	} cases[] = {
		{ 0, 2, 100.0 / 9, 1e-6 },
		{ 2, 2, 25, 1e-6 },
		{ 8, 8, 100, 1e-6 },
		/* Like workers that start together wait together, and then share: 40 + 80. */
		{ 4, 2, 100.0 / 3, 0.2 },
		/* So these would give 40%, and wholly out of step the cores' 50%. */
		{ 8, 2, 45, 5 },
		{ 16, 2, 50, 0.1 },
		{ 16, 1.5, 37.5, 0.6 },
		{ 16, 0.5, 12.5, 0.1 },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_FREE struct script *script = decoding(1, 40 * MS, 64);
		struct variation variation = { .workers = cases[i].workers,
					       .workers_given = true,
					       .cores = cases[i].cores };

		CHECK_NEAR(sustained_pct(script, variation, "sim:latency=40ms"), cases[i].pct,
			   cases[i].within);
	}
}

static void a_perfect_drive_does_not_add_cores(void)
{
	AUTO_FREE struct script *script = decoding(4, 40 * MS, 2);
	AUTO_JSON json_object *perfect = script_replay(script, "sim:");
	AUTO_JSON json_object *slow = script_replay(script, "sim:latency=100ms");

	CHECK_NEAR(json_get_number(perfect, "sustained_utilization_pct"), 50, 1);
	CHECK_KEY(perfect, "stall_s.storage", 0);
	CHECK_NEAR(json_get_number(perfect, "core_wait_pct"), 50, 2);
	CU_ASSERT(json_get_number(slow, "sustained_utilization_pct") < 30);
	CHECK_NEAR(json_get_number(slow, "sustained_ceiling_pct"), 50, 2);
}

static void copies_bring_their_own_cores_unless_they_are_given_some(void)
{
	AUTO_FREE struct script *script = decoding(2, 15 * MS, 1);

	CHECK_NEAR(sustained_pct(script, (struct variation){ .ranks = 3 }, "sim:"), 66.7, 1);
	CHECK_NEAR(sustained_pct(script, (struct variation){ .ranks = 3, .cores = 2 }, "sim:"),
		   44.4, 1);
}

static void sleep_needs_no_core_and_other_threads_do(void)
{
	AUTO_FREE struct script *script = decoding(8, 40 * MS, 1);

	script->shares.work = 0.2F;
	CHECK_NEAR(sustained_pct(script, (struct variation){ 0 }, "sim:"), 100, 0.5);
	script->workload.cpu.loader_load = 2.5;
	CHECK_NEAR(sustained_pct(script, (struct variation){ 0 }, "sim:"), 50, 1.5);
}

static void a_trainer_that_spins_gets_a_fair_share_and_one_that_works_gets_its_work_done(void)
{
	AUTO_FREE struct script *script = decoding(3, 15 * MS, 1);

	/* Beside three workers, it has a quarter of each step. */
	script->workload.cpu.trainer_cores = 1;
	CHECK_NEAR(sustained_pct(script, (struct variation){ 0 }, "sim:"), 1000 / 17.5, 3);
	script->workload.cpu.trainer_cores = 0.1;
	CHECK_NEAR(sustained_pct(script, (struct variation){ 0 }, "sim:"), 1000 / 16.0, 1);
}

/* Think times of 40 are half work and half waiting, whether for the job's own threads or not. */
static void only_the_waits_that_the_job_caused_itself_go_with_more_cores(void)
{
	static const struct {
		double captured_cores, own_waits, pct;
	} cases[] = { { 1, 1, 100 }, { 4, 0, 50 } };

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_FREE struct script *script = decoding(2, 40 * MS, cases[i].captured_cores);
		struct error err;

		script->shares = (struct think_shares){ 0.5F, 0.5F };
		CHECK_OK(replay_fit_model(&script->workload, NULL, &err), &err);
		CHECK_NEAR(script->workload.cpu.own_waits, cases[i].own_waits, 0.02);
		CHECK_NEAR(sustained_pct(script, (struct variation){ 0 }, "sim:"), 50, 1);
		CHECK_NEAR(sustained_pct(script, (struct variation){ .cores = 8 }, "sim:"),
			   cases[i].pct, 2);
	}
}

static void no_run_does_more_work_than_its_cores_could(void)
{
	for (uint64_t seed = 1; seed <= 40; seed++) {
		uint64_t state = seed;
		double cores = (double)(1 + random_next(&state) % 8) / 2, work_s = 0;
		AUTO_FREE struct script *script = decoding(1 + random_next(&state) % 8, 0, cores);
		AUTO_JSON json_object *result = NULL;

		script_vary_batches(script, &state);
		for (uint64_t i = 0; i < 240; i++) {
			struct script_part *batch = &script->steps[0][i].batch;

			for (uint32_t op = 0; op < batch->count; op++) {
				batch->ops[op].think_ns = (int64_t)(random_next(&state) % (8 * MS));
				work_s += (double)batch->ops[op].think_ns / 1e9;
			}
		}
		result = script_replay(script, seed % 2 ? "sim:" : "sim:latency=2ms");
		CU_ASSERT(json_get_number(result, "duration_s") >= work_s / cores * 0.999);
		CU_ASSERT(json_get_number(result, "ceiling_pct") >=
			  json_get_number(result, "utilization_pct"));
	}
}

static void work_is_slower_after_a_sleep_that_the_job_did_not_have(void)
{
	static const struct {
		const char *target;
		int64_t captured_ns, work_ns;
		double batch_ms;
	} cases[] = {
		{ "sim:latency=5ms", 0, 20 * MS, 5 + 20 + 3 },
		{ "sim:latency=15ms", 0, 2 * MS, 15 + 2 + 2 },
		{ "sim:latency=5ms", 5 * MS, 20 * MS, 5 + 20 },
		{ "sim:latency=100us", 0, 20 * MS, 0.1 + 20 },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_FREE struct script *script = decoding(1, cases[i].work_ns, 64);

		script->workload.cpu.cold_ns = 3 * MS;
		EACH_STEP(script, each)
			each->batch.ops[0].captured_ns = cases[i].captured_ns;
		CHECK_NEAR(sustained_pct(script, (struct variation){ 0 }, cases[i].target),
			   100 * 10 / cases[i].batch_ms, 1e-3);
	}
}

/* Four workers and two threads that poll share two cores, where the workers alone give 50%. */
static void one_rank_leaves_open_what_its_copies_exchange_takes(void)
{
	AUTO_FREE struct script *script = decoding(2, 20 * MS, 2);
	AUTO_JSON json_object *tight =
		script_replay_varied(script, (struct variation){ .ranks = 2, .cores = 2 }, "sim:");
	AUTO_JSON json_object *ample =
		script_replay_varied(script, (struct variation){ .ranks = 2, .cores = 6 }, "sim:");
	AUTO_JSON json_object *alone =
		script_replay_varied(script, (struct variation){ .cores = 1 }, "sim:");

	CHECK_NEAR(json_get_number(tight, "utilization_range_pct.greatest"), 50, 0.5);
	CHECK_NEAR(json_get_number(tight, "utilization_range_pct.least"), 40, 3);
	CHECK_EQUAL(json_length(json_get(tight, "assumptions")), 1);
	CHECK_EQUAL(json_length(json_get(ample, "assumptions")), 0);
	CHECK_EQUAL(json_length(json_get(alone, "assumptions")), 0);
}

/* One batch in 20 takes 42. At a prefetch of 5, the trainer comes for the four before meanwhile. */
static void a_worker_at_work_may_keep_each_reply_waiting(void)
{
	AUTO_FREE struct script *script = decoding(1, 0, 8);
	AUTO_JSON json_object *result = NULL;

	script->shape.lead = 1;
	EACH_STEP(script, each)
		each->step.dialogue.replies = 1;
	for (int i = 10; i < 240; i += 20)
		script->steps[0][i].batch.tail_ns = 42 * MS;
	result = script_replay_varied(script, (struct variation){ .prefetch = 5 }, "sim:");
	/* It does at 10 and 25, and waits 5; at 40, less than that is left. */
	CHECK_NEAR(json_get_number(result, "mlperf_range_pct.least"),
		   100 * 2390.0 / (2390 + 12 * 10), 1e-3);
	CHECK_KEY(result, "mlperf_range_pct.greatest", 100);
}

CU_TestInfo tests[] = {
	TEST(work_is_slower_after_a_sleep_that_the_job_did_not_have),
	TEST(more_workers_hide_latency_but_decode_no_faster_than_the_cores),
	TEST(a_perfect_drive_does_not_add_cores),
	TEST(copies_bring_their_own_cores_unless_they_are_given_some),
	TEST(sleep_needs_no_core_and_other_threads_do),
	TEST(a_trainer_that_spins_gets_a_fair_share_and_one_that_works_gets_its_work_done),
	TEST(only_the_waits_that_the_job_caused_itself_go_with_more_cores),
	TEST(no_run_does_more_work_than_its_cores_could),
	TEST(one_rank_leaves_open_what_its_copies_exchange_takes),
	TEST(a_worker_at_work_may_keep_each_reply_waiting),
	CU_TEST_INFO_NULL,
};
