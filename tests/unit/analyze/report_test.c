/* The report's figures on traffic, demand and causes, and its charts, on traces of exact times. */
#include <math.h>

#include "../../../analyze/record/record.h"
#include "../../../analyze/report/report.h"
#include "../../../analyze/scan/path_traits.h"
#include "../support/check.h"
#include "../support/script.h"
#include "../support/torch_story.h"
#include "base/arith.h"
#include "base/units.h"

static const struct torch_job usual_job = {
	.workers = 2,
	.prefetch = 2,
	.batch_size = 8,
	.steps = 40,
	.sample_bytes = 100 * KIB,
	.compute_ns = 20 * MS,
};

/* Each file read is served by one request, of so many times its size. */
static void add_requests(struct story *story, double factor)
{
	for (size_t i = 0, count = story->events.count; i < count; i++) {
		struct event event = story->events.items[i];

		if (event.kind == EVENT_READ)
			story_add(story, (struct event){ event.start_ns, event.duration_ns,
							 event.object * GIB,
							 (uint64_t)((double)event.length * factor),
							 0, event.thread, 1, EVENT_BLOCK_READ });
	}
}

static json_object *analyze_job(struct story *story, int64_t read_ns, int64_t decode_ns,
				double factor)
{
	struct torch_job job = usual_job;

	job.read_ns = read_ns;
	job.decode_ns = decode_ns;
	torch_epoch(story, &job, MS);
	if (factor)
		add_requests(story, factor);
	return story_analyze(story);
}

static void the_diagnosis_names_what_a_perfect_drive_would_leave(void)
{
	static const struct {
		int64_t read_ns, decode_ns;
		double factor;
		const char *bound_by;
	} cases[] = {
		{ MS, MS, 1, "none" },
		{ 10 * MS, MS, 1, "storage" },
		{ MS, 10 * MS, 1, "loader_cpu" },
		/* Decoding takes longer than reading, but alone it would keep up. */
		{ 4 * MS, 5 * MS, 1, "storage" },
		/* No drive took part in these reads. */
		{ 10 * MS, MS, 0, "loader_cpu" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO(story_free) struct story story = { 0 };
		json_object *report =
			analyze_job(&story, cases[i].read_ns, cases[i].decode_ns, cases[i].factor);

		CHECK_CONTAINS(json_get_text(report, "diagnosis.bound_by") ?: "",
			       cases[i].bound_by);
	}
}

/* Rank 1 keeps rank 0 at the barrier for 10 ms a step, with its compute or with its reads. */
static void diagnose_late_rank(bool waits_for_data, json_object *diagnosis)
{
	AUTO(analysis_cleanup) struct analysis *analysis = calloc(1, sizeof(*analysis));
	struct error err;

	REQUIRE(analysis);
	CHECK_OK(spill_open(&analysis->census.spill, MIB, &err), &err);
	REQUIRE(vector_cover(&analysis->census.threads, 3UL));
	for (uint32_t late = 0; late < 2; late++) {
		struct logged_rank *rank = log_add_rank(&analysis->log, 1 + late);
		int64_t wait_ns = late && waits_for_data ? 10 * MS : 0;

		REQUIRE(rank);
		rank->shape.loader = LOADER_TRAINER;
		for (int64_t ns = 0; ns < 400 * MS; ns += 20 * MS)
			table_add(&rank->steps, analysis->census.spill,
				  (struct logged_step){ ns, ns + wait_ns, ns + 20 * MS,
							.starts_epoch = !ns });
	}
	analysis->recording = (struct recording){ &analysis->census, &analysis->log };
	CHECK_OK(log_settle(&analysis->log, &analysis->census, &err), &err);
	CHECK_OK(recording_start(&analysis->recording, &err), &err);
	CHECK_OK(timing_start(&analysis->timing, &analysis->recording, &err), &err);
	for (uint64_t i = 0; i < 2 * analysis->log.steps; i++) {
		struct timed_step step = timing_step(&analysis->timing, i % 2, i / 2);

		step.barrier_ns = i % 2 ? 0 : 10 * MS;
		step.step.compute_ns = step.ended_ns - step.taken_ns - step.barrier_ns;
		timing_set_step(&analysis->timing, i % 2, i / 2, &step);
		recording_set_step(&analysis->recording, i % 2, i / 2,
				   &(struct step_io){ .io_ns = timed_wait_ns(&step) });
	}
	analysis->gains = (struct gains){ 2, 1 };
	diagnosis_write(analysis, waits_for_data ? 50 : 75, diagnosis);
}

static void a_late_rank_is_a_straggler_only_if_it_had_its_data(void)
{
	AUTO_JSON json_object *diagnosis = json_object_new_object();

	diagnose_late_rank(false, diagnosis);
	CHECK_CONTAINS(json_get_text(diagnosis, "bound_by") ?: "", "straggler");
	CHECK_CONTAINS(json_get_text(diagnosis, "text"), "rank 1");
	diagnose_late_rank(true, diagnosis);
	CHECK_CONTAINS(json_get_text(diagnosis, "bound_by") ?: "", "storage");
}

static void the_cache_and_the_needs_follow_from_both_layers(void)
{
	AUTO(story_free) struct story story = { 0 };
	AUTO(story_free) struct story amplified = { 0 };
	json_object *report = analyze_job(&story, MS, MS, 0.25);

	CHECK_KEY(report, "cache_hit_pct", 75);
	CHECK_KEY(report, "touched_bytes", 40 * 8 * 100 * KIB);
	CHECK_NEAR(json_get_number(report, "accelerator_needs.read_bytes_per_s"),
		   8 * 100 * KIB / 0.02, 1);
	CHECK_KEY(report, "accelerator_needs.file_reads_per_s", 400);
	CHECK_KEY(report, "file_io.metadata_ops", 2 * 40 * 8);
	CHECK_KEY(report, "block_io.read_request_bytes.p50", 25 * KIB);
	CHECK_KEY(report, "block_io.read_latency_s.mean", 0.001);
	report = analyze_job(&amplified, MS, MS, 2);
	CHECK_KEY(report, "cache_hit_pct", 0);
	CHECK_KEY(report, "read_amplification", 2);
	for (size_t i = 0; i < amplified.files.count; i++)
		amplified.files.items[i].drive = NO_ID;
	report = story_analyze(&amplified);
	CU_ASSERT(!json_get(report, "cache_hit_pct") && !json_get(report, "read_amplification"));
}

static void the_working_set_is_graded_against_the_jobs_limit(void)
{
	static const char *const grades[] = { "good", "better", "best" };
	static const uint64_t limits[] = { 32 * MIB, 20 * MIB, 10 * MIB };

	for (size_t i = 0; i < COUNT_OF(grades); i++) {
		AUTO(story_free) struct story story = { .header = json_object_new_object() };
		json_object *host = json_set_object(story.header, "host"), *set;

		json_set_count(host, "memory_bytes", GIB);
		json_set_count(host, "memory_limit_bytes", limits[i]);
		set = json_get(analyze_job(&story, MS, MS, 1), "working_set");
		CHECK_CONTAINS(json_get_text(set, "storage_class") ?: "", grades[i]);
		CHECK_KEY(set, "memory_bytes", limits[i]);
		CU_ASSERT(!json_get_bool(set, "lower_bound"));
	}
}

static void order_is_seen_through_interleaving_and_reordering(void)
{
	AUTO(story_free) struct story story = { 0 };
	uint32_t thread = story_thread(&story, NO_ID, NO_ID, 0);
	uint64_t seed = 1;
	json_object *report;

	story_file(&story, GIB, "/a");
	story_file(&story, GIB, "/b");
	for (int64_t i = 0; i < 2000; i++) {
		story_read(&story, thread, 1 + i % 2, i / 2 * 4096, 4096, i * MS, MS);
		story_add(&story, (struct event){ i * MS, MS, (i ^ 1) * 4096, 4096, 0, thread, 1,
						  EVENT_BLOCK_READ });
		story_add(&story, (struct event){ i * MS, MS, random_next(&seed) % MIB * 4096, 4096,
						  0, thread, 2, EVENT_BLOCK_WRITE });
	}
	report = story_analyze(&story);
	CHECK_NEAR(json_get_number(report, "file_io.read_sequential_pct"), 100, 5);
	CHECK_NEAR(json_get_number(report, "block_io.read_sequential_pct"), 100, 5);
	CHECK_NEAR(json_get_number(report, "block_io.write_sequential_pct"), 0, 1);
	CHECK_KEY(report, "touched_bytes", 2000 * 4096);
	REQUIRE(json_length(json_get(report, "drives")) == 2);
	CHECK_KEY(json_object_array_get_idx(json_get(report, "drives"), 1), "queue_depth.mean", 1);
}

static void cufile_reads_without_durations_are_not_taken_for_fast(void)
{
	AUTO(story_free) struct story story = { 0 };
	uint32_t thread = story_thread(&story, NO_ID, NO_ID, 0);

	story_add(&story, (struct event){ MS, 0, 0, MIB, MIB, thread, story_file(&story, MIB, "/a"),
					  EVENT_READ, IO_CUFILE | IO_DIRECT });
	CU_ASSERT(!json_get(story_analyze(&story), "file_io.read_latency_s"));
	CHECK_CONTAINS(story.warnings.text[0], "--cuda-returns");
}

static double list_sum(json_object *list, const char *path)
{
	double sum = 0;

	for (size_t i = 0; i < json_length(list); i++)
		sum += json_get_number(json_object_array_get_idx(list, i), path);
	return sum;
}

static void the_charts_add_up_to_the_totals(void)
{
	AUTO(story_free) struct story story = { 0 };
	AUTO_JSON json_object *charts = json_object_new_object();
	json_object *report = analyze_job(&story, 10 * MS, MS, 1), *timeline, *rank;
	double bucket_s;

	analysis_write_charts(story.analysis, charts);
	timeline = json_get(charts, "timeline");
	bucket_s = json_get_number(timeline, "bucket_s");
	rank = json_object_array_get_idx(json_get(timeline, "ranks"), 0);
	CHECK_EQUAL(json_length(json_get(rank, "compute")), 400);
	CHECK_NEAR(list_sum(json_get(rank, "compute"), "") * bucket_s, 40 * 0.02, 0.001);
	CHECK_NEAR(list_sum(json_get(rank, "data_wait"), "") * bucket_s,
		   list_sum(json_object_array_get_idx(json_get(timeline, "steps"), 0), "wait_s"),
		   0.001);
	CHECK_NEAR(list_sum(json_get(timeline, "block_read_bytes_per_s"), "") * bucket_s,
		   json_get_number(report, "block_io.read_bytes"), 10);
	CHECK_NEAR(list_sum(json_get(timeline, "queue_depth"), "") * bucket_s, 40 * 8 * 0.01, 1e-6);
	CHECK_EQUAL(list_sum(json_get(charts, "histograms.file_latency_s"), "count"), 40 * 8);
}

static void bars_are_few_and_hold_their_values(void)
{
	AUTO(story_free) struct story story = { 0 };
	AUTO_JSON json_object *charts = json_object_new_object();
	uint32_t thread = story_thread(&story, NO_ID, NO_ID, 0);
	json_object *bars;

	for (unsigned i = 0; i <= 60; i++)
		story_add(&story, (struct event){ i * MS, MS, 0, 1ULL << i, 0, thread, 1,
						  EVENT_BLOCK_READ });
	story_analyze(&story);
	analysis_write_charts(story.analysis, charts);
	bars = json_get(charts, "histograms.block_request_bytes");
	REQUIRE(json_length(bars) == 31);
	for (int i = 0; i < 30; i++) {
		json_object *bar = json_object_array_get_idx(bars, i);

		CHECK_KEY(bar, "from", ldexp(1, 2 * i));
		CHECK_KEY(bar, "count", 2);
	}
	CU_ASSERT(!json_get(charts, "histograms.sample_bytes") &&
		  !json_get(charts, "timeline.steps"));
}

/* A tight burst and a late request make the sort take its slower way. */
static void depth_is_exact_for_a_burst_in_a_long_trace(void)
{
	AUTO(depth_free) struct depth depth = { 0 };
	uint64_t seed = 1;

	for (int i = 0; i < 5000; i++) {
		int64_t start_ns = (int64_t)(random_next(&seed) % MS);

		REQUIRE(depth_add(&depth, start_ns, start_ns + 1000));
	}
	REQUIRE(depth_add(&depth, 1LL << 50, (1LL << 50) + 1000) && depth_sweep(&depth, INT64_MAX));
	CHECK_EQUAL(depth.histogram.sum, 5001 * 1000);
}

static void a_path_tells_code_and_the_systems_files(void)
{
	CU_ASSERT(path_traits_of("/opt/libc.so.6").code && path_traits_of("/a/__pycache__/b").code);
	CU_ASSERT(!path_traits_of("/a.so.1/b").code && !path_traits_of("/a.so.1.jpg").code);
	CU_ASSERT(path_traits_of("/etc/a").system && path_traits_of("/e/lib/python3/a").system);
	CU_ASSERT(!path_traits_of("/run/media/a").system && !path_traits_of("").system);
	CU_ASSERT(path_traits_of("/a.H5").family == path_traits_of("/b.h6").family);
	CU_ASSERT(path_traits_of("/a.txt").family != path_traits_of("/etc/a.txt").family);
}

CU_TestInfo tests[] = {
	TEST(the_diagnosis_names_what_a_perfect_drive_would_leave),
	TEST(a_late_rank_is_a_straggler_only_if_it_had_its_data),
	TEST(the_cache_and_the_needs_follow_from_both_layers),
	TEST(the_working_set_is_graded_against_the_jobs_limit),
	TEST(order_is_seen_through_interleaving_and_reordering),
	TEST(cufile_reads_without_durations_are_not_taken_for_fast),
	TEST(the_charts_add_up_to_the_totals),
	TEST(bars_are_few_and_hold_their_values),
	TEST(depth_is_exact_for_a_burst_in_a_long_trace),
	TEST(a_path_tells_code_and_the_systems_files),
	CU_TEST_INFO_NULL,
};
