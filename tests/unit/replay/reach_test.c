/* What counts as evidence that reads left the host, and as other programs' I/O. */
#include <math.h>

#include "../../../replay/target/target_type.h"
#include "../support/check.h"
#include "base/units.h"

static void each_kind_of_evidence_counts_only_where_it_holds(void)
{
	const struct reach nfs = { .counts_own = true,
				   .direct_leaves = true,
				   .eviction_proves = true };
	const struct reach zfs = { 0 };
	const struct drive_counters nothing = { 0 }, charged = { .own_read_bytes = 100 };
	const struct run_reads bare = { .needed_bytes = 100,
					.pass_bytes = 100,
					.memory_bytes = 21 };
	struct run_reads direct = bare, evicted = bare, large = bare;

	direct.direct_bytes = 100;
	evicted.evicted = true;
	large.memory_bytes = 20;
	CU_ASSERT(isnan(reach_stored_bytes(nfs, &nothing, bare)));
	CHECK_EQUAL(reach_stored_bytes(nfs, &charged, bare), 100);
	CHECK_EQUAL(reach_stored_bytes(nfs, &nothing, direct), 100);
	CHECK_EQUAL(reach_stored_bytes(nfs, &nothing, evicted), 100);
	CU_ASSERT(isnan(reach_stored_bytes(zfs, &charged, direct)));
	CU_ASSERT(isnan(reach_stored_bytes(zfs, &charged, evicted)));
	CHECK_EQUAL(reach_stored_bytes(zfs, &nothing, large), 100);
}

static void a_mirror_and_a_journal_are_not_others(void)
{
	const struct reach mirror = { .counts_all_own = true, .drives = 2, .write_copies = 2 };
	struct drive_counters counters = { .own_read_bytes = GIB,
					   .disk_read_bytes = GIB,
					   .own_write_bytes = GIB,
					   .disk_write_bytes = 2 * GIB + 20 * MIB };

	CHECK_EQUAL(reach_others_bytes(mirror, &counters, 100), 0);
	CHECK_EQUAL(reach_others_bytes(mirror, &counters, 0), 20 * MIB);
	counters.disk_read_bytes += 10 * MIB;
	CHECK_EQUAL(reach_others_bytes(mirror, &counters, 100), 10 * MIB);
}

struct shared_drive {
	struct target target;
	uint64_t request_bytes, looks;
};

/* Another program makes ten requests between two looks; none if their size is 0. */
static bool shared_counters(struct target *target, struct drive_counters *counters)
{
	struct shared_drive *drive = (struct shared_drive *)target;
	uint64_t ops = drive->request_bytes ? 10 * ++drive->looks : 0;

	*counters = (struct drive_counters){ .disk_read_ops = ops,
					     .disk_read_bytes = ops * drive->request_bytes };
	return true;
}

static void others_requests_are_counted_by_their_size_while_we_rest(void)
{
	static const struct target_type type = { .counters = shared_counters };
	const struct drive_counters run = { .own_read_bytes = GIB,
					    .disk_read_bytes = GIB + 8 * MIB,
					    .disk_read_ops = 4096 };
	struct shared_drive small = { { &type }, 4 * KIB }, large = { { &type }, MIB },
			    ended = { { &type } };

	CHECK_NEAR(target_others_request_share(&small.target, &run), 0.5, 1e-9);
	CHECK_NEAR(target_others_request_share(&large.target, &run), 8.0 / 4096, 1e-9);
	CU_ASSERT(isnan(target_others_request_share(&ended.target, &run)));
}

CU_TestInfo tests[] = {
	TEST(others_requests_are_counted_by_their_size_while_we_rest),
	TEST(each_kind_of_evidence_counts_only_where_it_holds),
	TEST(a_mirror_and_a_journal_are_not_others),
	CU_TEST_INFO_NULL,
};
