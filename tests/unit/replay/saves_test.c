/* Checkpoints by threads and helpers, in jobs whose every time is known. */
#include "../support/check.h"
#include "../support/script.h"
#include "../support/torch_story.h"
#include "base/arith.h"

#define SAVING_STEP 10
#define CREATES (OPEN_WRITE | OPEN_CREATE)

typedef int64_t (*saver)(struct story *story, const struct torch_job *job, uint32_t step,
			 int64_t ns);

/* Steps of 20 ms. */
static void train(struct story *story, saver also)
{
	struct torch_job job = {
		2, 2, 4, 30, 100000, MS, .host_ns = MS, .compute_ns = 19 * MS, .also = also
	};

	torch_epoch(story, &job, MS);
}

static int64_t write_file(struct story *story, uint32_t thread, uint32_t file, uint64_t bytes,
			  int64_t ns, int64_t duration_ns)
{
	story_add(story, (struct event){ ns, 1, 0, 0, 0, thread, file, EVENT_OPEN, CREATES });
	ns = story_add(story, (struct event){ ns + 1, duration_ns - 2, 0, bytes, (int64_t)bytes,
					      thread, file, EVENT_WRITE, IO_DIRECT });
	return story_add(story, (struct event){ ns, 1, 0, 0, 0, thread, file, EVENT_CLOSE });
}

static int64_t wait_for(struct story *story, uint32_t thread, enum wait wait, int64_t ns,
			int64_t until_ns)
{
	return story_add(story, (struct event){ ns, until_ns - ns, .thread = thread,
						.kind = EVENT_WAIT, .flags = wait });
}

static uint32_t count_ops(struct story *story, uint8_t kind, bool replaces)
{
	AUTO(workload_cleanup) struct workload *workload = NULL;
	struct cursor cursor;
	struct error err;
	struct step step;
	struct op op;
	uint32_t count = 0;

	REQUIRE(!analysis_workload(story->analysis, &workload, &err));
	for (uint64_t i = 0; i < workload->steps; i++) {
		REQUIRE(!workload_step(workload, 0, i, &step, &err));
		for (uint32_t part = step.checkpoint ? PART_CHECKPOINT : 0; part;
		     part = cursor.next_part) {
			REQUIRE(!workload_open(workload, 0, i, part, &cursor, &err));
			while (workload_next(workload, &cursor, &op, &err) > 0)
				count += op.kind == kind && op.replaces == replaces;
		}
	}
	return count;
}

static int64_t save_on_threads(struct story *story, const struct torch_job *job, uint32_t step,
			       int64_t ns)
{
	if (step != SAVING_STEP)
		return ns;
	for (int i = 0; i < 4; i++)
		write_file(story, story_thread(story, job->trainer, job->trainer, ns),
			   story_file(story, 0, "/out/%d.bin", i), 8 * MB, ns, 5 * MS);
	ns = wait_for(story, job->trainer, WAIT_FUTEX, ns, ns + 5 * MS);
	return write_file(story, job->trainer, story_file(story, 0, "/out/index"), 100, ns, MS);
}

static void threads_write_side_by_side_and_the_index_follows(void)
{
	AUTO(story_free) struct story story = { 0 };
	AUTO_JSON json_object *result = NULL;

	train(&story, save_on_threads);
	result = story_replay(&story, "sim:latency=100ms");
	CHECK_KEY(story.report, "checkpoints.count", 1);
	CHECK_KEY(story.report, "checkpoints.bytes", 32 * MB + 100);
	CU_ASSERT(json_get_bool(story.report, "checkpoints.blocking"));
	CHECK_NEAR(json_get_number(result, "checkpoints.mean_save_s"), 0.2, 1e-6);
}

/* After a snapshot of 30 ms, three files that take four steps in all. */
static int64_t save_in_a_helper(struct story *story, const struct torch_job *job, uint32_t step,
				int64_t ns)
{
	uint32_t helper;

	if (step % SAVING_STEP != 3)
		return ns;
	ns += 30 * MS;
	helper = story_thread(story, NO_ID, job->trainer, ns);
	for (int i = 0; i < 3; i++)
		write_file(story, helper, story_file(story, 0, "/out/%u/%d.bin", step, i), 8 * MB,
			   ns + 3 * MS + i * 25 * MS, 25 * MS);
	return ns;
}

static void a_helpers_files_are_one_checkpoint_and_its_snapshot_is_not_compute(void)
{
	AUTO(story_free) struct story story = { 0 };
	AUTO_JSON json_object *fast = NULL, *slow = NULL;

	train(&story, save_in_a_helper);
	fast = story_replay(&story, "sim:");
	CHECK_KEY(story.report, "checkpoints.count", 3);
	CHECK_KEY(story.report, "checkpoints.bytes", 72 * MB);
	CHECK_KEY(story.report, "step_compute_s.max", 0.019);
	CU_ASSERT(!json_get_bool(story.report, "checkpoints.blocking"));
	CHECK_KEY(fast, "checkpoints.mean_duration_s", 0.03);
	CHECK_KEY(fast, "checkpoints.shortest_interval_s", 3);
	/* One takes 30 + 1000 ms, so the next is ready long before its turn. */
	slow = story_replay(&story, "sim:write_bandwidth=24MB/s");
	CHECK_NEAR(json_get_number(slow, "checkpoints.mean_save_s"), 1.03, 0.01);
	CU_ASSERT(json_get_number(slow, "checkpoints.time_pct") > 70);
}

static int64_t poll_for_a_helper(struct story *story, const struct torch_job *job, uint32_t step,
				 int64_t ns)
{
	if (step != SAVING_STEP)
		return ns;
	write_file(story, story_thread(story, NO_ID, job->trainer, ns),
		   story_file(story, 0, "/out/model"), 8 * MB, ns, 90 * MS);
	return wait_for(story, job->trainer, WAIT_SLEEP, ns, ns + 100 * MS);
}

static void a_trainer_that_sleeps_until_its_helper_is_done_is_held(void)
{
	AUTO(story_free) struct story story = { 0 };

	train(&story, poll_for_a_helper);
	CU_ASSERT(json_get_bool(story_analyze(&story), "checkpoints.blocking"));
	CHECK_KEY(story.report, "checkpoints.duration_s.mean", 0.1);
}

static int64_t write_others(struct story *story, const struct torch_job *job, uint32_t step,
			    int64_t ns)
{
	if (step != SAVING_STEP)
		return ns;
	write_file(story, job->first_worker, story_file(story, 0, "/cache/decoded"), 8 * MB, ns,
		   MS);
	write_file(story, story_thread(story, NO_ID, job->trainer, ns),
		   story_file(story, 0, "/logs/picture"), 200000, ns, MS);
	return ns;
}

static void a_workers_cache_and_a_loggers_picture_are_no_checkpoints(void)
{
	AUTO(story_free) struct story story = { 0 };

	train(&story, write_others);
	CHECK_KEY(story_analyze(&story), "checkpoints.count", 0);
}

static int64_t save_and_remove(struct story *story, const struct torch_job *job, uint32_t step,
			       int64_t ns)
{
	if (step % SAVING_STEP != 3)
		return ns;
	ns = write_file(story, job->trainer, story_file(story, 0, "/out/%u", step), 8 * MB, ns, MS);
	return story_add(story,
			 (struct event){ ns, MS, .thread = job->trainer, .kind = EVENT_UNLINK });
}

static void a_removal_that_names_no_file_takes_an_older_checkpoint(void)
{
	AUTO(story_free) struct story story = { 0 };

	train(&story, save_and_remove);
	CHECK_KEY(story_analyze(&story), "checkpoints.count", 3);
	CHECK_EQUAL(count_ops(&story, EVENT_UNLINK, false), 2);
}

static int64_t save_and_rename(struct story *story, const struct torch_job *job, uint32_t step,
			       int64_t ns)
{
	uint32_t file;

	if (step % SAVING_STEP != 3)
		return ns;
	file = story_file(story, 0, step > 2 * SAVING_STEP ? "/out/final" : "/out/last");
	ns = write_file(story, job->trainer, file, 8 * MB, ns, MS);
	return story_add(story,
			 (struct event){ ns, MS, 0, 0, 0, job->trainer, file, EVENT_RENAME });
}

static void a_rename_replaces_only_where_a_name_comes_again(void)
{
	AUTO(story_free) struct story story = { 0 };

	train(&story, save_and_rename);
	story_analyze(&story);
	CHECK_EQUAL(count_ops(&story, EVENT_RENAME, true), 2);
	CHECK_EQUAL(count_ops(&story, EVENT_RENAME, false), 1);
}

static void a_restore_is_timed_apart_from_the_training(void)
{
	static const char *const names[] = { "/out/model.pt", "/data/index.pickle" };
	AUTO(story_free) struct story story = { 0 };
	struct torch_job job = { 2, 2, 4, 30, 100000, MS, .compute_ns = 20 * MS };
	AUTO_JSON json_object *result = NULL;

	torch_epoch(&story, &job, 900 * MS);
	for (size_t i = 0; i < COUNT_OF(names); i++)
		story_read(&story, job.trainer, story_file(&story, 50 * MB, "%s", names[i]), 0,
			   50 * MB, (int64_t)(1 + i) * 100 * MS, 10 * MS);
	result = story_replay(&story, "sim:bandwidth=100MB/s");
	CHECK_KEY(story.report, "checkpoints.restored_bytes", 50 * MB);
	CHECK_KEY(result, "checkpoints.count", 0);
	CHECK_NEAR(json_get_number(result, "checkpoints.mean_restore_s"), 0.5, 1e-3);
	CHECK_KEY(result, "requested_read_bytes", 12 * MB);
}

/* A checkpoint of 1 s comes every 100 ms, and the first a step before its epoch ends. */
static void a_checkpoint_that_outlasts_its_epoch_holds_the_next(void)
{
	AUTO_FREE struct script *script =
		script_new((struct workload_rank){ LOADER_WORKERS, 1, 1, 2 }, 1, 20, 10 * MS);
	AUTO_JSON json_object *result = NULL;

	script->steps[0][11].step.starts_epoch = true;
	result = script_replay_varied(script,
				      (struct variation){ .checkpoint_bytes = 10 * MB,
							  .checkpoint_steps = 10,
							  .checkpoint_background = true },
				      "sim:write_bandwidth=10MB/s");
	CHECK_NEAR(json_get_number(result, "duration_s"), 1.1, 1e-3);
}

/* Two epochs of 1 s on a drive whose reads take half of its time. A checkpoint takes it 1 s. */
static json_object *save_in_two_epochs(uint64_t every_steps, uint64_t second_epoch)
{
	AUTO_FREE struct script *script =
		script_new((struct workload_rank){ LOADER_WORKERS, 1, 1, 2 }, 1, 199, 10 * MS);

	script->steps[0][second_epoch].step.starts_epoch = true;
	return script_replay_varied(script,
				    (struct variation){ .checkpoint_bytes = 200 * MB,
							.checkpoint_steps = every_steps,
							.checkpoint_background = true },
				    "sim:bandwidth=200MB/s");
}

static void a_checkpoint_at_an_epochs_end_slows_the_next_as_it_would_its_own(void)
{
	AUTO_JSON json_object *amid = save_in_two_epochs(100, 0);
	AUTO_JSON json_object *between = save_in_two_epochs(100, 100);

	CU_ASSERT(json_get_number(amid, "overall_utilization_pct") < 80);
	CHECK_NEAR(json_get_number(between, "overall_utilization_pct"),
		   json_get_number(amid, "overall_utilization_pct"), 1);
	CHECK_NEAR(json_get_number(between, "checkpoints.mean_save_s"),
		   json_get_number(amid, "checkpoints.mean_save_s"), 0.02);
	CHECK_NEAR(json_get_number(between, "checkpoints.time_pct"),
		   json_get_number(amid, "checkpoints.time_pct"), 1);
	CU_ASSERT(json_get_bool(between, "valid"));
}

static void reads_that_were_spared_the_rest_of_a_checkpoint_are_doubted(void)
{
	AUTO_JSON json_object *over = save_in_two_epochs(100, 180);

	for (uint64_t second_epoch = 101; second_epoch <= 106; second_epoch++) {
		AUTO_JSON json_object *cut = save_in_two_epochs(100, second_epoch);

		CHECK_CONTAINS(json_object_to_json_string(json_get(cut, "not_valid_codes")),
			       "untimed_writes");
	}
	CU_ASSERT(json_get_bool(over, "valid"));
}

static uint64_t draw(uint64_t *seed, uint64_t count)
{
	return mix64(++*seed) % count;
}

/* Calls in no sensible order, from before the first step until after the last. */
static void add_random_calls(struct story *story, uint32_t trainer, uint64_t seed)
{
	static const uint16_t kinds[] = { EVENT_OPEN, EVENT_WRITE,  EVENT_WRITE, EVENT_CLOSE,
					  EVENT_SYNC, EVENT_RENAME, EVENT_UNLINK };
	uint32_t threads = 1 + draw(&seed, 100), first_thread = story->threads.count + 1;
	uint32_t files = 1 + draw(&seed, 20), first_file = story->files.count + 1;

	for (uint32_t i = 0; i < threads; i++)
		story_thread(story, i % 3 ? trainer : NO_ID, trainer, MS);
	for (uint32_t i = 0; i < files; i++)
		story_file(story, 0, "/out/%u", i / 2);
	for (uint64_t left = 20 + draw(&seed, 600); left; left--) {
		struct event call = { (int64_t)draw(&seed, 800 * MS), (int64_t)draw(&seed, 9 * MS),
				      .kind = kinds[draw(&seed, COUNT_OF(kinds))] };

		call.thread = draw(&seed, 9) ? first_thread + draw(&seed, threads) : trainer;
		call.object = call.kind == EVENT_UNLINK ? NO_ID : first_file + draw(&seed, files);
		call.flags = call.kind == EVENT_OPEN ? CREATES : 0;
		call.length = call.kind == EVENT_WRITE ? draw(&seed, 4 * MB) : 0;
		call.result = (int64_t)call.length;
		story_add(story, call);
	}
}

static void a_replay_writes_what_the_analysis_found(void)
{
	double all_bytes = 0;

	for (uint64_t seed = 0; seed < 200; seed++) {
		AUTO(story_free) struct story story = { 0 };
		struct torch_job job = { 2, 2, 4, 30, 100000, MS, .compute_ns = 20 * MS };
		AUTO_JSON json_object *result = NULL;

		torch_epoch(&story, &job, 50 * MS);
		add_random_calls(&story, job.trainer, seed << 32);
		result = story_replay(&story, "sim:bandwidth=1GB/s");
		CHECK_KEY(result, "requested_write_bytes",
			  json_get_number(story.report, "checkpoints.bytes"));
		CHECK_KEY(result, "checkpoints.count",
			  json_get_number(story.report, "checkpoints.count"));
		all_bytes += json_get_number(result, "requested_write_bytes");
	}
	CU_ASSERT(all_bytes > 1000 * MB);
}

CU_TestInfo tests[] = {
	TEST(threads_write_side_by_side_and_the_index_follows),
	TEST(a_helpers_files_are_one_checkpoint_and_its_snapshot_is_not_compute),
	TEST(a_trainer_that_sleeps_until_its_helper_is_done_is_held),
	TEST(a_workers_cache_and_a_loggers_picture_are_no_checkpoints),
	TEST(a_removal_that_names_no_file_takes_an_older_checkpoint),
	TEST(a_rename_replaces_only_where_a_name_comes_again),
	TEST(a_restore_is_timed_apart_from_the_training),
	TEST(a_checkpoint_that_outlasts_its_epoch_holds_the_next),
	TEST(a_checkpoint_at_an_epochs_end_slows_the_next_as_it_would_its_own),
	TEST(reads_that_were_spared_the_rest_of_a_checkpoint_are_doubted),
	TEST(a_replay_writes_what_the_analysis_found),
	CU_TEST_INFO_NULL,
};
