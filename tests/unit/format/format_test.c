/* What is written is what is read, in order when sorted; and what cannot be read is not written. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "../../../format/header.h"
#include "../../../format/sink.h"
#include "../support/check.h"
#include "../support/contents.h"
#include "base/arith.h"

#define IDS 7

static struct error err;
static struct contents got;

/* From 0 to `most`, and often an edge or a small number. */
static uint64_t pick(uint64_t *seed, uint64_t most)
{
	uint64_t choice = random_next(seed), value = random_next(seed) >> (choice >> 8) % 64;

	if (choice % 4 < 2)
		value = choice % 4 ? value % 3 : most;
	return min(value, most);
}

static struct event pick_event(uint64_t *seed, const struct event *last)
{
	struct event event = { .thread = 1 + pick(seed, IDS - 1), .flags = pick(seed, UINT16_MAX) };
	uint64_t most = UINT64_MAX;

	while (!event_kind_name(event.kind))
		event.kind = random_next(seed) % 2 ? EVENT_READ : random_next(seed) % EVENT_KINDS;
	if (event.kind < EVENT_RECEIVE || event.kind == EVENT_WAIT) {
		event.object = pick(seed, IDS);
		most = TRACE_MAX_BYTES;
	}
	if (event.kind == EVENT_WAIT || event.kind == EVENT_CPU)
		most = TRACE_MAX_NS;
	event.offset =
		random_next(seed) % 3 ? pick(seed, most) : min(last->offset + last->result, most);
	event.length = pick(seed, most);
	if (event.kind == EVENT_GPU) {
		event.offset = pick(seed, UINT32_MAX);
		event.length = pick(seed, 100);
	}
	event.result = TRACE_MIN_RESULT + (int64_t)pick(seed, TRACE_MAX_RESULT - TRACE_MIN_RESULT);
	if (random_next(seed) % 2 && event.length <= TRACE_MAX_RESULT)
		event.result = (int64_t)(event.length - pick(seed, event.length));
	return event;
}

/* Threads lag one another, as rings do. `wanted` gets the events as they should come back. */
static void write_random(const char *path, uint64_t seed, size_t count, struct contents *wanted)
{
	struct trace_writer *writer = contents_start(path, IDS);
	int64_t ends_ns[2 * IDS + 2] = { 0 }, floor_ns = 0;
	uint64_t step_ns = seed % 2 ? 300 : TRACE_MAX_NS / count / 4;
	struct event event = { 0 };

	for (size_t i = 0; i < count; i++) {
		int64_t *end_ns;

		event = pick_event(&seed, &event);
		end_ns = &ends_ns[sequence_of(&event)];
		floor_ns += (int64_t)pick(&seed, step_ns / 8);
		*end_ns = max(*end_ns, floor_ns) + (int64_t)pick(&seed, step_ns);
		event.duration_ns = (int64_t)pick(&seed, *end_ns);
		event.start_ns = *end_ns - event.duration_ns;
		trace_writer_watermark(writer, floor_ns);
		CHECK_OK(trace_writer_event(writer, &event, &err), &err);
		if (count < 10000 && random_next(&seed) % 50 == 0)
			CHECK_OK(trace_writer_flush(writer, &err), &err);
		event.start_ns = (int64_t)round_down(event.start_ns, TRACE_TICK_NS);
		event.duration_ns = (int64_t)round_down(*end_ns, TRACE_TICK_NS) - event.start_ns;
		REQUIRE(vector_push(&wanted->events, event));
	}
	contents_finish(writer);
}

static void check_sequences(const struct contents *wanted)
{
	size_t next[2 * IDS + 2] = { 0 };

	REQUIRE(got.status.complete && got.events.count == wanted->events.count);
	for (size_t i = 0; i < got.events.count; i++) {
		uint64_t sequence = sequence_of(&got.events.items[i]);
		size_t *at = &next[sequence];

		while (*at < wanted->events.count &&
		       sequence_of(&wanted->events.items[*at]) != sequence)
			++*at;
		REQUIRE(*at < wanted->events.count);
		REQUIRE(events_equal(&got.events.items[i], &wanted->events.items[(*at)++]));
	}
}

static void check_sorted(void)
{
	for (size_t i = 1; i < got.events.count; i++)
		REQUIRE(event_end_ns(&got.events.items[i - 1]) <=
			event_end_ns(&got.events.items[i]));
}

static void events_come_back_plain_and_sorted(void)
{
	for (uint64_t seed = 0; seed < 24; seed++) {
		struct contents wanted = { 0 };

		write_random(check_path("t"), seed, seed < 2 ? 70000 : 1500, &wanted);
		CHECK_OK(contents_read(&got, check_path("t"), false), &got.err);
		check_sequences(&wanted);
		CHECK_OK(contents_read(&got, check_path("t"), true), &got.err);
		check_sequences(&wanted);
		check_sorted();
		vector_free(&wanted.events);
	}
}

static void add_read(struct trace_writer *writer, uint32_t thread, int64_t start_ns, bool flush)
{
	struct event event = { .kind = EVENT_READ, .thread = thread, .start_ns = start_ns };

	CHECK_OK(trace_writer_event(writer, &event, &err), &err);
	if (flush)
		CHECK_OK(trace_writer_flush(writer, &err), &err);
}

static struct trace_reader *open_reader(void)
{
	struct trace_reader *reader;

	CHECK_OK(trace_reader_open(&reader, check_path("t"), &err), &err);
	return reader;
}

static int read_to_end(struct trace_reader *reader)
{
	struct trace_frame frame;
	int rc;

	while ((rc = trace_reader_next(reader, &frame, &err)) > 0)
		continue;
	return rc;
}

static void definitions_come_back(void)
{
	static char long_path[TRACE_MAX_PATH + 1];
	const char *paths[] = { "/a/bc", "/a/b", "/a/b", "", long_path, "/\xff\n" };
	struct trace_writer *writer = contents_start(check_path("t"), 0);
	struct trace_reader *reader;
	struct trace_frame frame;

	memset(long_path, '/', TRACE_MAX_PATH);
	for (uint32_t i = 0; i < COUNT_OF(paths); i++) {
		struct trace_file file = { 1 + i / 2, .inode = -(uint64_t)(i % 2), .path = paths[i],
					   .size_bytes = TRACE_MAX_BYTES >> i };

		CHECK_OK(trace_writer_file(writer, &file, &err), &err);
	}
	contents_finish(writer);
	reader = open_reader();
	REQUIRE(trace_reader_next(reader, &frame, &err) == 1 &&
		frame.file_count == COUNT_OF(paths));
	for (uint32_t i = 0; i < COUNT_OF(paths); i++) {
		CHECK_EQUAL(frame.files[i].id, 1 + (i >> 1));
		CU_ASSERT_STRING_EQUAL(frame.files[i].path, paths[i]);
		CU_ASSERT(frame.files[i].inode == -(uint64_t)(i % 2));
		CU_ASSERT(frame.files[i].size_bytes == TRACE_MAX_BYTES >> i);
	}
	trace_reader_close(reader);
}

static void the_writer_refuses_what_a_reader_would(void)
{
	static const struct event events[] = {
		{ .kind = 15, .thread = 1 },
		{ .kind = EVENT_KINDS, .thread = 1 },
		{ .kind = EVENT_READ },
		{ .kind = EVENT_READ, .thread = 3 },
		{ .kind = EVENT_READ, .thread = 2, .start_ns = 899 },
		{ .kind = EVENT_READ, .thread = 1, .object = 3 },
		{ .kind = EVENT_SEND, .thread = 1, .object = 1 },
		{ .kind = EVENT_READ, .thread = 1, .start_ns = -1 },
		{ .kind = EVENT_READ, .thread = 1, .start_ns = 9, .duration_ns = -1 },
		{ .kind = EVENT_READ,
		  .thread = 1,
		  .start_ns = INT64_MAX,
		  .duration_ns = INT64_MAX },
		{ .kind = EVENT_READ, .thread = 1, .offset = TRACE_MAX_BYTES + 1 },
		{ .kind = EVENT_BLOCK_READ, .length = TRACE_MAX_BYTES + 1 },
		{ .kind = EVENT_READ, .thread = 1, .result = TRACE_MAX_RESULT + 1 },
		{ .kind = EVENT_READ, .thread = 1, .result = TRACE_MIN_RESULT - 1 },
	};
	static char long_path[TRACE_MAX_PATH + 2];
	static const struct trace_file files[] = {
		{ 0 }, { 4 }, { 3, .drive = 3 }, { 3, .role = 4 }, { 3, .path = long_path },
	};
	static const struct trace_thread threads[] = { { 3, 0 }, { 3, 4 }, { 3, 3, 3 } };
	AUTO_JSON json_object *note = json_tokener_parse("{\"requires\":[\"time-travel\"]}");
	struct trace_writer *writer = contents_start(check_path("t"), 2);

	memset(long_path, '/', TRACE_MAX_PATH + 1);
	add_read(writer, 2, 900, true);
	for (size_t i = 0; i < COUNT_OF(files); i++)
		CHECK_EQUAL(trace_writer_file(writer, &files[i], &err), -EINVAL);
	for (size_t i = 0; i < COUNT_OF(threads); i++)
		CHECK_EQUAL(trace_writer_thread(writer, &threads[i], &err), -EINVAL);
	for (size_t i = 0; i < COUNT_OF(events); i++)
		CHECK_EQUAL(trace_writer_event(writer, &events[i], &err), -EINVAL);
	CHECK_EQUAL(trace_writer_note(writer, note, &err), -EINVAL);
	add_read(writer, 2, TRACE_MAX_NS, false);
	contents_finish(writer);
	CHECK_OK(contents_read(&got, check_path("t"), false), &got.err);
	CU_ASSERT(got.status.complete && got.events.count == 2);
}

static void a_very_regular_trace_is_padded_not_refused(void)
{
	static char path[TRACE_MAX_PATH + 1];
	struct trace_writer *writer = contents_start(check_path("t"), 0);
	struct trace_reader *reader;

	memset(path, '/', TRACE_MAX_PATH);
	for (uint32_t id = 1; id <= 8192; id++)
		CHECK_OK(trace_writer_file(writer, &(struct trace_file){ id, .path = path }, &err),
			 &err);
	contents_finish(writer);
	reader = open_reader();
	CHECK_OK(read_to_end(reader), &err);
	CU_ASSERT(trace_reader_status(reader)->complete);
	CU_ASSERT(trace_reader_status(reader)->size_bytes > 16 * MIB / EXPANSION_RATIO);
	trace_reader_close(reader);
}

static void later_passes_see_what_the_first_saw(void)
{
	AUTO_JSON json_object *note = json_tokener_parse("{\"accelerator\":\"h100\"}");
	struct trace_writer *writer = contents_start(check_path("t"), 1);
	AUTO(trace_reader_cleanup) struct trace_reader *reader = open_reader();
	const struct trace_status *status = trace_reader_status(reader);

	CHECK_OK(trace_writer_note(writer, note, &err), &err);
	trace_writer_lost(writer, 5);
	add_read(writer, 1, 100, true);
	CHECK_OK(read_to_end(reader), &err);
	add_read(writer, 1, 200, true);
	contents_finish(writer);
	CHECK_OK(trace_reader_rewind(reader, &err), &err);
	CHECK_CONTAINS(json_get_text(trace_reader_header(reader), "accelerator"), "h100");
	CHECK_OK(read_to_end(reader), &err);
	CU_ASSERT(status->events == 1 && status->lost_events == 5 && !status->complete);

	REQUIRE(truncate(check_path("t"), 40) == 0);
	CHECK_OK(trace_reader_rewind(reader, &err), &err);
	CHECK_EQUAL(read_to_end(reader), -ESTALE);
}

/* A frame for each of the files, which it defines and reads. */
static void write_a_frame_a_file(uint32_t files)
{
	struct trace_writer *writer = contents_start(check_path("t"), 1);

	for (uint32_t id = 1; id <= files; id++) {
		struct trace_file file = { id, .path = "/a" };
		struct event event = { 1000LL * id, .thread = 1, .object = id, .kind = EVENT_READ };

		CHECK_OK(trace_writer_file(writer, &file, &err), &err);
		CHECK_OK(trace_writer_event(writer, &event, &err), &err);
		CHECK_OK(trace_writer_flush(writer, &err), &err);
	}
	contents_finish(writer);
}

static void any_frames_can_be_skipped(void)
{
	write_a_frame_a_file(4);
	for (unsigned skipped = 0; skipped < 16; skipped++) {
		AUTO(trace_reader_cleanup) struct trace_reader *reader = open_reader();
		const struct trace_status *status = trace_reader_status(reader);
		struct trace_frame frame;

		for (unsigned pass = 0; pass < 2; pass++) {
			for (unsigned i = 0; i < 4; i++) {
				if (skipped >> i & 1) {
					CHECK_EQUAL(trace_reader_skip(reader, &err), 1);
					continue;
				}
				REQUIRE(trace_reader_next(reader, &frame, &err) == 1);
				CU_ASSERT(frame.event_count == 1 && frame.events->object == i + 1);
			}
			CHECK_EQUAL(trace_reader_skip(reader, &err), 0);
			CU_ASSERT(status->complete && status->events == 4);
			CHECK_OK(trace_reader_rewind(reader, &err), &err);
		}
	}
}

static void a_later_pass_gives_no_id_that_the_first_did_not(void)
{
	AUTO(trace_reader_cleanup) struct trace_reader *reader = NULL;
	AUTO_FD int fd = -1;
	struct trace_frame frame;
	struct buffer more;

	contents_finish(contents_start(check_path("t"), 2));
	more = bytes_load(check_path("t"));
	write_a_frame_a_file(1);
	reader = open_reader();
	CHECK_OK(read_to_end(reader), &err);
	fd = open(check_path("t"), O_WRONLY | O_CLOEXEC);
	CHECK_EQUAL(write(fd, more.items, more.count), more.count);
	vector_free(&more);
	CHECK_OK(trace_reader_rewind(reader, &err), &err);
	CHECK_EQUAL(trace_reader_next(reader, &frame, &err), -ESTALE);
}

static void a_failed_write_leaves_the_whole_frames(void)
{
	struct trace_writer *writer = contents_start(check_path("t"), 1);
	struct rlimit before;
	int rc;

	add_read(writer, 1, 100, true);
	add_read(writer, 1, 200, false);
	signal(SIGXFSZ, SIG_IGN);
	REQUIRE(getrlimit(RLIMIT_FSIZE, &before) == 0);
	setrlimit(RLIMIT_FSIZE,
		  &(struct rlimit){ trace_writer_bytes(writer) + 35, before.rlim_max });
	rc = trace_writer_flush(writer, &err);
	setrlimit(RLIMIT_FSIZE, &before);
	CHECK_EQUAL(rc, -EFBIG);
	CHECK_EQUAL(trace_writer_finish(writer, &err), -EFBIG);
	trace_writer_close(writer);
	CHECK_OK(contents_read(&got, check_path("t"), false), &got.err);
	CU_ASSERT(!got.status.complete && got.events.count == 1);
}

static void the_index_thins_out_and_points_at_frames(void)
{
	struct trace_writer *writer = contents_start(check_path("t"), 1);
	uint64_t entries = 0, offset;
	struct buffer bytes;
	struct byte_cursor index;

	for (int64_t i = 0; i < 2 * INDEX_MAX_ENTRIES + 8; i++) {
		trace_writer_watermark(writer, (i + 1) * TRACE_TICK_NS);
		add_read(writer, 1, i * TRACE_TICK_NS, true);
	}
	contents_finish(writer);
	bytes = bytes_load(check_path("t"));
	offset = load_u64(bytes.items + bytes.count - 16);
	index = (struct byte_cursor){ bytes.items + offset + RECORD_PREFIX_BYTES, 0,
				      load_u32(bytes.items + offset + 4) - 12 };
	for (; index.at < index.size; entries++) {
		REQUIRE(cursor_varint(&index) == 4 * entries);
		offset = cursor_varint(&index);
		REQUIRE(load_u32(bytes.items + offset + 12) == 4 * entries + 1);
		REQUIRE(cursor_varint(&index) == 4 * entries);
	}
	CHECK_EQUAL(entries, (INDEX_MAX_ENTRIES >> 1) + 2);
	vector_free(&bytes);
}

static void the_sorter_waits_for_the_watermark_and_no_longer(void)
{
	struct trace_writer *writer = contents_start(check_path("t"), 2);
	struct trace_reader *reader;
	struct trace_sorter *sorter;
	struct trace_frame frame;

	add_read(writer, 1, 100, false);
	trace_writer_watermark(writer, 200);
	add_read(writer, 1, 500, true);
	add_read(writer, 2, 300, true);
	contents_finish(writer);
	reader = open_reader();
	CHECK_OK(trace_sorter_open(&sorter, reader, &err), &err);
	REQUIRE(trace_sorter_next(sorter, &frame, &err) == 1);
	CU_ASSERT(frame.event_count == 1 && frame.thread_count == 2 && frame.watermark_ns == 200);
	trace_sorter_close(sorter);
	trace_reader_close(reader);
}

static void the_sorter_loses_nothing_without_watermarks(void)
{
	struct trace_writer *writer = contents_start(check_path("t"), 2);
	const int64_t count = 2200000; /* more than it will hold */
	struct trace_reader *reader;
	struct trace_sorter *sorter;
	struct trace_frame frame;
	int64_t seen = 0;

	for (int64_t i = 0; i < count; i++) {
		struct event event = { i * TRACE_TICK_NS, .thread = 1 + i % 2, .kind = EVENT_STAT };

		REQUIRE(trace_writer_event(writer, &event, &err) == 0);
	}
	contents_finish(writer);
	reader = open_reader();
	CHECK_OK(trace_sorter_open(&sorter, reader, &err), &err);
	while (trace_sorter_next(sorter, &frame, &err) > 0) {
		REQUIRE((int64_t)trace_reader_status(reader)->events - seen < count);
		for (size_t i = 0; i < frame.event_count; i++)
			REQUIRE(frame.events[i].start_ns == seen++ * TRACE_TICK_NS);
	}
	CHECK_EQUAL(seen, count);
	trace_sorter_close(sorter);
	trace_reader_close(reader);
}

CU_TestInfo tests[] = {
	TEST(events_come_back_plain_and_sorted),
	TEST(definitions_come_back),
	TEST(the_writer_refuses_what_a_reader_would),
	TEST(a_very_regular_trace_is_padded_not_refused),
	TEST(later_passes_see_what_the_first_saw),
	TEST(any_frames_can_be_skipped),
	TEST(a_later_pass_gives_no_id_that_the_first_did_not),
	TEST(a_failed_write_leaves_the_whole_frames),
	TEST(the_index_thins_out_and_points_at_frames),
	TEST(the_sorter_waits_for_the_watermark_and_no_longer),
	TEST(the_sorter_loses_nothing_without_watermarks),
	CU_TEST_INFO_NULL,
};
