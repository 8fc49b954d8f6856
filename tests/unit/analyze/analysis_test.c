/* The statistics that need no steps, the accelerator table, and the analyzer's containers. */
#include "../../../analyze/record/visits.h"
#include "../../../analyze/report/depth.h"
#include "../../../analyze/report/report.h"
#include "../support/check.h"
#include "../support/script.h"
#include "../support/torch_story.h"
#include "base/arith.h"
#include "base/footprint.h"
#include "base/table.h"

static void add_request(struct story *story, uint32_t drive, int64_t start_ms, int64_t end_ms)
{
	story_add(story, (struct event){ start_ms * MS, (end_ms - start_ms) * MS, 0, 4096, 0, 1,
					 drive, EVENT_BLOCK_READ });
}

static void a_request_that_was_not_seen_to_end_has_no_latency(void)
{
	AUTO(story_free) struct story story = { 0 };

	story_thread(&story, NO_ID, NO_ID, 0);
	add_request(&story, 1, 10, 14);
	add_request(&story, 1, 16, 16);
	add_request(&story, 1, 18, 20);
	CHECK_KEY(story_analyze(&story), "block_io.read_ops", 3);
	CHECK_KEY(story.report, "block_io.read_latency_s.min", 0.002);
	CHECK_KEY(story.report, "block_io.read_latency_s.mean", 0.003);
	CHECK_KEY(story.report, "queue_depth.mean", 0.6);
	CHECK_KEY(story.report, "queue_depth.max", 1);
}

static void a_trace_without_steps_gets_its_statistics(void)
{
	AUTO(story_free) struct story story = { 0 };
	uint32_t thread = story_thread(&story, NO_ID, NO_ID, 0);
	struct workload *workload;
	json_object *report;
	struct error err;

	story_read(&story, thread, story_file(&story, 5000, "/a/x"), 0, 5000, 0, MS);
	/* Depth 1 for 2 ms, 2 for 2, 1 for 2, 0 for 2, 1 for 2. */
	add_request(&story, 1, 10, 14);
	add_request(&story, 1, 12, 16);
	add_request(&story, 1, 18, 20);
	story.options.pace_given = true;
	report = story_analyze(&story);
	CHECK_KEY(report, "file_io.read_bytes", 5000);
	CHECK_KEY(report, "block_io.read_ops", 3);
	CHECK_KEY(report, "queue_depth.mean", 1);
	CHECK_KEY(report, "queue_depth.p90", 2);
	CHECK_KEY(report, "queue_depth.littles_law", 1);
	CU_ASSERT(!json_get(report, "workload.steps") && !json_get(report, "utilization_pct"));
	CHECK_EQUAL(analysis_workload(story.analysis, &workload, &err), -ENODATA);
	CHECK_CONTAINS(err.message, "--pace recorded");
}

static void a_path_keeps_its_files_and_their_drives(void)
{
	AUTO(story_free) struct story story = { .options = { { "/data/" }, 1 } };
	uint32_t thread = story_thread(&story, NO_ID, NO_ID, 0);
	json_object *report;

	story_read(&story, thread, story_file(&story, 10, "/data/x"), 0, 10, 0, MS);
	story_read(&story, thread, story_file(&story, 20, "/database/x"), 0, 20, MS, MS);
	story.files.items[1].drive = 2;
	add_request(&story, 1, 0, 1);
	add_request(&story, 2, 1, 2);
	report = story_analyze(&story);
	CHECK_KEY(report, "file_io.read_bytes", 10);
	CHECK_KEY(report, "block_io.read_ops", 1);

	story.options.paths[0] = "/nowhere";
	CHECK_KEY(story_analyze(&story), "file_io.read_ops", 0);
	CHECK_CONTAINS(story.warnings.text[0], "/nowhere");
}

static void depth_is_exact_when_swept_in_pieces(void)
{
	AUTO(depth_free) struct depth depth = { 0 };
	uint64_t seed = 3;

	for (int64_t end_ns = 100000; end_ns < 300 * MS; end_ns += 1000) {
		REQUIRE(depth_add(&depth, end_ns - (int64_t)(random_next(&seed) % 50000), end_ns));
		REQUIRE(depth_sweep(&depth, end_ns - 50000));
	}
	CU_ASSERT(depth.edges.count < 100000);
	REQUIRE(depth_sweep(&depth, INT64_MAX));
	CHECK_NEAR(histogram_mean(&depth.histogram), depth_littles_law(&depth), 1e-9);
	CHECK_NEAR(histogram_mean(&depth.histogram), 25, 0.1);
}

static void depth_is_exact_in_a_deep_queue(void)
{
	AUTO(depth_free) struct depth depth = { 0 };

	for (int64_t start_ns = 0; start_ns < 10000; start_ns++)
		REQUIRE(depth_add(&depth, start_ns, start_ns + 3000));
	REQUIRE(depth_sweep(&depth, INT64_MAX));
	CU_ASSERT(depth.histogram.min == 1 && depth.histogram.max == 3000);
	CHECK_NEAR(histogram_mean(&depth.histogram), depth_littles_law(&depth), 1e-9);
}

static void a_footprint_counts_each_page_once(void)
{
	AUTO(footprint_free) struct footprint footprint = { 0 };

	REQUIRE(footprint_add(&footprint, 1, 4095, 2) && footprint_add(&footprint, 1, 0, 4096));
	REQUIRE(footprint_add(&footprint, 2, 0, 1 << 20));
	CHECK_EQUAL(footprint_bytes(&footprint), 8192 + (1 << 20));
	for (uint64_t i = 0; i < 2000000; i++)
		REQUIRE(footprint_add(&footprint, 3 + i % 1000000, 0, 8192));
	CHECK_NEAR(footprint_bytes(&footprint), 8192e6, 0.02 * 8192e6);
}

static void a_visit_agrees_with_a_bitmap(void)
{
	for (uint64_t round = 0, seed = 5; round < 200; round++) {
		AUTO(visits_free) struct visits visits = { 0 };
		bool touched[1100] = { false };
		uint64_t bytes = 0;

		for (int i = 0; i < 40; i++) {
			uint64_t offset = random_next(&seed) % 1000,
				 length = 1 + random_next(&seed) % 60;

			REQUIRE(visits_read(&visits, 2, 0, 1) &&
				visits_read(&visits, 1, offset, length));
			for (; length--; touched[offset++] = true)
				bytes += !touched[offset];
		}
		CHECK_EQUAL(visits.open[0].bytes, bytes);
	}
}

static void tables_outgrow_their_cache(void)
{
	AUTO(spill_cleanup) struct spill *spill = NULL;
	TABLE(uint64_t) tables[3] = { 0 };
	uint64_t wrong = 0, seed = 9;
	struct error err;

	CHECK_OK(spill_open(&spill, 2UL * SPILL_PAGE_BYTES, &err), &err);
	for (uint64_t i = 0; i < 60000; i++)
		table_add(&tables[i % 3], spill, i);
	table_free(&tables[1]);
	for (uint64_t i = 0; i < 20000; i++) {
		table_set(&tables[0], i, table_get(&tables[2], i) + 1);
		table_add(&tables[1], spill, i);
	}
	for (int i = 0; i < 1000; i++) {
		uint64_t at = random_next(&seed) % 20000;

		wrong += table_get(&tables[0], at) != 3 * at + 3 || table_get(&tables[1], at) != at;
	}
	CHECK_EQUAL(wrong, 0);
	CHECK_OK(spill_check(spill, &err), &err);
	for (int i = 0; i < 3; i++)
		table_free(&tables[i]);
}

static void short_tables_need_no_file(void)
{
	AUTO(spill_cleanup) struct spill *spill = NULL;
	TABLE(uint64_t) tables[100] = { 0 };
	uint64_t wrong = 0;
	struct error err;

	setenv("TMPDIR", check_path("absent"), 1);
	CHECK_OK(spill_open(&spill, SPILL_PAGE_BYTES, &err), &err);
	for (uint64_t i = 0; i < 6000; i++)
		table_add(&tables[i % 100], spill, i % 7 * i);
	for (uint64_t i = 0; i < 6000; i++)
		wrong += table_get(&tables[i % 100], i / 100) != i % 7 * i;
	unsetenv("TMPDIR");
	CHECK_EQUAL(wrong, 0);
	CHECK_OK(spill_check(spill, &err), &err);
	for (size_t i = 0; i < COUNT_OF(tables); i++)
		table_free(&tables[i]);
}

static void a_spill_without_room_says_so(void)
{
	AUTO(spill_cleanup) struct spill *spill = NULL;
	TABLE(uint64_t) table = { 0 };
	struct error err;

	setenv("TMPDIR", check_path("absent"), 1);
	CHECK_OK(spill_open(&spill, SPILL_PAGE_BYTES, &err), &err);
	for (uint64_t i = 0; i < 60000; i++)
		table_add(&table, spill, i);
	CHECK_EQUAL(table_get(&table, 5), 0);
	CHECK_EQUAL(spill_check(spill, &err), -ENOENT);
	CHECK_CONTAINS(err.message, "TMPDIR");
	table_free(&table);
	unsetenv("TMPDIR");
}

static void accelerators_scale_by_the_published_ratios(void)
{
	struct compute_choice choice = { .accelerator = "H100" };
	struct compute_scale scale;
	struct error err;

	CHECK_OK(accelerator_scale(&choice, "a100", &scale, &err), &err);
	CHECK_NEAR(scale.speedup, 0.435 / 0.224, 1e-9);
	CHECK_NEAR(scale.least_speedup, 0.00551 / 0.0035, 1e-9);
	CHECK_NEAR(scale.greatest_speedup, 0.636 / 0.323, 1e-9);

	choice = (struct compute_choice){ "a100", "h100", "cosmoflow" };
	CHECK_OK(accelerator_scale(&choice, "v100", &scale, &err), &err);
	CHECK_NEAR(scale.speedup, 0.0035 / 0.00551, 1e-9);
	CHECK_EQUAL(scale.floor_pct, 70);
}

static void other_ratios_go_through_the_h100_and_are_estimates(void)
{
	struct compute_choice choice = { .accelerator = "h200", .like = "resnet50" };
	struct compute_scale scale;
	struct error err;

	CHECK_OK(accelerator_scale(&choice, "a100", &scale, &err), &err);
	CHECK_NEAR(scale.speedup, 0.435 / 0.224 * 63601 / 57288, 1e-9);
	CU_ASSERT(scale.estimated);
	CHECK_OK(accelerator_scale(&(struct compute_choice){ "b200" }, "h100", &scale, &err), &err);
	CU_ASSERT(scale.estimated);
	CHECK_OK(accelerator_scale(&(struct compute_choice){ "a100" }, "h100", &scale, &err), &err);
	CU_ASSERT(!scale.estimated);
}

static void each_pair_has_a_ratio_and_its_inverse_or_asks_for_one(void)
{
	for (size_t i = 0; accelerator_at(i); i++) {
		for (size_t j = 0; accelerator_at(j); j++) {
			struct compute_choice there = { accelerator_at(i) },
					      back = { accelerator_at(j) };
			struct compute_scale scale, inverse;
			struct error err;
			int rc = accelerator_scale(&there, back.accelerator, &scale, &err);

			CHECK_EQUAL(accelerator_scale(&back, there.accelerator, &inverse, &err),
				    rc);
			CU_ASSERT(rc == 0 || rc == -ENOENT);
			CHECK_NEAR(scale.speedup * inverse.speedup, 1, 1e-9);
			CU_ASSERT(scale.least_speedup <= scale.speedup &&
				  scale.speedup <= scale.greatest_speedup);
		}
	}
}

static void an_unknown_accelerator_is_not_guessed(void)
{
	struct compute_choice choice = { .accelerator = "h100" };
	struct compute_scale scale;
	struct error err;

	CU_ASSERT(accelerator_scale(&choice, NULL, &scale, &err) < 0);
	CHECK_CONTAINS(err.message, "--captured-on");
	CU_ASSERT(accelerator_scale(&choice, "p100", &scale, &err) < 0);
	CHECK_CONTAINS(err.message, "--speedup");
	CU_ASSERT(accelerator_check("z80", &err) < 0);
	CHECK_CONTAINS(err.message, "h100, h200");
	choice.speedup = 3;
	CHECK_OK(accelerator_scale(&choice, NULL, &scale, &err), &err);
	CHECK_EQUAL(scale.speedup, 3);
}

CU_TestInfo tests[] = {
	TEST(a_request_that_was_not_seen_to_end_has_no_latency),
	TEST(a_trace_without_steps_gets_its_statistics),
	TEST(a_path_keeps_its_files_and_their_drives),
	TEST(depth_is_exact_when_swept_in_pieces),
	TEST(depth_is_exact_in_a_deep_queue),
	TEST(a_footprint_counts_each_page_once),
	TEST(a_visit_agrees_with_a_bitmap),
	TEST(tables_outgrow_their_cache),
	TEST(short_tables_need_no_file),
	TEST(a_spill_without_room_says_so),
	TEST(accelerators_scale_by_the_published_ratios),
	TEST(other_ratios_go_through_the_h100_and_are_estimates),
	TEST(each_pair_has_a_ratio_and_its_inverse_or_asks_for_one),
	TEST(an_unknown_accelerator_is_not_guessed),
	CU_TEST_INFO_NULL,
};
