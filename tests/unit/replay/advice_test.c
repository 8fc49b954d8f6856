/* Which change a replay advises, in virtual time. A step is 10 ms, and its batch 1 MB. */
#include <math.h>

#include "../../../replay/advice/fit.h"
#include "../../../replay/measure.h"
#include "../support/check.h"
#include "../support/script.h"
#include "base/arith.h"

#define STEPS 240
#define WORKERS(workers, lead) ((struct workload_rank){ LOADER_WORKERS, workers, 1, lead })

static struct script *job(struct workload_rank shape, int64_t work_ns, double cores)
{
	struct script *script = script_new(shape, 1, STEPS, 10 * MS);

	for (uint64_t i = 0; i < STEPS; i++) {
		script->steps[0][i].batch.tail_ns = work_ns;
		script->steps[0][i].batch.ops[0].offset = (STEPS - i) * 3 * MB;
	}
	script->shares.work = 1;
	script->workload.cpu = (struct cpu_use){ cores, 1, .loader_load = 1, .own_waits = 1 };
	return script;
}

static json_object *advised(struct script *script, struct variation variation, const char *target)
{
	struct basis basis = { &script->workload, variation };
	json_object *result;

	script->settings.basis = &basis;
	result = script_replay_varied(script, variation, target);
	script->settings.basis = NULL;
	return result;
}

static void check_change(json_object *result, const char *change)
{
	CHECK_CONTAINS(json_get_text(result, "advice.change") ?: "null", change);
}

static void a_job_that_passes_needs_nothing(void)
{
	AUTO_FREE struct script *script = job(WORKERS(2, 4), 0, 8);
	AUTO_JSON json_object *result = advised(script, (struct variation){ 0 }, "sim");
	AUTO_JSON json_object *unasked = script_replay(script, "sim:bandwidth=1MB/s");

	check_change(result, "none");
	CU_ASSERT(!json_get(result, "advice.trial") && !json_get(unasked, "advice"));
}

static void a_slow_batch_now_and_then_needs_prefetch(void)
{
	AUTO_FREE struct script *script = job(WORKERS(1, 1), 0, 8);
	AUTO_JSON json_object *result = NULL;

	/* Of 65 ms, a prefetch of N hides 10 N, and 12 steps may lose 13. */
	for (int i = 6; i < STEPS; i += 12)
		script->steps[0][i].batch.tail_ns = 65 * MS;
	result = advised(script, (struct variation){ 0 }, "sim");
	check_change(result, "prefetch");
	CHECK_KEY(result, "advice.prefetch", 6);
	CU_ASSERT(!json_get(result, "advice.workers"));
}

static void latency_needs_workers(void)
{
	AUTO_FREE struct script *script = job(WORKERS(2, 4), 0, 8);
	AUTO_JSON json_object *result =
		advised(script, (struct variation){ 0 }, "sim:latency=50ms");

	check_change(result, "workers");
	CHECK_KEY(result, "advice.workers", 5);
	CHECK_NEAR(json_get_number(result, "advice.utilization_pct"), 100, 1);
	CU_ASSERT(!json_get(result, "advice.prefetch") && !json_get(result, "advice.cores"));
}

static void decoding_needs_cores_and_the_workers_to_use_them(void)
{
	for (uint32_t workers = 2; workers <= 8; workers += 6) {
		AUTO_FREE struct script *script = job(WORKERS(workers, 2 * workers), 48 * MS, 2);
		AUTO_JSON json_object *result = advised(script, (struct variation){ 0 }, "sim");

		check_change(result, "cores");
		CHECK_KEY(result, "advice.cores", 5);
		CHECK_EQUAL(fmax(json_get_number(result, "advice.workers"), 0),
			    workers < 5 ? 5 : 0);
	}
}

static void bandwidth_needs_a_drive_for_any_count(void)
{
	for (uint32_t ranks = 1; ranks <= 1000; ranks *= 1000) {
		AUTO_FREE struct script *script = job(WORKERS(2, 4), 0, 8);
		AUTO_JSON json_object *result =
			advised(script, (struct variation){ .ranks = ranks },
				ranks > 1 ? "sim:bandwidth=45GB/s" : "sim:bandwidth=45MB/s");

		check_change(result, "drive");
		CHECK_NEAR(json_get_number(result, "advice.drive_speedup"), 2.06, 0.08);
		CHECK_NEAR(json_get_number(result, "advice.trial.bandwidth_bytes_per_s"),
			   45e6 * ranks, 1e3 * ranks);
		CU_ASSERT(json_get_number(result, "advice.trial.ranks") <= ceil(ranks / 4.0));
	}
}

static void two_limits_get_two_changes(void)
{
	AUTO_FREE struct script *script = job(WORKERS(1, 2), 30 * MS, 8);
	AUTO_JSON json_object *result =
		advised(script, (struct variation){ 0 }, "sim:bandwidth=45MB/s");

	check_change(result, "drive");
	CHECK_NEAR(json_get_number(result, "advice.drive_speedup"), 2.06, 0.08);
	CHECK_KEY(result, "advice.workers", 4);
}

static void the_trainer_s_own_time_is_beyond_all_of_them(void)
{
	AUTO_FREE struct script *script = job(WORKERS(2, 4), 0, 8);
	AUTO_JSON json_object *result = NULL;

	EACH_STEP(script, each)
		each->step.host_ns = 10 * MS;
	result = advised(script, (struct variation){ 0 }, "sim:bandwidth=25MB/s");
	check_change(result, "unreachable");
	CHECK_NEAR(json_get_number(result, "advice.utilization_pct"), 50, 0.5);
}

/* The run is on a model, and is then said to have been on a folder that cannot be run again. */
static void fit_to(const char *text, double *latency_ms, double *mb_per_s)
{
	AUTO_FREE struct script *script = job(WORKERS(4, 8), 0, 8);
	AUTO_FREE struct measurement *run = calloc(1, sizeof(*run));
	AUTO(target_cleanup) struct target *model = NULL;
	AUTO(target_cleanup) struct target *folder = NULL;
	AUTO(trials_close) struct trials trials = { 0 };
	struct basis basis = { &script->workload };
	struct error err;
	uint64_t seed = 1;

	REQUIRE(run);
	script_vary_batches(script, &seed);
	EACH_STEP(script, each)
		each->batch.tail_ns = (int64_t)(random_next(&seed) % 10) * MS;
	script->settings.basis = &basis;
	script->settings.cache = CACHE_DIRECT;
	CHECK_OK(target_open(&model, text, &err), &err);
	CHECK_OK(target_open(&folder, check_path("."), &err), &err);
	*run = (struct measurement){ &script->workload, &script->settings, model };
	CHECK_OK(replay_measure(run, &err), &err);
	run->target = folder;
	CHECK_OK(trials_open(&trials, run, NULL, &err), &err);
	trials_size(&trials, 1e6);
	CHECK_OK(fit_drive(&trials, &err), &err);
	*latency_ms = (double)trials.drive.latency_ns / MS;
	*mb_per_s = fit_bytes_per_s(&trials) / MB;
}

static void a_fit_tells_latency_from_bandwidth(void)
{
	double latency_ms, mb_per_s;

	fit_to("sim:latency=10ms", &latency_ms, &mb_per_s);
	CHECK_NEAR(latency_ms, 10, 0.2);
	CU_ASSERT(isnan(mb_per_s));
	fit_to("sim:bandwidth=60MB/s", &latency_ms, &mb_per_s);
	CHECK_NEAR(mb_per_s, 60, 2);
	fit_to("sim:bandwidth=60MB/s,latency=3ms", &latency_ms, &mb_per_s);
	CHECK_NEAR(mb_per_s, 60, 3);
}

CU_TestInfo tests[] = {
	TEST(a_job_that_passes_needs_nothing),
	TEST(a_slow_batch_now_and_then_needs_prefetch),
	TEST(latency_needs_workers),
	TEST(decoding_needs_cores_and_the_workers_to_use_them),
	TEST(bandwidth_needs_a_drive_for_any_count),
	TEST(two_limits_get_two_changes),
	TEST(the_trainer_s_own_time_is_beyond_all_of_them),
	TEST(a_fit_tells_latency_from_bandwidth),
	CU_TEST_INFO_NULL,
};
