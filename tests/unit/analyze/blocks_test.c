/* The closed loop at block level, in jobs whose every time is known. */
#include "../../../analyze/build/addresses.h"
#include "../support/check.h"
#include "../support/story.h"
#include "base/arith.h"
#include "base/clock.h"
#include "base/units.h"

#define US 1000LL
#define MS NS_PER_MS
#define STEPS 12
#define COMPUTE_NS (10 * MS)
#define WINDOW (128 * KIB)
/* Of every call; its requests take half as long. */
#define CALL_NS (100 * US)

/* A trainer that reads for itself and marks its steps. */
struct job {
	struct story story;
	uint32_t thread, file;
	int64_t ns;
	int64_t wait_ns; /* the captured drive adds this to each request and its call */
	uint64_t base;	 /* the address of the file */
};

static void job_free(struct job *job)
{
	story_free(&job->story);
}

static void job_request(struct job *job, uint16_t kind, uint16_t flags, uint64_t offset)
{
	story_add(&job->story,
		  (struct event){ job->ns, CALL_NS / 2 + job->wait_ns, job->base + offset,
				  kind == EVENT_BLOCK_FLUSH ? 0 : WINDOW, 0, job->thread, 1, kind,
				  flags });
}

static void job_call(struct job *job, uint32_t file, uint16_t kind, uint16_t flags, uint64_t offset,
		     uint64_t bytes)
{
	job->ns = story_add(&job->story,
			    (struct event){ job->ns, CALL_NS + job->wait_ns, offset, bytes,
					    (int64_t)bytes, job->thread, file, kind, flags });
}

static void job_mark(struct job *job, enum mark mark)
{
	story_add(&job->story, (struct event){ job->ns, .thread = job->thread, .kind = EVENT_MARK,
					       .flags = mark });
}

typedef void job_part(struct job *job, uint64_t step);

static void job_train(struct job *job, job_part *read, job_part *after)
{
	job->story.options.level = LEVEL_BLOCK;
	job->story.options.level_given = true;
	job->thread = story_thread(&job->story, NO_ID, NO_ID, 0);
	job->file = story_file(&job->story, GIB, "/data/shard.tar");
	job->ns = MS;
	for (uint64_t step = 0; step < STEPS; step++) {
		read(job, step);
		job_mark(job, MARK_STEP_BEGIN);
		job->ns += COMPUTE_NS;
		if (after)
			after(job, step);
		job_mark(job, MARK_STEP_END);
	}
}

/* From the end of one step to the end of the next, on a drive with this latency. */
static double job_period_us(struct job *job, const char *target)
{
	AUTO_JSON json_object *result = story_replay(&job->story, target);

	CU_ASSERT(json_get_bool(result, "valid"));
	CHECK_EQUAL(json_get_number(result, "ops"), json_get_number(result, "read_ops"));
	return COMPUTE_NS / 10.0 / json_get_number(result, "utilization_pct");
}

static void read_missing(struct job *job, uint64_t step)
{
	job_request(job, EVENT_BLOCK_READ, BLOCK_READAHEAD, step * MIB);
	job_call(job, job->file, EVENT_READ, 0, step * MIB, WINDOW);
}

static void a_miss_waits_for_the_target_and_not_for_the_captured_drive(void)
{
	for (int64_t wait_ns = 0; wait_ns <= 3 * MS; wait_ns += 3 * MS) {
		AUTO(job_free) struct job job = { .wait_ns = wait_ns };

		job_train(&job, read_missing, NULL);
		CHECK_NEAR(job_period_us(&job, "sim:latency=2ms"), 12050, 0.1);
	}
}

/* Each call sets off the window that the next step reads. */
static void read_streaming(struct job *job, uint64_t step)
{
	if (!step)
		job_request(job, EVENT_BLOCK_READ, BLOCK_READAHEAD, 0);
	job_request(job, EVENT_BLOCK_READ, BLOCK_READAHEAD, (step + 1) * WINDOW);
	job_call(job, job->file, EVENT_READ, 0, step * WINDOW, WINDOW);
}

static void readahead_overlaps_the_next_step(void)
{
	AUTO(job_free) struct job job = { 0 };

	job_train(&job, read_streaming, NULL);
	CHECK_NEAR(job_period_us(&job, "sim:latency=8ms"), 10100, 0.1);
}

/* A call that misses one window and sets off another, 1 ms of thought, and a call for that. */
static void read_in_two(struct job *job, uint64_t step)
{
	job_request(job, EVENT_BLOCK_READ, BLOCK_READAHEAD, step * MIB);
	job_request(job, EVENT_BLOCK_READ, BLOCK_READAHEAD, step * MIB + WINDOW);
	job_call(job, job->file, EVENT_READ, 0, step * MIB, WINDOW);
	job->ns += MS;
	job_call(job, job->file, EVENT_READ, 0, step * MIB + WINDOW, WINDOW);
}

static void a_call_that_hit_at_capture_waits_for_slow_readahead(void)
{
	AUTO(job_free) struct job job = { 0 };

	job_train(&job, read_in_two, NULL);
	/* A window takes 4 ms, which hides the thought; or 0.5 ms, which the thought hides. */
	CHECK_NEAR(job_period_us(&job, "sim:bandwidth=32.768MB/s"), 10000 + 8000 + 100, 0.1);
	CHECK_NEAR(job_period_us(&job, "sim:bandwidth=262.144MB/s"), 10000 + 500 + 1150, 0.1);
}

/* One call for four windows, which the kernel asks for one after another. */
static void read_long(struct job *job, uint64_t step)
{
	int64_t start_ns = job->ns;

	for (uint64_t i = 0; i < 4; i++, job->ns += CALL_NS)
		job_request(job, EVENT_BLOCK_READ, BLOCK_READAHEAD, step * MIB + i * WINDOW);
	story_add(&job->story, (struct event){ start_ns, job->ns - start_ns, step * MIB, 4 * WINDOW,
					       4 * WINDOW, job->thread, job->file, EVENT_READ });
}

static void a_long_call_keeps_two_windows_in_flight(void)
{
	AUTO(job_free) struct job job = { 0 };

	job_train(&job, read_long, NULL);
	/* The first alone, the next two together, and the last. */
	CHECK_NEAR(job_period_us(&job, "sim:latency=2ms"), 10000 + 3 * 2000, 70);
}

/* One window, which the file system has in four places. */
static void read_fragmented(struct job *job, uint64_t step)
{
	int64_t start_ns = job->ns;

	for (uint64_t i = 0; i < 4; i++, job->ns += CALL_NS / 4)
		job_request(job, EVENT_BLOCK_READ, BLOCK_READAHEAD, (4 * step + i) * MIB);
	job->ns = story_add(&job->story,
			    (struct event){ start_ns, 2 * CALL_NS, step * MIB, 4 * WINDOW,
					    4 * WINDOW, job->thread, job->file, EVENT_READ });
}

static void a_windows_fragments_are_in_flight_together(void)
{
	AUTO(job_free) struct job job = { 0 };

	job_train(&job, read_fragmented, NULL);
	CHECK_NEAR(job_period_us(&job, "sim:latency=2ms"), 12075, 0.1);
}

/* The second fault is on a page before the first, and came with it. */
static void read_faulting(struct job *job, uint64_t step)
{
	job_request(job, EVENT_BLOCK_READ, BLOCK_READAHEAD, step * MIB);
	job_call(job, job->file, EVENT_FAULT, FAULT_MAJOR, step * MIB + WINDOW / 2, WINDOW / 2);
	job_call(job, job->file, EVENT_FAULT, 0, step * MIB, WINDOW / 2);
}

static void a_major_fault_waits(void)
{
	AUTO(job_free) struct job job = { 0 };

	job_train(&job, read_faulting, NULL);
	CHECK_NEAR(job_period_us(&job, "sim:latency=2ms"), 12150, 0.1);
}

static void read_with_metadata(struct job *job, uint64_t step)
{
	job_request(job, EVENT_BLOCK_READ, BLOCK_METADATA, 100 * MIB);
	job_call(job, job->file, EVENT_OPEN, OPEN_READ, 0, 0);
	read_missing(job, step);
}

static void metadata_is_waited_for(void)
{
	AUTO(job_free) struct job job = { 0 };

	job_train(&job, read_with_metadata, NULL);
	CHECK_NEAR(job_period_us(&job, "sim:latency=2ms"), 14100, 0.1);
}

/* Six direct reads through io_uring, three at a time. */
static void read_asynchronously(struct job *job, uint64_t step)
{
	for (uint64_t i = 0; i < 6; i++) {
		int64_t start_ns = job->ns;

		job_request(job, EVENT_BLOCK_READ, 0, (6 * step + i) * MIB);
		job_call(job, job->file, EVENT_READ, IO_URING | IO_DIRECT, (6 * step + i) * MIB,
			 WINDOW);
		job->ns = i % 3 == 2 ? job->ns : start_ns;
	}
}

static void asynchronous_calls_keep_their_depth(void)
{
	AUTO(job_free) struct job job = { 0 };

	job_train(&job, read_asynchronously, NULL);
	CHECK_NEAR(job_period_us(&job, "sim:latency=2ms"), 14000, 0.1);
}

static void write_checkpoint(struct job *job, uint64_t step)
{
	uint32_t file;

	if (step != STEPS / 2)
		return;
	file = story_file(&job->story, 0, "/out/checkpoint.pt");
	job_call(job, file, EVENT_OPEN, OPEN_WRITE | OPEN_CREATE, 0, 0);
	job_call(job, file, EVENT_WRITE, 0, 0, 64 * WINDOW);
	for (uint64_t i = 0; i < 64; i++)
		job_request(job, EVENT_BLOCK_WRITE, BLOCK_SYNC, 500 * MIB + i * WINDOW);
	job_call(job, file, EVENT_SYNC, 0, 0, 0);
	job_call(job, file, EVENT_CLOSE, 0, 0, 0);
}

static void a_checkpoint_waits_for_its_writeback(void)
{
	AUTO(job_free) struct job job = { 0 };
	AUTO_JSON json_object *fast = NULL, *slow = NULL;

	job_train(&job, read_missing, write_checkpoint);
	fast = story_replay(&job.story, "sim:latency=1ms");
	slow = story_replay(&job.story, "sim:latency=3ms");
	CHECK_KEY(slow, "requested_write_bytes", 64 * WINDOW);
	/* Its writes are in flight together. */
	CHECK_NEAR(json_get_number(slow, "duration_s") - json_get_number(fast, "duration_s"),
		   (STEPS + 1) * 0.002, 1e-6);
}

static void read_streaming_twice(struct job *job, uint64_t step)
{
	if (step % (STEPS / 2) == 0)
		job_mark(job, MARK_EPOCH);
	read_streaming(job, step % (STEPS / 2));
}

static void readahead_that_outlasts_an_epoch_holds_up_no_other(void)
{
	AUTO(job_free) struct job job = { 0 };
	AUTO_JSON json_object *result = NULL;

	job_train(&job, read_streaming_twice, NULL);
	result = story_replay(&job.story, "sim:bandwidth=2.62144MB/s");
	CHECK_KEY(result, "epochs", 2);
	CHECK_NEAR(json_get_number(result, "utilization_pct"), 100 * 10 / 50.0, 0.01);
}

static void read_half_cached(struct job *job, uint64_t step)
{
	read_missing(job, step);
	job_call(job, job->file, EVENT_READ, 0, step * MIB + WINDOW, WINDOW);
}

static void hits_at_capture_make_the_result_not_valid(void)
{
	AUTO(job_free) struct job job = { 0 };
	AUTO_JSON json_object *result = NULL;

	job_train(&job, read_half_cached, NULL);
	result = story_replay(&job.story, "sim:latency=1ms");
	CHECK_KEY(result, "captured_hit_pct", 50);
	CU_ASSERT(!json_get_bool(result, "valid"));
	CHECK_CONTAINS(json_object_to_json_string(json_get(result, "not_valid_because")),
		       "--level file");
}

static void the_fingerprint_does_not_tell_the_addresses(void)
{
	uint64_t prints[3];

	for (size_t i = 0; i < COUNT_OF(prints); i++) {
		AUTO(job_free) struct job job = { .base = i * (GIB + MIB) };
		AUTO(workload_cleanup) struct workload *workload = NULL;
		struct error err;

		job_train(&job, i < 2 ? read_missing : read_in_two, NULL);
		story_analyze(&job.story);
		CHECK_OK(analysis_workload(job.story.analysis, &workload, &err), &err);
		CHECK_EQUAL(workload->largest_op_bytes, WINDOW);
		CHECK_EQUAL(workload->most_in_flight, i < 2 ? 1 : 2);
		CHECK_EQUAL(workload->cold_bytes, workload->most_in_flight * WINDOW * STEPS);
		prints[i] = workload->fingerprint;
	}
	CU_ASSERT(prints[0] == prints[1] && prints[1] != prints[2]);
}

static void nor_does_it_without_a_closed_loop(void)
{
	uint64_t prints[2];

	for (size_t i = 0; i < COUNT_OF(prints); i++) {
		AUTO(job_free) struct job job = { .base = i * (GIB + MIB) };
		AUTO(workload_cleanup) struct workload *workload = NULL;
		struct error err;

		job_train(&job, read_missing, NULL);
		job.story.options.pace = PACE_MAX;
		job.story.options.pace_given = true;
		story_analyze(&job.story);
		CHECK_OK(analysis_workload(job.story.analysis, &workload, &err), &err);
		CHECK_EQUAL(workload->pace, PACE_MAX);
		prints[i] = workload->fingerprint;
	}
	CHECK_EQUAL(prints[0], prints[1]);
}

static void bursts_of_requests_alone_are_steps(void)
{
	AUTO(job_free) struct job job = { .story.options.step_ns = COMPUTE_NS };

	job.thread = story_thread(&job.story, NO_ID, NO_ID, 0);
	for (uint64_t step = 0; step < 40; step++, job.ns += 50 * MS)
		for (uint64_t i = 0; i < 4; i++, job.ns += CALL_NS)
			job_request(&job, EVENT_BLOCK_READ, 0, (4 * step + i) * MIB);
	CHECK_NEAR(job_period_us(&job, "sim:latency=2ms"), 10000 + 4 * 2000 + 3 * 50, 0.1);
}

static void packing_keeps_order_and_alignment_in_fixed_memory(void)
{
	AUTO(addresses_free) struct addresses addresses = { 0 };
	const uint64_t count = 3 * ADDRESSES_MAX_CHUNKS, stride = 3 * GIB / 100 + 512;
	uint64_t end = 0, wrong = 0;

	for (uint64_t i = count; i--;)
		REQUIRE(addresses_add(&addresses, 3, i * stride, MIB, false));
	REQUIRE(addresses_add(&addresses, 1, 1ULL << 50, 4096, true));
	REQUIRE(addresses_pack(&addresses) && addresses.files.count == 2);
	CU_ASSERT(addresses.chunks <= ADDRESSES_MAX_CHUNKS + 8);
	CU_ASSERT(addresses.files.items[0].written && !addresses.files.items[1].written);
	CU_ASSERT(addresses.files.items[0].size_bytes < GIB);
	for (uint64_t i = 0; i < count; i++) {
		struct op op = { .offset = i * stride, .length = MIB, .file = 3 };

		addresses_place(&addresses, &op);
		wrong += op.file != 1 || op.offset < end || op.offset % MIB != i * stride % MIB;
		end = op.offset + op.length;
	}
	CHECK_EQUAL(wrong, 0);
	CU_ASSERT(end <= addresses.files.items[1].size_bytes);
}

CU_TestInfo tests[] = {
	TEST(a_miss_waits_for_the_target_and_not_for_the_captured_drive),
	TEST(readahead_overlaps_the_next_step),
	TEST(a_call_that_hit_at_capture_waits_for_slow_readahead),
	TEST(a_long_call_keeps_two_windows_in_flight),
	TEST(a_windows_fragments_are_in_flight_together),
	TEST(a_major_fault_waits),
	TEST(metadata_is_waited_for),
	TEST(asynchronous_calls_keep_their_depth),
	TEST(a_checkpoint_waits_for_its_writeback),
	TEST(readahead_that_outlasts_an_epoch_holds_up_no_other),
	TEST(hits_at_capture_make_the_result_not_valid),
	TEST(the_fingerprint_does_not_tell_the_addresses),
	TEST(nor_does_it_without_a_closed_loop),
	TEST(bursts_of_requests_alone_are_steps),
	TEST(packing_keeps_order_and_alignment_in_fixed_memory),
	CU_TEST_INFO_NULL,
};
