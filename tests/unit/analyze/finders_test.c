/* Steps from marks, accelerator calls and the rhythm of reads, in jobs whose every time is known.
 */
#include "../support/check.h"
#include "../support/lone_story.h"
#include "../support/script.h"
#include "../support/torch_story.h"
#include "base/arith.h"

static struct lone_job usual_job(void)
{
	return (struct lone_job){ .samples = 80,
				  .batch_size = 4,
				  .sample_bytes = 102400,
				  .read_ns = MS,
				  .decode_ns = 2 * MS,
				  .compute_ns = 28 * MS };
}

static json_object *train(struct story *story, struct lone_job *job, unsigned epochs)
{
	int64_t ns = 100 * MS;

	while (epochs--)
		ns = lone_epoch(story, job, ns) + 10 * MS;
	lone_exit(story, job, ns);
	return story_analyze(story);
}

static void check_steps(json_object *report, const char *source, double steps, double epochs,
			double compute_s)
{
	CHECK_CONTAINS(json_get_text(report, "workload.step_source") ?: "none", source);
	CHECK_KEY(report, "workload.steps", steps);
	CHECK_KEY(report, "workload.epochs", epochs);
	CHECK_NEAR(json_get_number(report, "step_compute_s.mean"), compute_s, compute_s * 0.02);
}

static void check_no_steps(struct story *story)
{
	CU_ASSERT_PTR_NULL(json_get_text(story_analyze(story), "workload.step_source"));
}

static void load_torch(struct story *story, struct lone_job *job)
{
	job->trainer = story_thread(story, NO_ID, NO_ID, 0);
	story_add(story, (struct event){ .thread = job->trainer,
					 .object = story_file(story, MB, "/opt/libtorch_cpu.so"),
					 .kind = EVENT_MAP,
					 .flags = MAP_FOR_CODE });
}

static void every_layout_gives_its_steps_with_or_without_sleep(void)
{
	for (unsigned i = 0; i < 6; i++) {
		AUTO(story_free) struct story story = { 0 };
		struct lone_job job = usual_job();
		json_object *report;

		job.layout = i / 2;
		job.sleeps = i % 2;
		report = train(&story, &job, 2);
		check_steps(report, "trainer_rhythm", 40, 2, 0.028);
		CHECK_KEY(report, "workload.workers_per_rank", 0);
		CHECK_NEAR(json_get_number(report, "utilization_pct"), 70, 0.5);
	}
}

static void uneven_jobs_give_their_steps(void)
{
	for (uint64_t seed = 1; seed <= 60; seed++) {
		AUTO(story_free) struct story story = { 0 };
		struct lone_job job = usual_job();
		uint64_t state = seed, steps = 8 + random_next(&state) % 20;
		unsigned epochs = 1 + random_next(&state) % 9;
		json_object *report;

		job.seed = seed;
		job.batch_size = 2 + random_next(&state) % 15;
		job.samples = steps * job.batch_size - random_next(&state) % job.batch_size;
		job.read_ns = (int64_t)(1 + random_next(&state) % 400) * MS / 10;
		job.sleeps = random_next(&state) % 2;
		report = train(&story, &job, epochs);
		check_steps(report, "trainer_rhythm", (double)(steps * epochs), epochs, 0.028);
		CHECK_KEY(report, "workload.batch_size", job.batch_size);
		CHECK_KEY(report, "workload.dataset_files", job.samples);
	}
}

static void a_capture_from_mid_epoch_finds_the_epochs(void)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		AUTO(story_free) struct story story = { 0 };
		struct lone_job job = usual_job();
		json_object *report;

		job.seed = seed;
		story.from_ns = (300 + 20 * (int64_t)seed) * MS;
		story.to_ns = 2200 * MS;
		report = train(&story, &job, 4);
		CHECK_KEY(report, "workload.epochs", 3);
		CHECK_NEAR(json_get_number(report, "workload.steps"),
			   (double)(story.to_ns - story.from_ns) / (40.0 * MS) - 1, 1.9);
	}
}

static void scans_and_evaluation_are_not_steps(void)
{
	for (unsigned i = 0; i < 3; i++) {
		AUTO(story_free) struct story story = { 0 };
		struct lone_job job = usual_job(), scan = job, evaluation = job;
		int64_t ns;

		scan.decode_ns = scan.compute_ns = 0;
		ns = lone_epoch(&story, &scan, MS);
		job.trainer = evaluation.trainer = scan.trainer;
		job.first_file = scan.first_file;
		evaluation.samples = 20;
		evaluation.folder = i ? "/data/b" : "/data/val";
		evaluation.compute_ns = job.compute_ns * (2 - i) / 2;
		for (unsigned epoch = 0; epoch < 3; epoch++)
			ns = lone_epoch(&story, &evaluation, lone_epoch(&story, &job, ns));
		lone_exit(&story, &job, ns);
		check_steps(story_analyze(&story), "trainer_rhythm", 60, 3, 0.028);
		CHECK_KEY(story.report, "workload.dataset_files", 80);
	}
}

/* As when a model's first layers are frozen at first. */
static void most_steps_are_not_evaluation_for_being_quicker(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct lone_job job = usual_job();
	int64_t ns = lone_epoch(&story, &job, lone_epoch(&story, &job, MS));

	job.compute_ns = 70 * MS;
	lone_exit(&story, &job, lone_epoch(&story, &job, ns));
	CHECK_KEY(story_analyze(&story), "workload.steps", 60);
	CHECK_KEY(story.report, "workload.epochs", 3);
}

static void ranks_are_processes_that_step_together(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct lone_job one = usual_job(), other = one;

	lone_exit(&story, &other, lone_epoch(&story, &other, 101 * MS));
	check_steps(train(&story, &one, 1), "trainer_rhythm", 20, 1, 0.028);
	CHECK_KEY(story.report, "workload.ranks", 2);
}

static void steps_that_fault_on_nothing_show_by_their_sleeps(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct lone_job job = usual_job();
	int64_t ns;

	job.layout = LONE_FAULTS;
	job.sleeps = true;
	ns = lone_epoch(&story, &job, MS);
	for (unsigned i = 0; i < 10; i++)
		ns = story_add(&story,
			       (struct event){ ns + MS, job.compute_ns, .thread = job.trainer,
					       .kind = EVENT_WAIT, .flags = WAIT_SLEEP });
	lone_exit(&story, &job, ns);
	check_steps(story_analyze(&story), "trainer_rhythm", 30, 2, 0.028);
	story.options.batch_size = job.batch_size;
	CHECK_KEY(story_analyze(&story), "sample_bytes.mean", job.sample_bytes);
	CHECK_CONTAINS(story.warnings.text[0], "mapped");
}

static void check_refused(struct story *story, const char *code)
{
	AUTO_JSON json_object *result = story_replay(story, "sim:");

	CU_ASSERT_FALSE(json_get_bool(result, "valid"));
	CHECK_CONTAINS(json_object_to_json_string(json_get(result, "not_valid_codes")), code);
}

static void steps_that_leave_no_trace_give_no_valid_replay(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct lone_job job = usual_job();

	job.layout = LONE_FAULTS;
	lone_exit(&story, &job, lone_epoch(&story, &job, MS) + 20 * job.compute_ns);
	check_refused(&story, "mapped_pages");
}

/* As when a container is stopped each time that it has used its share of a period. */
static void a_rhythm_of_stalls_leaves_the_steps_in_doubt(void)
{
	for (unsigned period = 2; period <= 4; period++) {
		AUTO(story_free) struct story story = { 0 };
		uint32_t trainer = story_thread(&story, NO_ID, NO_ID, 0);
		int64_t ns = MS;

		for (unsigned step = 1; step <= 36; step++) {
			for (unsigned i = 0; i < 8; i++)
				ns = story_read(
					&story, trainer,
					story_file(&story, MB, "/data/%zu", story.files.count), 0,
					MB, ns, MS);
			ns = story_add(&story,
				       (struct event){ ns, 20 * MS, .thread = trainer,
						       .kind = EVENT_WAIT, .flags = WAIT_SLEEP });
			ns += step % period ? 0 : 40 * MS;
		}
		story_add(&story, (struct event){ ns, .thread = trainer, .kind = EVENT_EXIT });
		check_refused(&story, "ambiguous_steps");
	}
}

static void threads_read_for_the_trainer_only_if_it_waits(void)
{
	for (unsigned waits = 0; waits < 2; waits++) {
		AUTO(story_free) struct story story = { 0 };
		uint32_t trainer = story_thread(&story, NO_ID, NO_ID, 0);
		uint32_t pool[] = { story_thread(&story, trainer, trainer, 0),
				    story_thread(&story, trainer, trainer, 0) };

		for (int64_t ns = MS; ns < 800 * MS; ns += 40 * MS) {
			for (int64_t i = 0; i < 4; i++)
				story_read(&story, pool[i % 2],
					   story_file(&story, MB, "/data/%zu", story.files.count),
					   0, MB, ns + (i + 1) * MS, MS);
			if (waits)
				story_add(&story,
					  (struct event){ ns, 10 * MS, .thread = trainer,
							  .object = pool[1], .kind = EVENT_WAIT,
							  .flags = WAIT_FUTEX });
		}
		story_add(&story,
			  (struct event){ 801 * MS, .thread = trainer, .kind = EVENT_EXIT });
		story_analyze(&story);
		if (waits)
			check_steps(story.report, "trainer_rhythm", 20, 1, 0.030);
		else
			CU_ASSERT_FALSE(
				json_get_number(story.report, "workload.workers_per_rank") == 0);
	}
}

static void one_file_a_step_needs_a_framework_or_the_users_word(void)
{
	for (unsigned i = 0; i < 6; i++) {
		AUTO(story_free) struct story story = { .options.batch_size = i / 2 == 1 };
		struct lone_job job = usual_job();

		job.batch_size = 1;
		job.sleeps = i % 2;
		if (i / 2 == 2)
			load_torch(&story, &job);
		train(&story, &job, 2);
		if (i / 2) {
			check_steps(story.report, "trainer_rhythm", 160, 2, 0.030);
			CHECK_CONTAINS(story.warnings.text[0], "decoding");
			continue;
		}
		check_no_steps(&story);
		CHECK_CONTAINS(story.warnings.text[0], "--batch-size");
	}
}

static void decoding_is_not_taken_for_steps(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct lone_job job = usual_job();

	job.decode_ns = 20 * MS;
	job.compute_ns = 5 * MS;
	load_torch(&story, &job);
	train(&story, &job, 2);
	CU_ASSERT_FALSE(json_get_number(story.report, "workload.steps") > 40);
}

static void bursts_of_random_size_are_not_steps(void)
{
	for (uint64_t seed = 1; seed <= 30; seed++) {
		AUTO(story_free) struct story story = { 0 };
		uint32_t thread = story_thread(&story, NO_ID, NO_ID, 0);
		uint64_t state = seed;
		int64_t ns = MS;

		for (unsigned i = 0; i < 500; i++)
			ns = story_read(&story, thread, story_file(&story, 9000, "/data/%u", i), 0,
					9000, ns, MS / 10) +
			     (random_next(&state) % 8 ? 0 : 20 * MS);
		check_no_steps(&story);
	}
}

static void a_rate_limit_and_a_log_tailer_are_not_steps(void)
{
	for (uint64_t tails = 0; tails < 2; tails++) {
		AUTO(story_free) struct story story = { 0 };
		struct lone_job job = { 0 };
		uint32_t file = story_file(&story, MB, "/data/file");

		if (tails)
			load_torch(&story, &job);
		else
			job.trainer = story_thread(&story, NO_ID, NO_ID, 0);
		for (int64_t i = 1; i < 50; i++) {
			story_add(&story, (struct event){ i * 10 * MS, MS, i * 4096, 4096 << tails,
							  4096, job.trainer, file, EVENT_READ });
			story_add(&story,
				  (struct event){ (i * 10 + 1) * MS, 9 * MS, .thread = job.trainer,
						  .kind = EVENT_WAIT, .flags = WAIT_SLEEP });
		}
		check_no_steps(&story);
	}
}

static void marks_give_steps_with_or_without_ends(void)
{
	for (unsigned ends = 0; ends < 2; ends++) {
		AUTO(story_free) struct story story = { 0 };
		struct lone_job job = usual_job();

		job.marks_begins = true;
		job.marks_ends = ends;
		job.decode_ns = 20 * MS;
		job.compute_ns = 6 * MS;
		check_steps(train(&story, &job, 3), "marks", 60, 3, 0.006);
		CHECK_KEY(story.report, "workload.batch_size", 4);
		CHECK_KEY(story.report, "step_period_s.mean", 0.090);
	}
}

static void marks_leave_no_doubt_of_a_short_step(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct lone_job job = usual_job();

	job.marks_begins = job.marks_ends = true;
	job.read_ns = 30 * MS;
	job.compute_ns = 2 * MS;
	check_steps(train(&story, &job, 1), "marks", 20, 1, 0.002);
}

static void marks_time_the_steps_of_a_loader(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct torch_job job = { 2, 2, 4, 30, 100000, MS, 2 * MS, MS, .compute_ns = 19 * MS };
	int64_t end_ns = torch_epoch(&story, &job, MS);

	/* The trainer spends 3 ms on each batch before it marks its step. */
	for (int64_t ns = end_ns; ns > 20 * MS; ns -= 20 * MS) {
		struct event mark = { ns - 16 * MS, .thread = job.trainer, .kind = EVENT_MARK };

		story_add(&story, mark);
		mark.start_ns = ns;
		mark.flags = MARK_STEP_END;
		story_add(&story, mark);
	}
	check_steps(story_analyze(&story), "marks", 30, 1, 0.016);
	CHECK_KEY(story.report, "workload.prefetch_batches", 2);
}

static void call_accelerator(struct story *story, const struct lone_job *job, int64_t ns)
{
	static const struct event calls[] = {
		{ 0, .length = MB, .flags = ACCELERATOR_COPY_IN | ACCELERATOR_QUEUED },
		{ MS / 10, .flags = ACCELERATOR_SYNCHRONIZE | ACCELERATOR_ON_STREAM },
		{ MS / 5, .length = MB, .flags = ACCELERATOR_COPY_IN },
		{ 9 * MS, .length = 64, .flags = ACCELERATOR_COPY_IN },
		{ 10 * MS, .length = 25 * MB, .flags = ACCELERATOR_COLLECTIVE },
		{ 15 * MS, .length = 25 * MB, .flags = ACCELERATOR_COLLECTIVE },
		{ 16 * MS, .length = 4, .flags = ACCELERATOR_COPY_OUT },
	};

	for (size_t i = 0; i < COUNT_OF(calls); i++)
		story_add(story, (struct event){ ns + calls[i].start_ns, .length = calls[i].length,
						 .thread = job->trainer, .kind = EVENT_ACCELERATOR,
						 .flags = calls[i].flags });
}

static void a_step_may_make_many_accelerator_calls(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct lone_job job = usual_job();

	job.begin = call_accelerator;
	load_torch(&story, &job);
	for (int64_t i = 0; i < 50; i++)
		story_add(&story,
			  (struct event){ i * MS / 10, .length = 40 * MB + i, .thread = job.trainer,
					  .kind = EVENT_ACCELERATOR });
	check_steps(train(&story, &job, 2), "accelerator_calls", 40, 2, 0.028);
	CHECK_KEY(story.report, "workload.batch_size", 4);
}

static void a_wait_for_the_step_before_is_not_loading(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct event call = { .thread = story_thread(&story, NO_ID, NO_ID, 0),
			      .kind = EVENT_ACCELERATOR };
	int64_t ns = MS, done_ns = 0;

	for (unsigned step = 0; step < 20; step++) {
		for (unsigned i = 0; i < 4; i++)
			ns = story_read(&story, call.thread,
					story_file(&story, MB, "/data/%zu", story.files.count), 0,
					MB, ns, MS);
		call.start_ns = ns + MS / 2;
		call.length = 4;
		call.flags = ACCELERATOR_COPY_OUT;
		if (step)
			story_add(&story, call);
		call.start_ns = max(ns + MS, done_ns);
		call.length = MB;
		call.flags = ACCELERATOR_COPY_IN;
		ns = story_add(&story, call) + MS / 10;
		done_ns = ns + 50 * MS;
	}
	story_add(&story, (struct event){ done_ns, .thread = call.thread, .kind = EVENT_EXIT });
	check_steps(story_analyze(&story), "accelerator_calls", 20, 1, 0.050);
	CHECK_KEY(story.report, "workload.dataset_files", 80);
	CHECK_KEY(story.report, "workload.run_ahead_steps", 1);
}

static void a_burst_that_fills_a_queue_is_several_steps(void)
{
	AUTO(story_free) struct story story = { 0 };
	uint32_t thread = story_thread(&story, NO_ID, NO_ID, 0);

	for (int64_t step = 0; step < 40; step++)
		for (int64_t i = 0; i < (step % 20 ? 8 : 40); i++)
			story_add(&story,
				  (struct event){ (step + 1) * 50 * MS - i * MS / 10, MS / 20,
						  i * MB, 65536, 0, thread, 1, EVENT_BLOCK_READ });
	CHECK_KEY(story_analyze(&story), "workload.steps", 48);
	CU_ASSERT_PTR_NULL(json_get(story.report, "workload.workers_per_rank"));
}

static void block_reads_give_a_period_and_at_times_compute(void)
{
	for (unsigned waits = 0; waits < 2; waits++) {
		AUTO(story_free) struct story story = { 0 };
		uint32_t thread = story_thread(&story, NO_ID, NO_ID, 0);
		int64_t ns = MS;

		for (int64_t step = 0; step < 31; step++) {
			for (int64_t i = 0; i < 8; i++)
				ns = story_add(&story, (struct event){ ns, (step % 3 + 1) * MS / 2,
								       i * MB, 65536, 0, thread, 1,
								       EVENT_BLOCK_READ });
			ns = waits ? ns + 42 * MS : (step + 1) * 50 * MS + MS;
		}
		story_analyze(&story);
		CHECK_CONTAINS(json_get_text(story.report, "workload.step_source"), "periodicity");
		CHECK_KEY(story.report, "workload.steps", 31);
		CHECK_NEAR(json_get_number(story.report, "step_period_s.mean"), 0.050, 0.001);
		if (waits)
			CHECK_NEAR(json_get_number(story.report, "step_compute_s.mean"), 0.042,
				   0.001);
	}
}

static void options_cut_reads_that_show_no_steps(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct lone_job job = usual_job();

	job.compute_ns = 0;
	train(&story, &job, 1);
	check_no_steps(&story);
	story.options.step_ns = 30 * MS;
	check_steps(story_analyze(&story), "user", 8, 1, 0.030);
	story.options.batch_size = 8;
	check_steps(story_analyze(&story), "user", 10, 1, 0.030);
	CHECK_CONTAINS(story.warnings.text[0], "each file");
}

static void options_do_not_cut_reads_that_come_seldom(void)
{
	AUTO(story_free) struct story story = { .options.step_ns = 30 * MS };
	uint32_t thread = story_thread(&story, NO_ID, NO_ID, 0);

	for (unsigned i = 0; i < 4; i++)
		story_read(&story, thread, story_file(&story, 8 * MB, "/data/%u.parquet", i), 0,
			   8 * MB, (1 + 2000 * i) * MS, 5 * MS);
	CU_ASSERT_PTR_NULL(json_get(story_analyze(&story), "workload.steps"));
	CHECK_CONTAINS(story.warnings.text[0], "--step-time");
}

CU_TestInfo tests[] = {
	TEST(every_layout_gives_its_steps_with_or_without_sleep),
	TEST(uneven_jobs_give_their_steps),
	TEST(a_capture_from_mid_epoch_finds_the_epochs),
	TEST(scans_and_evaluation_are_not_steps),
	TEST(most_steps_are_not_evaluation_for_being_quicker),
	TEST(ranks_are_processes_that_step_together),
	TEST(steps_that_fault_on_nothing_show_by_their_sleeps),
	TEST(steps_that_leave_no_trace_give_no_valid_replay),
	TEST(a_rhythm_of_stalls_leaves_the_steps_in_doubt),
	TEST(threads_read_for_the_trainer_only_if_it_waits),
	TEST(one_file_a_step_needs_a_framework_or_the_users_word),
	TEST(decoding_is_not_taken_for_steps),
	TEST(bursts_of_random_size_are_not_steps),
	TEST(a_rate_limit_and_a_log_tailer_are_not_steps),
	TEST(marks_give_steps_with_or_without_ends),
	TEST(marks_leave_no_doubt_of_a_short_step),
	TEST(marks_time_the_steps_of_a_loader),
	TEST(a_step_may_make_many_accelerator_calls),
	TEST(a_wait_for_the_step_before_is_not_loading),
	TEST(a_burst_that_fills_a_queue_is_several_steps),
	TEST(block_reads_give_a_period_and_at_times_compute),
	TEST(options_cut_reads_that_show_no_steps),
	TEST(options_do_not_cut_reads_that_come_seldom),
	CU_TEST_INFO_NULL,
};
