/* The folder target: what it writes, reuses, evicts, refuses and removes. */
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <zlib.h>

#include "../../../replay/host/drives.h"
#include "../support/check.h"
#include "../support/target_bed.h"
#include "base/arith.h"
#include "base/map.h"
#include "base/units.h"

#define LARGE_BYTES (3 * MIB + 8)
#define TOTAL_BYTES (LARGE_BYTES + 5000)

enum {
	LARGE,
	SMALL,
	CREATED,
	FOLDER,
	FILES
};

static const struct workload_file files[FILES] = {
	[LARGE] = { .size_bytes = LARGE_BYTES, .existed = true },
	[SMALL] = { .size_bytes = 5000, .folder = 7, .existed = true, .written = true },
	[CREATED] = { .folder = 7, .written = true },
	[FOLDER] = { .size_bytes = 4096, .type = FILE_FOLDER, .existed = true },
};

static void prepare(struct bed *bed, const char *name)
{
	bed_open(bed, bed_folder(name), files, FILES, FILES);
	CHECK_OK(bed_prepare(bed), &bed->err);
}

static void write_text(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	REQUIRE(file && fputs(text, file) >= 0 && !fclose(file));
}

static bool exists(const char *name)
{
	return !faccessat(AT_FDCWD, check_path(name), F_OK, AT_SYMLINK_NOFOLLOW);
}

static void *map_large(const struct bed *bed)
{
	AUTO_FD int fd = open(bed_path(bed, LARGE), O_RDONLY);
	void *bytes = mmap(NULL, LARGE_BYTES, PROT_READ, MAP_SHARED, fd, 0);

	REQUIRE(bytes != MAP_FAILED);
	return bytes;
}

static size_t cached_pages(const struct bed *bed)
{
	unsigned char pages[LARGE_BYTES / 4096 + 1] = { 0 };
	void *bytes = map_large(bed);
	size_t count = 0;

	REQUIRE(!mincore(bytes, LARGE_BYTES, pages) && !munmap(bytes, LARGE_BYTES));
	for (size_t i = 0; i < sizeof(pages); i++)
		count += pages[i] & 1;
	return count;
}

static void writes_bytes_that_neither_compress_nor_repeat(void)
{
	static Bytef packed[2 * LARGE_BYTES];
	AUTO(map_free) struct map words = { 0 };
	uLongf packed_bytes = sizeof(packed);
	BED bed = { 0 };
	uint64_t *bytes;

	prepare(&bed, "noise");
	CHECK_EQUAL(bed.preparation.files, 2);
	CHECK_EQUAL(bed.preparation.bytes, TOTAL_BYTES);
	CHECK_EQUAL(bed.preparation.written_bytes, TOTAL_BYTES);
	CHECK_EQUAL(bed_size(&bed, CREATED), -1);
	REQUIRE(bed_size(&bed, LARGE) == LARGE_BYTES);
	bytes = map_large(&bed);
	REQUIRE(compress(packed, &packed_bytes, (Bytef *)bytes, LARGE_BYTES) == Z_OK);
	CU_ASSERT(packed_bytes >= LARGE_BYTES);
	for (size_t i = 0; i < LARGE_BYTES / 8; i++)
		REQUIRE(map_put(&words, bytes[i]));
	CU_ASSERT(words.count == LARGE_BYTES / 8);
	munmap(bytes, LARGE_BYTES);
}

static uint64_t rewritten_bytes(struct bed *bed)
{
	CHECK_OK(bed_prepare(bed), &bed->err);
	return bed->preparation.written_bytes;
}

static void writes_only_what_is_missing(void)
{
	BED bed = { 0 };

	prepare(&bed, "reuse");
	CHECK_EQUAL(rewritten_bytes(&bed), 0);
	REQUIRE(!truncate(bed_path(&bed, LARGE), MIB) && !unlink(bed_path(&bed, SMALL)));
	CHECK_EQUAL(rewritten_bytes(&bed), TOTAL_BYTES - MIB);
	REQUIRE(!truncate(bed_path(&bed, LARGE), MIB) &&
		!truncate(bed_path(&bed, LARGE), LARGE_BYTES));
	CHECK_EQUAL(rewritten_bytes(&bed), LARGE_BYTES);
}

static void stop_at_once(void *context, const char *what, uint64_t done, uint64_t total)
{
	(void)context, (void)what, (void)done;
	CHECK_EQUAL(total, TOTAL_BYTES);
	stop_requested = 1;
}

static void resumes_after_a_stop(void)
{
	struct progress progress = { stop_at_once };
	BED bed = { 0 };

	bed_open(&bed, bed_folder("stop"), files, FILES, FILES);
	CHECK_EQUAL(
		target_prepare(bed.target, &bed.workload, &progress, &bed.preparation, &bed.err),
		-EINTR);
	stop_requested = 0;
	CHECK_EQUAL(rewritten_bytes(&bed), TOTAL_BYTES - 3 * MIB);
}

static void evicting_undoes_a_replay(void)
{
	BED bed = { 0 };
	AUTO_JSON json_object *description = NULL;
	bool in_memory;

	bed_open(&bed, bed_folder("evict"), files, FILES, FILES);
	bed_start(&bed);
	description = target_describe(bed.target);
	in_memory = !strcmp(json_get_text(description, "file_system"), "tmpfs");
	CHECK_EQUAL(cached_pages(&bed) > 0, in_memory);
	bed_run(&bed, 0, (struct op){ .kind = EVENT_READ, .length = MIB, .file = LARGE });
	bed_run(&bed, 0, (struct op){ .kind = EVENT_WRITE, .length = 10, .file = CREATED });
	bed_run(&bed, 0, (struct op){ .kind = EVENT_UNLINK, .file = SMALL });
	bed.engine->calls->rest(bed.engine);
	CU_ASSERT(cached_pages(&bed) > 0);
	CHECK_OK(target_evict(bed.target, &bed.err), &bed.err);
	CHECK_EQUAL(cached_pages(&bed) > 0, in_memory);
	CHECK_EQUAL(bed_size(&bed, CREATED), -1);
	CHECK_EQUAL(bed_size(&bed, SMALL), 5000);
}

static void says_how_much_room_it_needs(void)
{
	const struct workload_file huge = { .size_bytes = TRACE_MAX_BYTES, .existed = true };
	BED bed = { 0 };

	bed_open(&bed, bed_folder("huge"), &huge, 1, 32);
	CHECK_EQUAL(bed_prepare(&bed), -ENOSPC);
	CHECK_CONTAINS(bed.err.message, units_size(32.0 * TRACE_MAX_BYTES).text);
	CU_ASSERT(!exists("huge/traintrace-data"));
}

static void leaves_nothing_when_a_write_finds_no_room(void)
{
	struct rlimit limit;
	BED bed = { 0 };
	int rc;

	bed_open(&bed, bed_folder("limit"), files, FILES, FILES);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &limit);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MIB, limit.rlim_max });
	rc = bed_prepare(&bed);
	setrlimit(RLIMIT_FSIZE, &limit);
	CHECK_EQUAL(rc, -EFBIG);
	CU_ASSERT(!exists("limit/traintrace-data"));
}

static void refuses_a_store_that_is_not_its_own(void)
{
	const char *names[] = { "foreign", "linked" };

	bed_folder("foreign");
	bed_folder("foreign/traintrace-data");
	write_text(check_path("foreign/traintrace-data/marker"), "the user's");
	bed_folder("linked");
	REQUIRE(!symlink(".", check_path("linked/traintrace-data")));
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		BED bed = { 0 };

		bed_open(&bed, check_path(names[i]), files, FILES, FILES);
		CHECK_EQUAL(bed_prepare(&bed), -EEXIST);
		CHECK_CONTAINS(bed.err.message, "traintrace-data");
	}
	CU_ASSERT(exists("foreign/traintrace-data/marker"));
}

static int clean(const char *name, struct cleaning *cleaning, struct warnings *warnings)
{
	return target_clean(check_path(name), cleaning, warnings, &(struct error){ 0 });
}

static void follows_no_link_and_cleans_only_its_own(void)
{
	struct warnings warnings = { 0 };
	char user[PATH_MAX], kept[PATH_MAX];
	struct cleaning cleaning;
	BED bed = { 0 };
	struct stat st;

	bed_open(&bed, bed_folder("links"), files, FILES, FILES);
	bed_start(&bed);
	write_text(check_path("links/user"), "mine");
	REQUIRE(realpath(check_path("links/user"), user));
	REQUIRE(!unlink(bed_path(&bed, SMALL)) && !symlink(user, bed_path(&bed, SMALL)));
	snprintf(kept, sizeof(kept), "%s", bed_path(&bed, FILES));
	write_text(kept, "named as a file of the set would be");
	CHECK_EQUAL(bed_run(&bed, 0, (struct op){ .kind = EVENT_TRUNCATE, .file = SMALL }), -ELOOP);
	CHECK_EQUAL(target_evict(bed.target, &bed.err), -EEXIST);
	bed_close(&bed);
	CHECK_EQUAL(clean("links", &cleaning, &warnings), 0);
	CHECK_EQUAL(cleaning.files, 1);
	CHECK_CONTAINS(warnings.text[0], "did not make");
	CU_ASSERT(!stat(user, &st) && st.st_size == 4 && !access(kept, F_OK));
}

static void one_user_at_a_time_then_clean_removes_all(void)
{
	struct warnings warnings = { 0 };
	struct cleaning cleaning;
	BED first = { 0 };
	BED second = { 0 };

	prepare(&first, "lock");
	bed_open(&second, check_path("lock"), files, FILES, FILES);
	CHECK_EQUAL(bed_prepare(&second), -EBUSY);
	CHECK_EQUAL(clean("lock", &cleaning, &warnings), -EBUSY);
	bed_close(&first);
	CHECK_EQUAL(clean("lock", &cleaning, &warnings), 0);
	CHECK_EQUAL(cleaning.bytes, TOTAL_BYTES);
	CHECK_EQUAL(warnings.count, 0);
	CU_ASSERT(!exists("lock/traintrace-data"));
}

static void counts_a_stack_of_drives_at_the_bottom(void)
{
	const char *folders[] = { "md0", "md0/slaves", "sda", "sda/queue", "sda/sda1", "sdb" };
	AUTO_JSON json_object *list = json_object_new_array();
	AUTO(drives_free) struct drives drives = { 0 };
	struct drive_counters counters;

	for (size_t i = 0; i < COUNT_OF(folders); i++)
		bed_folder(folders[i]);
	REQUIRE(!symlink("../../sda/sda1", check_path("md0/slaves/sda1")) &&
		!symlink("../../sdb", check_path("md0/slaves/sdb")));
	write_text(check_path("sda/sda1/partition"), "1\n");
	write_text(check_path("sda/sda1/stat"), " 1 0 8 2 3 0 16 4 0\n");
	write_text(check_path("sdb/stat"), " 10 0 80 20 30 0 160 40 0\n");
	write_text(check_path("sda/queue/scheduler"), "none [mq-deadline] kyber\n");
	bed_folder("sda/device");
	bed_folder("sda/device/nvme0");
	bed_folder("sda/device/nvme0/device");
	bed_folder("sda/device/nvme0/hwmon3");
	write_text(check_path("sda/device/nvme0/hwmon3/temp1_input"), "41000\n");
	write_text(check_path("sda/device/nvme0/device/current_link_speed"), "16.0 GT/s PCIe\n");
	REQUIRE(drives_add(&drives, check_path("md0")) && drives_count(&drives, &counters));
	CHECK_EQUAL(counters.read_ops, 11);
	CHECK_EQUAL(counters.write_bytes, 176 * 512);
	CHECK_EQUAL(counters.read_ns, 22e6);
	drives_describe(&drives, list);
	REQUIRE(json_length(list) == 2);
	CU_ASSERT_STRING_EQUAL(json_get_text(json_object_array_get_idx(list, 0), "name"), "sda");
	CU_ASSERT_STRING_EQUAL(json_get_text(json_object_array_get_idx(list, 0), "scheduler"),
			       "mq-deadline");
	CU_ASSERT_STRING_EQUAL(json_get_text(json_object_array_get_idx(list, 0), "link_speed"),
			       "16.0 GT/s PCIe");
	CHECK_EQUAL(json_get_number(json_object_array_get_idx(list, 0), "temperature_after_c"), 41);
}

CU_TestInfo tests[] = {
	TEST(writes_bytes_that_neither_compress_nor_repeat),
	TEST(writes_only_what_is_missing),
	TEST(resumes_after_a_stop),
	TEST(evicting_undoes_a_replay),
	TEST(says_how_much_room_it_needs),
	TEST(leaves_nothing_when_a_write_finds_no_room),
	TEST(refuses_a_store_that_is_not_its_own),
	TEST(follows_no_link_and_cleans_only_its_own),
	TEST(one_user_at_a_time_then_clean_removes_all),
	TEST(counts_a_stack_of_drives_at_the_bottom),
	CU_TEST_INFO_NULL,
};
