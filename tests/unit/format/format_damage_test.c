/* Traces that are cut, damaged, hostile, or from a later writer. */
#include <fcntl.h>
#include <zlib.h>

#include "../../../format/events.h"
#include "../../../format/header.h"
#include "../../../format/sink.h"
#include "../support/check.h"
#include "../support/contents.h"
#include "base/arith.h"

#define GOLDEN SOURCE_DIR "/tests/golden/v1.ttr"
#define GOLDEN_FRAMES 3

static struct contents got, whole;

/* The golden file, and where its header and each frame end. */
static struct buffer golden_load(size_t ends[GOLDEN_FRAMES + 1])
{
	struct buffer bytes = bytes_load(GOLDEN);

	CHECK_OK(contents_read(&whole, GOLDEN, false), &whole.err);
	REQUIRE(whole.status.complete && whole.status.frames == GOLDEN_FRAMES);
	ends[0] = 8 + load_u32(bytes.items + 4);
	for (size_t i = 0; i < GOLDEN_FRAMES; i++)
		ends[i + 1] = ends[i] + 8 + load_u32(bytes.items + ends[i] + 4) +
			      load_u32(bytes.items + ends[i] + RECORD_PREFIX_BYTES);
	return bytes;
}

/* The bytes are the golden file's up to `sound`, and just the frames before that must be read. */
static void check_read_up_to(const uint8_t *bytes, size_t size, const size_t *ends, size_t sound)
{
	uint64_t frames = 0;
	int rc;

	bytes_save(check_path("t"), bytes, size);
	rc = contents_read(&got, check_path("t"), false);
	REQUIRE((rc < 0) == (sound < ends[0]));
	while (frames < GOLDEN_FRAMES && ends[frames + 1] <= sound)
		frames++;
	REQUIRE(!got.status.complete && got.status.frames == frames);
	REQUIRE(rc < 0 || got.status.damage[0]);
	REQUIRE(frames < GOLDEN_FRAMES ||
		(got.events.count == whole.events.count && got.definitions == whole.definitions));
	for (size_t i = 0; i < got.events.count; i++)
		REQUIRE(events_equal(&got.events.items[i], &whole.events.items[i]));
}

static void a_cut_anywhere_gives_every_whole_frame(void)
{
	size_t ends[GOLDEN_FRAMES + 1];
	struct buffer bytes = golden_load(ends);

	for (size_t size = 0; size < bytes.count; size++)
		check_read_up_to(bytes.items, size, ends, size);
	buffer_byte(&bytes, 0);
	check_read_up_to(bytes.items, bytes.count, ends, bytes.count);
	CHECK_CONTAINS(got.status.damage, "after");
	vector_free(&bytes);
}

static void every_flipped_bit_is_noticed(void)
{
	size_t ends[GOLDEN_FRAMES + 1];
	struct buffer bytes = golden_load(ends);

	for (size_t bit = 0; bit < 8 * bytes.count; bit++) {
		bytes.items[bit / 8] ^= 1 << bit % 8;
		check_read_up_to(bytes.items, bytes.count, ends, bit / 8);
		bytes.items[bit / 8] ^= 1 << bit % 8;
	}
	vector_free(&bytes);
}

static void dropped_repeated_and_swapped_frames_are_noticed(void)
{
	static const char *const orders[] = { "", "12", "02", "01", "0012", "0122", "102", "021" };
	size_t ends[GOLDEN_FRAMES + 1];
	struct buffer bytes = golden_load(ends);

	for (size_t i = 0; i < COUNT_OF(orders); i++) {
		struct buffer made = { 0 };
		int sound = 0;

		buffer_add(&made, bytes.items, ends[0]);
		for (const char *frame = orders[i]; *frame; frame++) {
			const size_t *edges = &ends[*frame - '0'];

			buffer_add(&made, bytes.items + edges[0], edges[1] - edges[0]);
		}
		buffer_add(&made, bytes.items + ends[GOLDEN_FRAMES],
			   bytes.count - ends[GOLDEN_FRAMES]);
		while (orders[i][sound] == '0' + sound)
			sound++;
		check_read_up_to(made.items, made.count, ends, ends[sound]);
		CHECK_CONTAINS(got.status.damage, "repeated");
		vector_free(&made);
	}
	vector_free(&bytes);
}

/* Forged traces have sound checksums around sections that are written by hand. */
static struct sink sink;
static struct buffer sections[SECTIONS];

#define THREAD(column) (SECTION_OF_TABLE(TABLE_THREADS) + (column))
#define READ(column) (SECTION_OF_KIND(EVENT_READ) + (column))
#define SECTION(id, text)                                                                          \
	{                                                                                          \
		(id), (text), sizeof(text) - 1                                                     \
	}
#define HUGE "\xff\xff\xff\xff\xff\xff\xff\xff\x7f"

struct forged {
	size_t id;
	const char *bytes;
	size_t size;
};

/* Thread 1, named "t", reads 9 bytes from tick 7 to tick 10, and 9 more from 11 to 15. */
static const struct forged two_reads[] = {
	SECTION(SECTION_RUNS, "\2\2\5"),
	SECTION(SECTION_KINDS, "\1\1"),
	SECTION(THREAD(0), "\2"),
	SECTION(THREAD(1), "\2"),
	SECTION(THREAD(2), "\0"),
	SECTION(THREAD(3), "\0"),
	SECTION(THREAD(4), "\0"),
	SECTION(THREAD(5), "\0"),
	SECTION(THREAD(6), "\0t\0"),
	SECTION(READ(COLUMN_SHAPE), "\x44\x60"),
	SECTION(READ(COLUMN_GAP), "\2\1"),
	SECTION(READ(COLUMN_DURATION), "\3\4"),
	SECTION(READ(COLUMN_LENGTH), "\x09"),
	{ 0 },
};

static void forge_set(const struct forged *forged)
{
	for (; forged->bytes; forged++) {
		sections[forged->id].count = 0;
		buffer_add(&sections[forged->id], forged->bytes, forged->size);
	}
}

static void forge_start(const char *header)
{
	unlink(check_path("t"));
	sink = (struct sink){ .fd = creat(check_path("t"), 0600) };
	REQUIRE(sink_header(&sink, header) == 0);
	forge_set(two_reads);
}

static int forge_read(void)
{
	REQUIRE(sink_frame(&sink, sections, &(struct frame_summary){ 0 }) == 0);
	REQUIRE(sink_finish(&sink) == 0);
	sink_free(&sink);
	return contents_read(&got, check_path("t"), false);
}

static void what_a_later_writer_adds_is_skipped(void)
{
	static const struct forged later[] = {
		SECTION(SECTION_RUNS, "\2\3\5"),
		SECTION(SECTION_KINDS, "\1\x3f\1"),
		SECTION(SECTION_OF_KIND(63) + COLUMN_SHAPE, "\0"),
		SECTION(SECTION_OF_KIND(63) + COLUMN_GAP, "\4"),
		SECTION(SECTION_OF_KIND(63) + COLUMN_DURATION, "\6"),
		SECTION(9, "a section"),
		SECTION(THREAD(GROUP_COLUMNS - 1), "a field"),
		SECTION(READ(EVENT_COLUMNS), "a column"),
		{ 0 },
	};
	const struct event second = { 2100, 400, 9, 9, 9, .thread = 1, .kind = EVENT_READ };

	forge_start("{\"later\":1,\"requires\":[]}");
	REQUIRE(sink_record(&sink, RECORD_TYPE('N', 'E', 'W', '!'), &sections[THREAD(6)]) == 0);
	forge_set(later);
	CHECK_OK(forge_read(), &got.err);
	REQUIRE(got.status.complete && got.events.count == 2);
	CU_ASSERT(events_equal(&got.events.items[1], &second));
}

static void hostile_frames_are_damage(void)
{
	static const struct {
		struct forged changes[3];
		const char *damage;
	} cases[] = {
		{ { SECTION(SECTION_RUNS, "\2" HUGE "\5") }, "a run's" },
		{ { SECTION(SECTION_RUNS, "\2\2" HUGE) }, "a run's" },
		{ { SECTION(SECTION_RUNS, "\4\2\5") }, "a run's" },
		{ { SECTION(SECTION_RUNS, "\2\1\5") }, "do not match" },
		{ { SECTION(SECTION_RUNS, "\3\2\5") }, "exceeds a limit" },
		{ { SECTION(SECTION_RUNS, "\2\1\x70\2\1\0") }, "out of order" },
		{ { SECTION(SECTION_KINDS, "\1\x40") }, "kind" },
		{ { SECTION(SECTION_KINDS, "\1\2") }, "ends early" },
		{ { SECTION(SECTION_NOTES, "{}") }, "no end" },
		{ { SECTION(SECTION_NOTES, "[]\0") }, "not a JSON object" },
		{ { SECTION(SECTION_SUMMARY, "\1") }, "number" },
		{ { SECTION(SECTION_SUMMARY, "\0" HUGE) }, "watermark" },
		{ { SECTION(SECTION_SUMMARY, "\0\0" HUGE) }, "lost" },
		{ { SECTION(SECTION_SUMMARY, "\0\0\1") }, "end record" },
		{ { SECTION(THREAD(0), "\xfe\xff\x7f") }, "out of order" },
		{ { SECTION(THREAD(0), HUGE) }, "limit" },
		{ { SECTION(THREAD(2), "\2") }, "not defined" },
		{ { SECTION(THREAD(6), "\1t\0") }, "name" },
		{ { SECTION(THREAD(6), "\0t") }, "name" },
		{ { SECTION(READ(COLUMN_GAP), "\2") }, "differ in length" },
		{ { SECTION(READ(COLUMN_LENGTH), HUGE) }, "limit" },
		{ { SECTION(READ(COLUMN_LENGTH), "\x81\x80\x80\x80\x08") }, "limit" },
		{ { SECTION(READ(COLUMN_LENGTH), "") }, "do not match" },
		{ { SECTION(READ(COLUMN_GAP), "\x82\1"), SECTION(READ(COLUMN_GAP_REST), HUGE) },
		  "time" },
		{ { SECTION(READ(COLUMN_SHAPE), "\x46\x60"), SECTION(READ(COLUMN_OBJECT), "\2") },
		  "undefined id" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		forge_start("{}");
		forge_set(cases[i].changes);
		CHECK_OK(forge_read(), &got.err);
		CU_ASSERT(!got.status.complete);
		CHECK_CONTAINS(got.status.damage, cases[i].damage);
	}
}

/* contents_read checks what the reader promises of each event that it lets through. */
static void mutated_sections_keep_the_promises(void)
{
	uint64_t seed = 1, complete = 0;

	for (int round = 0; round < 2000; round++) {
		forge_start("{}");
		for (int change = 0; change <= round % 3; change++) {
			struct buffer *section =
				&sections[two_reads[random_next(&seed) % (COUNT_OF(two_reads) - 1)]
						  .id];

			section->items[random_next(&seed) % section->count] ^=
				1 << random_next(&seed) % 8;
		}
		CHECK_OK(forge_read(), &got.err);
		complete += got.status.complete;
	}
	CU_ASSERT(complete > 100 && complete < 1900);
}

static void fill(struct buffer *buffer, uint8_t byte, size_t count)
{
	REQUIRE(buffer_room(buffer, count));
	memset(buffer->items + buffer->count, byte, count);
	buffer->count += count;
}

static void bombs_are_refused(void)
{
	forge_start("{}");
	fill(&sections[SECTION_KINDS], 1, FRAME_MAX_EVENTS);
	CHECK_OK(forge_read(), &got.err);
	CHECK_CONTAINS(got.status.damage, "65536");

	forge_start("{}");
	fill(&sections[9], 0, FRAME_MAX_BYTES);
	CHECK_OK(forge_read(), &got.err);
	CHECK_CONTAINS(got.status.damage, "16.0 MiB");

	/* Threads by the hundred thousand, in a few hundred bytes. */
	for (size_t rows = 250000; rows <= 300000; rows += 50000) {
		forge_start("{}");
		for (size_t column = 0; column <= 6; column++)
			fill(&sections[THREAD(column)], column ? 0 : 2,
			     column == 6 ? 2 * rows : rows);
		CHECK_OK(forge_read(), &got.err);
		CHECK_CONTAINS(got.status.damage,
			       rows == 250000 ? "times its size" : "definitions");
	}
}

static void check_header_refused(const char *header, const char *message)
{
	forge_start(header);
	CU_ASSERT(forge_read() < 0);
	CHECK_CONTAINS(got.err.message, message);
}

static void bad_headers_are_refused(void)
{
	static const struct {
		uint8_t byte;
		size_t count;
		const char *message;
	} fills[] = {
		{ '[', HEADER_MAX_DEPTH + 1, "deep" },
		{ '[', HEADER_MAX_BRACKETS + 1, "objects and lists" },
		{ ' ', HEADER_MAX_BYTES + 1, "limit of 1.00 MiB" },
	};

	check_header_refused("{\"requires\":[\"time-travel\"]}", "feature \"time-travel\"");
	check_header_refused("{\"requires\":\"x\"}", "not a list");
	check_header_refused("{\"requires\":[null]}", "not a list");
	check_header_refused("{}{}", "not a JSON object");
	check_header_refused("", "not a JSON object");
	for (size_t i = 0; i < COUNT_OF(fills); i++) {
		struct buffer text = { 0 };

		fill(&text, fills[i].byte, fills[i].count);
		buffer_byte(&text, 0);
		check_header_refused((const char *)text.items, fills[i].message);
		vector_free(&text);
	}
	forge_start("{}");
	forge_set((const struct forged[]){ SECTION(SECTION_NOTES, "{\"requires\":[\"x\"]}\0"),
					   { 0 } });
	CHECK_EQUAL(forge_read(), -ENOTSUP);
}

static void a_newer_version_is_refused(void)
{
	size_t ends[GOLDEN_FRAMES + 1];
	struct buffer bytes = golden_load(ends);

	bytes.items[RECORD_PREFIX_BYTES]++;
	bytes.count = ends[0] - 4;
	buffer_u32(&bytes, crc32(0, bytes.items, bytes.count));
	bytes_save(check_path("t"), bytes.items, bytes.count);
	CHECK_EQUAL(contents_read(&got, check_path("t"), false), -ENOTSUP);
	CHECK_CONTAINS(got.err.message, "version 2");
	vector_free(&bytes);
}

CU_TestInfo tests[] = {
	TEST(a_cut_anywhere_gives_every_whole_frame),
	TEST(every_flipped_bit_is_noticed),
	TEST(dropped_repeated_and_swapped_frames_are_noticed),
	TEST(what_a_later_writer_adds_is_skipped),
	TEST(hostile_frames_are_damage),
	TEST(mutated_sections_keep_the_promises),
	TEST(bombs_are_refused),
	TEST(bad_headers_are_refused),
	TEST(a_newer_version_is_refused),
	CU_TEST_INFO_NULL,
};
