/* Compute time apart from barriers and from an accelerator's queue, in jobs that are acted out. */
#include <math.h>

#include "../support/check.h"
#include "../support/script.h"
#include "../support/timed_job.h"
#include "base/arith.h"

#define RANKS 3
#define STEPS 80
#define COMPUTE_NS (40 * MS)

struct job {
	uint32_t ranks, workers, prefetch, run_ahead;
	int64_t batch_ns, launch_ns;
	int64_t extra_ns;     /* of the last rank's compute */
	bool blocks;	      /* at the barrier, and does not spin */
	bool uses_cuda;	      /* its driver is mapped */
	int64_t uneven_ns;    /* added to every other step */
	uint64_t seed;	      /* if not 0, batches take from half to one and a half times as long */
	uint64_t jitter_seed; /* if not 0, a trainer often loses its core for up to 4 ms */
	uint32_t left_out;    /* of the steps, at the end */

	struct timed_job timed;
	double utilization_pct;
	int64_t taken_ns[RANKS][STEPS], built_ns[RANKS][STEPS], done_ns[STEPS];
};

static void job_free(struct job *job)
{
	timed_job_free(&job->timed);
}

static void job_cast(struct job *job)
{
	timed_job_open(&job->timed, job->ranks);
	job->timed.census.libraries = job->uses_cuda ? LIBRARY_DRIVER : 0;
}

static int64_t job_take(struct job *job, uint32_t rank, uint32_t step, int64_t asked_ns)
{
	uint32_t lead = job->workers * job->prefetch;
	int64_t start_ns = max(step < lead ? 0 : job->taken_ns[rank][step - lead],
			       step < job->workers ? 0 : job->built_ns[rank][step - job->workers]);
	int64_t percent = job->seed ? 50 + (int64_t)(random_next(&job->seed) % 100) : 100;

	job->built_ns[rank][step] = start_ns + job->batch_ns * percent / 100;
	return job->taken_ns[rank][step] = max(asked_ns, job->built_ns[rank][step]);
}

static int64_t job_jitter_ns(struct job *job)
{
	if (!job->jitter_seed || random_next(&job->jitter_seed) % 3)
		return 0;
	return (int64_t)(random_next(&job->jitter_seed) % (4 * MS));
}

static int64_t job_compute_ns(const struct job *job, uint32_t rank, uint32_t step)
{
	return COMPUTE_NS + (rank + 1 == job->ranks ? job->extra_ns : 0) +
	       step % 2 * job->uneven_ns;
}

static void add_wait(struct job *job, uint32_t rank, int64_t from_ns, int64_t to_ns)
{
	timed_job_add_sign(&job->timed, rank,
			   (struct event){ from_ns, to_ns - from_ns, .kind = EVENT_RECEIVE,
					   .flags = CHANNEL_NETWORK });
}

static void job_step(struct job *job, uint32_t step, int64_t asked_ns[RANKS])
{
	int64_t arrived_ns[RANKS] = { 0 };

	for (uint32_t r = 0; r < job->ranks; r++) {
		arrived_ns[r] = max(job_take(job, r, step, asked_ns[r]),
				    step ? job->done_ns[step - 1] : 0) +
				job_compute_ns(job, r, step);
		job->done_ns[step] = max(job->done_ns[step], arrived_ns[r]);
	}
	for (uint32_t r = 0; r < job->ranks; r++) {
		struct logged_step record = { asked_ns[r], job->taken_ns[r][step],
					      .starts_epoch = !step };

		asked_ns[r] = record.ended_ns =
			max(record.taken_ns + job->launch_ns + job_jitter_ns(job),
			    step < job->run_ahead ? 0 : job->done_ns[step - job->run_ahead]);
		timed_job_add_step(&job->timed, r, record);
		if (job->blocks && arrived_ns[r] < record.ended_ns)
			add_wait(job, r, arrived_ns[r], record.ended_ns);
	}
}

static void job_measure(struct job *job)
{
	int64_t asked_ns[RANKS] = { 0 };

	job_cast(job);
	for (uint32_t step = 0; step < STEPS - job->left_out; step++)
		job_step(job, step, asked_ns);
	job->utilization_pct = 100.0 * COMPUTE_NS * (STEPS - 1) /
			       (double)(job->done_ns[STEPS - 1] - job->done_ns[0]);
	timed_job_measure(&job->timed);
}

static void a_rank_that_waits_for_anothers_data_is_not_computing(void)
{
	for (int blocks = 0; blocks <= 1; blocks++) {
		AUTO(job_free)
		struct job job = { 3, 1, 1, 0, 60 * MS, .blocks = blocks, .seed = 1 };

		job_measure(&job);
		CHECK_EQUAL(job.timed.cadence.compute_ns.max, COMPUTE_NS);
		CHECK_NEAR(job.timed.cadence.utilization_pct, job.utilization_pct, 1e-6);
	}
}

static void a_straggler_does_not_lengthen_the_others_compute(void)
{
	AUTO(job_free)
	struct job job = { 2, 2, 2, 0, 10 * MS, .extra_ns = 40 * MS, .blocks = true };

	job_measure(&job);
	CHECK_EQUAL(timing_step(&job.timed.timing, 0, 9).step.compute_ns, COMPUTE_NS);
	CHECK_EQUAL(timing_step(&job.timed.timing, 0, 9).barrier_ns, 40 * MS);
	CHECK_NEAR(job.timed.cadence.utilization_pct, 75, 1e-6);
}

/* The first rank waits for the other's batch to share buffers; the other for its gradients. */
static void ranks_may_meet_twice_in_a_step(void)
{
	for (int64_t late_ns = 5 * MS; late_ns <= 25 * MS; late_ns += 20 * MS) {
		AUTO(job_free) struct job job = { 2 };
		int64_t slower_ns = 10 * MS, period_ns = late_ns + COMPUTE_NS + slower_ns;

		job_cast(&job);
		for (int64_t step = 0, ns = 0; step < STEPS; step++, ns += period_ns) {
			for (uint32_t r = 0; r < 2; r++)
				timed_job_add_step(&job.timed, r,
						   (struct logged_step){ ns, ns + r * late_ns,
									 ns + period_ns,
									 .starts_epoch = !step });
			add_wait(&job, 0, ns, ns + late_ns);
			add_wait(&job, 1, ns + period_ns - slower_ns, ns + period_ns);
		}
		timed_job_measure(&job.timed);
		CHECK_EQUAL(timing_step(&job.timed.timing, 0, 9).step.compute_ns,
			    COMPUTE_NS + slower_ns);
		CHECK_EQUAL(timing_step(&job.timed.timing, 1, 9).step.compute_ns, COMPUTE_NS);
	}
}

static void a_well_fed_queue_shows_its_depth_and_compute_time(void)
{
	for (uint32_t ahead = 1; ahead <= 3; ahead++) {
		AUTO(job_free) struct job job = { 2, 4, 2, ahead, 20 * MS, 5 * MS };

		job_measure(&job);
		CHECK_NEAR(job.timed.timing.forms[BOUND_USED].run_ahead, ahead, 0.15);
		CHECK_NEAR(histogram_mean(&job.timed.cadence.compute_ns), COMPUTE_NS, 1);
		CHECK_NEAR(job.timed.cadence.utilization_pct, 100, 1e-6);
	}
}

static void a_starved_queue_hides_its_compute_time(void)
{
	AUTO(job_free) struct job job = { 1, 1, 2, 1, 100 * MS, 10 * MS, .uses_cuda = true };

	job_measure(&job);
	CU_ASSERT(job.timed.timing.compute_hidden && !job.timed.cadence.compute_ns.weight);
	CU_ASSERT(isnan(job.timed.cadence.utilization_pct));
}

static void too_few_steps_to_show_a_queue_hide_the_compute_time(void)
{
	AUTO(job_free) struct job job = { 1, 1, 2, 1, 100 * MS, 10 * MS, .uses_cuda = true };

	job.left_out = STEPS - 3;
	job_measure(&job);
	CU_ASSERT(job.timed.timing.compute_hidden && isnan(job.timed.cadence.utilization_pct));
}

static void steps_of_two_lengths_are_not_a_queue(void)
{
	AUTO(job_free) struct job job = { 1, 2, 2, 0, 10 * MS, .uneven_ns = 80 * MS };

	job_measure(&job);
	CU_ASSERT(!job.timed.timing.queued);
	CHECK_NEAR(histogram_mean(&job.timed.cadence.compute_ns), 80.5 * MS, 0.1 * MS);
}

static void compute_time_is_right_or_hidden(void)
{
	unsigned hidden = 0;

	for (uint64_t round = 0, seed = 11; round < 1200; round++) {
		AUTO(job_free) struct job job = { 1 + round % RANKS, .uses_cuda = true };

		job.workers = 1 + random_next(&seed) % 4;
		job.prefetch = 1 + random_next(&seed) % 2;
		job.run_ahead = random_next(&seed) % 3;
		job.batch_ns = (int64_t)(10 + random_next(&seed) % 80) * job.workers * MS;
		job.launch_ns = (int64_t)(random_next(&seed) % 12) * MS + MS / 10;
		job.seed = round % 2 ? random_next(&seed) : 0;
		job.jitter_seed = round >= 600 ? random_next(&seed) : 0;
		job_measure(&job);
		hidden += job.timed.timing.compute_hidden;
		if (job.timed.timing.compute_hidden) {
			CU_ASSERT(job.timed.timing.forms[BOUND_LEAST].compute_ns <=
				  1.01 * COMPUTE_NS);
			CU_ASSERT(job.timed.timing.forms[BOUND_GREATEST].compute_ns >=
				  0.99 * COMPUTE_NS);
			continue;
		}
		CHECK_NEAR(histogram_mean(&job.timed.cadence.compute_ns), COMPUTE_NS,
			   0.05 * COMPUTE_NS);
		CHECK_NEAR(job.timed.cadence.utilization_pct, job.utilization_pct, 3);
	}
	CU_ASSERT(hidden < 600);
}

CU_TestInfo tests[] = {
	TEST(a_rank_that_waits_for_anothers_data_is_not_computing),
	TEST(a_straggler_does_not_lengthen_the_others_compute),
	TEST(ranks_may_meet_twice_in_a_step),
	TEST(a_well_fed_queue_shows_its_depth_and_compute_time),
	TEST(a_starved_queue_hides_its_compute_time),
	TEST(too_few_steps_to_show_a_queue_hide_the_compute_time),
	TEST(steps_of_two_lengths_are_not_a_queue),
	TEST(compute_time_is_right_or_hidden),
	CU_TEST_INFO_NULL,
};
