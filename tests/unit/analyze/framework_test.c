/* Steps from the framework probes, in jobs whose every time is known. */
#include <math.h>
#include <stdio.h>

#include "../support/check.h"
#include "../support/probed_story.h"
#include "../support/script.h"
#include "base/arith.h"
#include "base/clock.h"

#define JOBS 60
#define ATTACHED_AT 7

static uint32_t pick(uint64_t *seed, uint32_t count)
{
	return (random_next(seed) >> 16) % count;
}

/* Leaves out what the events cannot tell apart, such as batches that are taken together. */
static void job_make_knowable(struct probed_job *job)
{
	bool by_signs = job->probes == PROBES_OLD || job->reader == READS_BY_THREAD;

	if (by_signs && job->order != ORDER_AHEAD)
		job->order = ORDER_PLAIN;
	if (job->probes == PROBES_OLD)
		job->evaluation_reader = READS_BY_WORKERS;
	if (job->order != ORDER_PLAIN && job->order != ORDER_AHEAD && job->order != ORDER_AMID)
		job->passes = 1;
	if (job->order >= ORDER_ZIPPED)
		job->collates_otherwise = job->samples_stack = false;
	/* The size of a story's orders gives the batch size only for so few samples. */
	if (job->collates_otherwise)
		job->batch_size = 4;
}

static struct probed_job random_job(uint64_t seed, enum probes probes)
{
	struct probed_job job = { .probes = probes, .seed = seed };

	job.reader = pick(&seed, 3);
	job.evaluation_reader = pick(&seed, 2);
	job.order = pick(&seed, ORDERS);
	job.ranks = 1 + !pick(&seed, 4);
	job.epochs = 1 + pick(&seed, 3);
	job.steps = 24 + 2 * pick(&seed, 4);
	job.batch_size = 4 << pick(&seed, 2);
	job.accumulated = job.order == ORDER_ALL_FIRST || !pick(&seed, 3) ? 2 + pick(&seed, 7) : 1;
	job.passes = pick(&seed, 3) ? 1 : 2 + pick(&seed, 2);
	job.evaluates_every = pick(&seed, 2) * job.accumulated * (16 / job.accumulated);
	job.read_ns = (100 + pick(&seed, 3) * pick(&seed, 2000)) * NS_PER_US;
	job.compute_ns = (40 + pick(&seed, 80)) * MS;
	job.evaluates_first = !pick(&seed, 3);
	job.evaluates_last = pick(&seed, 2);
	job.knows_length = pick(&seed, 2);
	job.nests = !pick(&seed, 3);
	job.on_gpu = !pick(&seed, 3);
	job.hides_optimizer = !pick(&seed, 4);
	job.model_stacks = !pick(&seed, 3);
	job.samples_stack = !pick(&seed, 4);
	job.collates_otherwise = !pick(&seed, 4);
	job.has_peer = !pick(&seed, 6);
	job_make_knowable(&job);
	return job;
}

/* An attached trace lacks the steps before it, and those whose batches had been read by then. */
static void check_job(struct probed_job job)
{
	AUTO(story_free) struct story story = { 0 };
	unsigned failures = CU_get_number_of_failures();
	uint32_t missed = job.attached_at ? job.attached_at - 1 : 0;
	double unsure = job.attached_at ? 8 + job.accumulated : 0;
	json_object *report;

	probed_job_tell(&story, &job);
	report = story_analyze(&story);
	CHECK_KEY(report, "workload.ranks", job.ranks);
	CHECK_NEAR(json_get_number(report, "workload.steps"),
		   job.epochs * job.steps - missed - unsure / 2, unsure / 2);
	CHECK_KEY(report, "workload.epochs", job.epochs);
	CHECK_KEY(report, "workload.evaluation_passes",
		  job.evaluations - (job.attached_at && job.evaluates_first));
	if (!job.collates_otherwise || !isnan(json_get_number(report, "workload.batch_size")))
		CHECK_KEY(report, "workload.batch_size", job.batch_size);
	CHECK_NEAR(json_get_number(report, "step_compute_s.mean") * 1e9 / (double)job.compute_ns, 1,
		   0.03);
	if (CU_get_number_of_failures() > failures)
		printf("\n    in the job of seed %llu", (unsigned long long)job.seed);
}

static void any_loop_is_described_exactly(void)
{
	for (uint64_t seed = 1; seed <= 2ULL * JOBS; seed++)
		check_job(random_job(seed, PROBES_ALL));
}

static void a_stripped_library_is_enough(void)
{
	for (uint64_t seed = 1001; seed <= 1000 + 2 * JOBS; seed++)
		check_job(random_job(seed, PROBES_STRIPPED));
}

static void backward_passes_are_enough(void)
{
	for (uint64_t seed = 2001; seed <= 2000 + JOBS; seed++)
		check_job(random_job(seed, PROBES_OLD));
}

static void a_trace_may_begin_in_mid_epoch(void)
{
	for (uint64_t seed = 3001; seed <= 3000 + JOBS; seed++) {
		struct probed_job job = random_job(seed, seed % 3);

		job.attached_at = ATTACHED_AT;
		/* Only a loader's own fetches or messages show where its first epoch ends. */
		if (job.reader == READS_BY_THREAD ||
		    (job.reader == READS_ITSELF && job.probes == PROBES_OLD))
			job.epochs = 1;
		check_job(job);
	}
}

static void correct_marks_make_no_answer_worse(void)
{
	for (uint64_t seed = 4001; seed <= 4000 + JOBS; seed++) {
		struct probed_job job = random_job(seed, seed % 3);

		job.marks = true;
		job.marks_epochs = seed % 2;
		check_job(job);
	}
}

static struct probed_job plain_job(void)
{
	return (struct probed_job){ .ranks = 1,
				    .epochs = 2,
				    .steps = 24,
				    .batch_size = 4,
				    .accumulated = 1,
				    .passes = 1,
				    .read_ns = MS,
				    .compute_ns = 60 * MS,
				    .seed = 1 };
}

static void a_peer_that_reads_nothing_is_no_rank(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct probed_job job = plain_job();

	job.has_peer = true;
	check_job(job);
	probed_job_tell(&story, &job);
	story_analyze(&story);
	REQUIRE(story.warnings.count == 1);
	CHECK_CONTAINS(story.warnings.text[0], "1 of the 2 ");
}

static void a_replay_waits_as_the_job_did(void)
{
	for (enum order order = 0; order < ORDERS; order++) {
		for (enum reader reader = 0; reader < READS_BY_THREAD; reader++) {
			AUTO(story_free) struct story story = { 0 };
			struct probed_job job = plain_job();
			AUTO_JSON json_object *result = NULL;

			job.order = order;
			job.reader = reader;
			job.accumulated = 4;
			job.read_ns = 20 * MS;
			probed_job_tell(&story, &job);
			/* A read took 20 to 40 ms. */
			result = story_replay(&story, "sim:latency=30ms");
			CU_ASSERT(json_get_bool(result, "valid"));
			CHECK_NEAR(json_get_number(result, "utilization_pct"),
				   json_get_number(story.report, "utilization_pct"), 3);
		}
	}
}

/* A job on tf.data, whose pool reads each batch just before it is fetched. */
struct flow {
	struct story story;
	uint32_t trainer, pool, iterators, replicas, files;
	bool keras; /* a thread of the pool fetches, while the trainer waits */
	int64_t ns;
};

static void flow_free(struct flow *flow)
{
	story_free(&flow->story);
}

static void flow_start(struct flow *flow)
{
	flow->trainer = story_thread(&flow->story, NO_ID, NO_ID, 0);
	flow->pool = story_thread(&flow->story, flow->trainer, flow->trainer, 0);
	flow->replicas = flow->replicas ?: 1;
	flow->ns = NS_PER_S;
}

static void flow_call(struct flow *flow, uint16_t call, uint32_t iterator)
{
	flow->ns = story_add(&flow->story,
			     (struct event){ flow->ns + 10 * NS_PER_US, 0, iterator,
					     .thread = flow->keras ? flow->pool : flow->trainer,
					     .kind = EVENT_FRAMEWORK,
					     .flags = call | FRAMEWORK_TENSORFLOW });
}

static uint32_t flow_iterate(struct flow *flow)
{
	flow->ns += 5 * MS;
	for (uint32_t i = 0; i < flow->replicas; i++)
		flow_call(flow, FRAMEWORK_ITERATOR, ++flow->iterators);
	return flow->iterators + 1 - flow->replicas;
}

static void flow_read(struct flow *flow)
{
	flow->ns = story_read(&flow->story, flow->pool,
			      story_file(&flow->story, MB, "/data/%u.tfrecord", flow->files++), 0,
			      MB, flow->ns, MS);
}

/* A step of no length is the fetch that finds no more. */
static void flow_steps(struct flow *flow, uint32_t iterator, uint32_t steps, int64_t step_ns)
{
	for (uint32_t step = 0; step < steps; step++) {
		int64_t from_ns = flow->ns;

		for (uint32_t i = 0; i < flow->replicas; i++) {
			uint32_t replica = iterator + (i + step) % flow->replicas;

			flow_call(flow, FRAMEWORK_FETCH, replica);
			if (step_ns)
				flow_read(flow);
			flow_call(flow, FRAMEWORK_FETCH_END, replica);
		}
		flow->ns += step_ns;
		if (flow->keras)
			story_add(&flow->story,
				  (struct event){ from_ns, flow->ns - from_ns, 1,
						  flow->ns - from_ns, 0, flow->trainer, flow->pool,
						  EVENT_WAIT, WAIT_FUTEX });
		flow->ns += 100 * NS_PER_US;
	}
}

static void flow_pass(struct flow *flow, uint32_t steps, int64_t step_ns)
{
	uint32_t iterator = flow_iterate(flow);

	flow_steps(flow, iterator, steps, step_ns);
	flow_steps(flow, iterator, 1, 0);
}

static json_object *flow_check(struct flow *flow, uint32_t steps, uint32_t epochs,
			       uint32_t evaluations)
{
	json_object *report;

	story_add(&flow->story,
		  (struct event){ flow->ns, .thread = flow->trainer, .kind = EVENT_EXIT });
	report = story_analyze(&flow->story);
	CHECK_KEY(report, "workload.steps", steps);
	CHECK_KEY(report, "workload.epochs", epochs);
	CHECK_KEY(report, "workload.evaluation_passes", evaluations);
	CHECK_NEAR(json_get_number(report, "step_compute_s.p50"), 0.03, 0.0009);
	return report;
}

static void tf_data_trains_and_validates(void)
{
	for (uint64_t round = 1; round <= JOBS; round++) {
		uint64_t seed = round;
		AUTO(flow_free) struct flow flow = { .keras = pick(&seed, 2) };
		uint32_t epochs = 1 + pick(&seed, 3), steps = 12 + pick(&seed, 20);
		/* Validation may take longer than training. */
		uint32_t batches = pick(&seed, 3) ? 4 + pick(&seed, 8 * steps) : 0;

		flow.replicas = pick(&seed, 3) ? 1 : 2 + pick(&seed, 3);
		flow_start(&flow);
		for (uint32_t epoch = 0; epoch < epochs; epoch++) {
			flow_pass(&flow, steps, 30 * MS);
			if (batches)
				flow_pass(&flow, batches, 10 * MS);
		}
		CHECK_NEAR(json_get_number(
				   flow_check(&flow, epochs * steps, epochs, batches ? epochs : 0),
				   "step_compute_s.mean"),
			   0.03, 0.0009);
	}
}

static void a_repeating_iterator_outlives_validation(void)
{
	for (int keras = 0; keras < 2; keras++) {
		AUTO(flow_free) struct flow flow = { .keras = keras };
		uint32_t iterator;

		flow_start(&flow);
		iterator = flow_iterate(&flow);
		for (int round = 0; round < 3; round++) {
			flow_steps(&flow, iterator, 16, 30 * MS);
			flow_pass(&flow, 6, 10 * MS);
		}
		CHECK_NEAR(json_get_number(flow_check(&flow, 48, 1, 3), "step_compute_s.mean"),
			   0.03, 0.0009);
	}
}

static void a_stall_does_not_make_other_epochs_validation(void)
{
	AUTO(flow_free) struct flow flow = { 0 };
	uint32_t iterator;

	flow_start(&flow);
	flow_pass(&flow, 20, 30 * MS);
	iterator = flow_iterate(&flow);
	flow_steps(&flow, iterator, 10, 30 * MS);
	flow.ns += 3 * NS_PER_S;
	flow_steps(&flow, iterator, 10, 30 * MS);
	flow_steps(&flow, iterator, 1, 0);
	flow_check(&flow, 40, 2, 0);
}

static void check_doubted(struct flow *flow)
{
	AUTO_JSON json_object *result = story_replay(&flow->story, "sim:");

	CHECK_CONTAINS(json_object_to_json_string(json_get(result, "not_valid_codes")),
		       "may_evaluate");
}

static void a_window_of_tf_data_keeps_its_partial_epochs(void)
{
	AUTO(flow_free) struct flow flow = { 0 };
	uint32_t iterator;

	flow_start(&flow);
	iterator = flow_iterate(&flow);
	flow.story.from_ns = flow.ns + 1;
	flow.ns += MS;
	flow_steps(&flow, iterator, 20, 30 * MS);
	flow_steps(&flow, iterator, 1, 0);
	flow_pass(&flow, 6, 24 * MS);
	flow_steps(&flow, flow_iterate(&flow), 9, 30 * MS);
	flow.story.to_ns = flow.ns - 1;
	flow_check(&flow, 29, 2, 1);
}

static void a_validation_much_like_the_training_is_doubted(void)
{
	AUTO(flow_free) struct flow flow = { 0 };

	flow_start(&flow);
	for (int epoch = 0; epoch < 2; epoch++) {
		flow_pass(&flow, 20, 30 * MS);
		flow_pass(&flow, 40, 22 * MS);
	}
	check_doubted(&flow);
}

static void validation_alone_is_doubted(void)
{
	AUTO(flow_free) struct flow flow = { 0 };

	flow_start(&flow);
	for (int epoch = 0; epoch < 3; epoch++) {
		/* The training loop is inside a tf.function. */
		for (int step = 0; step < 30; step++, flow.ns += 30 * MS)
			flow_read(&flow);
		flow_pass(&flow, 8, 10 * MS);
	}
	check_doubted(&flow);
}

static void event_garble(struct event *event, const struct story *story, uint64_t *seed)
{
	bool calls = event->kind == EVENT_FRAMEWORK;

	switch (pick(seed, 5)) {
	case 0:
		event->start_ns = pick(seed, 4000) * MS << (pick(seed, 50) ? 0 : 23);
		break;
	case 1:
		event->thread = 1 + pick(seed, story->threads.count);
		break;
	case 2:
		event->length = calls ? random_next(seed) >> pick(seed, 64) : event->length;
		break;
	case 3:
		event->flags =
			calls ? pick(seed, FRAMEWORK_PROBED) | pick(seed, 16) << 4 : event->flags;
		break;
	default:
		*event = (struct event){ event->start_ns, .offset = pick(seed, 3),
					 .thread = event->thread, .kind = EVENT_FRAMEWORK,
					 .flags = pick(seed, FRAMEWORK_PROBED) | pick(seed, 2)
											 << 7 };
	}
}

static void garbled_events_give_no_more_steps_than_calls(void)
{
	for (uint64_t round = 1; round <= 2ULL * JOBS; round++) {
		AUTO(flow_free) struct flow flow = { .keras = round % 8 };
		struct story *story = &flow.story;
		struct probed_job job = random_job(round, round % 3);
		uint64_t seed = round, one_in = 2 << pick(&seed, 7), calls = 0;
		json_object *report;

		job.marks = round % 5 == 0;
		if (round % 4) {
			probed_job_tell(story, &job);
		} else {
			flow_start(&flow);
			flow_pass(&flow, 30, 30 * MS);
			flow_pass(&flow, 30, 10 * MS);
		}
		for (size_t i = 0; i < story->events.count; i++) {
			if (!pick(&seed, one_in))
				event_garble(&story->events.items[i], story, &seed);
			calls += story->events.items[i].kind == EVENT_FRAMEWORK;
		}
		report = story_analyze(story);
		CU_ASSERT_FALSE(json_get_number(report, "workload.steps") > (double)calls);
		CU_ASSERT_FALSE(json_get_number(report, "utilization_pct") > 100);
		CU_ASSERT_FALSE(json_get_number(report, "step_compute_s.min") < 0);
	}
}

/* A loop with no DataLoader and no stack, over one file whose reads each last for 1 or 2 steps. */
static json_object *replay_bare_loop(int64_t before_zero_grad_ns, int64_t after_zero_grad_ns,
				     int64_t copy_ns)
{
	AUTO(story_free) struct story story = { 0 };
	uint32_t trainer = story_thread(&story, NO_ID, NO_ID, 0);
	uint32_t file = story_file(&story, 1 << 24, "/data/rows.csv");
	const struct {
		int64_t after_ns;
		uint16_t call;
	} calls[] = { { before_zero_grad_ns, FRAMEWORK_ZERO_GRAD },
		      { after_zero_grad_ns, FRAMEWORK_BACKWARD },
		      { 20 * NS_PER_MS, FRAMEWORK_OPTIMIZER },
		      { NS_PER_MS, FRAMEWORK_OPTIMIZER_END } };
	int64_t ns = NS_PER_MS;

	for (uint64_t step = 0, reads = 0; step < 60; step++) {
		if (reads * 15 <= step * 8)
			ns = story_add(&story,
				       (struct event){ ns, 100000, reads++ << 18, 1 << 18, 1 << 18,
						       trainer, file, EVENT_READ });
		if (copy_ns)
			ns = story_add(&story,
				       (struct event){ ns + 50000, copy_ns, .length = 1 << 18,
						       .thread = trainer, .kind = EVENT_ACCELERATOR,
						       .flags = ACCELERATOR_COPY_IN });
		for (size_t i = 0; i < COUNT_OF(calls); i++)
			ns = story_add(&story,
				       (struct event){ ns + calls[i].after_ns, .thread = trainer,
						       .kind = EVENT_FRAMEWORK,
						       .flags = calls[i].call });
		ns += NS_PER_MS;
	}
	return story_replay(&story, "sim:");
}

static void work_that_may_be_decoding_or_a_forward_pass_gives_a_range(void)
{
	AUTO_JSON json_object *forward_after = replay_bare_loop(50000, 10 * NS_PER_MS, 0);
	AUTO_JSON json_object *forward_before = replay_bare_loop(10 * NS_PER_MS, 50000, 0);
	AUTO_JSON json_object *both = replay_bare_loop(10 * NS_PER_MS, 10 * NS_PER_MS, 0);
	AUTO_JSON json_object *copying = replay_bare_loop(50000, 10 * NS_PER_MS, 10 * NS_PER_MS);

	CU_ASSERT(json_get_bool(forward_after, "valid") && json_get_bool(forward_before, "valid"));
	CU_ASSERT(!json_length(json_get(forward_after, "assumptions")) &&
		  !json_length(json_get(forward_before, "assumptions")));
	/* Of a step's 42 ms, the first 10 are decoding or compute. */
	CHECK_CONTAINS(json_object_get_string(json_get(both, "assumptions")), "trainer_decode_s");
	CHECK_NEAR(json_get_number(both, "utilization_pct"), 100.0 * 32 / 42, 1);
	CHECK_NEAR(json_get_number(both, "mlperf_range_pct.greatest"), 100, 1);
	CU_ASSERT(!json_get(both, "passed"));
	/* A copy that waits for the GPU's last step is no decoding, and shrinks with that step. */
	CHECK_NEAR(json_get_number(copying, "mean_step_compute_s"), 0.042, 0.001);
	CHECK_EQUAL(json_get_number(forward_after, "steps"), 60);
}

CU_TestInfo tests[] = {
	TEST(work_that_may_be_decoding_or_a_forward_pass_gives_a_range),
	TEST(any_loop_is_described_exactly),
	TEST(a_stripped_library_is_enough),
	TEST(backward_passes_are_enough),
	TEST(a_trace_may_begin_in_mid_epoch),
	TEST(correct_marks_make_no_answer_worse),
	TEST(a_peer_that_reads_nothing_is_no_rank),
	TEST(a_replay_waits_as_the_job_did),
	TEST(tf_data_trains_and_validates),
	TEST(a_repeating_iterator_outlives_validation),
	TEST(a_stall_does_not_make_other_epochs_validation),
	TEST(a_window_of_tf_data_keeps_its_partial_epochs),
	TEST(a_validation_much_like_the_training_is_doubted),
	TEST(validation_alone_is_doubted),
	TEST(garbled_events_give_no_more_steps_than_calls),
	CU_TEST_INFO_NULL,
};
