/* The real-time engines: io_uring's results against a plain call's, and both engines' waits. */
#include <dirent.h>
#include <pthread.h>
#include <sys/resource.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/units.h"
#include "check.h"
#include "target_bed.h"

#define DATA_BYTES (9 * MIB + 777)
#define RUN(lane, ...) bed_run(&bed, (lane), (struct op){ __VA_ARGS__ })

enum {
	DATA,
	CHECKPOINT,
	FOLDER,
	FILES
};

static const struct workload_file files[FILES] = {
	[DATA] = { .size_bytes = DATA_BYTES, .existed = true },
	[CHECKPOINT] = { .written = true },
	[FOLDER] = { .type = FILE_FOLDER, .existed = true },
};

static void start(struct bed *bed, const char *target)
{
	bed_open(bed, target ? target : bed_folder("target"), files, FILES, FILES);
	bed_start(bed);
}

static int open_descriptors(void)
{
	DIR *list = opendir("/proc/self/fd");
	int count = 0;

	REQUIRE(list);
	while (readdir(list))
		count++;
	closedir(list);
	return count;
}

static void reads_give_what_pread_would(void)
{
	uint64_t seed = 1;
	BED bed = { 0 };

	start(&bed, NULL);
	for (int round = 0; round < 8; round++) {
		struct request requests[32] = { 0 };

		for (size_t i = 0; i < COUNT_OF(requests); i++) {
			uint64_t back = random_next(&seed) % (i % 2 ? DATA_BYTES : 9000);

			requests[i].lane = i % 3;
			requests[i].op = (struct op){
				.kind = EVENT_READ,
				.flags = random_next(&seed) % 2 ? IO_DIRECT : 0,
				.offset = DATA_BYTES + 1000 - back,
				.length = random_next(&seed) % (2ULL << (i * 33 / 32)),
			};
		}
		bed_run_all(&bed, requests, COUNT_OF(requests));
		for (size_t i = 0; i < COUNT_OF(requests); i++) {
			const struct op *op = &requests[i].op;

			CHECK_EQUAL(requests[i].result,
				    min(op->length, DATA_BYTES - min(op->offset, DATA_BYTES)));
		}
		bed.engine->calls->rest(bed.engine);
		CHECK_OK(target_evict(bed.target, &bed.err), &bed.err);
	}
}

static void each_lane_has_its_own_open_files(void)
{
	BED bed = { 0 };
	int before;

	start(&bed, NULL);
	before = open_descriptors();
	CHECK_EQUAL(RUN(0, .kind = EVENT_CLOSE), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_OPEN, .flags = OPEN_READ), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_READ, .length = 1), 1);
	CHECK_EQUAL(RUN(1, .kind = EVENT_READ, .length = 1), 1);
	CHECK_EQUAL(RUN(2, .kind = EVENT_STAT), 0);
	CHECK_EQUAL(open_descriptors(), before + 2);
	CHECK_EQUAL(RUN(0, .kind = EVENT_CLOSE), 0);
	CHECK_EQUAL(open_descriptors(), before + 1);
	bed.engine->calls->rest(bed.engine);
	CHECK_EQUAL(open_descriptors(), before);
}

static void writes_a_checkpoint(void)
{
	BED bed = { 0 };

	start(&bed, NULL);
	CHECK_EQUAL(RUN(0, .kind = EVENT_STAT, .file = CHECKPOINT), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_OPEN, .file = CHECKPOINT,
			.flags = OPEN_WRITE | OPEN_CREATE | OPEN_TRUNCATE),
		    0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_WRITE, .file = CHECKPOINT, .offset = 3, .length = 9 * MIB),
		    9 * MIB);
	CHECK_EQUAL(RUN(0, .kind = EVENT_SYNC, .file = CHECKPOINT, .flags = SYNC_DATA_ONLY), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_SYNC, .file = CHECKPOINT, .flags = SYNC_RANGE), 0);
	CHECK_EQUAL(bed_size(&bed, CHECKPOINT), 9 * MIB + 3);
	CHECK_EQUAL(RUN(0, .kind = EVENT_TRUNCATE, .file = CHECKPOINT, .length = 100), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_READ, .file = CHECKPOINT, .length = 4096), 100);
	CHECK_EQUAL(RUN(0, .kind = EVENT_ALLOCATE, .file = CHECKPOINT, .length = 8192), 0);
	CHECK_EQUAL(bed_size(&bed, CHECKPOINT), 8192);
	CHECK_EQUAL(RUN(0, .kind = EVENT_UNLINK, .file = CHECKPOINT), 0);
	CHECK_EQUAL(bed_size(&bed, CHECKPOINT), -1);
}

static void lists_advises_and_reports_errors(void)
{
	BED bed = { 0 };

	start(&bed, NULL);
	CHECK_EQUAL(RUN(0, .kind = EVENT_LIST, .file = FOLDER), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_STAT, .flags = STAT_OPEN_FILE), 0);
	for (int advice = ADVICE_NORMAL; advice <= ADVICE_NO_REUSE; advice++)
		CHECK_EQUAL(RUN(0, .kind = EVENT_ADVISE, .flags = advice, .length = 4096), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_READ, .file = FILES, .length = 1), -EBADF);
	REQUIRE(!unlink(bed_path(&bed, DATA)));
	CHECK_EQUAL(RUN(1, .kind = EVENT_READ, .length = 1), -ENOENT);
	CHECK_EQUAL(RUN(1, .kind = EVENT_STAT), -ENOENT);
}

static void requests_overlap_an_open_and_a_close(void)
{
	struct request requests[] = {
		{ { .kind = EVENT_OPEN, .file = CHECKPOINT, .flags = OPEN_WRITE | OPEN_TRUNCATE } },
		{ { .kind = EVENT_WRITE, .file = CHECKPOINT, .length = 10 } },
		{ { .kind = EVENT_WRITE, .file = CHECKPOINT, .offset = 10, .length = 20 } },
		{ { .kind = EVENT_CLOSE, .file = CHECKPOINT } },
	};
	int before = open_descriptors();
	struct bed bed;

	start(&bed, NULL);
	bed_run_all(&bed, requests, COUNT_OF(requests));
	for (size_t i = 0; i < COUNT_OF(requests); i++)
		CHECK_EQUAL(requests[i].result, requests[i].op.length);
	CHECK_EQUAL(bed_size(&bed, CHECKPOINT), 30);
	bed_close(&bed);
	CHECK_EQUAL(open_descriptors(), before);
}

static void *wake(void *engine)
{
	usleep(2000);
	((struct engine *)engine)->calls->wake(engine);
	return NULL;
}

static void waits_end_at_their_time_or_a_wake(void)
{
	const char *targets[] = { "null", NULL };

	for (size_t i = 0; i < COUNT_OF(targets); i++) {
		int64_t until_ns;
		struct request *done;
		BED bed = { 0 };
		pthread_t thread;

		start(&bed, targets[i]);
		bed.engine->calls->wake(bed.engine);
		CHECK_EQUAL(bed.engine->calls->wait(bed.engine, INT64_MAX, &done, 1, &bed.err), 0);
		REQUIRE(!pthread_create(&thread, NULL, wake, bed.engine));
		CHECK_EQUAL(bed.engine->calls->wait(bed.engine, INT64_MAX, &done, 1, &bed.err), 0);
		pthread_join(thread, NULL);
		until_ns = clock_now_ns() + 3 * NS_PER_MS;
		CHECK_EQUAL(bed.engine->calls->wait(bed.engine, until_ns, &done, 1, &bed.err), 0);
		CU_ASSERT(clock_now_ns() >= until_ns);
		CHECK_EQUAL(RUN(0, .kind = EVENT_READ, .length = 9, .moved_bytes = 9), 9);
	}
}

/* Last, as the limit cannot be raised again. */
static void more_files_and_lanes_than_descriptors(void)
{
	const struct workload_file small = { .size_bytes = 600, .existed = true };
	static struct request requests[BED_REQUESTS];
	BED bed = { 0 };

	REQUIRE(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 128, 128 }));
	bed_open(&bed, bed_folder("many"), &small, 1, 500);
	bed_start(&bed);
	for (uint32_t round = 0; round < 4; round++) {
		for (uint32_t i = 0; i < BED_REQUESTS; i++)
			requests[i] = (struct request){
				.op = { .kind = EVENT_READ,
					.file = (round * BED_REQUESTS + i) % 500,
					.length = 4096,
					.flags = round % 2 ? IO_DIRECT : 0 },
				.lane = i,
			};
		bed_run_all(&bed, requests, BED_REQUESTS);
		for (uint32_t i = 0; i < BED_REQUESTS; i++)
			CHECK_EQUAL(requests[i].result, 600);
	}
}

CU_TestInfo tests[] = {
	TEST(reads_give_what_pread_would),
	TEST(each_lane_has_its_own_open_files),
	TEST(writes_a_checkpoint),
	TEST(lists_advises_and_reports_errors),
	TEST(requests_overlap_an_open_and_a_close),
	TEST(waits_end_at_their_time_or_a_wake),
	TEST(more_files_and_lanes_than_descriptors),
	CU_TEST_INFO_NULL,
};
