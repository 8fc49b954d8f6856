/* Jobs acted out on a fast drive and on a slow one. The first's replay must give the second. */
#include "../support/check.h"
#include "../support/story.h"
#include "base/arith.h"
#include "base/json.h"

#define US 1000LL
#define MS 1000000LL
#define STEPS 60
#define MOST_THREADS 8
#define FILE_BYTES 8192
#define FAST_NS (50 * US)
#define SEEDS 20

/* The trainer marks its steps, and other threads read one small file at a time. */
struct job {
	unsigned threads, samples;
	unsigned chunks; /* of each sample, which the trainer hands to the threads and waits for */
	unsigned prefetch; /* or else the threads fill a queue of so many batches */
	int64_t decode_ns, compute_ns;
	int64_t compile_ns; /* before the first step, while the threads read */
};

struct stage {
	struct story *story;
	struct job job;
	int64_t read_ns;
	uint32_t trainer, threads[MOST_THREADS];
	int64_t free_ns[MOST_THREADS], taken_ns[STEPS];
	unsigned reads;
};

static void add_wait(struct stage *stage, uint32_t thread, uint32_t waker, int64_t from_ns,
		     int64_t to_ns)
{
	if (to_ns > from_ns)
		story_add(stage->story,
			  (struct event){ from_ns, to_ns - from_ns, thread, to_ns - from_ns, 0,
					  thread, waker, EVENT_WAIT, WAIT_FUTEX });
}

/* The threads take turns. Returns when the file has been read, and worked on for so long. */
static int64_t add_read(struct stage *stage, int64_t allowed_ns, int64_t work_ns)
{
	unsigned turn = stage->reads++ % stage->job.threads;
	uint32_t file = story_file(stage->story, FILE_BYTES, "/data/%u.npy", stage->reads);

	add_wait(stage, stage->threads[turn], stage->trainer, stage->free_ns[turn], allowed_ns);
	stage->free_ns[turn] = story_read(stage->story, stage->threads[turn], file, 0, FILE_BYTES,
					  max(allowed_ns, stage->free_ns[turn]), stage->read_ns) +
			       work_ns;
	return stage->free_ns[turn];
}

/* Both return when the trainer has the batch that it asked for at `ns`. */
static int64_t fetch_by_pool(struct stage *stage, int64_t ns)
{
	for (unsigned sample = 0; sample < stage->job.samples; sample++) {
		int64_t done_ns = ns;

		for (unsigned chunk = 0; chunk < stage->job.chunks; chunk++)
			done_ns = max(done_ns, add_read(stage, ns + 10 * US, 0));
		add_wait(stage, stage->trainer, stage->threads[0], ns, done_ns + 10 * US);
		ns = done_ns + 10 * US + stage->job.decode_ns;
	}
	return ns;
}

static int64_t fetch_from_queue(struct stage *stage, unsigned step, int64_t ns)
{
	unsigned prefetch = stage->job.prefetch;
	int64_t allowed_ns = step < prefetch ? MS : stage->taken_ns[step - prefetch], ready_ns = ns;

	for (unsigned sample = 0; sample < stage->job.samples; sample++)
		ready_ns =
			max(ready_ns, add_read(stage, allowed_ns + 10 * US, stage->job.decode_ns));
	add_wait(stage, stage->trainer, stage->threads[0], ns, ready_ns);
	return ready_ns;
}

static void add_mark(const struct stage *stage, enum mark mark, int64_t ns)
{
	story_add(stage->story, (struct event){ ns, .thread = stage->trainer, .kind = EVENT_MARK,
						.flags = mark });
}

/* Gives the job's utilization, by MLPerf Storage's formula. */
static double act(struct story *story, struct job job, int64_t read_ns)
{
	struct stage stage = { story, job, read_ns, story_thread(story, NO_ID, NO_ID, 0) };
	int64_t ns = MS;

	for (unsigned i = 0; i < job.threads; i++)
		stage.threads[i] = story_thread(story, stage.trainer, stage.trainer, 0);
	add_mark(&stage, MARK_EPOCH, ns);
	for (unsigned step = 0; step < STEPS; step++) {
		ns = job.chunks ? fetch_by_pool(&stage, ns) : fetch_from_queue(&stage, step, ns);
		ns += step ? 0 : job.compile_ns;
		add_mark(&stage, MARK_STEP_BEGIN, stage.taken_ns[step] = ns);
		add_mark(&stage, MARK_STEP_END, ns += job.compute_ns);
	}
	return 100.0 * (double)job.compute_ns * (STEPS - 1) /
	       (double)(ns - stage.taken_ns[0] - job.compute_ns);
}

struct outcome {
	double real_pct, replayed_pct, least_pct, greatest_pct;
	bool valid;
};

static struct outcome predict(struct job job, int64_t captured_ns, int64_t target_ns)
{
	AUTO(story_free) struct story captured = { 0 }, real = { 0 };
	AUTO_JSON json_object *result = NULL;
	char target[64];

	act(&captured, job, captured_ns);
	CHECK_KEY(story_analyze(&captured), "workload.steps", STEPS);
	snprintf(target, sizeof(target), "sim:latency=%lldus", target_ns / US);
	result = story_replay(&captured, target);
	return (struct outcome){ act(&real, job, target_ns),
				 json_get_number(result, "utilization_pct"),
				 json_get_number(result, "mlperf_range_pct.least"),
				 json_get_number(result, "mlperf_range_pct.greatest"),
				 json_get_bool(result, "valid") };
}

static void check_exact(struct job job, int64_t captured_ns, int64_t target_ns)
{
	struct outcome outcome = predict(job, captured_ns, target_ns);

	CU_ASSERT(outcome.valid);
	CHECK_NEAR(outcome.replayed_pct, outcome.real_pct, 1);
	CHECK_NEAR(outcome.least_pct, outcome.greatest_pct, 1);
}

static unsigned draw(uint64_t *seed, unsigned least, unsigned most)
{
	return least + random_next(seed) % (most - least + 1);
}

/* Dealt evenly to six threads, sixteen reads would take three turns. */
static void four_samples_of_four_chunks_take_four_rounds(void)
{
	struct job job = { .threads = 6, .samples = 4, .chunks = 4, .compute_ns = 100 * MS };

	CHECK_NEAR(predict(job, FAST_NS, 25 * MS).replayed_pct, 50, 0.1);
}

static void a_pool_of_any_shape_is_predicted_both_ways(void)
{
	for (uint64_t i = 0, seed = 1; i < SEEDS; i++) {
		struct job job = { .compute_ns = 50 * MS };

		job.threads = draw(&seed, 2, MOST_THREADS);
		job.samples = draw(&seed, 1, 6);
		job.chunks = draw(&seed, 2, 12);
		job.decode_ns = draw(&seed, 0, 2000) * US;
		check_exact(job, FAST_NS, 5 * MS);
		check_exact(job, 5 * MS, FAST_NS);
	}
}

static struct job draw_queue(uint64_t *seed)
{
	struct job job = { .compute_ns = 50 * MS };

	job.threads = draw(seed, 1, MOST_THREADS);
	job.samples = draw(seed, 4, 16);
	job.prefetch = draw(seed, 1, 6);
	job.decode_ns = draw(seed, 0, 1000) * US;
	return job;
}

/* A latency at which the readers can only feed about two thirds of the steps. */
static int64_t starving_ns(struct job job)
{
	return job.compute_ns * 3 / 2 * job.threads / job.samples / US * US;
}

static void check_in_range(struct outcome outcome)
{
	CU_ASSERT(outcome.valid);
	CHECK_NEAR(outcome.real_pct, (outcome.least_pct + outcome.greatest_pct) / 2,
		   (outcome.greatest_pct - outcome.least_pct) / 2 + 3);
}

static void a_queue_seen_on_a_fast_drive_is_within_its_range_on_a_slow_one(void)
{
	for (uint64_t i = 0, seed = 2; i < SEEDS; i++) {
		struct job job = draw_queue(&seed);
		struct outcome o = predict(job, FAST_NS, starving_ns(job));
		printf("F t%u s%u p%u d%ld real %.1f got %.1f [%.1f %.1f] %d\n", job.threads,
		       job.samples, job.prefetch, job.decode_ns / 1000, o.real_pct, o.replayed_pct,
		       o.least_pct, o.greatest_pct, o.valid); // DBG

		check_in_range(predict(job, FAST_NS, starving_ns(job)));
	}
}

static void a_queue_that_ran_empty_is_within_its_range_on_a_faster_drive(void)
{
	for (uint64_t i = 0, seed = 3; i < SEEDS; i++) {
		struct job job = draw_queue(&seed);
		struct outcome o = predict(job, 2 * starving_ns(job), starving_ns(job));
		printf("S t%u s%u p%u d%ld real %.1f got %.1f [%.1f %.1f] %d\n", job.threads,
		       job.samples, job.prefetch, job.decode_ns / 1000, o.real_pct, o.replayed_pct,
		       o.least_pct, o.greatest_pct, o.valid); // DBG

		check_in_range(predict(job, 2 * starving_ns(job), starving_ns(job)));
		check_in_range(predict(job, starving_ns(job), FAST_NS));
	}
}

static void readers_get_the_head_start_that_they_had_while_the_model_compiled(void)
{
	struct job job = { .threads = 2,
			   .samples = 8,
			   .prefetch = 12,
			   .compute_ns = 50 * MS,
			   .compile_ns = 1000 * MS };
	struct outcome outcome = predict(job, FAST_NS, starving_ns(job));

	CU_ASSERT(outcome.real_pct > 75);
	/* Its queue may as well be a shuffle buffer, which gives no head start. */
	CHECK_NEAR(outcome.greatest_pct, outcome.real_pct, 2);
}

/* As under Pool.imap. The trace is stopped after so many steps. */
static json_object *replay_unbounded(struct story *story, int64_t read_ns, int64_t steps)
{
	struct job job = { .threads = 2, .samples = 8, .prefetch = STEPS, .compute_ns = 50 * MS };

	story->header = json_object_new_object();
	json_set_text(json_set_object(story->header, "capture_end"), "cause", "duration");
	story->to_ns = steps * job.compute_ns;
	act(story, job, read_ns);
	story_analyze(story);
	return story_replay(story, "sim:");
}

static void readers_that_run_free_do_not_show_a_step_in_part_of_an_epoch(void)
{
	/* They have read everything by the trace's end, or are still at it. */
	for (int64_t read_ns = MS; read_ns <= 6 * MS; read_ns += 5 * MS) {
		AUTO(story_free) struct story story = { 0 };
		AUTO_JSON json_object *result = replay_unbounded(&story, read_ns, 25);

		CU_ASSERT_FALSE(json_get_bool(result, "valid"));
		CHECK_CONTAINS(json_object_to_json_string(json_get(result, "not_valid_codes")),
			       "unpaced_readers");
	}
}

CU_TestInfo tests[] = {
	TEST(four_samples_of_four_chunks_take_four_rounds),
	TEST(a_pool_of_any_shape_is_predicted_both_ways),
	TEST(a_queue_seen_on_a_fast_drive_is_within_its_range_on_a_slow_one),
	TEST(a_queue_that_ran_empty_is_within_its_range_on_a_faster_drive),
	TEST(readers_get_the_head_start_that_they_had_while_the_model_compiled),
	TEST(readers_that_run_free_do_not_show_a_step_in_part_of_an_epoch),
	CU_TEST_INFO_NULL,
};
