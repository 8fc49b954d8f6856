/* The real-time engines: their results against a plain call's, their waits, and the choice of one.
 */
#include <dirent.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../../../replay/engine/real/uring.h"
#include "../support/check.h"
#include "../support/target_bed.h"
#include "base/arith.h"
#include "base/clock.h"
#include "base/units.h"

#define DATA_BYTES (9 * MIB + 777)

enum {
	DATA,
	CHECKPOINT,
	FOLDER,
	DRIVE,
	FILES
};

static const struct workload_file files[FILES] = {
	[DATA] = { .size_bytes = DATA_BYTES, .existed = true },
	[CHECKPOINT] = { .written = true },
	[FOLDER] = { .type = FILE_FOLDER, .existed = true },
	[DRIVE] = { .size_bytes = 2 * MIB, .type = FILE_DEVICE, .existed = true, .written = true },
};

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

ENGINE_TEST(reads_give_what_pread_would)
{
	uint64_t seed = 1;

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
		bed_run_all(bed, requests, COUNT_OF(requests));
		for (size_t i = 0; i < COUNT_OF(requests); i++) {
			const struct op *op = &requests[i].op;

			CHECK_EQUAL(requests[i].result,
				    min(op->length, DATA_BYTES - min(op->offset, DATA_BYTES)));
		}
		bed_evict(bed);
	}
}

ENGINE_TEST(each_lane_has_its_own_open_files)
{
	int before;

	before = open_descriptors();
	CHECK_EQUAL(RUN(0, .kind = EVENT_CLOSE), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_OPEN, .flags = OPEN_READ), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_READ, .length = 1), 1);
	CHECK_EQUAL(RUN(1, .kind = EVENT_READ, .length = 1), 1);
	CHECK_EQUAL(RUN(2, .kind = EVENT_STAT), 0);
	CHECK_EQUAL(open_descriptors(), before + 2);
	CHECK_EQUAL(RUN(0, .kind = EVENT_CLOSE), 0);
	CHECK_EQUAL(open_descriptors(), before + 1);
	bed->engine->calls->rest(bed->engine);
	CHECK_EQUAL(open_descriptors(), before);
}

/* Moves the position of one open file of the data, and gives how many descriptors that moves. */
static int descriptors_of_first_open_file(const struct bed *bed)
{
	struct stat data, st;
	int count = 0;

	REQUIRE(!stat(bed_path(bed, DATA), &data));
	for (int fd = 0; fd < 1024; fd++)
		if (!fstat(fd, &st) && st.st_ino == data.st_ino && st.st_dev == data.st_dev)
			count += (count ? lseek(fd, 0, SEEK_CUR) : lseek(fd, 7, SEEK_SET)) == 7;
	return count;
}

static void share_open_files(struct bed *bed)
{
	struct op pread = { .kind = EVENT_READ, .flags = IO_POSITIONED, .length = 100 };
	struct request of_other_rank = { .op = pread, .lane = 5, .rank = 1 };
	int before = open_descriptors();

	bed_run(bed, 0, pread);
	bed_run(bed, 1, pread);
	RUN(2, .kind = EVENT_FAULT, .moved_bytes = 4096);
	RUN(3, .kind = EVENT_READ, .length = 100);
	RUN(4, .kind = EVENT_OPEN, .flags = OPEN_READ);
	bed_run_all(bed, &of_other_rank, 1);
	CHECK_EQUAL(descriptors_of_first_open_file(bed), 3 + 1);
	bed_evict(bed);
	RUN(0, .kind = EVENT_OPEN, .flags = OPEN_READ, .passed_on = true);
	bed_run(bed, 1, pread);
	CHECK_EQUAL(descriptors_of_first_open_file(bed), 2 + 1);
	RUN(1, .kind = EVENT_CLOSE);
	CHECK_EQUAL(descriptors_of_first_open_file(bed), 1);
	bed_evict(bed);
	CHECK_EQUAL(open_descriptors(), before);
}

static void a_file_that_is_inherited_or_passed_on_is_one_open_file(void)
{
	const struct workload_file file = { .size_bytes = MIB, .existed = true, .inherited = true };

	bed_each_engine(bed_folder("shared"), &file, 1, 1, share_open_files);
}

ENGINE_TEST(writes_a_checkpoint)
{
	CHECK_EQUAL(RUN(0, .kind = EVENT_STAT, .file = CHECKPOINT), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_OPEN, .file = CHECKPOINT,
			.flags = OPEN_WRITE | OPEN_CREATE | OPEN_TRUNCATE),
		    0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_WRITE, .file = CHECKPOINT, .offset = 3, .length = 9 * MIB),
		    9 * MIB);
	CHECK_EQUAL(RUN(0, .kind = EVENT_SYNC, .file = CHECKPOINT, .flags = SYNC_DATA_ONLY), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_SYNC, .file = CHECKPOINT, .flags = SYNC_RANGE), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_RENAME, .file = CHECKPOINT), 0);
	CHECK_EQUAL(bed_size(bed, CHECKPOINT), 9 * MIB + 3);
	CHECK_EQUAL(RUN(0, .kind = EVENT_TRUNCATE, .file = CHECKPOINT, .length = 100), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_READ, .file = CHECKPOINT, .length = 4096), 100);
	CHECK_EQUAL(RUN(0, .kind = EVENT_ALLOCATE, .file = CHECKPOINT, .length = 8192), 0);
	CHECK_EQUAL(bed_size(bed, CHECKPOINT), 8192);
	CHECK_EQUAL(RUN(0, .kind = EVENT_UNLINK, .file = CHECKPOINT), 0);
	CHECK_EQUAL(bed_size(bed, CHECKPOINT), -1);
}

ENGINE_TEST(lists_advises_and_reports_errors)
{
	CHECK_EQUAL(RUN(0, .kind = EVENT_LIST, .file = FOLDER), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_STAT, .flags = STAT_OPEN_FILE), 0);
	for (int advice = ADVICE_NORMAL; advice <= ADVICE_NO_REUSE; advice++)
		CHECK_EQUAL(RUN(0, .kind = EVENT_ADVISE, .flags = advice, .length = 4096), 0);
	CHECK_EQUAL(RUN(0, .kind = EVENT_READ, .file = FILES, .length = 1), -EBADF);
	REQUIRE(!unlink(bed_path(bed, DATA)));
	CHECK_EQUAL(RUN(1, .kind = EVENT_READ, .length = 1), -ENOENT);
	CHECK_EQUAL(RUN(1, .kind = EVENT_STAT), -ENOENT);
}

ENGINE_TEST(requests_overlap_an_open_and_a_close)
{
	struct request requests[] = {
		{ { .kind = EVENT_OPEN, .file = CHECKPOINT, .flags = OPEN_WRITE | OPEN_TRUNCATE } },
		{ { .kind = EVENT_WRITE, .file = CHECKPOINT, .length = 10 } },
		{ { .kind = EVENT_WRITE, .file = CHECKPOINT, .offset = 10, .length = 20 } },
		{ { .kind = EVENT_CLOSE, .file = CHECKPOINT } },
	};
	int before = open_descriptors();

	bed_run_all(bed, requests, COUNT_OF(requests));
	for (size_t i = 0; i < COUNT_OF(requests); i++)
		CHECK_EQUAL(requests[i].result, requests[i].op.length);
	CHECK_EQUAL(bed_size(bed, CHECKPOINT), 30);
	bed_restart(bed);
	CHECK_EQUAL(open_descriptors(), before);
}

ENGINE_TEST(block_requests_go_to_a_file)
{
	struct stat before, after;

	CHECK_EQUAL(RUN(0, .kind = EVENT_BLOCK_READ, .file = DRIVE, .offset = 512, .length = 8192),
		    8192);
	CHECK_EQUAL(RUN(0, .kind = EVENT_BLOCK_READ, .file = DRIVE), 0);
	for (int i = 0; i < 3; i++)
		CHECK_EQUAL(RUN(0, .kind = EVENT_BLOCK_WRITE, .file = DRIVE, .length = 4096,
				.flags = i * BLOCK_FUA),
			    4096);
	CHECK_EQUAL(RUN(1, .kind = EVENT_BLOCK_FLUSH, .file = DRIVE), 0);
	REQUIRE(!stat(bed_path(bed, DRIVE), &before));
	CHECK_EQUAL(RUN(1, .kind = EVENT_BLOCK_TRIM, .file = DRIVE, .length = MIB), 0);
	REQUIRE(!stat(bed_path(bed, DRIVE), &after));
	CU_ASSERT(after.st_blocks < before.st_blocks);
	CHECK_EQUAL(after.st_size, 2 * MIB);
}

/* An open of a FIFO blocks until its other end is opened, as a call to a stalled drive would. */
ENGINE_TEST(a_call_that_blocks_stalls_its_lane_alone)
{
	struct request *done, stuck = {
		.op = { .kind = EVENT_OPEN,
			.file = CHECKPOINT,
			.flags = OPEN_READ | OPEN_TRUNCATE },
		.slot = 1,
	};
	AUTO_FILE FILE *other_end = NULL;

	REQUIRE(!mkfifo(bed_path(bed, CHECKPOINT), 0600));
	CHECK_OK(bed->engine->calls->queue(bed->engine, &stuck, &bed->err), &bed->err);
	CHECK_EQUAL(RUN(1, .kind = EVENT_READ, .length = MIB), MIB);
	CHECK_EQUAL(RUN(1, .kind = EVENT_LIST, .file = FOLDER), 0);
	CHECK_EQUAL(stuck.done_ns, 0);
	other_end = fopen(bed_path(bed, CHECKPOINT), "we");
	CHECK_EQUAL(bed->engine->calls->wait(bed->engine, INT64_MAX, &done, 1, &bed->err), 1);
	CHECK_EQUAL(stuck.result, 0);
	REQUIRE(!unlink(bed_path(bed, CHECKPOINT)));
}

static void transfer_refused(struct real_engine *real, struct io_task *task, void *buffer,
			     int rw_flags)
{
	(void)buffer;
	(void)rw_flags;
	task->resume(real, task, task->writes ? -EINTR : -EAGAIN);
}

static void transfer_cut_short(struct real_engine *real, struct io_task *task, void *buffer,
			       int rw_flags)
{
	uint64_t piece_bytes = task->piece_bytes;

	task->piece_bytes = min(piece_bytes, 64 * KIB);
	backend_uring.transfer(real, task, buffer, rw_flags);
	task->piece_bytes = piece_bytes;
}

ENGINE_TEST(what_a_ring_refuses_or_cuts_short_is_finished)
{
	/* The pool's threads look at the backend, so it is replaced before any of them runs. */
	static struct backend moody;
	struct real_engine *real;

	bed->direct = true;
	bed_restart(bed);
	real = (struct real_engine *)bed->engine;
	if (real->backend != &backend_uring)
		return;
	moody = backend_uring;
	real->backend = &moody;
	for (int refuses = 0; refuses <= 1; refuses++) {
		moody.transfer = refuses ? transfer_refused : transfer_cut_short;
		CHECK_EQUAL(RUN(0, .kind = EVENT_READ, .length = MIB), MIB);
		CHECK_EQUAL(
			RUN(0, .kind = EVENT_READ, .offset = DATA_BYTES - 200000, .length = MIB),
			200000);
		CHECK_EQUAL(RUN(0, .kind = EVENT_BLOCK_WRITE, .file = DRIVE, .length = MIB), MIB);
	}
}

static void *wake(void *engine)
{
	usleep(2000);
	((struct engine *)engine)->calls->wake(engine);
	return NULL;
}

ENGINE_TEST(waits_end_at_their_time_or_a_wake)
{
	const struct engine_calls *calls = bed->engine->calls;
	struct request *done;
	int64_t until_ns;
	pthread_t thread;

	calls->wake(bed->engine);
	CHECK_EQUAL(calls->wait(bed->engine, INT64_MAX, &done, 1, &bed->err), 0);
	for (int round = 0; round < 3; round++) {
		REQUIRE(!pthread_create(&thread, NULL, wake, bed->engine));
		CHECK_EQUAL(calls->wait(bed->engine, INT64_MAX, &done, 1, &bed->err), 0);
		pthread_join(thread, NULL);
	}
	until_ns = clock_now_ns() + 3 * NS_PER_MS;
	CHECK_EQUAL(calls->wait(bed->engine, until_ns, &done, 1, &bed->err), 0);
	CU_ASSERT(clock_now_ns() >= until_ns);
	CHECK_EQUAL(RUN(0, .kind = EVENT_READ, .length = 9, .moved_bytes = 9), 9);
}

static void null_waits_likewise(void)
{
	BED bed = { 0 };

	bed_open(&bed, "null", files, FILES, FILES);
	bed_start(&bed);
	waits_end_at_their_time_or_a_wake_on(&bed);
}

/* As a container's profile does. It lasts for the life of the process. */
static bool deny_call(int call, int code)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | code),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		      &(struct sock_fprog){ COUNT_OF(filter), filter });
}

/* Gives the number of the first step that failed, or 0. */
static int fall_back(struct bed *bed, int call, int code)
{
	struct engine_setup setup = { &bed->workload, 1, 1, .engine = "io_uring" };
	const struct warnings *warnings = target_warnings(bed->target);

	if (!deny_call(call, code) || !deny_call(SYS_openat2, code))
		return 1;
	if (target_engine(bed->target, &setup, &bed->engine, &bed->err) != -code ||
	    !strstr(bed->err.message, "--engine threads"))
		return 2;
	setup.engine = NULL;
	if (target_engine(bed->target, &setup, &bed->engine, &bed->err) ||
	    strcmp(bed->engine->calls->name, "threads") != 0)
		return 3;
	if (!warnings->count || !strstr(warnings->text[warnings->count - 1], "threads engine"))
		return 4;
	if (RUN(0, .kind = EVENT_READ, .offset = DATA_BYTES - 5, .length = 9) != 5)
		return 5;
	return RUN(0, .kind = EVENT_READ, .length = MIB) == MIB ? 0 : 6;
}

static void threads_run_where_io_uring_is_denied(void)
{
	const int denials[][2] = {
		{ SYS_io_uring_setup, EPERM },
		{ SYS_io_uring_setup, ENOSYS },
		{ SYS_io_uring_enter, EPERM },
	};
	BED bed = { 0 };

	bed_open(&bed, bed_folder("target"), files, FILES, FILES);
	CHECK_OK(bed_prepare(&bed), &bed.err);
	for (size_t i = 0; i < COUNT_OF(denials); i++) {
		pid_t child = fork();
		int status = -1;

		if (!child)
			_exit(fall_back(&bed, denials[i][0], denials[i][1]));
		waitpid(child, &status, 0);
		CHECK_EQUAL(status, 0);
	}
}

static void read_many_files(struct bed *bed)
{
	static struct request requests[BED_REQUESTS];

	for (uint32_t round = 0; round < 4; round++) {
		for (uint32_t i = 0; i < BED_REQUESTS; i++)
			requests[i] = (struct request){
				.op = { .kind = EVENT_READ,
					.file = (round * BED_REQUESTS + i) % 500,
					.length = 4096,
					.flags = round % 2 ? IO_DIRECT : 0 },
				.lane = i,
			};
		bed_run_all(bed, requests, BED_REQUESTS);
		for (uint32_t i = 0; i < BED_REQUESTS; i++)
			CHECK_EQUAL(requests[i].result, 600);
	}
}

/* Last, as the limit cannot be raised again. */
static void more_files_and_lanes_than_descriptors(void)
{
	const struct workload_file small = { .size_bytes = 600, .existed = true };

	REQUIRE(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 128, 128 }));
	bed_each_engine(bed_folder("many"), &small, 1, 500, read_many_files);
}

CU_TestInfo tests[] = {
	TEST(reads_give_what_pread_would),
	TEST(each_lane_has_its_own_open_files),
	TEST(a_file_that_is_inherited_or_passed_on_is_one_open_file),
	TEST(writes_a_checkpoint),
	TEST(lists_advises_and_reports_errors),
	TEST(requests_overlap_an_open_and_a_close),
	TEST(block_requests_go_to_a_file),
	TEST(a_call_that_blocks_stalls_its_lane_alone),
	TEST(what_a_ring_refuses_or_cuts_short_is_finished),
	TEST(waits_end_at_their_time_or_a_wake),
	TEST(null_waits_likewise),
	TEST(threads_run_where_io_uring_is_denied),
	TEST(more_files_and_lanes_than_descriptors),
	CU_TEST_INFO_NULL,
};
