/* The modelled page cache, against the windows that Linux's rules give. */
#include <string.h>

#include "../../../replay/engine/sim/pages.h"
#include "../support/check.h"
#include "../support/target_bed.h"
#include "base/arith.h"
#include "base/clock.h"
#include "base/units.h"

#define PAGE 4096ULL
#define FILE_BYTES (256 * MIB)

enum {
	LARGE,
	SMALL,
	MADE,
	FILES
};

static struct bed bed;
static struct drive_counters seen;

static void start(const char *target)
{
	static const struct workload_file files[FILES] = {
		[LARGE] = { .size_bytes = FILE_BYTES, .existed = true },
		[SMALL] = { .size_bytes = 20000, .existed = true },
		[MADE] = { .written = true },
	};

	bed_close(&bed);
	bed_open(&bed, target, files, FILES, FILES);
	bed_start(&bed);
	seen = (struct drive_counters){ 0 };
}

static int64_t now_ms(void)
{
	return bed.engine->calls->now_ns(bed.engine) / NS_PER_MS;
}

/* Gives the pages that the drive read for it. */
static uint64_t run_on(uint32_t lane, struct op op)
{
	uint64_t before = seen.read_bytes;

	bed_run(&bed, lane, op);
	target_counters(bed.target, &seen);
	return (seen.read_bytes - before) / PAGE;
}

static uint64_t run(uint8_t kind, uint16_t flags, uint32_t file, uint64_t offset, uint64_t length)
{
	return run_on(0, (struct op){ .offset = offset,
				      .length = length,
				      .moved_bytes = length,
				      .file = file,
				      .flags = flags,
				      .kind = kind });
}

static uint64_t read_pages(uint64_t first, uint64_t count)
{
	return run(EVENT_READ, 0, LARGE, first * PAGE, count * PAGE);
}

static uint64_t fault(uint64_t page)
{
	return run(EVENT_FAULT, FAULT_MAJOR, LARGE, page * PAGE, PAGE);
}

static void a_streams_windows_grow_to_the_setting(void)
{
	/* The pages that are read on coming to each. Windows are cut short to end on a folio. */
	const uint64_t windows[100] = { [0] = 4,   [1] = 8,   [4] = 4,	 [12] = 8,  [16] = 8,
					[24] = 16, [32] = 16, [48] = 32, [64] = 32, [96] = 32 };

	start("sim:latency=1ms");
	for (uint64_t page = 0; page < COUNT_OF(windows); page++)
		CHECK_EQUAL(read_pages(page, 1), windows[page]);
}

static void a_stream_has_two_windows_in_flight(void)
{
	start("sim:latency=1ms");
	for (uint64_t page = 0; page < 3200; page += 16)
		read_pages(page, 16);
	CHECK_NEAR(now_ms(), 3200.0 / 32 / 2, 1);
	start("sim:latency=1ms,readahead=0");
	for (uint64_t page = 0; page < 3200; page += 16)
		read_pages(page, 16);
	CHECK_EQUAL(now_ms(), 200);
}

static void a_long_read_has_windows_of_the_longest_request(void)
{
	start("sim:latency=1ms,max_request=1MiB");
	read_pages(0, FILE_BYTES / PAGE);
	CHECK_NEAR(now_ms(), 256.0 / 2, 3);
	CHECK_NEAR(seen.read_ops, 256, 3);
	CHECK_EQUAL(seen.read_bytes, FILE_BYTES);
}

static void a_random_read_takes_only_its_own_pages_and_only_once(void)
{
	start("sim:latency=1ms");
	CHECK_EQUAL(run(EVENT_READ, 0, LARGE, 1000 * PAGE - 1, 2), 2);
	CHECK_EQUAL(read_pages(5000, 8), 8);
	CHECK_EQUAL(run_on(1, (struct op){ .offset = 5001 * PAGE,
					   .length = 9,
					   .moved_bytes = 9,
					   .kind = EVENT_READ }),
		    0);
	CHECK_EQUAL(now_ms(), 2);
	bed_evict(&bed);
	CHECK_EQUAL(read_pages(5000, 8), 8);
}

static void a_page_in_flight_is_waited_for_and_not_read_again(void)
{
	struct op op = { .offset = 99 * PAGE, .length = 9, .moved_bytes = 9, .kind = EVENT_READ };
	struct request requests[] = { { op, 0 }, { op, 1 } };

	start("sim:latency=1ms");
	bed_run_all(&bed, requests, COUNT_OF(requests));
	target_counters(bed.target, &seen);
	CHECK_EQUAL(seen.read_ops, 1);
	CHECK_EQUAL(requests[1].done_ns, NS_PER_MS);
}

static void another_lane_takes_up_a_stream_unless_a_whole_window_lies_ahead(void)
{
	const uint64_t marks[] = { 16, 128 }, windows[] = { 16, 0 };

	for (size_t i = 0; i < COUNT_OF(marks); i++) {
		start("sim:latency=1ms");
		for (uint64_t page = 0; page < marks[i]; page++)
			read_pages(page, 1);
		CHECK_EQUAL(run_on(1, (struct op){ .offset = marks[i] * PAGE,
						   .length = 9,
						   .moved_bytes = 9,
						   .kind = EVENT_READ }),
			    windows[i]);
	}
}

static void readahead_ends_with_the_file(void)
{
	start("sim:latency=1ms");
	CHECK_EQUAL(run(EVENT_READ, 0, SMALL, 0, PAGE), 4);
	CHECK_EQUAL(run(EVENT_READ, 0, SMALL, PAGE, 20000 - PAGE), 1);
	CHECK_EQUAL(now_ms(), 2);
}

static void direct_reads_pass_the_cache(void)
{
	start("sim:latency=1ms");
	read_pages(0, 1);
	CHECK_EQUAL(run(EVENT_READ, IO_DIRECT, LARGE, 0, PAGE), 1);
	CHECK_EQUAL(run(EVENT_READ, IO_CUFILE, LARGE, 0, PAGE), 1);
	CHECK_EQUAL(run(EVENT_BLOCK_READ, 0, LARGE, 0, PAGE), 1);
	bed.direct = true;
	bed_restart(&bed);
	seen.read_bytes = 0;
	CHECK_EQUAL(read_pages(0, 1), 1);
}

static void advice_on_a_file_lasts_until_it_is_closed(void)
{
	start("sim:latency=1ms");
	run(EVENT_ADVISE, ADVICE_RANDOM, LARGE, 0, 0);
	CHECK_EQUAL(read_pages(0, 1), 1);
	run(EVENT_ADVISE, ADVICE_DONT_NEED, LARGE, 0, 0);
	run(EVENT_ADVISE, ADVICE_SEQUENTIAL, LARGE, 0, 0);
	CHECK_EQUAL(read_pages(0, 20), 64);
	run(EVENT_ADVISE, ADVICE_DONT_NEED, LARGE, 0, 0);
	run(EVENT_CLOSE, 0, LARGE, 0, 0);
	CHECK_EQUAL(read_pages(0, 10), 32);
}

static void will_need_does_not_wait_and_takes_one_request_at_most(void)
{
	start("sim:latency=1ms");
	CHECK_EQUAL(run(EVENT_ADVISE, ADVICE_WILL_NEED, LARGE, MIB, 0), 320);
	CHECK_EQUAL(now_ms(), 0);
	CHECK_EQUAL(read_pages(300, 100), 0);
	CHECK_EQUAL(now_ms(), 1);
}

static void a_fault_reads_around_its_page(void)
{
	start("sim:latency=1ms");
	CHECK_EQUAL(fault(1008), 32);
	CHECK_EQUAL(fault(992), 0);
	CHECK_EQUAL(fault(1015), 0);
	CHECK_EQUAL(fault(1016), 32);
	CHECK_EQUAL(now_ms(), 1);
	run(EVENT_ADVISE, ADVICE_ON_MAPPING | ADVICE_RANDOM, LARGE, 0, 0);
	CHECK_EQUAL(fault(5000), 1);
	run(EVENT_MAP, MAP_FOR_POPULATING, LARGE, 0, FILE_BYTES);
	CHECK_EQUAL(seen.read_bytes, FILE_BYTES);
}

static void writes_go_together_and_a_sync_waits_for_them(void)
{
	start("sim:latency=1ms,write_bandwidth=1000MiB/s,max_request=1MiB");
	for (uint64_t at = 0; at < 10 * MIB; at += PAGE)
		run(EVENT_WRITE, 0, MADE, at, PAGE);
	CHECK_EQUAL(now_ms(), 0);
	run(EVENT_SYNC, 0, MADE, 0, 0);
	CHECK_NEAR(now_ms(), 10.5, 0.5);
	CHECK_EQUAL(seen.write_ops, 10);
	CHECK_EQUAL(run(EVENT_READ, 0, MADE, 0, 10 * MIB), 0);
	run(EVENT_ADVISE, ADVICE_DONT_NEED, MADE, 0, 0);
	CHECK_EQUAL(run(EVENT_READ, 0, MADE, 0, 10 * MIB), 2560);
}

static void a_writer_that_never_syncs_is_held_to_the_drives_rate(void)
{
	start("sim:bandwidth=1000MiB/s");
	for (uint64_t at = 0; at < 4000 * MIB; at += MIB)
		run(EVENT_WRITE, 0, MADE, at, MIB);
	CHECK_NEAR(now_ms(), 4000, 64);
}

static void data_beyond_the_caches_size_is_read_again(void)
{
	const char *targets[] = { "sim:page_cache=256MiB", "sim:page_cache=64MiB" };

	for (size_t i = 0; i < COUNT_OF(targets); i++) {
		start(targets[i]);
		for (uint64_t at = 0; at < 2 * FILE_BYTES; at += MIB)
			run(EVENT_READ, 0, LARGE, at % FILE_BYTES, MIB);
		CHECK_NEAR(seen.read_bytes, (i + 1) * FILE_BYTES, i * 8 * MIB);
	}
}

static void the_table_of_pages_agrees_with_a_plain_array(void)
{
	static bool cached[2][40000];
	uint64_t seed = 1, count = 0;
	struct pages pages;

	pages_init(&pages, UINT64_MAX, UINT64_MAX);
	for (int64_t turn = 0; turn < 50000; turn++) {
		uint32_t file = random_next(&seed) % 2;
		uint64_t page = random_next(&seed) % 30000;
		uint64_t end = page + 1 + random_next(&seed) % (turn % 500 ? 20 : 10000);
		struct page_run run = pages_find(&pages, file, page);
		bool adds = !run.cached && turn % 1000;

		REQUIRE(run.first <= page && page < run.end);
		REQUIRE(!memchr(&cached[file][run.first], !run.cached,
				min(run.end, 40000UL) - run.first));
		end = adds ? min(end, run.end) : end;
		if (adds)
			pages_add(&pages, file,
				  (struct page_run){ page, end, true, !(turn % 7), turn + 99 },
				  turn);
		else
			pages_drop(&pages, file, page, end);
		for (; page < end; page++) {
			count += adds - cached[file][page];
			cached[file][page] = adds;
		}
		REQUIRE(pages.count == count);
	}
	pages_drop(&pages, 0, 0, 1ULL << 44);
	pages_drop(&pages, 1, 0, 1ULL << 44);
	CHECK_EQUAL(pages.count + pages.table_bytes, 0);
	pages_clear(&pages);
}

static void the_table_of_pages_keeps_to_its_memory(void)
{
	struct pages pages;

	pages_init(&pages, UINT64_MAX, 64 * KIB);
	for (uint32_t file = 0; file < 100000; file++) {
		pages_add(&pages, file, (struct page_run){ 0, 9, true }, 0);
		REQUIRE(pages_find(&pages, 0, 0).cached);
		pages_trim(&pages);
	}
	CU_ASSERT(pages.table_bytes <= 64 * KIB && recent_count(&pages.regions) < 1000);
	pages_clear(&pages);
}

CU_TestInfo tests[] = {
	TEST(a_streams_windows_grow_to_the_setting),
	TEST(a_stream_has_two_windows_in_flight),
	TEST(a_long_read_has_windows_of_the_longest_request),
	TEST(a_random_read_takes_only_its_own_pages_and_only_once),
	TEST(a_page_in_flight_is_waited_for_and_not_read_again),
	TEST(another_lane_takes_up_a_stream_unless_a_whole_window_lies_ahead),
	TEST(readahead_ends_with_the_file),
	TEST(direct_reads_pass_the_cache),
	TEST(advice_on_a_file_lasts_until_it_is_closed),
	TEST(will_need_does_not_wait_and_takes_one_request_at_most),
	TEST(a_fault_reads_around_its_page),
	TEST(writes_go_together_and_a_sync_waits_for_them),
	TEST(a_writer_that_never_syncs_is_held_to_the_drives_rate),
	TEST(data_beyond_the_caches_size_is_read_again),
	TEST(the_table_of_pages_agrees_with_a_plain_array),
	TEST(the_table_of_pages_keeps_to_its_memory),
	CU_TEST_INFO_NULL,
};
