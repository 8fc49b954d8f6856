/* Steps from a PyTorch loader's hand-offs, in jobs whose every time is known. */
#include "../support/check.h"
#include "../support/lone_story.h"
#include "../support/script.h"
#include "../support/torch_story.h"
#include "base/arith.h"

static struct torch_job usual_job(void)
{
	return (struct torch_job){ .workers = 2,
				   .prefetch = 2,
				   .batch_size = 4,
				   .steps = 30,
				   .sample_bytes = 100000,
				   .read_ns = MS,
				   .decode_ns = 2 * MS,
				   .host_ns = MS,
				   .compute_ns = 19 * MS };
}

static void a_job_is_described_exactly(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct torch_job job = usual_job();
	json_object *report;

	torch_epoch(&story, &job, torch_epoch(&story, &job, MS) + 50 * MS);
	report = story_analyze(&story);
	CHECK_KEY(report, "workload.ranks", 1);
	CHECK_KEY(report, "workload.workers_per_rank", 2);
	CHECK_KEY(report, "workload.prefetch_batches", 2);
	CHECK_KEY(report, "workload.batch_size", 4);
	CHECK_KEY(report, "workload.steps", 60);
	CHECK_KEY(report, "workload.epochs", 2);
	CHECK_KEY(report, "workload.dataset_files", 120);
	CHECK_KEY(report, "workload.dataset_bytes", 12000000);
	CHECK_KEY(report, "sample_bytes.mean", 100000);
	CHECK_KEY(report, "step_compute_s.mean", 0.019);
	CHECK_KEY(report, "step_period_s.mean", 0.020);
	CHECK_KEY(report, "utilization_pct", 95);
	CHECK_EQUAL(story.warnings.count, 0);
}

static void the_programs_own_files_are_not_data(void)
{
	static const char *const paths[] = { "/opt/env/lib/python3.11/site-packages/PIL/x.dat",
					     "/home/a/model.py", "/data/labels.csv",
					     "/etc/localtime" };
	AUTO(story_free) struct story story = { 0 };
	struct torch_job job = usual_job();
	json_object *report;

	torch_epoch(&story, &job, MS);
	for (size_t i = 0; i < COUNT_OF(paths); i++)
		story_read(&story, job.first_worker, story_file(&story, 9000, "%s", paths[i]), 0,
			   9000, 3 * MS, 0);
	story_read(&story, job.trainer, story_file(&story, 9000, "/data/0/unused.npz"), 0, 9000, 0,
		   0);
	report = story_analyze(&story);
	CHECK_KEY(report, "workload.dataset_files", 120);
	CHECK_KEY(report, "sample_bytes.max", 100000);
}

static void a_byte_read_twice_counts_once(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct torch_job job = usual_job();
	json_object *report;

	torch_epoch(&story, &job, MS);
	story_read(&story, job.first_worker, job.first_file, 500, 4096, 3 * MS, 0);
	report = story_analyze(&story);
	CHECK_KEY(report, "sample_bytes.max", 100000);
	CHECK_KEY(report, "file_io.read_bytes", 12004096);
}

static void a_checkpoint_is_not_compute(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct torch_job job = usual_job();
	int64_t ns = torch_epoch(&story, &job, MS);
	struct event call = { ns, .thread = job.trainer,
			      .object = story_file(&story, 0, "/out/last.pt"), .kind = EVENT_OPEN,
			      .flags = OPEN_WRITE | OPEN_CREATE };
	AUTO_JSON json_object *result = NULL;

	story_add(&story, call);
	ns = story_add(&story, (struct event){ ns, 90 * MS, 0, 8 * MB, 8 * MB, job.trainer,
					       call.object, EVENT_WRITE });
	torch_epoch(&story, &job, ns);
	result = story_replay(&story, "sim:");
	CHECK_KEY(story.report, "checkpoints.count", 1);
	CHECK_KEY(story.report, "checkpoints.bytes", 8 * MB);
	CHECK_KEY(story.report, "step_compute_s.max", 0.019);
	CHECK_KEY(result, "requested_write_bytes", 8 * MB);
	/* Each epoch: 8 of decoding, then 30 steps of 20. The 90 of writing were the drive's. */
	CHECK_KEY(result, "duration_s", 2 * 0.608);
}

static void reading_a_checkpoint_back_leaves_a_replay_valid(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct torch_job job = usual_job();
	uint32_t file = story_file(&story, 0, "/out/last.pt");
	AUTO_JSON json_object *result = NULL;

	torch_epoch(&story, &job, MS);
	story_add(&story, (struct event){ 200 * MS, 0, 0, 80 * MB, 80 * MB, job.trainer, file,
					  EVENT_WRITE });
	story_read(&story, job.trainer, file, 0, 80 * MB, 201 * MS, 0);
	result = story_replay(&story, "sim:");
	CHECK_KEY(story.report, "checkpoints.count", 1);
	CU_ASSERT(json_get_bool(result, "valid"));
}

static void freeing_a_batch_is_not_compute(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct torch_job job = usual_job();
	AUTO_JSON json_object *result = NULL;

	job.unmap_ns = 18 * MS;
	torch_epoch(&story, &job, MS);
	result = story_replay(&story, "sim:");
	CHECK_KEY(story.report, "step_compute_s.max", 0.019);
	CHECK_NEAR(json_get_number(story.report, "utilization_pct"), 50, 0.01);
	CHECK_NEAR(json_get_number(result, "utilization_pct"), 50, 0.01);
}

static void records_of_one_file_are_samples(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct torch_job job = usual_job();
	json_object *report;

	job.one_file = true;
	torch_epoch(&story, &job, MS);
	report = story_analyze(&story);
	CHECK_KEY(report, "workload.dataset_files", 1);
	CHECK_KEY(report, "workload.batch_size", 4);
	CHECK_KEY(report, "sample_bytes.mean", 100000);
}

static void an_evaluation_pass_is_no_epoch(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct torch_job job = usual_job(), evaluation = job;
	int64_t ns = torch_epoch(&story, &job, MS);
	AUTO_JSON json_object *result = NULL;

	evaluation.trainer = job.trainer;
	evaluation.steps = 24;
	torch_epoch(&story, &job, torch_epoch(&story, &evaluation, ns));
	result = story_replay(&story, "sim:");
	CHECK_KEY(story.report, "workload.epochs", 2);
	CHECK_KEY(story.report, "workload.evaluation_passes", 1);
	CHECK_KEY(story.report, "workload.dataset_files", 120);
	CU_ASSERT(json_get_bool(result, "valid"));
}

static void a_short_pass_over_the_training_data_is_an_epoch(void)
{
	for (unsigned quick = 0; quick < 2; quick++) {
		AUTO(story_free) struct story story = { 0 };
		struct torch_job job = usual_job();
		int64_t ns = torch_epoch(&story, &job, MS);

		job.steps = 12;
		job.compute_ns /= quick ? 3 : 1;
		torch_epoch(&story, &job, ns);
		CHECK_KEY(story_analyze(&story), "workload.steps", quick ? 30 : 42);
		CHECK_KEY(story.report, "workload.evaluation_passes", quick);
	}
}

static void a_quicker_pass_of_as_many_steps_is_told_by_its_data(void)
{
	for (unsigned same_data = 0; same_data < 2; same_data++) {
		AUTO(story_free) struct story story = { 0 };
		struct torch_job job = usual_job();
		int64_t ns = torch_epoch(&story, &job, MS);

		job.compute_ns /= 2;
		job.first_file *= same_data;
		torch_epoch(&story, &job, ns);
		CHECK_KEY(story_analyze(&story), "workload.epochs", 1 + same_data);
		CHECK_KEY(story.report, "workload.dataset_files", 120);
		CU_ASSERT_EQUAL(story.warnings.count, same_data);
	}
}

static void a_few_batches_before_training_are_no_epoch(void)
{
	for (uint32_t taken = 1; taken <= 5; taken++) {
		AUTO(story_free) struct story story = { 0 };
		struct torch_job job = usual_job();
		int64_t ns;

		job.left_after = taken;
		ns = torch_epoch(&story, &job, MS);
		job.left_after = 0;
		ns = torch_epoch(&story, &job, ns + 100 * MS);
		/* As few at the end are where a limit on steps fell. */
		job.left_after = taken;
		torch_epoch(&story, &job, ns);
		CHECK_KEY(story_analyze(&story), "workload.epochs", 2);
		CHECK_KEY(story.report, "workload.steps", 30 + taken);
	}
}

static int64_t evaluate_from_files(struct story *story, const struct torch_job *job, uint32_t step,
				   int64_t ns)
{
	for (unsigned i = 0; step % 10 == 9 && i < 40; i++)
		ns = story_read(story, job->trainer, story_file(story, 100000, "/held/%u.npz", i),
				0, 100000, ns, MS) +
		     MS;
	return ns;
}

static int64_t evaluate_from_memory(struct story *story, const struct torch_job *job, uint32_t step,
				    int64_t ns)
{
	if (step % 10 != 9)
		return ns;
	return story_add(story,
			 (struct event){ ns + 80 * MS, .thread = job->trainer, .kind = EVENT_CPU });
}

static void evaluation_without_workers_is_set_aside_or_suspected(void)
{
	AUTO(story_free) struct story read = { 0 }, unread = { 0 };
	struct torch_job job = usual_job(), other = job;

	job.also = evaluate_from_files;
	torch_epoch(&read, &job, MS);
	CHECK_KEY(story_analyze(&read), "workload.evaluation_passes", 3);
	CHECK_KEY(read.report, "workload.dataset_files", 120);
	CHECK_NEAR(json_get_number(read.report, "step_compute_s.mean"), 0.019, 2e-4);
	CU_ASSERT_EQUAL(read.warnings.count, 0);

	other.also = evaluate_from_memory;
	torch_epoch(&unread, &other, MS);
	story_analyze(&unread);
	CHECK_CONTAINS(unread.warnings.text[0], " 2 ");
}

static void batches_taken_in_groups_predict_the_job(void)
{
	for (uint32_t group = 2; group <= 8; group++) {
		AUTO(story_free) struct story captured = { 0 }, real = { 0 };
		struct torch_job job = usual_job(), elsewhere;
		AUTO_JSON json_object *result = NULL;

		job.steps = 100;
		job.prefetch = 4;
		job.group = group;
		elsewhere = job;
		elsewhere.read_ns = 15 * MS;
		torch_epoch(&captured, &job, MS);
		torch_epoch(&real, &elsewhere, MS);
		result = story_replay(&captured, "sim:latency=15ms");
		CHECK_KEY(captured.report, "workload.run_ahead_steps", 0);
		CHECK_NEAR(json_get_number(captured.report, "step_compute_s.mean"), 0.019, 4e-4);
		CHECK_NEAR(json_get_number(result, "utilization_pct"), elsewhere.utilization_pct,
			   1.5);
	}
}

/* As when a trainer shuffles and batches anew what its workers give. */
static int64_t compute_unless_filling(struct story *story, const struct torch_job *job,
				      uint32_t step, int64_t ns)
{
	(void)story;
	(void)job;
	return step > 3 ? ns + 19 * MS : ns;
}

static void takes_that_no_step_follows_give_no_valid_replay(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct torch_job job = usual_job();
	AUTO_JSON json_object *result = NULL;

	job.steps = 64;
	job.compute_ns = MS / 10;
	job.read_ns = 5 * MS;
	job.also = compute_unless_filling;
	torch_epoch(&story, &job, MS);
	result = story_replay(&story, "sim:");
	CU_ASSERT_FALSE(json_get_bool(result, "valid"));
	CHECK_CONTAINS(json_object_to_json_string(json_get(result, "not_valid_codes")),
		       "ambiguous_steps");
}

/* The passes lie in different frames, and only some are read again to compare their data. */
static void short_passes_are_told_apart_in_a_long_trace(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct torch_job job = usual_job(), evaluation = job;
	int64_t ns = MS;

	job.batch_size = 32;
	job.compute_ns = evaluation.compute_ns = 60 * MS;
	job.steps = 500;
	for (unsigned i = 0; i < 3; i++)
		ns = torch_epoch(&story, &job, ns);
	evaluation.trainer = job.trainer;
	job.steps = evaluation.steps = 250;
	evaluation.batch_size = job.batch_size;
	torch_epoch(&story, &job, torch_epoch(&story, &evaluation, ns));
	CU_ASSERT(story.events.count > 2 * (size_t)65536);
	CHECK_KEY(story_analyze(&story), "workload.steps", 1750);
	CHECK_KEY(story.report, "workload.evaluation_passes", 1);
}

static void a_trace_from_mid_epoch_predicts_the_job(void)
{
	for (int64_t read_ms = 1; read_ms <= 21; read_ms += 10) {
		AUTO(story_free) struct story story = { .from_ns = 333 * MS, .to_ns = 1900 * MS };
		struct torch_job job = usual_job();
		AUTO_JSON json_object *result = NULL;

		job.steps = 120;
		job.read_ns = read_ms * MS;
		torch_epoch(&story, &job, MS);
		/* Two batches every 4 x 20. */
		result = story_replay(&story, "sim:latency=18ms");
		CHECK_KEY(story.report, "workload.workers_per_rank", 2);
		CHECK_KEY(story.report, "workload.batch_size", 4);
		CHECK_NEAR(json_get_number(story.report, "step_compute_s.mean"), 0.019, 2e-4);
		CHECK_NEAR(json_get_number(result, "sustained_utilization_pct"), 47.5, 0.5);
	}
}

/* The heart of the design: a trace from one drive predicts the job on another. */
static void waits_at_capture_are_not_inputs(void)
{
	for (uint64_t round = 0, seed = 7; round < 60; round++) {
		AUTO(story_free) struct story captured = { 0 }, real = { 0 };
		struct torch_job job = usual_job(), elsewhere;
		AUTO_JSON json_object *result = NULL;
		char target[64];

		job.workers = 1 + random_next(&seed) % 4;
		job.prefetch = 1 + random_next(&seed) % 3;
		job.steps = 100;
		job.host_ns = MS / 5;
		elsewhere = job;
		job.seed = random_next(&seed);
		job.read_ns = (int64_t)(1 + random_next(&seed) % 30) * MS;
		elsewhere.read_ns = (int64_t)(1 + random_next(&seed) % 30) * MS;
		torch_epoch(&captured, &job, MS);
		torch_epoch(&real, &elsewhere, MS);
		snprintf(target, sizeof(target), "sim:latency=%lldns",
			 (long long)elsewhere.read_ns);
		result = story_replay(&captured, target);
		CHECK_KEY(captured.report, "workload.steps", 100);
		CHECK_KEY(captured.report, "workload.prefetch_batches", job.prefetch);
		CHECK_NEAR(json_get_number(captured.report, "step_compute_s.mean"), 0.019, 1e-5);
		CHECK_NEAR(json_get_number(captured.report, "utilization_pct"), job.utilization_pct,
			   0.1);
		CHECK_NEAR(json_get_number(result, "utilization_pct"), elsewhere.utilization_pct,
			   0.7);
	}
}

static void a_trace_that_ends_in_mid_epoch_keeps_its_whole_steps(void)
{
	AUTO(story_free) struct story story = { .to_ns = 320 * MS };
	struct torch_job job = usual_job();
	json_object *report;

	/* Batches are taken at 14, 34... 314. */
	torch_epoch(&story, &job, MS);
	report = story_analyze(&story);
	CHECK_KEY(report, "workload.steps", 16);
	CHECK_KEY(report, "step_compute_s.min", 0.019);
	CU_ASSERT_FALSE(json_get_bool(report, "workload.whole_epoch"));
}

static void no_moment_in_a_step_looks_like_an_epochs_end(void)
{
	for (int64_t round = 0; round < 8 * 21; round++) {
		AUTO(story_free) struct story story = { .from_ns = round & 1 ? 333 * MS : 0 };
		struct torch_job job = usual_job();
		json_object *report;

		job.steps = 60;
		job.workers = 1 + (round >> 1 & 1);
		job.prefetch = 1 + (round >> 2 & 1);
		story.to_ns = (800 + round / 8) * MS + MS / 2;
		torch_epoch(&story, &job, MS);
		report = story_analyze(&story);
		CHECK_NEAR(json_get_number(report, "workload.steps"),
			   (double)(story.to_ns - story.from_ns) / (20 * MS), 1.5);
		CHECK_KEY(report, "step_compute_s.min", 0.019);
		CU_ASSERT_FALSE(json_get_bool(report, "workload.whole_epoch"));
	}
}

/* Its names show it to be evaluation. Without them, its place after each pass leaves a doubt. */
static void a_long_evaluation_without_workers_is_not_the_training(void)
{
	for (unsigned named = 0; named < 2; named++) {
		AUTO(story_free) struct story story = { 0 };
		struct torch_job job = usual_job();
		struct lone_job evaluation = { .samples = 320,
					       .batch_size = 8,
					       .sample_bytes = 100000,
					       .read_ns = MS,
					       .compute_ns = 30 * MS,
					       .folder = named ? "/data/val" : "/data/b" };
		AUTO_JSON json_object *result = NULL;
		int64_t ns = MS;

		for (unsigned epoch = 0; epoch < 2; epoch++) {
			ns = torch_epoch(&story, &job, ns);
			evaluation.trainer = job.trainer;
			ns = lone_epoch(&story, &evaluation, ns);
		}
		lone_exit(&story, &evaluation, ns);
		result = story_replay(&story, "sim:");
		CHECK_KEY(story.report, "workload.workers_per_rank", 2);
		CHECK_KEY(story.report, "workload.steps", 60);
		CHECK_EQUAL(json_get_bool(result, "valid"), named);
	}
}

/* The worker's first thread reads once, so that one batch has two parts. */
static void one_thread_that_reads_for_a_worker_is_no_pool(void)
{
	double pct[2];

	for (unsigned helped = 0; helped < 2; helped++) {
		AUTO(story_free) struct story story = { 0 };
		struct torch_job job = usual_job();
		AUTO_JSON json_object *result = NULL;
		uint32_t helper;

		job.workers = 1;
		torch_epoch(&story, &job, MS);
		helper = story_thread(&story, job.first_worker, job.first_worker, MS);
		for (size_t i = 0; helped && i < story.events.count; i++) {
			struct event *event = &story.events.items[i];

			if (event_is_file(event) && event->object != job.first_file)
				event->thread = helper;
		}
		result = story_replay(&story, "sim:latency=10ms");
		pct[helped] = json_get_number(result, "utilization_pct");
	}
	CHECK_NEAR(pct[1], pct[0], 1);
}

static void many_lost_events_make_a_replay_not_valid(void)
{
	AUTO(story_free) struct story story = { .lost = 100 };
	struct torch_job job = usual_job();
	AUTO_JSON json_object *result = NULL;

	torch_epoch(&story, &job, MS);
	result = story_replay(&story, "sim:");
	CHECK_CONTAINS(story.warnings.text[0], "100 events");
	CU_ASSERT_FALSE(json_get_bool(result, "valid") || json_get_bool(result, "passed"));
}

/* Each rank's indexes then stay small, however many files all the ranks have. */
static void ranks_with_data_sets_of_their_own_keep_their_batch_size(void)
{
	AUTO(story_free) struct story story = { 0 };

	for (int rank = 0; rank < 3; rank++) {
		struct torch_job job = usual_job();

		job.steps = 60;
		torch_epoch(&story, &job, MS);
	}
	story_analyze(&story);
	CHECK_KEY(story.report, "workload.ranks", 3);
	CHECK_KEY(story.report, "workload.batch_size", 4);
	CHECK_KEY(story.report, "sample_bytes.mean", 100000);
}

/* In mid-epoch, an order of eight small indexes is as long as one of four large ones. */
static void records_are_not_counted_by_orders_that_fit_two_ways(void)
{
	AUTO(story_free) struct story story = { .from_ns = 100 * MS, .to_ns = 500 * MS };
	struct torch_job job = usual_job();

	job.one_file = true;
	job.batch_size = 8;
	torch_epoch(&story, &job, MS);
	story_analyze(&story);
	CHECK_KEY(story.report, "workload.workers_per_rank", 2);
	CU_ASSERT_PTR_NULL(json_get(story.report, "workload.batch_size"));
}

CU_TestInfo tests[] = {
	TEST(a_job_is_described_exactly),
	TEST(the_programs_own_files_are_not_data),
	TEST(a_byte_read_twice_counts_once),
	TEST(a_checkpoint_is_not_compute),
	TEST(reading_a_checkpoint_back_leaves_a_replay_valid),
	TEST(freeing_a_batch_is_not_compute),
	TEST(records_of_one_file_are_samples),
	TEST(ranks_with_data_sets_of_their_own_keep_their_batch_size),
	TEST(records_are_not_counted_by_orders_that_fit_two_ways),
	TEST(an_evaluation_pass_is_no_epoch),
	TEST(a_short_pass_over_the_training_data_is_an_epoch),
	TEST(a_quicker_pass_of_as_many_steps_is_told_by_its_data),
	TEST(a_few_batches_before_training_are_no_epoch),
	TEST(evaluation_without_workers_is_set_aside_or_suspected),
	TEST(batches_taken_in_groups_predict_the_job),
	TEST(takes_that_no_step_follows_give_no_valid_replay),
	TEST(short_passes_are_told_apart_in_a_long_trace),
	TEST(a_trace_from_mid_epoch_predicts_the_job),
	TEST(waits_at_capture_are_not_inputs),
	TEST(a_trace_that_ends_in_mid_epoch_keeps_its_whole_steps),
	TEST(no_moment_in_a_step_looks_like_an_epochs_end),
	TEST(a_long_evaluation_without_workers_is_not_the_training),
	TEST(one_thread_that_reads_for_a_worker_is_no_pool),
	TEST(many_lost_events_make_a_replay_not_valid),
	CU_TEST_INFO_NULL,
};
