/* Mappings, faults and direct I/O on each engine, against what a plain program's calls do. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "../support/check.h"
#include "../support/target_bed.h"
#include "base/arith.h"
#include "base/units.h"

#define DATA_BYTES (96 * MIB)
#define TOUCHES 6

enum {
	DATA,
	OUTPUT,
	FILES
};

static const struct workload_file files[FILES] = {
	[DATA] = { .size_bytes = DATA_BYTES, .existed = true },
	[OUTPUT] = { .written = true },
};

/* How many of this process's mappings are of the file. */
static int mappings_of(const struct bed *bed, uint32_t file)
{
	AUTO_FILE FILE *maps = fopen("/proc/self/maps", "re");
	char line[8192];
	int count = 0;

	REQUIRE(maps);
	while (fgets(line, sizeof(line), maps))
		count += strstr(line, bed_path(bed, file)) != NULL;
	return count;
}

/* What this process has asked of drives, readahead included. Other programs do not count. */
static int64_t io_bytes(const char *name)
{
	AUTO_FILE FILE *io = fopen("/proc/self/io", "re");
	char line[128];

	REQUIRE(io);
	while (fgets(line, sizeof(line), io))
		if (!strncmp(line, name, strlen(name)))
			return strtoll(line + strlen(name), NULL, 10);
	return -1;
}

static int64_t fetched_bytes(void)
{
	return io_bytes("read_bytes:");
}

static int64_t fault(struct bed *bed, uint32_t lane, uint64_t offset)
{
	return RUN(lane, .kind = EVENT_FAULT, .offset = offset, .moved_bytes = 4096);
}

ENGINE_TEST(a_mapping_is_its_lanes_until_replaced_or_rested)
{
	CHECK_EQUAL(RUN(0, .kind = EVENT_OPEN, .flags = OPEN_READ), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_MAP, .length = 8 * MIB), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_CLOSE), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_FAULT, .moved_bytes = 6 * MIB), 6 * MIB);
	CHECK_EQUAL(mappings_of(bed, DATA), 1);
	for (int i = 0; i < 2; i++)
		CHECK_EQUAL(RUN(0, .kind = EVENT_MAP, .length = 8 * MIB), 0);
	CHECK_EQUAL(mappings_of(bed, DATA), 1);
	CHECK_EQUAL(fault(bed, 1, 20 * MIB), 4096);
	CHECK_EQUAL(fault(bed, 1, DATA_BYTES), 4096);
	CU_ASSERT(mappings_of(bed, DATA) >= 2);
	for (int i = 0; i < 500; i++)
		CHECK_EQUAL(RUN(2, .kind = EVENT_MAP, .offset = 128 * KIB * i, .length = 1), 0);
	CU_ASSERT(mappings_of(bed, DATA) < 100);
	bed_evict(bed);
	CHECK_EQUAL(mappings_of(bed, DATA), 0);
	CHECK_EQUAL(target_warnings(bed->target)->count, 0);
}

static int64_t plain_program_fetches(const struct bed *bed, int advice)
{
	AUTO_FD int fd = open(bed_path(bed, DATA), O_RDONLY | O_CLOEXEC);
	char *data = mmap(NULL, DATA_BYTES, PROT_READ, MAP_SHARED, fd, 0);
	int64_t before = fetched_bytes();

	REQUIRE(data != MAP_FAILED && !madvise(data, DATA_BYTES, advice));
	for (uint64_t i = 0; i < TOUCHES; i++)
		(void)*(volatile char *)&data[i * (DATA_BYTES / TOUCHES)];
	munmap(data, DATA_BYTES);
	return fetched_bytes() - before;
}

ENGINE_TEST(faults_read_ahead_as_a_plain_programs_do)
{
	/* The trace's numbers for these are the kernel's. */
	for (int advice = MADV_NORMAL; advice <= MADV_SEQUENTIAL; advice++) {
		int64_t plain = plain_program_fetches(bed, advice), before;

		bed_evict(bed);
		before = fetched_bytes();
		CHECK_EQUAL(RUN(0, .kind = EVENT_MAP, .length = DATA_BYTES), 0);
		CHECK_EQUAL(RUN(0, .kind = EVENT_ADVISE, .flags = ADVICE_ON_MAPPING | advice,
				.length = DATA_BYTES),
			    0);
		for (uint64_t i = 0; i < TOUCHES; i++)
			CHECK_EQUAL(fault(bed, 0, i * (DATA_BYTES / TOUCHES)), 4096);
		CU_ASSERT(plain >= TOUCHES * 4096L);
		CHECK_NEAR(fetched_bytes() - before, plain, 16 * KIB);
		bed_evict(bed);
	}
}

ENGINE_TEST(pages_that_the_job_read_without_a_fault_are_fetched)
{
	int64_t before = fetched_bytes();

	CHECK_EQUAL(RUN(0, .kind = EVENT_ADVISE, .flags = ADVICE_ON_MAPPING | ADVICE_RANDOM), 0);
	for (uint64_t i = 0; i < 4; i++)
		RUN(0, .kind = EVENT_FAULT, .offset = i * 64 * KIB, .moved_bytes = 64 * KIB);
	CHECK_NEAR(fetched_bytes() - before, 196 * KIB, 16 * KIB);
	RUN(1, .kind = EVENT_MAP, .flags = MAP_FOR_POPULATING, .length = 32 * MIB);
	CU_ASSERT(fetched_bytes() - before >= (int64_t)(32 * MIB));
}

/* The kernel answers a page that is gone as it does one that cannot be read. */
ENGINE_TEST(a_bus_error_is_the_requests_result)
{
	CHECK_EQUAL(RUN(0, .kind = EVENT_MAP, .length = DATA_BYTES), 0);
	REQUIRE(!truncate(bed_path(bed, DATA), DATA_BYTES - MIB));
	CHECK_EQUAL(fault(bed, 0, DATA_BYTES - 4096), -EIO);
	CHECK_EQUAL(RUN(0, .kind = EVENT_FAULT, .file = OUTPUT, .moved_bytes = 1), 1);
}

ENGINE_TEST(only_shared_write_faults_dirty_the_file)
{
	CHECK_EQUAL(RUN(0, .kind = EVENT_TRUNCATE, .file = OUTPUT, .length = MIB), 0);
	for (int shared = 0; shared < 2; shared++) {
		int64_t before = io_bytes("write_bytes:");

		RUN(0, .kind = EVENT_MAP, .file = OUTPUT, .length = MIB,
		    .flags = MAP_FOR_WRITING | (shared ? MAP_FOR_SHARING : 0));
		CHECK_EQUAL(RUN(0, .kind = EVENT_FAULT, .file = OUTPUT, .flags = FAULT_WRITE), 0);
		CHECK_EQUAL(io_bytes("write_bytes:") > before, shared);
	}
}

/* Through the cache, the second would fetch nothing. */
static void check_direct(struct bed *bed, struct op op)
{
	for (int round = 0; round < 2; round++) {
		struct request request = { .op = op };
		int64_t before = fetched_bytes();

		bed_run_all(bed, &request, 1);
		CHECK_EQUAL(request.result, op.moved_bytes);
		CHECK_EQUAL((request.result + request.padding_bytes) % 512, 0);
		if (round)
			CHECK_EQUAL(fetched_bytes() - before,
				    request.result + request.padding_bytes);
	}
}

ENGINE_TEST(direct_reads_miss_the_cache_and_count_their_padding)
{
	struct op read = { .kind = EVENT_READ, .offset = 100, .length = 5000, .moved_bytes = 5000 };

	read.flags = IO_CUFILE;
	check_direct(bed, read);
	bed->direct = true;
	bed_restart(bed);
	read.flags = 0;
	check_direct(bed, read);
	CHECK_EQUAL(RUN(0, .kind = EVENT_MAP, .length = MIB), 0);
	check_direct(bed, (struct op){ .kind = EVENT_FAULT, .offset = 8192, .moved_bytes = 9000 });
	CHECK_EQUAL(mappings_of(bed, DATA), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_WRITE, .file = OUTPUT, .offset = 3, .length = 10), 10);
}

CU_TestInfo tests[] = {
	TEST(a_mapping_is_its_lanes_until_replaced_or_rested),
	TEST(faults_read_ahead_as_a_plain_programs_do),
	TEST(pages_that_the_job_read_without_a_fault_are_fetched),
	TEST(only_shared_write_faults_dirty_the_file),
	TEST(direct_reads_miss_the_cache_and_count_their_padding),
	TEST(a_bus_error_is_the_requests_result),
	CU_TEST_INFO_NULL,
};
