/* Trainers that threads feed, as with tf.data: their steps, and what a replay makes of them. */
#include "../../../analyze/report/report.h"
#include "../support/check.h"
#include "../support/story.h"
#include "base/arith.h"

#define MS 1000000LL
#define LANES 2
#define STEPS 40
#define PREFETCH 3
#define READ_BYTES 100000

enum work {
	WORK_SLEEP,
	WORK_SPIN,
	WORK_POLL, /* as a server does */
};

/* Each lane reads one file, once for each batch. A feeder hands the batches to the trainer. */
struct job {
	enum work work;
	int64_t read_ns, decode_ns, step_ns;
	unsigned epochs;
	bool repeats;	  /* one iterator makes all epochs */
	bool hops;	  /* two threads swap their files at each read */
	int64_t pause_ns; /* for which the whole job is stopped, in mid-epoch */
};

struct cast {
	struct story *story;
	const struct job *job;
	uint32_t trainer, feeder, readers[LANES], files[LANES];
};

static void add_wait(struct story *story, uint32_t thread, uint32_t waker, int64_t from_ns,
		     int64_t to_ns)
{
	if (to_ns > from_ns)
		story_add(story, (struct event){ from_ns, to_ns - from_ns, thread, to_ns - from_ns,
						 0, thread, waker, EVENT_WAIT, WAIT_FUTEX });
}

/* Returns when the batch is ready. */
static int64_t add_batch(const struct cast *cast, unsigned step, int64_t idle_ns, int64_t start_ns)
{
	const struct job *job = cast->job;
	int64_t ready_ns = start_ns + job->read_ns + job->decode_ns;

	add_wait(cast->story, cast->feeder, cast->trainer, idle_ns, start_ns);
	for (unsigned i = 0; i < LANES; i++) {
		uint32_t reader = cast->readers[(i + (job->hops ? step : 0)) % LANES];

		add_wait(cast->story, reader, cast->feeder, idle_ns, start_ns);
		story_add(cast->story,
			  (struct event){ start_ns, job->read_ns,
					  (uint64_t)(step % STEPS) * READ_BYTES, READ_BYTES,
					  READ_BYTES, reader, cast->files[i], EVENT_READ });
	}
	add_wait(cast->story, cast->feeder, cast->readers[step % LANES], start_ns, ready_ns);
	return ready_ns;
}

static int64_t add_pass(struct cast *cast, unsigned steps, int64_t now_ns)
{
	const struct job *job = cast->job;
	struct story *story = cast->story;
	int64_t taken_ns[PREFETCH] = { 0 }, ready_ns = now_ns + MS;

	cast->feeder = story_thread(story, cast->trainer, cast->trainer, now_ns);
	for (unsigned i = 0; i < LANES; i++)
		cast->readers[i] = story_thread(story, cast->trainer, cast->feeder, now_ns);
	for (unsigned step = 0; step < steps; step++) {
		ready_ns =
			add_batch(cast, step, ready_ns, max(ready_ns, taken_ns[step % PREFETCH]));
		add_wait(story, cast->trainer, cast->feeder, now_ns, ready_ns);
		now_ns = taken_ns[step % PREFETCH] = max(now_ns, ready_ns);
		if (job->work != WORK_SPIN)
			story_add(story,
				  (struct event){ now_ns, job->step_ns, .thread = cast->trainer,
						  .kind = EVENT_WAIT,
						  .flags = job->work == WORK_SLEEP ? WAIT_SLEEP
										   : WAIT_POLL });
		now_ns += job->step_ns;
		if (step == STEPS / 2) {
			now_ns += job->pause_ns;
			ready_ns += job->pause_ns;
		}
	}
	for (uint32_t id = cast->feeder; id <= cast->feeder + LANES; id++)
		story_add(story, (struct event){ now_ns, .thread = id, .kind = EVENT_EXIT });
	return story_add(
		story, (struct event){ now_ns + MS, .thread = cast->trainer, .kind = EVENT_UNMAP });
}

static void add_job(struct story *story, struct job job)
{
	struct cast cast = { story, &job, story_thread(story, NO_ID, NO_ID, 0) };
	int64_t now_ns = MS;

	for (unsigned i = 0; i < LANES; i++)
		cast.files[i] = story_file(story, (uint64_t)STEPS * READ_BYTES,
					   "/data/%zu.tfrecord", story->files.count);
	for (unsigned i = 0; i < (job.repeats ? 1 : job.epochs); i++)
		now_ns = add_pass(&cast, job.repeats ? STEPS * job.epochs : STEPS, now_ns);
}

static struct job usual_job(enum work work, int64_t read_ns)
{
	return (struct job){ work, read_ns, .step_ns = 20 * MS, .epochs = 2 };
}

static void check_job(struct job job, double utilization_pct)
{
	AUTO(story_free) struct story story = { 0 };
	json_object *report;

	add_job(&story, job);
	report = story_analyze(&story);
	CHECK_CONTAINS(json_get_text(report, "workload.step_source"), "trainer_rhythm");
	CHECK_KEY(report, "workload.steps", STEPS * job.epochs);
	CHECK_KEY(report, "workload.epochs", job.epochs);
	CHECK_KEY(report, "workload.workers_per_rank", LANES);
	CHECK_KEY(report, "workload.dataset_files", LANES);
	CHECK_KEY(report, "step_bytes.mean", LANES * READ_BYTES);
	CHECK_NEAR(json_get_number(report, "step_compute_s.mean"), 0.02, 1e-4);
	CHECK_NEAR(json_get_number(report, "utilization_pct"), utilization_pct, 0.2);
}

static double replayed_pct(struct job job, const char *target)
{
	AUTO(story_free) struct story story = { 0 };
	AUTO_JSON json_object *result = NULL;

	add_job(&story, job);
	result = story_replay(&story, target);
	return json_get_number(result, "utilization_pct");
}

static void steps_show_whether_or_not_the_trainer_sleeps_or_waits(void)
{
	for (enum work work = WORK_SLEEP; work <= WORK_SPIN; work++) {
		check_job(usual_job(work, MS), 100);
		check_job(usual_job(work, 50 * MS), 40);
	}
}

static void a_lane_is_a_file_and_not_a_thread(void)
{
	struct job job = usual_job(WORK_SPIN, MS);

	job.hops = true;
	check_job(job, 100);
	CHECK_NEAR(replayed_pct(job, "sim:latency=40ms"), 50, 0.5);
}

static void a_repeated_data_set_has_epochs(void)
{
	struct job job = usual_job(WORK_SPIN, MS);

	job.repeats = true;
	job.epochs = 3;
	check_job(job, 100);
}

static void waits_at_capture_are_not_inputs(void)
{
	CHECK_NEAR(replayed_pct(usual_job(WORK_SLEEP, MS), "sim:latency=50ms"), 40, 0.5);
	CHECK_NEAR(replayed_pct(usual_job(WORK_SLEEP, 50 * MS), "sim:latency=1ms"), 100, 0.5);
}

static void decoding_stays_a_limit(void)
{
	struct job job = usual_job(WORK_SLEEP, 30 * MS);

	job.decode_ns = 39 * MS;
	CHECK_NEAR(replayed_pct(job, "sim:latency=1ms"), 50, 1.5);
}

static void the_lead_is_found(void)
{
	AUTO(story_free) struct story story = { 0 };

	add_job(&story, usual_job(WORK_SLEEP, MS));
	CHECK_KEY(story_analyze(&story), "workload.prefetch_batches", PREFETCH);
}

static void each_process_is_a_rank(void)
{
	AUTO(story_free) struct story story = { 0 };
	json_object *report;

	add_job(&story, usual_job(WORK_SPIN, MS));
	add_job(&story, usual_job(WORK_SPIN, MS));
	report = story_analyze(&story);
	CHECK_KEY(report, "workload.ranks", 2);
	CHECK_KEY(report, "workload.steps", 2 * STEPS);
}

/* Readers that stay until long after the last step were left with data to go. */
static void an_epoch_is_whole_only_if_its_readers_end_with_it(void)
{
	for (int64_t stay_ns = 0; stay_ns <= 500 * MS; stay_ns += 500 * MS) {
		AUTO(story_free) struct story story = { 0 };
		struct job job = usual_job(WORK_SLEEP, MS);

		job.epochs = 1;
		add_job(&story, job);
		for (size_t i = 0; i < story.events.count; i++)
			if (story.events.items[i].kind == EVENT_EXIT)
				story.events.items[i].start_ns += stay_ns;
		CHECK_EQUAL(json_get_bool(story_analyze(&story), "workload.whole_epoch"), !stay_ns);
	}
}

static void a_window_in_mid_epoch_assumes_its_lead(void)
{
	AUTO(story_free) struct story story = { .from_ns = 210 * MS, .to_ns = 610 * MS };
	const struct assumption *assumed;
	json_object *report;

	add_job(&story, usual_job(WORK_SLEEP, MS));
	report = story_analyze(&story);
	CHECK_NEAR(json_get_number(report, "workload.steps"), 20, 1);
	CHECK_NEAR(json_get_number(report, "step_bytes.p50"), LANES * READ_BYTES, 2000);
	CU_ASSERT_FALSE(json_get_bool(report, "workload.whole_epoch"));
	assumed = story.analysis->log.assumptions.list;
	CHECK_CONTAINS(assumed->quantity, "prefetch_batches");
	CHECK_EQUAL(assumed->values[BOUND_USED], 3);
	CU_ASSERT(assumed->values[BOUND_LEAST] <= PREFETCH && assumed->values[BOUND_GREATEST] > 3);
}

static void a_trainer_that_queues_for_a_core_gets_a_warning(void)
{
	for (uint64_t queued_pct = 2; queued_pct <= 20; queued_pct += 18) {
		AUTO(story_free) struct story story = { 0 };

		add_job(&story, usual_job(WORK_SPIN, MS));
		for (uint64_t ms = 100; ms <= 1600; ms += 100)
			story_add(&story, (struct event){ (int64_t)ms * MS, 0, ms * MS / 5 * 4,
							  ms * MS / 100 * queued_pct, .thread = 1,
							  .kind = EVENT_CPU });
		story_analyze(&story);
		if (queued_pct == 20)
			CHECK_CONTAINS(story.warnings.text[0], " 20% ");
		else
			CU_ASSERT_EQUAL(story.warnings.count, 0);
	}
}

static void what_does_not_train_has_no_steps(void)
{
	const struct job jobs[] = { usual_job(WORK_POLL, MS),
				    { WORK_SPIN, 5 * MS, .step_ns = MS / 20, .epochs = 1 } };

	for (size_t i = 0; i < COUNT_OF(jobs); i++) {
		AUTO(story_free) struct story story = { 0 };

		add_job(&story, jobs[i]);
		CU_ASSERT_PTR_NULL(json_get_text(story_analyze(&story), "workload.step_source"));
	}
}

static void a_long_silence_is_not_filled_with_steps(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct job job = usual_job(WORK_SPIN, MS);

	job.pause_ns = 3600000 * MS;
	add_job(&story, job);
	CU_ASSERT_FALSE(json_get_number(story_analyze(&story), "workload.steps") >
			STEPS * job.epochs);
}

CU_TestInfo tests[] = {
	TEST(steps_show_whether_or_not_the_trainer_sleeps_or_waits),
	TEST(a_lane_is_a_file_and_not_a_thread),
	TEST(a_repeated_data_set_has_epochs),
	TEST(waits_at_capture_are_not_inputs),
	TEST(decoding_stays_a_limit),
	TEST(the_lead_is_found),
	TEST(each_process_is_a_rank),
	TEST(an_epoch_is_whole_only_if_its_readers_end_with_it),
	TEST(a_window_in_mid_epoch_assumes_its_lead),
	TEST(a_trainer_that_queues_for_a_core_gets_a_warning),
	TEST(what_does_not_train_has_no_steps),
	TEST(a_long_silence_is_not_filled_with_steps),
	CU_TEST_INFO_NULL,
};
