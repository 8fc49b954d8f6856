/* Where block requests land on a raw device. */
#include "../../../replay/host/raw.h"

#include "../support/check.h"
#include "base/arith.h"
#include "base/units.h"

#define DRIVE_BYTES (3 * MIB + 512)
#define RAW AUTO(raw_free) struct raw_device

static void drive_file(const struct workload *workload, uint32_t index, struct workload_file *file)
{
	(void)workload;
	(void)index;
	*file = (struct workload_file){ .size_bytes = DRIVE_BYTES, .type = FILE_DEVICE };
}

static const struct workload_source source = { .file = drive_file };
static const struct workload two_drives = { .source = &source, .files = 2 };

static void lays_drives_side_by_side_and_pads_to_sectors(void)
{
	RAW raw = { .sector_bytes = 4096, .start = MIB };
	struct op op = { .kind = EVENT_BLOCK_READ, .file = 1, .offset = 3584, .length = 1024 };
	struct raw_place place;

	REQUIRE(raw_lay_out(&raw, &two_drives, GIB) && raw_place(&raw, &op, &place));
	CHECK_EQUAL(place.offset, 5 * MIB);
	CHECK_EQUAL(place.length, 8192);
	CHECK_EQUAL(raw.padding_bytes, 7168);
}

static void keeps_every_request_within_the_range(void)
{
	RAW raw = { .sector_bytes = 4096, .start = MIB, .writable = true };
	uint64_t seed = 1;

	REQUIRE(raw_lay_out(&raw, &two_drives, 2 * MIB));
	for (int i = 0; i < 10000; i++) {
		struct op op = { .kind = i % 2 ? EVENT_BLOCK_WRITE : EVENT_BLOCK_TRIM,
				 .file = i % 3 == 0,
				 .offset = random_next(&seed) >> i % 64,
				 .length = random_next(&seed) >> i % 61 | 1 };
		struct raw_place place;

		REQUIRE(raw_place(&raw, &op, &place));
		REQUIRE(place.offset >= MIB && place.offset + place.length <= 3 * MIB);
		REQUIRE(place.length >= min(op.length, 2 * MIB));
		REQUIRE((place.offset | place.length) % 4096 == 0);
	}
	CU_ASSERT(raw.trimmed[0] && raw.trimmed[1]);
}

static void leaves_out_all_but_reads_unless_writable(void)
{
	RAW raw = { .sector_bytes = 512 };
	struct raw_place place;

	REQUIRE(raw_lay_out(&raw, &two_drives, GIB));
	for (int kind = EVENT_BLOCK_READ; kind <= EVENT_BLOCK_TRIM; kind++)
		CHECK_EQUAL(raw_place(&raw, &(struct op){ .kind = kind, .length = 512 }, &place),
			    kind == EVENT_BLOCK_READ);
	CU_ASSERT(raw.writes_left_out == 1 && raw.trims_left_out == 1 && raw.flushes_left_out == 1);
}

CU_TestInfo tests[] = {
	TEST(lays_drives_side_by_side_and_pads_to_sectors),
	TEST(keeps_every_request_within_the_range),
	TEST(leaves_out_all_but_reads_unless_writable),
	CU_TEST_INFO_NULL,
};
