/* The fit of one clock to another, and what a merge keeps apart or joins. */
#include "exchange/merge.h"

#include <fcntl.h>

#include "../../../exchange/merge/clocks.h"
#include "../support/check.h"
#include "base/arith.h"
#include "base/clock.h"
#include "format/trace.h"

#define PERIOD_NS (100 * NS_PER_MS)

struct run {
	int steps;
	int64_t jitter_ns; /* of a step's length, on both hosts alike */
	int64_t noise_ns;  /* of each host's own */
	int lag;	   /* the steps that the second host's trace missed */
	int64_t offset_ns;
	double drift;
};

static int fit_run(struct clock_fit *fit, struct run run, const int64_t *hint_ns)
{
	struct step_ends reference = { 0 }, own = { 0 };
	int64_t ns = 10 * NS_PER_S;
	uint64_t seed = 1;
	int rc;

	for (int i = 0; i < run.steps; i++) {
		int64_t own_ns;

		ns += PERIOD_NS + (int64_t)(random_next(&seed) % (run.jitter_ns + 1));
		own_ns = (int64_t)((double)(ns - run.offset_ns) / (1 + run.drift)) +
			 (int64_t)(random_next(&seed) % run.noise_ns);
		REQUIRE(vector_push(&reference.ns, i % 50 == 49 ? STEP_END_UNSEEN : ns));
		REQUIRE(i < run.lag || vector_push(&own.ns, own_ns));
	}
	rc = clock_fit_find(fit, &reference, &own, hint_ns);
	vector_free(&reference.ns);
	vector_free(&own.ns);
	return rc;
}

static void uneven_steps_show_their_lag_against_a_wrong_clock(void)
{
	struct run run = { 200, 5 * NS_PER_MS, 200 * NS_PER_US, 17, 3 * NS_PER_S };
	int64_t hint_ns = run.offset_ns + 8 * PERIOD_NS;
	struct clock_fit fit;

	CHECK_EQUAL(fit_run(&fit, run, &hint_ns), 1);
	CU_ASSERT(fit.lag_shown);
	CHECK_NEAR(fit.offset_ns, run.offset_ns, run.noise_ns);
	CHECK_EQUAL(fit.drift, 0);
}

static void even_steps_are_paired_by_the_wall_clock(void)
{
	struct run run = { 200, 0, 200 * NS_PER_US, 17, 3 * NS_PER_S };
	int64_t hint_ns = run.offset_ns - PERIOD_NS * 2 / 5;
	struct clock_fit fit;

	CHECK_EQUAL(fit_run(&fit, run, &hint_ns), 1);
	CU_ASSERT(!fit.lag_shown);
	CHECK_NEAR(fit.offset_ns, run.offset_ns, run.noise_ns);
}

static void whole_runs_are_not_paired_at_a_lag_that_matches_by_chance(void)
{
	struct step_ends reference = { 0 }, own = { 0 };
	struct clock_fit fit;
	uint64_t seed = 1;
	int64_t late_ns = 0;

	/* The second host is held up in each step as the first was in the one before. */
	for (int64_t step = 1; step <= 16; step++) {
		REQUIRE(vector_push(&own.ns, step * PERIOD_NS + late_ns));
		late_ns = (int64_t)(random_next(&seed) % (2 * NS_PER_MS));
		REQUIRE(vector_push(&reference.ns, step * PERIOD_NS + late_ns));
	}
	for (int whole = 0; whole < 2; whole++) {
		reference.whole_run = own.whole_run = whole;
		CHECK_EQUAL(clock_fit_find(&fit, &reference, &own, NULL), 1);
		CHECK_NEAR(fit.offset_ns, whole ? 0 : -PERIOD_NS, 2 * NS_PER_MS);
	}
	vector_free(&reference.ns);
	vector_free(&own.ns);
}

static void an_hour_of_drift_is_taken_out(void)
{
	struct run run = { 36000, NS_PER_MS, 200 * NS_PER_US, 0, -NS_PER_S, 50e-6 };
	struct clock_fit fit;

	CHECK_EQUAL(fit_run(&fit, run, NULL), 1);
	CHECK_NEAR(fit.drift, run.drift, 0.1e-6);
	CHECK_NEAR(fit.offset_ns, run.offset_ns, 2 * run.noise_ns);
}

static void steps_that_end_apart_are_no_barrier(void)
{
	struct clock_fit fit;

	CHECK_EQUAL(fit_run(&fit, (struct run){ 200, 0, PERIOD_NS * 3 / 4 }, NULL), 0);
}

/* Every host has the same ids, inodes and pipe. The first file is on NFS, the second is local. */
static void write_host(const char *path, int host)
{
	static const struct trace_file files[] = {
		{ 1, .device = 50, .inode = 7, .size_bytes = 100, .path = "/nfs/a" },
		{ 2, 1, .device = 8ULL << 32, .inode = 7, .size_bytes = 100, .path = "/local/a" },
	};
	AUTO_JSON json_object *header = json_tokener_parse(
		"{\"file_systems\": [{\"major\": 0, \"minor\": 50, \"type\": \"nfs4\"}]}");
	AUTO(trace_writer_cleanup) struct trace_writer *writer = NULL;
	struct error err;

	json_set_count(header, "started_unix_ns", NS_PER_S + host * 2500 * NS_PER_US);
	CHECK_OK(trace_writer_open(&writer, creat(path, 0600), path, header, &err), &err);
	CHECK_OK(trace_writer_drive(writer, &(struct trace_drive){ 1, .name = "sda" }, &err), &err);
	CHECK_OK(trace_writer_thread(writer, &(struct trace_thread){ 1, 1, .pid = 9 }, &err), &err);
	for (size_t i = 0; i < COUNT_OF(files); i++)
		CHECK_OK(trace_writer_file(writer, &files[i], &err), &err);
	for (int64_t ns = 0; ns < 100 * NS_PER_MS; ns += 2 * NS_PER_US) {
		struct event read = { ns, 1000, 0, 100, 100, 1, 1, EVENT_READ };
		struct event send = { ns + 1000, 0, 33, 4, 4, 1, NO_ID, EVENT_SEND };
		struct event request = { ns, 1000, 0, 512, 0, NO_ID, 1, EVENT_BLOCK_READ };

		CHECK_OK(trace_writer_event(writer, &read, &err)
				 ?: trace_writer_event(writer, &send, &err)
					    ?: trace_writer_event(writer, &request, &err),
			 &err);
		trace_writer_watermark(writer, ns);
	}
	trace_writer_lost(writer, 5);
	CHECK_OK(trace_writer_finish(writer, &err), &err);
}

static void hosts_share_network_files_and_nothing_else(void)
{
	char *paths[] = { (char *)check_path("a.ttr"), (char *)check_path("b.ttr") };
	const char *out = check_path("out.ttr");
	struct merge_job job = { paths, 2, .fd = creat(out, 0600), .out_name = out };
	AUTO(trace_reader_cleanup) struct trace_reader *reader = NULL;
	AUTO_JSON json_object *report = json_object_new_object();
	uint64_t inodes[4] = { 0 }, pipes[3] = { 0 }, requests[3] = { 0 }, misread = 0;
	int64_t first_ns[3] = { 0, INT64_MAX, INT64_MAX };
	struct warnings warnings = { 0 };
	struct trace_frame frame;
	struct error err;

	write_host(paths[0], 0);
	write_host(paths[1], 1);
	CHECK_OK(merge_run(&job, report, &warnings, &err), &err);
	CHECK_KEY(report, "shared_files", 1);
	CHECK_OK(trace_reader_open(&reader, out, &err), &err);
	while (trace_reader_next(reader, &frame, &err) > 0) {
		for (size_t i = 0; i < frame.file_count; i++) {
			REQUIRE(frame.files[i].id < COUNT_OF(inodes));
			inodes[frame.files[i].id] = frame.files[i].inode;
		}
		for (const struct event *event = frame.events;
		     event < frame.events + frame.event_count; event++) {
			first_ns[event->thread] = min(first_ns[event->thread], event->start_ns);
			misread += event->kind == EVENT_READ && event->object != 1;
			requests[event->object] += event->kind == EVENT_BLOCK_READ;
			if (event->kind == EVENT_SEND)
				pipes[event->thread] = event->offset;
		}
	}
	CU_ASSERT(trace_reader_status(reader)->complete);
	CHECK_EQUAL(trace_reader_status(reader)->lost_events, 10);
	CHECK_EQUAL(first_ns[2] - first_ns[1], 2500 * NS_PER_US);
	CU_ASSERT(!misread && inodes[3] && inodes[2] != inodes[3] && pipes[1] != pipes[2]);
	CU_ASSERT(requests[1] == 50000 && requests[2] == 50000);
}

CU_TestInfo tests[] = {
	TEST(uneven_steps_show_their_lag_against_a_wrong_clock),
	TEST(even_steps_are_paired_by_the_wall_clock),
	TEST(whole_runs_are_not_paired_at_a_lag_that_matches_by_chance),
	TEST(an_hour_of_drift_is_taken_out),
	TEST(steps_that_end_apart_are_no_barrier),
	TEST(hosts_share_network_files_and_nothing_else),
	CU_TEST_INFO_NULL,
};
