/* Busy time and the job's GPUs, from readings of a counter as coarse as a driver's. */
#include "../../../analyze/scan/gpus.h"

#include <math.h>

#include "../../../analyze/report/report.h"
#include "../support/check.h"
#include "../support/script.h"
#include "../support/story.h"
#include "base/arith.h"

#define POLL_NS (100 * MS)
#define PROCESS 1

/* Flat out until `from_ns` and after `to_ns`; between them, busy at the start of each step. */
struct load {
	int64_t from_ns, to_ns, step_ns, busy_ns;
};

struct bench {
	struct spill *spill;
	struct gpus gpus;
};

static void bench_free(struct bench *bench)
{
	gpus_free(&bench->gpus);
	spill_close(bench->spill);
}

static void bench_add(struct bench *bench, uint32_t process, struct event event)
{
	struct error err;

	if (!bench->spill)
		CHECK_OK(spill_open(&bench->spill, SPILL_CACHE_BYTES, &err), &err);
	REQUIRE(gpus_add(&bench->gpus, bench->spill, &event, process, 0));
}

/* Readings of one value, from one second to another. */
static void bench_hold(struct bench *bench, uint32_t process, struct event event, int from_s,
		       int to_s)
{
	for (event.start_ns = 1000 * MS * from_s; event.start_ns < 1000 * MS * to_s;
	     event.start_ns += POLL_NS)
		bench_add(bench, process, event);
}

static struct gpu_busy bench_ask(struct bench *bench, uint32_t process, int from_s, int to_s)
{
	gpus_finish(&bench->gpus, NULL);
	return gpus_busy_for(&bench->gpus, process, 1000 * MS * from_s, 1000 * MS * to_s);
}

static int64_t load_total_ns(const struct load *load, int64_t ns)
{
	int64_t within_ns = min(max(ns, load->from_ns), load->to_ns) - load->from_ns;

	return ns - within_ns + within_ns / load->step_ns * load->busy_ns +
	       min(within_ns % load->step_ns, load->busy_ns);
}

static void the_share_is_that_of_the_interval_whatever_the_period(void)
{
	for (uint64_t round = 1, seed = 7; round <= 300; round++) {
		AUTO(bench_free) struct bench bench = { 0 };
		int64_t period_ns = (167 + (int64_t)(random_next(&seed) % 834)) * MS;
		struct load load = { 5000 * MS, 25000 * MS,
				     (20 + (int64_t)(random_next(&seed) % 300)) * MS };
		struct gpu_busy busy;

		load.busy_ns = load.step_ns * (int64_t)(5 + random_next(&seed) % 90) / 100;
		for (int64_t ns = period_ns; ns < 30000 * MS;
		     ns += POLL_NS + (int64_t)(random_next(&seed) % 10) * MS) {
			int64_t end_ns = ns - ns % period_ns;
			int64_t busy_ns = load_total_ns(&load, end_ns) -
					  load_total_ns(&load, end_ns - period_ns);

			bench_add(&bench, PROCESS,
				  (struct event){ ns, .length = llround(100.0 * (double)busy_ns /
									(double)period_ns) });
		}
		busy = bench_ask(&bench, PROCESS, 5, 25);
		CHECK_EQUAL(busy.gap, GPU_GAP_NONE);
		CHECK_NEAR(busy.share, (double)load.busy_ns / (double)load.step_ns, 0.015);
		CU_ASSERT(busy.period_ns >= period_ns - POLL_NS && busy.covered_ns > 17000 * MS);
	}
}

static void what_cannot_be_known_says_why(void)
{
	static const struct {
		uint16_t flags;
		enum gpu_gap gap;
	} cases[] = { { GPU_SHARED, GPU_GAP_SHARED }, { GPU_UNSUPPORTED, GPU_GAP_UNSUPPORTED } };

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO(bench_free) struct bench bench = { 0 };

		bench_hold(&bench, PROCESS, (struct event){ .length = 40 }, 0, 10);
		bench_hold(&bench, PROCESS, (struct event){ .flags = cases[i].flags }, 10, 11);
		bench_hold(&bench, PROCESS, (struct event){ .length = 60 }, 11, 20);
		bench_hold(&bench, PROCESS, (struct event){ .length = 60 }, 30, 40);
		CHECK_NEAR(bench_ask(&bench, PROCESS, 0, 9).share, 0.4, 1e-9);
		CHECK_EQUAL(bench_ask(&bench, PROCESS, 0, 20).gap, cases[i].gap);
		CHECK_NEAR(bench_ask(&bench, PROCESS, 11, 20).share, 0.6, 1e-9);
		CHECK_EQUAL(bench_ask(&bench, PROCESS, 11, 40).gap, GPU_GAP_NO_ANSWER);
		CHECK_EQUAL(bench_ask(&bench, PROCESS, 30, 50).gap, GPU_GAP_NO_ANSWER);
		CHECK_EQUAL(bench_ask(&bench, PROCESS, 3, 5).gap, GPU_GAP_TOO_SHORT);
		CHECK_EQUAL(bench_ask(&bench, PROCESS + 1, 0, 9).gap, GPU_GAP_NOT_LISTED);
	}
}

static void a_context_on_a_peers_gpu_is_not_a_ranks_own(void)
{
	AUTO(bench_free) struct bench bench = { 0 };

	bench_hold(&bench, 1, (struct event){ .offset = 0, .length = 90 }, 0, 10);
	bench_hold(&bench, 2, (struct event){ .offset = 0, .length = 90 }, 0, 10);
	bench_hold(&bench, 2, (struct event){ .offset = 1, .length = 0 }, 0, 10);
	bench_hold(&bench, 2, (struct event){ .offset = 2, .length = 30 }, 0, 10);
	CHECK_NEAR(bench_ask(&bench, 1, 0, 10).share, 0.9, 1e-9);
	CHECK_NEAR(bench_ask(&bench, 2, 0, 10).share, 0.3, 1e-9);
}

#define HOLDS_MOST 8

/* A process's context on a GPU, whose counter stands still. Processes count from 1. */
struct hold {
	uint32_t process, gpu, pct;
	uint16_t flags;
};

struct layout {
	const char *processes; /* each: m marks steps, r reads too, R calls NCCL too, C only that */
	struct hold holds[HOLDS_MOST];
	uint32_t accelerators, group;
	double busy_pct;
	enum gpu_gap gap;
	uint32_t second_host; /* the first process on it, or 0 */
};

static void layout_tell_step(struct story *story, uint32_t process, char role, int64_t ns)
{
	if (role == 'r' || role == 'R')
		story_read(story, process, story_file(story, 4096, "/data/%u-%ld", process, ns), 0,
			   4096, ns, MS);
	if (role != 'C')
		story_add(story,
			  (struct event){ ns + 2 * MS, .thread = process, .kind = EVENT_MARK });
	if (role == 'R' || role == 'C')
		story_add(story,
			  (struct event){ ns + 3 * MS, .thread = process, .kind = EVENT_ACCELERATOR,
					  .flags = ACCELERATOR_COLLECTIVE });
}

static void layout_tell(struct story *story, const struct layout *layout)
{
	for (const char *role = layout->processes; *role; role++) {
		uint32_t process = story_thread(story, NO_ID, NO_ID, 0);

		story->threads.items[story->threads.count - 1].host =
			layout->second_host && process >= layout->second_host;
		for (int64_t ns = POLL_NS; ns < 60 * POLL_NS; ns += POLL_NS)
			layout_tell_step(story, process, *role, ns);
	}
	for (const struct hold *hold = layout->holds; hold->process; hold++)
		for (int64_t ns = POLL_NS; ns < 60 * POLL_NS; ns += POLL_NS)
			story_add(story,
				  (struct event){ ns, .offset = hold->gpu, .length = hold->pct,
						  .thread = hold->process, .kind = EVENT_GPU,
						  .flags = hold->flags });
}

static void a_jobs_accelerators_are_the_gpus_that_work_for_it(void)
{
	static const struct layout layouts[] = {
		{ "r", { { 1, 0, 80 }, { 1, 1, 60 }, { 1, 2, 1 }, { 1, 3, 0 } }, 2, 2, 70 },
		{ "r", { { 1, 0, 0 }, { 1, 1, 0 } }, 1, 1, 0 },
		{ "rr", { { 1, 0, 90 }, { 2, 0, 90 } }, 1, 1, 90 },
		{ "rr", { { 1, 0, 90 }, { 2, 0, 90 }, { 2, 1, 50 } }, 2, 1, 70 },
		{ "rmrm", { { 1, 0, 9 }, { 2, 1, 9 }, { 3, 2, 9 }, { 4, 3, 9 } }, 4, 2, 9 },
		{ "rrmm", { { 1, 0, 9 }, { 2, 1, 9 }, { 3, 2, 9 }, { 4, 3, 9 } }, 4, 4, 9 },
		{ "RCRCRC", { { 0 } }, 6, 2, NAN, GPU_GAP_NOT_SAMPLED },
		/* Slices of one GPU. */
		{ "rr",
		  { { 1, 0, 0, GPU_UNSUPPORTED }, { 2, 0, 0, GPU_UNSUPPORTED } },
		  2,
		  1,
		  NAN,
		  GPU_GAP_UNSUPPORTED },
		/* Contexts left on a stranger's GPU; and a stranger on a rank's own. */
		{ "rr",
		  { { 1, 0, 99, GPU_SHARED },
		    { 2, 0, 99, GPU_SHARED },
		    { 1, 1, 50 },
		    { 2, 2, 50 } },
		  2,
		  1,
		  NAN,
		  GPU_GAP_SHARED },
		{ "rr",
		  { { 1, 0, 50 }, { 2, 0, 50 }, { 2, 1, 99, GPU_SHARED } },
		  2,
		  1,
		  NAN,
		  GPU_GAP_SHARED },
		/* Two hosts, whose GPUs have the same numbers; and one that gave no readings. */
		{ "rr",
		  { { 1, 0, 20 }, { 1, 1, 20 }, { 2, 0, 40 }, { 2, 1, 40 } },
		  4,
		  2,
		  30,
		  .second_host = 2 },
		{ "rr", { { 1, 0, 20 } }, 2, 1, NAN, GPU_GAP_NOT_SAMPLED, 2 },
	};

	for (const struct layout *layout = layouts; layout < layouts + COUNT_OF(layouts);
	     layout++) {
		AUTO(story_free) struct story story = { 0 };
		json_object *report;

		layout_tell(&story, layout);
		report = story_analyze(&story);
		CHECK_KEY(report, "workload.accelerators", layout->accelerators);
		CHECK_KEY(report, "workload.accelerator_group", layout->group);
		CHECK_CONTAINS(json_get_text(report, "accelerator_busy_unknown_because") ?: "none",
			       gpu_gap_names[layout->gap]);
		CHECK_EQUAL(!json_get(report, "accelerator_busy_pct"), layout->gap != GPU_GAP_NONE);
		if (!layout->gap)
			CHECK_KEY(report, "accelerator_busy_pct", layout->busy_pct);
	}
}

static void a_host_whose_query_hung_is_not_left_out_of_the_mean(void)
{
	AUTO(story_free) struct story story = { 0 };
	json_object *report;

	layout_tell(&story, &(struct layout){ "rr", { { 1, 0, 20 } }, .second_host = 2 });
	for (uint32_t gpu = 0; gpu < 4; gpu++)
		story_add(&story,
			  (struct event){ MS, .offset = gpu, .thread = 2, .kind = EVENT_GPU });
	report = story_analyze(&story);
	CHECK_KEY(report, "workload.accelerators", 2);
	CHECK_CONTAINS(json_get_text(report, "accelerator_busy_unknown_because"), "no_answer");
	CHECK_EQUAL(story.analysis->accelerators.doubtful, 3);
}

CU_TestInfo tests[] = {
	TEST(the_share_is_that_of_the_interval_whatever_the_period),
	TEST(what_cannot_be_known_says_why),
	TEST(a_context_on_a_peers_gpu_is_not_a_ranks_own),
	TEST(a_jobs_accelerators_are_the_gpus_that_work_for_it),
	TEST(a_host_whose_query_hung_is_not_left_out_of_the_mean),
	CU_TEST_INFO_NULL,
};
