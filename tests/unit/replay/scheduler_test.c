/* The closed loop in virtual time, against cases worked out by hand. Times in comments are ms. */
#include "../../../replay/result/result.h"
#include "../../../replay/schedule/lane.h"
#include "../support/check.h"
#include "../support/script.h"

#define WORKERS(workers, lead) ((struct workload_rank){ LOADER_WORKERS, workers, 1, lead })

static void a_drive_that_keeps_up_gives_full_utilization(void)
{
	AUTO_FREE struct script *script = script_new(WORKERS(1, 1), 1, 10, 10 * MS);
	AUTO_JSON json_object *result = script_replay(script, "sim:latency=4ms");

	CHECK_KEY(result, "utilization_pct", 100);
	CHECK_KEY(result, "sustained_utilization_pct", 100);
	CHECK_KEY(result, "overall_utilization_pct", 100.0 * 100 / 104);
	CHECK_KEY(result, "samples_per_s", 400);
	CHECK_KEY(result, "requested_read_bytes", 10 * MB);
	CHECK_KEY(result, "read_latency_s.mean", 0.004);
	CHECK_KEY(result, "queue_depth.mean", 40.0 / 104);
	CU_ASSERT(json_get_bool(result, "passed") && json_get_bool(result, "valid"));
}

static void a_slow_drive_sets_the_pace(void)
{
	/* Batches come at 25, 50, 75...: each later step waits 15. */
	AUTO_FREE struct script *script = script_new(WORKERS(1, 2), 1, 11, 10 * MS);
	AUTO_JSON json_object *result = script_replay(script, "sim:bandwidth=40MB/s");

	CHECK_KEY(result, "utilization_pct", 40);
	CHECK_KEY(result, "sustained_utilization_pct", 40);
	CHECK_KEY(result, "ceiling_pct", 100);
	CHECK_KEY(result, "stall_s.storage", 0.150);
	CHECK_KEY(result, "stall_s.loader", 0);
	CU_ASSERT(!json_get_bool(result, "passed") && json_get_bool(result, "valid"));
}

static void a_loader_that_is_behind_does_not_hold_the_trainer_up(void)
{
	/* Of each step's 10, 2.5 are waits for the loader. Its batches come every 4, or every 25.
	 */
	AUTO_FREE struct script *script = script_new(WORKERS(1, 2), 1, 11, 10 * MS);
	AUTO_JSON json_object *fed = NULL, *starved = NULL, *given = NULL;

	EACH_STEP(script, each)
		each->step.contended_share = 0.25F;
	fed = script_replay(script, "sim:latency=4ms");
	starved = script_replay(script, "sim:bandwidth=40MB/s");
	script->settings.compute.step_ns = 10 * MS;
	given = script_replay(script, "sim:bandwidth=40MB/s");
	CHECK_KEY(fed, "utilization_pct", 100);
	CHECK_KEY(starved, "utilization_pct", 100 * 7.5 / 25);
	CHECK_KEY(starved, "mean_step_compute_s", 0.010);
	CHECK_KEY(starved, "ceiling_pct", 100);
	CHECK_KEY(given, "utilization_pct", 40);
}

static void waits_for_other_threads_overlap_a_slower_drive(void)
{
	/* A read took 1 in the job, and 20 follow it: half of work, and half of such waits. */
	static const struct {
		const char *target;
		double period_ms;
	} cases[] = { { "sim:", 20 },
		      { "sim:latency=1ms", 21 },
		      { "sim:latency=5ms", 21 },
		      { "sim:latency=15ms", 25 } };

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_FREE struct script *script = script_new(WORKERS(1, 2), 1, 11, 10 * MS);
		AUTO_JSON json_object *result = NULL;

		script->shares = (struct think_shares){ .work = 0.5F, .contended = 0.5F };
		EACH_STEP(script, each) {
			each->batch.ops[0].captured_ns = MS;
			each->batch.tail_ns = 20 * MS;
		}
		result = script_replay(script, cases[i].target);
		CHECK_KEY(result, "utilization_pct", 100 * 10 / cases[i].period_ms);
		CHECK_KEY(result, "ceiling_pct", 50);
	}
}

static void workers_overlap_latency(void)
{
	/* Two batches every 40: steps end at 50, 60, 90, 100... and the ninth at 210. */
	AUTO_FREE struct script *script = script_new(WORKERS(2, 4), 1, 9, 10 * MS);
	AUTO_JSON json_object *result = script_replay(script, "sim:latency=40ms");

	CHECK_KEY(result, "utilization_pct", 100.0 * 80 / 160);
	CHECK_KEY(result, "sustained_utilization_pct", 50);
}

static void prefetch_bounds_the_lead(void)
{
	/* The sixth batch takes 35. It is ordered 10 before it is needed, or 30 with a lead of 3.
	 */
	for (uint32_t lead = 1; lead <= 3; lead += 2) {
		AUTO_FREE struct script *script = script_new(WORKERS(1, lead), 1, 11, 10 * MS);
		AUTO_JSON json_object *result = NULL;

		script->steps[0][5].batch.tail_ns = 35 * MS;
		result = script_replay(script, "sim:");
		CHECK_KEY(result, "stall_s.loader", lead == 1 ? 0.025 : 0.005);
		CHECK_KEY(result, "utilization_pct", 100.0 * 100 / (lead == 1 ? 125 : 105));
	}
}

static void a_lead_does_not_hide_a_slow_drive(void)
{
	/* All eight batches arrive together at 160: too slowly for steps of 10, yet nobody waits.
	 */
	AUTO_FREE struct script *script = script_new(WORKERS(8, 8), 1, 8, 10 * MS);
	AUTO_JSON json_object *result = script_replay(script, "sim:latency=160ms");

	CHECK_KEY(result, "utilization_pct", 100);
	CHECK_KEY(result, "sustained_utilization_pct", 50);
	CU_ASSERT_FALSE(json_get_bool(result, "passed"));
}

static void workers_without_a_shard_feed_nothing(void)
{
	/* Two of eight workers make two batches every 40, for steps of 10. */
	AUTO_FREE struct script *script = script_new(WORKERS(8, 16), 1, 8, 10 * MS);
	AUTO_JSON json_object *result = NULL;

	EACH_STEP(script, each)
		each->step.worker %= 2;
	result = script_replay(script, "sim:latency=40ms");
	CHECK_KEY(result, "utilization_pct", 100.0 * 70 / 130);
	CHECK_KEY(result, "sustained_utilization_pct", 50);
}

static void stalls_are_split_by_cause(void)
{
	/* A batch takes 12 of thought and 8 of I/O. */
	AUTO_FREE struct script *script = script_new(WORKERS(1, 2), 1, 11, 10 * MS);
	AUTO_JSON json_object *result = NULL;

	EACH_STEP(script, each) {
		each->batch.ops[0].think_ns = 5 * MS;
		each->batch.tail_ns = 7 * MS;
	}
	result = script_replay(script, "sim:latency=8ms");
	CHECK_KEY(result, "utilization_pct", 50);
	CHECK_KEY(result, "ceiling_pct", 100.0 * 10 / 12);
	CHECK_KEY(result, "stall_s.loader", 0.020);
	CHECK_KEY(result, "stall_s.storage", 0.080);
	CHECK_KEY(result, "stall_s.replayer", 0);
}

static void an_accelerator_scales_compute_alone(void)
{
	AUTO_FREE struct script *script = script_new(WORKERS(1, 2), 1, 11, 16 * MS);
	AUTO_JSON json_object *faster = NULL, *fixed = NULL;

	EACH_STEP(script, each)
		each->step.host_ns = 2 * MS;
	script->settings.compute.speedup = 2;
	script->settings.compute.greatest_speedup = 8;
	faster = script_replay(script, "sim:");
	CHECK_KEY(faster, "utilization_pct", 80);
	CHECK_KEY(faster, "speedup_range.sustained_pct_at_least", 100.0 * 16 / 18);
	CHECK_KEY(faster, "speedup_range.sustained_pct_at_greatest", 50);

	script->settings.compute = COMPUTE_AS_CAPTURED;
	script->settings.compute.step_ns = 6 * MS;
	fixed = script_replay(script, "sim:");
	CHECK_KEY(fixed, "utilization_pct", 75);
}

static void a_trainer_that_reads_for_itself_overlaps_nothing(void)
{
	AUTO_FREE struct script *script =
		script_new((struct workload_rank){ LOADER_TRAINER, 1, 1, 0 }, 1, 6, 10 * MS);
	AUTO_JSON json_object *result = script_replay(script, "sim:latency=30ms");

	CHECK_KEY(result, "utilization_pct", 25);
	CHECK_KEY(result, "duration_s", 0.240);
}

static void shared_readers_all_feed_each_batch(void)
{
	/* Four reads of 5 each make a batch. */
	AUTO_FREE struct script *script =
		script_new((struct workload_rank){ LOADER_SHARED, 4, 4, 2 }, 1, 20, 10 * MS);
	AUTO_JSON json_object *result = NULL;

	EACH_STEP(script, each)
		each->step.parts = 4;
	result = script_replay(script, "sim:bandwidth=200MB/s");
	CHECK_KEY(result, "utilization_pct", 50);
	CHECK_KEY(result, "requested_read_bytes", 80 * MB);
}

static void a_worker_waits_for_all_its_threads(void)
{
	/* Three reads of 10 each, one after another in the drive. */
	AUTO_FREE struct script *script =
		script_new((struct workload_rank){ LOADER_WORKERS, 1, 3, 2 }, 1, 6, 15 * MS);
	AUTO_JSON json_object *result = NULL;

	EACH_STEP(script, each)
		each->step.parts = 3;
	result = script_replay(script, "sim:bandwidth=100MB/s");
	CHECK_KEY(result, "utilization_pct", 50);
	CHECK_KEY(result, "queue_depth.max", 3);
}

static void ranks_wait_for_the_slowest(void)
{
	/* One rank of two loses 20 in one step, which the other spends at the barrier. */
	AUTO_FREE struct script *script = script_new(WORKERS(1, 1), 2, 9, 10 * MS);
	AUTO_JSON json_object *result = NULL;

	script->steps[1][4].batch.tail_ns = 30 * MS;
	result = script_replay(script, "sim:");
	CHECK_KEY(result, "utilization_pct", 80);
	CHECK_KEY(result, "stall_s.loader", 0.010);
	CHECK_KEY(result, "stall_s.barrier", 0.010);
	CHECK_KEY(result, "samples_per_s", 640);
}

static void a_trainer_that_runs_ahead_hides_its_host_time(void)
{
	/* Of 6 ms, as much as is left of the step before. */
	for (int tenths = 0; tenths <= 15; tenths++) {
		AUTO_FREE struct script *script = script_new(WORKERS(1, 2), 2, 9, 10 * MS);
		AUTO_JSON json_object *result = NULL;

		script->shape.run_ahead = tenths / 10.0;
		EACH_STEP(script, each)
			each->step.host_ns = 6 * MS;
		result = script_replay(script, "sim:");
		CHECK_KEY(result, "utilization_pct", 1000.0 / (10 + max(6 - tenths, 0)));
	}
}

static void a_serial_stage_is_a_limit_of_its_own(void)
{
	AUTO_FREE struct script *script = script_new(WORKERS(4, 8), 1, 9, 10 * MS);
	AUTO_JSON json_object *result = NULL;

	EACH_STEP(script, each)
		each->step.stage_ns = 25 * MS;
	result = script_replay(script, "sim:");
	CHECK_KEY(result, "ceiling_pct", 40);
}

static void a_checkpoint_blocks_but_is_outside_the_formula(void)
{
	/* 5 for the first batch, 50 of compute, and 100 to write. */
	AUTO_FREE struct script *script = script_new(WORKERS(1, 1), 1, 5, 10 * MS);
	struct script_step *step = &script->steps[0][4];
	AUTO_JSON json_object *result = NULL;

	step->step.checkpoint = true;
	step->checkpoint = (struct script_part){ { script_read(20 * MB, 0) }, 1 };
	step->checkpoint.ops[0].kind = EVENT_WRITE;
	result = script_replay(script, "sim:bandwidth=200MB/s");
	CHECK_KEY(result, "utilization_pct", 100);
	CHECK_KEY(result, "overall_utilization_pct", 100.0 * 50 / 155);
	CHECK_KEY(result, "requested_write_bytes", 20 * MB);
}

static void a_background_checkpoint_holds_only_the_next_one(void)
{
	/* Each takes 35. The first runs from 10; the second is due at 30 and waits, or at 50. */
	for (int second = 2; second <= 4; second += 2) {
		AUTO_FREE struct script *script = script_new(WORKERS(1, 1), 1, 6, 10 * MS);
		AUTO_JSON json_object *result = NULL;

		EACH_STEP(script, each) {
			each->checkpoint = (struct script_part){ { script_read(MB, 35 * MS) }, 1 };
			each->checkpoint.ops[0].kind = EVENT_WRITE;
		}
		script->steps[0][0].step.background_checkpoint = true;
		script->steps[0][second].step.background_checkpoint = true;
		result = script_replay(script, "sim:");
		CHECK_KEY(result, "utilization_pct", 100);
		CHECK_KEY(result, "overall_utilization_pct", second == 2 ? 100.0 * 60 / 75 : 100);
		CHECK_KEY(result, "requested_write_bytes", 2 * MB);
		CHECK_KEY(result, "checkpoints.mean_background_s", 0.035);
	}
}

static void epochs_drain_and_are_averaged(void)
{
	/* With 20 a batch: 20 + 10 + 3 x 20; a pause of 7; then 20 + 4 x 40. */
	AUTO_FREE struct script *script = script_new(WORKERS(1, 2), 1, 8, 10 * MS);
	AUTO_JSON json_object *result = NULL;

	script->steps[0][4].step.starts_epoch = true;
	script->steps[0][4].step.pause_ns = 7 * MS;
	for (int i = 4; i < 8; i++)
		script->steps[0][i].step.compute_ns = 40 * MS;
	result = script_replay(script, "sim:latency=20ms");
	CHECK_KEY(result, "utilization_pct", 75);
	CHECK_KEY(result, "duration_s", 0.277);
	CHECK_KEY(result, "epochs", 2);
}

static void a_lane_keeps_as_many_in_flight_as_the_job_did(void)
{
	/* Eight reads of 10, two at a time. */
	AUTO_FREE struct script *script = script_new(WORKERS(1, 2), 1, 6, 10 * MS);
	AUTO_JSON json_object *result = NULL;

	EACH_STEP(script, each) {
		for (each->batch.count = 0; each->batch.count < 8; each->batch.count++) {
			each->batch.ops[each->batch.count] = script_read(MB, 0);
			each->batch.ops[each->batch.count].overlap = 1;
		}
	}
	result = script_replay(script, "sim:latency=10ms");
	CHECK_KEY(result, "utilization_pct", 25);
	CHECK_KEY(result, "queue_depth.max", 2);
}

static void lateness_is_forgiven_only_within_the_slack(void)
{
	AUTO_FREE struct script *script = script_new(WORKERS(1, 1), 1, 3, MS);
	struct lane lane = { 0 };
	struct error err;

	for (int64_t late_ns = MS; late_ns <= 21 * MS; late_ns += 20 * MS) {
		CHECK_OK(lane_start(&lane, &script->workload, &(struct task){ 0 }, 0, &err), &err);
		CHECK_EQUAL(lane_advance(&lane, &script->workload, 0, &err), LANE_DUE);
		lane_issued(&lane);
		CHECK_EQUAL(lane_advance(&lane, &script->workload, 0, &err), LANE_WAITS);
		lane_completed(&lane, 0, late_ns, late_ns + 3 * MS);
		CHECK_EQUAL(lane_advance(&lane, &script->workload, 0, &err), LANE_FINISHED);
		CHECK_EQUAL(lane.effort.io_ns, 3 * MS);
		CHECK_EQUAL(lane.effort.late_ns, max(late_ns - LANE_SLACK_NS, 0));
	}
}

static void the_worst_window_shows_a_slow_spell(void)
{
	/* From 1 s on, 40 batches take 25 each; the run is 3.1 s long. */
	AUTO_FREE struct script *script = script_new(WORKERS(1, 1), 1, 250, 10 * MS);
	AUTO_JSON json_object *result = NULL;

	for (int i = 100; i < 140; i++)
		script->steps[0][i].batch.tail_ns = 25 * MS;
	result = script_replay(script, "sim:");
	CHECK_NEAR(json_get_number(result, "utilization_pct"), 100.0 * 2490 / 3090, 1e-6);
	CHECK_KEY(result, "worst_window.utilization_pct", 40);
	CHECK_NEAR(json_get_number(result, "worst_window.start_s"), 1.5, 0.5);
}

static void a_duration_ends_the_run_and_leaves_it_valid(void)
{
	AUTO_FREE struct script *script = script_new(WORKERS(1, 2), 1, 200, 10 * MS);
	AUTO_JSON json_object *result = NULL;

	script->settings.duration_ns = 1010 * MS;
	result = script_replay(script, "sim:latency=25ms");
	CHECK_KEY(result, "duration_s", 1.01);
	CHECK_KEY(result, "steps", 40);
	CHECK_KEY(result, "sustained_utilization_pct", 40);
	CU_ASSERT(json_get_bool(result, "valid"));
}

static void runs_give_a_mean_and_a_spread(void)
{
	AUTO_JSON json_object *runs = json_tokener_parse(
		"[{\"utilization_pct\": 50.0, \"ops\": 10, \"d\": {\"max\": 7.0, \"mean\": 1.0}},"
		" {\"utilization_pct\": 60.0, \"ops\": 10, \"d\": {\"max\": 3.0, \"mean\": 2.0}},"
		" {\"utilization_pct\": 70.0, \"ops\": 10, \"d\": {\"max\": 5.0, \"mean\": 6.0}}]");
	AUTO_JSON json_object *report = json_object_new_object();

	result_write_mean(runs, report);
	CHECK_KEY(report, "utilization_pct", 60);
	CHECK_KEY(report, "ops", 10);
	CHECK_KEY(report, "d.max", 7);
	CHECK_KEY(report, "d.mean", 3);
	CHECK_KEY(report, "runs.utilization_pct.min", 50);
	CHECK_KEY(report, "runs.utilization_pct.stdev", 10);
}

static void the_metric_decides_the_verdict(void)
{
	AUTO_FREE struct script *script = script_new(WORKERS(8, 8), 1, 8, 10 * MS);
	AUTO_JSON json_object *result = NULL;

	script->settings.metric = METRIC_MLPERF;
	EACH_STEP(script, each)
		each->batch.tail_ns = 160 * MS;
	result = script_replay(script, "sim:");
	CHECK_KEY(result, "sustained_utilization_pct", 50);
	CU_ASSERT(json_get_bool(result, "passed"));
}

static void several_loops_do_all_the_work(void)
{
	AUTO_FREE struct script *script = script_new(WORKERS(3, 6), 3, 200, MS / 100);
	AUTO_JSON json_object *result = NULL;

	script->steps[0][100].step.starts_epoch = true;
	script->settings.loops = 4;
	result = script_replay(script, "null");
	CHECK_KEY(result, "settings.loops", 4);
	CHECK_KEY(result, "requested_read_bytes", 600 * MB);
	CHECK_KEY(result, "steps", 200);
}

static void too_few_steps_are_refused(void)
{
	AUTO_FREE struct script *script = script_new(WORKERS(1, 1), 1, 4, MS);
	struct error err;

	script->steps[0][2].step.starts_epoch = true;
	CHECK_EQUAL(replay_check(&script->workload, &err), -ENODATA);
	CHECK_CONTAINS(err.message, "num_files_train");
}

static struct script *random_script(uint64_t *seed)
{
	uint32_t workers = 1 + random_next(seed) % 5;
	struct workload_rank shape = WORKERS(workers, workers * (1 + random_next(seed) % 3));
	struct script *script;

	shape.run_ahead = random_next(seed) % 3;
	script = script_new(shape, 1 + random_next(seed) % SCRIPT_RANKS, 3 + random_next(seed) % 60,
			    0);
	EACH_STEP(script, each) {
		each->step.compute_ns = 1 + (int64_t)(random_next(seed) % (20 * MS));
		each->step.host_ns = (int64_t)(random_next(seed) % MS);
		each->step.worker = random_next(seed) % workers;
		each->step.checkpoint = random_next(seed) % 16 == 0;
		each->batch.ops[0].think_ns = (int64_t)(random_next(seed) % (30 * MS));
	}
	return script;
}

static void every_moment_is_accounted_for(void)
{
	for (uint64_t round = 0, seed = 1; round < 200; round++) {
		AUTO_FREE struct script *script = random_script(&seed);
		AUTO_JSON json_object *slow =
			script_replay(script, "sim:bandwidth=90MB/s,latency=3ms");
		AUTO_JSON json_object *perfect = script_replay(script, "sim:");
		double steps = (double)script->workload.steps;
		double compute_s = json_get_number(slow, "mean_step_compute_s") * (steps - 1);
		double stall_s = json_get_number(slow, "stall_s.storage") +
				 json_get_number(slow, "stall_s.loader") +
				 json_get_number(slow, "stall_s.barrier");

		CHECK_KEY(slow, "utilization_pct", 100 * compute_s / (compute_s + stall_s));
		CHECK_KEY(slow, "ceiling_pct", json_get_number(perfect, "utilization_pct"));
		CHECK_KEY(slow, "ops", steps * script->workload.ranks);
		CU_ASSERT(json_get_number(slow, "duration_s") >=
			  json_get_number(perfect, "duration_s"));
	}
}

static void a_slower_drive_never_shortens_a_run(void)
{
	for (uint64_t round = 0, seed = 2; round < 200; round++) {
		AUTO_FREE struct script *script = random_script(&seed);
		AUTO_JSON json_object *slow = NULL, *perfect = NULL;

		EACH_STEP(script, each)
			each->step.contended_share = (float)(random_next(&seed) % 100) / 100;
		slow = script_replay(script, "sim:latency=3ms");
		perfect = script_replay(script, "sim:");
		CHECK_KEY(slow, "mean_step_compute_s",
			  json_get_number(perfect, "mean_step_compute_s"));
		CU_ASSERT(json_get_number(slow, "duration_s") >=
			  json_get_number(perfect, "duration_s"));
	}
}

CU_TestInfo tests[] = {
	TEST(a_drive_that_keeps_up_gives_full_utilization),
	TEST(a_slow_drive_sets_the_pace),
	TEST(a_loader_that_is_behind_does_not_hold_the_trainer_up),
	TEST(waits_for_other_threads_overlap_a_slower_drive),
	TEST(workers_overlap_latency),
	TEST(prefetch_bounds_the_lead),
	TEST(a_lead_does_not_hide_a_slow_drive),
	TEST(workers_without_a_shard_feed_nothing),
	TEST(stalls_are_split_by_cause),
	TEST(an_accelerator_scales_compute_alone),
	TEST(a_trainer_that_reads_for_itself_overlaps_nothing),
	TEST(shared_readers_all_feed_each_batch),
	TEST(a_worker_waits_for_all_its_threads),
	TEST(ranks_wait_for_the_slowest),
	TEST(a_trainer_that_runs_ahead_hides_its_host_time),
	TEST(a_serial_stage_is_a_limit_of_its_own),
	TEST(a_checkpoint_blocks_but_is_outside_the_formula),
	TEST(a_background_checkpoint_holds_only_the_next_one),
	TEST(epochs_drain_and_are_averaged),
	TEST(a_lane_keeps_as_many_in_flight_as_the_job_did),
	TEST(lateness_is_forgiven_only_within_the_slack),
	TEST(the_worst_window_shows_a_slow_spell),
	TEST(a_duration_ends_the_run_and_leaves_it_valid),
	TEST(runs_give_a_mean_and_a_spread),
	TEST(the_metric_decides_the_verdict),
	TEST(several_loops_do_all_the_work),
	TEST(too_few_steps_are_refused),
	TEST(every_moment_is_accounted_for),
	TEST(a_slower_drive_never_shortens_a_run),
	CU_TEST_INFO_NULL,
};
