/* Whether a job has seen its whole data set, in stories of jobs that have and have not. */
#include "../support/check.h"
#include "../support/lone_story.h"
#include "../support/script.h"
#include "../support/torch_story.h"
#include "base/arith.h"
#include "base/units.h"

#define SAMPLE_BYTES (100 * KIB)

static const struct torch_job with_workers = {
	.workers = 2,
	.prefetch = 2,
	.batch_size = 4,
	.steps = 40,
	.sample_bytes = SAMPLE_BYTES,
	.read_ns = MS,
	.compute_ns = 20 * MS,
};

static const struct lone_job without_workers = {
	.samples = 80,
	.batch_size = 4,
	.sample_bytes = SAMPLE_BYTES,
	.read_ns = MS,
	.decode_ns = 2 * MS,
	.compute_ns = 28 * MS,
};

static void check_whole(struct story *story, bool whole)
{
	json_object *report = story_analyze(story);

	CU_ASSERT(json_get_number(report, "workload.steps") > 0);
	CHECK_EQUAL(json_get_bool(report, "workload.whole_epoch"), whole);
	CHECK_EQUAL(json_get_bool(report, "working_set.lower_bound"), !whole);
}

static void train_alone(struct story *story, struct lone_job job, unsigned epochs)
{
	int64_t ns = 100 * MS;

	while (epochs--)
		ns = lone_epoch(story, &job, ns) + 10 * MS;
	lone_exit(story, &job, ns);
}

static void a_jobs_end_is_not_the_end_of_its_data(void)
{
	for (int marks = 0; marks < 2; marks++) {
		AUTO(story_free) struct story story = { 0 };
		struct lone_job job = without_workers;

		job.marks_begins = job.marks_ends = marks;
		train_alone(&story, job, 1);
		check_whole(&story, false);
	}
}

static void a_short_last_batch_or_a_second_epoch_is(void)
{
	for (unsigned epochs = 1; epochs <= 2; epochs++) {
		AUTO(story_free) struct story story = { 0 };
		struct lone_job job = without_workers;

		job.samples -= epochs == 1;
		train_alone(&story, job, epochs);
		check_whole(&story, true);
	}
}

static void files_that_the_job_looked_at_first_must_all_be_read(void)
{
	for (uint32_t unread = 0; unread <= 20; unread += 20) {
		AUTO(story_free) struct story story = { 0 };
		struct lone_job job = without_workers;

		job.trainer = story_thread(&story, NO_ID, NO_ID, 0);
		job.first_file = 1;
		for (uint32_t i = 0; i < job.samples + unread; i++)
			story_add(&story, (struct event){ MS, .thread = job.trainer,
							  .object = story_file(&story, SAMPLE_BYTES,
									       "/data/%u.bin", i),
							  .kind = EVENT_STAT });
		train_alone(&story, job, 1);
		check_whole(&story, !unread);
	}
}

static void a_part_of_a_file_gives_the_files_size_as_a_lower_bound(void)
{
	static const uint32_t held[] = { 80, 88, 8000 };

	for (size_t i = 0; i < COUNT_OF(held); i++) {
		AUTO(story_free) struct story story = { 0 };
		struct lone_job job = without_workers;

		job.layout = LONE_STREAM;
		job.first_file = story_file(&story, held[i] * SAMPLE_BYTES, "/data/all.bin");
		train_alone(&story, job, 1);
		check_whole(&story, held[i] == job.samples);
		CHECK_KEY(story.report, "working_set.bytes", held[i] * SAMPLE_BYTES);
	}
}

/* Its loader runs out, but only because it is told how many windows to draw. */
static void a_pass_over_part_of_a_file_is_whole_if_it_comes_round(void)
{
	for (int again = 0; again < 2; again++) {
		AUTO(story_free) struct story story = { 0 };
		struct torch_job job = with_workers;
		int64_t ns;

		job.one_file = true;
		job.first_file = story_file(&story, GIB, "/data/all.bin");
		ns = torch_epoch(&story, &job, MS);
		if (again)
			torch_epoch(&story, &job, ns + 50 * MS);
		check_whole(&story, again);
	}
}

static void draws_with_replacement_leave_files_out(void)
{
	for (uint32_t epochs = 1; epochs <= 3; epochs++) {
		AUTO(story_free) struct story story = { 0 };
		struct torch_job job = with_workers;
		uint64_t seed = 1;
		int64_t ns = MS;

		for (uint32_t epoch = 0; epoch < epochs; epoch++) {
			size_t first = story.events.count;

			ns = torch_epoch(&story, &job, ns) + 50 * MS;
			seed = random_next(&seed);
			for (size_t i = first; i < story.events.count; i++) {
				struct event *event = &story.events.items[i];

				if (event_is_file(event))
					event->object =
						1 + mix64(seed + event->object) % story.files.count;
			}
		}
		check_whole(&story, false);
	}
}

static void a_loader_with_workers_must_run_out(void)
{
	for (uint32_t left_after = 0; left_after <= 25; left_after += 25) {
		AUTO(story_free) struct story story = { 0 };
		struct torch_job job = with_workers;

		job.left_after = left_after;
		story_add(&story, (struct event){ torch_epoch(&story, &job, MS), .thread = 1,
						  .kind = EVENT_EXIT });
		check_whole(&story, !left_after);
	}
}

/* Checks the code of a replay, or that it has none, where the capture's header has that truth. */
static void check_unseen(const char *group, const char *key, bool maps, const char *code)
{
	AUTO(story_free) struct story story = { .header = json_object_new_object() };
	AUTO_JSON json_object *result = NULL;
	struct lone_job job = without_workers;
	json_object *codes;

	json_set_bool(json_set_object(story.header, group), key, true);
	lone_exit(&story, &job, lone_epoch(&story, &job, 100 * MS));
	if (maps)
		story_add(&story, (struct event){ .kind = EVENT_MAP,
						  .thread = job.trainer,
						  .object = story_file(&story, GIB, "/data/tokens"),
						  .start_ns = 99 * MS,
						  .length = GIB });
	result = story_replay(&story, "sim:");
	codes = json_get(result, "not_valid_codes");
	REQUIRE(json_length(codes) == (code != NULL));
	if (code)
		CU_ASSERT_STRING_EQUAL(json_get_text(json_object_array_get_idx(codes, 0), ""),
				       code);
}

static void reads_that_a_capture_could_not_see_leave_no_valid_result(void)
{
	check_unseen("capture", "faults_unseen", true, "mapped_pages");
	check_unseen("capture", "faults_unseen", false, NULL);
	check_unseen("capture", "attached", true, NULL);
	check_unseen("capture_end", "threads_unseen", false, "lost_events");
}

CU_TestInfo tests[] = {
	TEST(reads_that_a_capture_could_not_see_leave_no_valid_result),
	TEST(a_jobs_end_is_not_the_end_of_its_data),
	TEST(a_short_last_batch_or_a_second_epoch_is),
	TEST(files_that_the_job_looked_at_first_must_all_be_read),
	TEST(a_part_of_a_file_gives_the_files_size_as_a_lower_bound),
	TEST(a_pass_over_part_of_a_file_is_whole_if_it_comes_round),
	TEST(draws_with_replacement_leave_files_out),
	TEST(a_loader_with_workers_must_run_out),
	CU_TEST_INFO_NULL,
};
