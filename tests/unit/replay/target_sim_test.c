/* The sim target, against times worked out by hand. */
#include "../support/check.h"
#include "../support/target_bed.h"
#include "base/arith.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/units.h"

static struct bed bed;

static void start(const char *target)
{
	bed_close(&bed);
	bed_open(&bed, target, NULL, 1, 0);
	bed_start(&bed);
}

static struct op read_of(uint32_t bytes)
{
	return (struct op){ .kind = EVENT_READ, .length = 1 << 30, .moved_bytes = bytes };
}

static int64_t now_ns(void)
{
	return bed.engine->calls->now_ns(bed.engine);
}

static void serves_in_order_with_latencies_overlapping(void)
{
	struct request requests[] = {
		{ read_of(5000) },
		{ read_of(10) },
		{ { .kind = EVENT_OPEN, .moved_bytes = 7 } },
		{ read_of(0) },
		{ { .kind = EVENT_WRITE, .moved_bytes = 2000 } },
	};
	const int64_t done_ns[] = { 85000, 86000, 0, 0, 88000 },
		      results[] = { 5000, 10, 0, 0, 2000 };

	start("SIM:Bandwidth=1GB/s,iops=1M,latency=80us");
	bed_run_all(&bed, requests, COUNT_OF(requests));
	for (size_t i = 0; i < COUNT_OF(requests); i++) {
		CHECK_EQUAL(requests[i].done_ns, done_ns[i]);
		CHECK_EQUAL(requests[i].result, results[i]);
	}
	bed_run(&bed, 0, read_of(1000));
	CHECK_EQUAL(now_ns(), 88000 + 81000);
}

static void writes_have_their_own_bandwidth(void)
{
	start("sim:bandwidth=1GB/s,write_bandwidth=250MB/s");
	bed_run(&bed, 0, (struct op){ .kind = EVENT_BLOCK_WRITE, .moved_bytes = 1000 });
	CHECK_EQUAL(now_ns(), 4000);
	bed_run(&bed, 0, read_of(1000));
	CHECK_EQUAL(now_ns(), 5000);
}

static void a_burst_is_saved_up_while_the_drive_is_idle(void)
{
	struct request *done;

	start("sim:bandwidth=1GB/s,burst=10us");
	bed_run(&bed, 0, read_of(10000));
	CHECK_EQUAL(now_ns(), 0);
	bed_run(&bed, 0, read_of(3000));
	CHECK_EQUAL(now_ns(), 3000);
	/* It saves no more than 10 us of these 97. */
	bed.engine->calls->wait(bed.engine, 100000, &done, 1, &bed.err);
	bed_run(&bed, 0, read_of(12000));
	CHECK_EQUAL(now_ns(), 102000);
	/* A new epoch gives none back. */
	bed.engine->calls->rest(bed.engine);
	bed_run(&bed, 0, read_of(1000));
	CHECK_EQUAL(now_ns(), 103000);
}

static void a_write_cache_is_a_burst_of_writes_alone(void)
{
	const struct op write = { .kind = EVENT_BLOCK_WRITE, .moved_bytes = 20000 };

	start("sim:bandwidth=1GB/s,write_burst=20us,write_burst_bandwidth=4GB/s");
	bed_run(&bed, 0, write);
	CHECK_EQUAL(now_ns(), 5000);
	bed_run(&bed, 0, read_of(1000));
	CHECK_EQUAL(now_ns(), 6000);
	bed_run(&bed, 0, write);
	CHECK_EQUAL(now_ns(), 20000);
}

static void a_long_transfer_is_several_requests(void)
{
	start("sim:iops=1k,max_request=128KiB");
	bed_run(&bed, 0, read_of(MIB + 1));
	CHECK_EQUAL(now_ns(), 9 * NS_PER_MS);
}

static void a_stripe_shares_a_long_read_but_not_a_short_one(void)
{
	start("sim:bandwidth=1GB/s,drives=4");
	bed_run(&bed, 0, read_of(8 * MIB));
	CHECK_EQUAL(now_ns(), 2 * MIB);
	bed_run(&bed, 0, read_of(1000));
	CHECK_EQUAL(now_ns(), 2 * MIB + 1000);
}

static void capacity_is_that_of_all_drives(void)
{
	static const struct workload_file file = { .size_bytes = GIB, .existed = true };

	for (uint32_t files = 6; files <= 7; files++) {
		bed_close(&bed);
		bed_open(&bed, "sim:capacity=2GiB,drives=3", &file, 1, files);
		CHECK_EQUAL(target_engine(bed.target, &(struct engine_setup){ &bed.workload, 1, 1 },
					  &bed.engine, &bed.err),
			    files == 6 ? 0 : -ENOSPC);
	}
}

static void fractions_do_not_add_up(void)
{
	struct request requests[210] = { 0 };

	start("sim:bandwidth=3GB/s");
	for (size_t i = 0; i < COUNT_OF(requests); i++)
		requests[i].op = read_of(4);
	bed_run_all(&bed, requests, COUNT_OF(requests));
	CHECK_EQUAL(now_ns(), 280);
}

static void a_wait_stops_at_its_deadline(void)
{
	struct request request = { read_of(1) }, *done;

	start("sim:latency=1ms");
	CHECK_OK(bed.engine->calls->queue(bed.engine, &request, &bed.err), &bed.err);
	CHECK_EQUAL(bed.engine->calls->wait(bed.engine, 400, &done, 1, &bed.err), 0);
	CHECK_EQUAL(now_ns(), 400);
	CHECK_EQUAL(bed.engine->calls->wait(bed.engine, 5000000, &done, 1, &bed.err), 1);
	CHECK_EQUAL(now_ns(), 1000000);
	CHECK_EQUAL(bed.engine->calls->wait(bed.engine, INT64_MAX, &done, 1, &bed.err), -EDEADLK);
}

static void time_saturates(void)
{
	start("sim:bandwidth=1");
	for (int i = 0; i < 10; i++)
		bed_run(&bed, 0, read_of(UINT32_MAX));
	CU_ASSERT(now_ns() == INT64_MAX / 4);
}

static void no_keys_is_a_perfect_drive(void)
{
	const char *texts[] = { "sim", "sim:" };

	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		AUTO_JSON json_object *description = NULL;

		start(texts[i]);
		CHECK_EQUAL(bed_run(&bed, 0, read_of(1 << 30)), 1 << 30);
		CHECK_EQUAL(now_ns(), 0);
		description = target_describe(bed.target);
		CU_ASSERT_STRING_EQUAL(json_get_text(description, "kind"), "sim");
	}
}

static void malformed_text_lists_the_keys(void)
{
	const char *texts[] = {
		"sim:speed=1",	     "sim:iops=0",
		"sim:bandwidth=0",   "sim:iops",
		"sim:iops=1,",	     "sim:iops=1,IOPS=2",
		"sim:latency=soon",  "sim:latency=-1",
		"sim:drives=0",	     "sim:drives=5000",
		"sim:readahead=128", "sim:readahead=128kB",
		"sim:max_request=0", "sim:capacity=0",
		"sim:page_cache=0",  "sim:write_bandwidth=0",
		"sim:per=rack",
	};

	bed_close(&bed);
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		CHECK_EQUAL(target_open(&bed.target, texts[i], &bed.err), -EINVAL);
		CHECK_CONTAINS(bed.err.message, "bandwidth, iops and latency");
	}
	CHECK_EQUAL(target_open(&bed.target, "", &bed.err), -EINVAL);
}

CU_TestInfo tests[] = {
	TEST(serves_in_order_with_latencies_overlapping),
	TEST(writes_have_their_own_bandwidth),
	TEST(a_burst_is_saved_up_while_the_drive_is_idle),
	TEST(a_write_cache_is_a_burst_of_writes_alone),
	TEST(a_long_transfer_is_several_requests),
	TEST(a_stripe_shares_a_long_read_but_not_a_short_one),
	TEST(capacity_is_that_of_all_drives),
	TEST(fractions_do_not_add_up),
	TEST(a_wait_stops_at_its_deadline),
	TEST(time_saturates),
	TEST(no_keys_is_a_perfect_drive),
	TEST(malformed_text_lists_the_keys),
	CU_TEST_INFO_NULL,
};
