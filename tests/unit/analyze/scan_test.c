/* A pass over a trace, whose frames are read by another thread than the one that takes them. */
#include "../../../analyze/scan/scan.h"

#include <unistd.h>

#include "../support/check.h"
#include "../support/contents.h"

#define FRAMES (6 * (TRACE_KEPT_FRAMES + 1))

static struct error err;

struct taker {
	uint32_t taken, fails_at;
	uint32_t stride; /* it wants every so many frames */
};

/* Each frame defines a file that is named for its number, and reads it. */
static struct trace_reader *open_frames(void)
{
	struct trace_writer *writer = contents_start(check_path("t"), 1);
	struct trace_reader *reader = NULL;

	for (uint32_t id = 1; id <= FRAMES; id++) {
		const char path[] = { '/', (char)('0' + id), 0 };
		struct trace_file file = { id, .path = path };
		struct event event = { 1000LL * id, .thread = 1, .object = id, .kind = EVENT_READ };

		CHECK_OK(trace_writer_file(writer, &file, &err), &err);
		CHECK_OK(trace_writer_event(writer, &event, &err), &err);
		CHECK_OK(trace_writer_flush(writer, &err), &err);
	}
	contents_finish(writer);
	CHECK_OK(trace_reader_open(&reader, check_path("t"), &err), &err);
	return reader;
}

static int take(void *context, const struct trace_frame *frame, struct error *failure)
{
	struct taker *taker = context;
	uint32_t id = 1 + taker->taken++ * taker->stride;

	usleep(1000); /* for the next frame to be read meanwhile */
	CU_ASSERT(frame->event_count == 1 && frame->events->object == id);
	CU_ASSERT(frame->file_count &&
		  frame->files[frame->file_count - 1].path[1] == (char)('0' + id));
	return id == taker->fails_at ? fail(failure, EDOM, "frame %u", id) : 0;
}

static bool wants_frame(void *context, uint64_t number)
{
	return number % ((const struct taker *)context)->stride == 0;
}

static int scan(struct trace_reader *reader, struct taker *taker)
{
	return scan_trace(reader, &(struct scan){ "", false, take, taker, wants_frame }, NULL,
			  &err);
}

static void each_wanted_frame_is_whole_while_it_is_taken(void)
{
	AUTO(trace_reader_cleanup) struct trace_reader *reader = open_frames();

	for (uint32_t stride = 1; stride <= 3; stride++) {
		struct taker taker = { .stride = stride };

		CHECK_EQUAL(scan(reader, &taker), 0);
		CHECK_EQUAL(taker.taken * stride, FRAMES);
		CU_ASSERT(trace_reader_status(reader)->complete);
	}
}

static void a_failure_at_any_frame_ends_the_pass(void)
{
	AUTO(trace_reader_cleanup) struct trace_reader *reader = open_frames();

	for (uint32_t id = 1; id <= FRAMES; id++) {
		struct taker taker = { .fails_at = id, .stride = 1 };

		CHECK_EQUAL(scan(reader, &taker), -EDOM);
		CHECK_EQUAL(taker.taken, id);
	}
}

static void the_readers_failure_comes_with_its_message(void)
{
	AUTO(trace_reader_cleanup) struct trace_reader *reader = open_frames();

	CHECK_EQUAL(scan(reader, &(struct taker){ .stride = 1 }), 0);
	REQUIRE(truncate(check_path("t"), (off_t)trace_reader_status(reader)->size_bytes / 2) == 0);
	CHECK_EQUAL(scan(reader, &(struct taker){ .stride = 1 }), -ESTALE);
	CHECK_CONTAINS(err.message, check_path("t"));
}

CU_TestInfo tests[] = {
	TEST(each_wanted_frame_is_whole_while_it_is_taken),
	TEST(a_failure_at_any_frame_ends_the_pass),
	TEST(the_readers_failure_comes_with_its_message),
	CU_TEST_INFO_NULL,
};
