/* Compute time behind a launch queue, in jobs whose every kernel is acted out. */
#include <math.h>

#include "../support/check.h"
#include "../support/script.h"
#include "../support/timed_job.h"
#include "base/arith.h"

#define RANKS 2
#define STEPS 120
#define COMPUTE_NS (100 * MS)
#define HOST_NS MS
/* A tenth of a real queue, for a tenth of the kernels. */
#define DEPTH 100
#define MOST_KERNELS 1000
#define MOST_MS 60000
#define READING_MS 100

enum phase {
	COPY,
	FORWARD,
	BACKWARD,
	OPTIMIZER,
	NOWHERE,
};

static const double shares[] = { 0, 0.3, 0.6, 0.1 };

struct actor {
	int64_t now_ns, free_ns; /* of the trainer, and of its GPU */
	int64_t ends_ns[DEPTH];
	uint64_t launches;
	int64_t taken_ns[STEPS], built_ns[STEPS];
	int64_t busy_ns[MOST_MS];
};

struct job {
	uint32_t ranks, workers, kernels;
	enum phase item; /* after which it synchronizes */
	uint32_t item_every;
	int64_t batch_ns, launch_ns; /* of a worker; of all of a step's kernels */
	uint32_t counter_ms;	     /* 0 for none */
	uint32_t spread;	     /* of the batches' times, in percent either way */
	bool unprobed;		     /* nothing shows the backward pass or the optimizer */
	int64_t other_ns;	     /* of work on the GPU after each step, on another stream */

	uint64_t seed;
	struct actor *actors;
	double utilization_pct;
	struct timed_job timed;
};

static void job_free(struct job *job)
{
	free(job->actors);
	timed_job_free(&job->timed);
}

static void actor_work(struct actor *actor, int64_t from_ns, int64_t to_ns)
{
	for (int64_t ms = from_ns / MS; ms * MS < to_ns; ms++)
		actor->busy_ns[ms] += min(to_ns, (ms + 1) * MS) - max(from_ns, ms * MS);
	actor->free_ns = to_ns;
}

static void job_sign(struct job *job, uint32_t rank, uint16_t kind, uint16_t flags)
{
	timed_job_add_sign(
		&job->timed, rank,
		(struct event){ job->actors[rank].now_ns++, .kind = kind, .flags = flags });
}

static void job_launch(struct job *job, uint32_t rank, enum phase phase)
{
	struct actor *actor = &job->actors[rank];

	if (phase == COPY)
		job_sign(job, rank, EVENT_ACCELERATOR, ACCELERATOR_COPY_IN | ACCELERATOR_QUEUED);
	else if (phase != FORWARD && !job->unprobed)
		job_sign(job, rank, EVENT_FRAMEWORK,
			 phase == BACKWARD ? FRAMEWORK_BACKWARD : FRAMEWORK_OPTIMIZER);
	for (long i = lround(shares[phase] * job->kernels); i > 0; i--) {
		int64_t *slot = &actor->ends_ns[actor->launches++ % DEPTH], start_ns;

		actor->now_ns = max(actor->now_ns + job->launch_ns / job->kernels, *slot);
		start_ns = max(actor->now_ns, actor->free_ns);
		*slot = start_ns + COMPUTE_NS / job->kernels;
		actor_work(actor, start_ns, *slot);
	}
}

static void job_synchronize(struct job *job, uint32_t rank, enum phase phase)
{
	if (phase != COPY)
		job_sign(job, rank, EVENT_ACCELERATOR, ACCELERATOR_COPY_OUT | ACCELERATOR_QUEUED);
	job_sign(job, rank, EVENT_ACCELERATOR, ACCELERATOR_SYNCHRONIZE | ACCELERATOR_ON_STREAM);
	job->actors[rank].now_ns = max(job->actors[rank].now_ns, job->actors[rank].free_ns);
}

static struct logged_step job_take(struct job *job, struct actor *actor, uint32_t step)
{
	struct logged_step record = { actor->now_ns, .host_ns = HOST_NS, .starts_epoch = !step };
	uint32_t workers = job->workers, lead = 2 * workers;
	int64_t percent =
		100 - job->spread + (int64_t)(random_next(&job->seed) % (2 * job->spread + 1));
	int64_t start_ns = !workers ? actor->now_ns
				    : max(step < lead ? 0 : actor->taken_ns[step - lead],
					  step < workers ? 0 : actor->built_ns[step - workers]);

	actor->built_ns[step] = start_ns + job->batch_ns * percent / 100;
	record.taken_ns = actor->taken_ns[step] = actor->now_ns =
		max(actor->now_ns, actor->built_ns[step]) + HOST_NS;
	return record;
}

/* Returns when its work is done. */
static int64_t job_step(struct job *job, uint32_t step)
{
	struct logged_step records[RANKS];
	int64_t met_ns = 0;

	for (uint32_t r = 0; r < job->ranks; r++)
		records[r] = job_take(job, &job->actors[r], step);
	for (enum phase phase = COPY; phase < NOWHERE; phase++) {
		for (uint32_t r = 0; r < job->ranks; r++) {
			job_launch(job, r, phase);
			met_ns = max(met_ns, job->actors[r].free_ns);
		}
		for (uint32_t r = 0; r < job->ranks; r++) {
			if (phase == BACKWARD)
				actor_work(&job->actors[r], job->actors[r].free_ns, met_ns);
			if (phase == job->item && (step + 1) % job->item_every == 0)
				job_synchronize(job, r, phase);
		}
	}
	for (uint32_t r = 0; r < job->ranks; r++) {
		records[r].ended_ns = job->timed.census.threads.items[r + 1].last_ns =
			job->actors[r].now_ns += 10;
		for (int64_t ms = 0; ms < job->other_ns / MS; ms++)
			job->actors[r].busy_ns[job->actors[r].free_ns / MS + ms] += MS;
		timed_job_add_step(&job->timed, r, records[r]);
	}
	return job->actors[0].free_ns;
}

/* Each reading is of the counter's last whole period, in whole percents. */
static void job_count(struct job *job, uint32_t rank)
{
	uint64_t seed = 1;

	for (int64_t ms = job->counter_ms; ms * MS < job->timed.census.last_ns;
	     ms += READING_MS + (int64_t)(random_next(&seed) % 8)) {
		int64_t end_ms = ms - ms % job->counter_ms, busy_ns = 0;
		struct event event = { ms * MS, .thread = rank + 1, .kind = EVENT_GPU,
				       .offset = rank };

		for (int64_t at = end_ms - job->counter_ms; at < end_ms; at++)
			busy_ns += job->actors[rank].busy_ns[at];
		event.length = llround(100.0 * (double)busy_ns / (double)(job->counter_ms * MS));
		REQUIRE(gpus_add(&job->timed.census.gpus, job->timed.census.spill, &event, rank + 1,
				 0));
	}
}

static void job_measure(struct job *job)
{
	int64_t first_ns = 0;

	timed_job_open(&job->timed, job->ranks);
	REQUIRE((job->actors = calloc(RANKS, sizeof(*job->actors))));
	for (uint32_t r = 0; r < job->ranks; r++)
		job->timed.log.ranks.items[r].shape =
			(struct workload_rank){ job->workers ? LOADER_WORKERS : LOADER_TRAINER,
						max(job->workers, 1U), .lead = 2 * job->workers };
	for (uint32_t step = 0; step < STEPS; step++) {
		job->timed.census.last_ns = job_step(job, step);
		first_ns = first_ns ?: job->timed.census.last_ns;
	}
	job->utilization_pct =
		100.0 * COMPUTE_NS * (STEPS - 1) / (double)(job->timed.census.last_ns - first_ns);
	for (uint32_t r = 0; r < job->ranks && job->counter_ms; r++)
		job_count(job, r);
	gpus_finish(&job->timed.census.gpus, NULL);
	job->timed.log.shown = (struct shown){ .ends = true, .evaluation = true };
	timed_job_measure(&job->timed);
}

static size_t job_not_valid(const struct job *job)
{
	struct warnings not_valid = { 0 };

	timing_check_validity(&job->timed.timing, &job->timed.census, &not_valid);
	return not_valid.count;
}

/* A batch comes every so many hundredths of a step. */
static struct job job_draw(uint64_t *seed, uint32_t least, uint32_t most)
{
	static const uint32_t kernels[] = { 10, 30, 100, 300, MOST_KERNELS };
	static const uint32_t every[] = { 1, 1, 1, 5, 20 };
	struct job job = { 1 + random_next(seed) % RANKS };

	job.workers = 1 + random_next(seed) % 4;
	job.kernels = kernels[random_next(seed) % COUNT_OF(kernels)];
	job.item = random_next(seed) % (NOWHERE + 1);
	job.item_every = every[random_next(seed) % COUNT_OF(every)];
	job.batch_ns = (int64_t)(least + random_next(seed) % (most - least)) * job.workers *
		       COMPUTE_NS / 100;
	job.launch_ns = (int64_t)(1 + random_next(seed) % 10) * MS;
	job.spread = random_next(seed) % 2 ? 50 : 5;
	job.seed = random_next(seed);
	return job;
}

/* False where it has only bounds. */
static bool check_right_or_bounded(const struct job *job, double share)
{
	const struct compute_form *forms = job->timed.timing.forms;
	double ns = histogram_mean(&job->timed.cadence.compute_ns);
	bool right = job->timed.timing.compute_hidden
			     ? forms[BOUND_LEAST].compute_ns <= 1.02 * COMPUTE_NS &&
				       forms[BOUND_GREATEST].compute_ns >= 0.98 * COMPUTE_NS
			     : fabs(ns / COMPUTE_NS - 1) <= share &&
				       fabs(job->timed.cadence.utilization_pct -
					    job->utilization_pct) <= 3;

	if (!right || job_not_valid(job))
		printf("\n%u ranks, %u workers, %u kernels, item %d every %u, batch %ld ms, launch "
		       "%ld ms, counter %u: %.1f ms (%.1f to %.1f), %.1f%% for %.1f%%",
		       job->ranks, job->workers, job->kernels, job->item, job->item_every,
		       (long)(job->batch_ns / MS), (long)(job->launch_ns / MS), job->counter_ms,
		       ns / MS, (double)forms[BOUND_LEAST].compute_ns / MS,
		       (double)forms[BOUND_GREATEST].compute_ns / MS,
		       job->timed.cadence.utilization_pct, job->utilization_pct);
	CU_ASSERT(right && !job_not_valid(job));
	return !job->timed.timing.compute_hidden;
}

static void a_fed_job_shows_its_compute_time(void)
{
	for (uint64_t round = 0, seed = 1; round < 300; round++) {
		AUTO(job_free) struct job job = job_draw(&seed, 5, 50);

		job.counter_ms = round % 2 * 500;
		job_measure(&job);
		/* A copy's own synchronization may be of another stream. */
		CU_ASSERT(check_right_or_bounded(&job, 0.03) ||
			  (job.item == COPY && job.item_every > 1));
	}
}

static void the_counters_give_a_starved_jobs(void)
{
	for (uint64_t round = 0, seed = 2; round < 300; round++) {
		AUTO(job_free) struct job job = job_draw(&seed, 130, 300);

		job.counter_ms = round % 2 ? 167 : 1000;
		job_measure(&job);
		CU_ASSERT(check_right_or_bounded(&job, 0.05));
	}
}

static void any_job_is_right_or_has_bounds_that_hold(void)
{
	for (uint64_t round = 0, seed = 3; round < 900; round++) {
		AUTO(job_free) struct job job = job_draw(&seed, 50, 200);

		if (round % 4 == 0) {
			job.batch_ns /= 2L * job.workers;
			job.workers = 0;
		}
		job.counter_ms = round % 3 ? 0 : 500;
		job_measure(&job);
		check_right_or_bounded(&job, 0.05);
	}
}

static void run_ahead_is_what_follows_the_synchronization_or_what_the_queue_holds(void)
{
	static const struct {
		uint32_t kernels;
		enum phase item;
		double steps;
	} cases[] = { { 100, FORWARD, 0.7 },
		      { 100, BACKWARD, 0.1 },
		      { 100, OPTIMIZER, 0 },
		      { 400, NOWHERE, 0.25 },
		      { 20, NOWHERE, 5 } };

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO(job_free)
		struct job job = { 1, 2, cases[i].kernels, cases[i].item, 1, 20 * MS, MS };

		job_measure(&job);
		CHECK_NEAR(job.timed.timing.forms[BOUND_USED].run_ahead, cases[i].steps, 0.05);
	}
}

/* With no sign of a backward pass, a synchronization before it looks like the step's end. */
static void the_counters_find_work_after_what_looks_like_the_end(void)
{
	AUTO(job_free)
	struct job job = { 1, 2, 100, FORWARD, 1, 400 * MS, MS, 500, .unprobed = true };

	job_measure(&job);
	CU_ASSERT(check_right_or_bounded(&job, 0.03));
}

static void work_outside_finished_steps_is_a_doubt(void)
{
	AUTO(job_free)
	struct job job = { 1, 2, 100, OPTIMIZER, 1, 400 * MS, MS, 500, .other_ns = 20 * MS };
	struct warnings not_valid = { 0 };

	job_measure(&job);
	timing_check_validity(&job.timed.timing, &job.timed.census, &not_valid);
	REQUIRE(not_valid.count == 1);
	CU_ASSERT_STRING_EQUAL(not_valid.code[0], "hidden_gpu_work");
}

CU_TestInfo tests[] = {
	TEST(a_fed_job_shows_its_compute_time),
	TEST(the_counters_give_a_starved_jobs),
	TEST(any_job_is_right_or_has_bounds_that_hold),
	TEST(run_ahead_is_what_follows_the_synchronization_or_what_the_queue_holds),
	TEST(the_counters_find_work_after_what_looks_like_the_end),
	TEST(work_outside_finished_steps_is_a_doubt),
	CU_TEST_INFO_NULL,
};
