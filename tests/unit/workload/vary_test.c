/* Variations of a workload: exactly in virtual time, and against a model of the page cache. */
#include "workload/vary.h"

#include "../support/check.h"
#include "../support/script.h"
#include "base/arith.h"
#include "base/units.h"

#define FILES 64
#define PAGE_BYTES 4096
#define FILE_PAGES (16 * MIB / PAGE_BYTES)

/* A script whose files have one size, and the workload that varies it. */
struct bed {
	struct script script;
	struct workload_source source;
	uint64_t file_bytes;
	struct workload *workload;
	struct error err;
};

static void bed_file(const struct workload *workload, uint32_t index, struct workload_file *file)
{
	(void)index;
	*file = (struct workload_file){ ((const struct bed *)workload)->file_bytes,
					.role = ROLE_DATA, .existed = true };
}

static void bed_keep(struct workload *workload)
{
	(void)workload;
}

static void bed_close(struct bed *bed)
{
	workload_close(bed->workload);
	free(bed);
}
DEFINE_CLEANUP(bed)

/* Batch i reads the whole of file i, and computes for 10 ms. */
static struct bed *bed_new(uint32_t workers, uint32_t ranks, uint32_t steps)
{
	struct workload_rank shape = { LOADER_WORKERS, workers, 1, workers };
	AUTO_FREE struct script *script = script_new(shape, ranks, steps, 10 * MS);
	struct bed *bed = calloc(1, sizeof(*bed));

	REQUIRE(bed);
	*bed = (struct bed){ *script, *script->workload.source, MIB, &bed->script.workload };
	bed->source.file = bed_file;
	bed->source.close = bed_keep;
	bed->workload->source = &bed->source;
	bed->workload->files = FILES;
	bed->workload->largest_op_bytes = MIB;
	bed->workload->most_in_flight = 1;
	bed->workload->cold_bytes = steps * MIB;
	for (uint32_t i = 0; i < steps; i++) {
		bed->script.steps[0][i].batch.ops[0] = script_read(MIB, 0);
		bed->script.steps[0][i].batch.ops[0].file = i;
	}
	return bed;
}

static int bed_vary(struct bed *bed, struct variation variation)
{
	AUTO_JSON json_object *report = json_object_new_object();
	struct warnings warnings = { 0 };

	return workload_vary(&bed->workload, &variation, &bed->script.settings.compute, report,
			     &warnings, &bed->err);
}

static json_object *bed_replay(struct bed *bed, struct variation variation, const char *target)
{
	CHECK_OK(bed_vary(bed, variation), &bed->err);
	return check_replay(bed->workload, &bed->script.settings, target);
}

static struct op bed_first_op(struct bed *bed, uint64_t step)
{
	struct cursor cursor;
	struct op op;

	CHECK_OK(workload_open(bed->workload, 0, step, 0, &cursor, &bed->err), &bed->err);
	REQUIRE(workload_next(bed->workload, &cursor, &op, &bed->err) == 1);
	return op;
}

/* Each worker reads on through files of its own, a part of one in each batch. */
static void bed_stream(struct bed *bed, uint64_t file_bytes, uint64_t read_bytes)
{
	uint32_t workers = bed->script.shape.workers;

	bed->file_bytes = file_bytes;
	for (uint32_t i = 0; i < bed->workload->steps; i++) {
		struct op *op = &bed->script.steps[0][i].batch.ops[0];
		uint64_t turns = file_bytes / read_bytes;

		*op = script_read(read_bytes, 0);
		op->file = i / workers / turns * workers + i % workers;
		op->offset = i / workers % turns * read_bytes;
	}
}

static void each_pass_is_an_epoch(void)
{
	const uint64_t counts[] = { 4, 10, 25 };

	for (size_t i = 0; i < COUNT_OF(counts); i++) {
		AUTO(bed_cleanup) struct bed *bed = bed_new(1, 1, 10);
		AUTO_JSON json_object *result =
			bed_replay(bed, (struct variation){ counts[i] }, "sim:latency=25ms");

		CHECK_KEY(result, "steps", counts[i]);
		CHECK_KEY(result, "epochs", divide_up(counts[i], 10));
		CHECK_KEY(result, "utilization_pct", 40);
		CHECK_KEY(result, "requested_read_bytes", counts[i] * MIB);
		CHECK_EQUAL(bed->workload->cold_bytes, counts[i] * MIB);
	}
}

static void later_passes_permute_all_but_the_first_and_last_batches(void)
{
	for (uint32_t half = 1; half <= FILES / 2; half++) {
		AUTO(bed_cleanup) struct bed *bed = bed_new(2, 1, 2 * half);
		uint32_t steps = 2 * half, moved = 0;

		bed->script.steps[0][half].step.starts_epoch = true;
		CHECK_OK(bed_vary(bed, (struct variation){ .endless = true }), &bed->err);
		CU_ASSERT(bed->workload->steps > 1000000 && bed->workload->steps % steps == 0);
		CHECK_EQUAL(bed->workload->cold_bytes, bed->workload->steps * MIB);
		for (uint64_t pass = 0, seen = 0; pass < 3; pass++, seen = 0) {
			for (uint32_t i = 0; i < steps; i++) {
				uint32_t file = bed_first_op(bed, pass * steps + i).file;

				CU_ASSERT(file / half == i / half && !(seen >> file & 1));
				CU_ASSERT(file == i ||
					  (pass && i % half >= 2 && i % half < half - 1));
				seen |= 1ULL << file;
				moved += pass == 2 && file != bed_first_op(bed, steps + i).file;
			}
		}
		CU_ASSERT(half < 16 || moved > half);
	}
}

static void a_stream_keeps_its_order(void)
{
	AUTO(bed_cleanup) struct bed *bed = bed_new(2, 1, 32);

	bed_stream(bed, 4 * MIB, MIB);
	CHECK_OK(bed_vary(bed, (struct variation){ 64 }), &bed->err);
	for (uint32_t i = 0; i < 32; i++) {
		CHECK_EQUAL(bed_first_op(bed, 32 + i).file, bed_first_op(bed, i).file);
		CHECK_EQUAL(bed_first_op(bed, 32 + i).offset, bed_first_op(bed, i).offset);
	}
}

static void without_a_closed_loop_there_are_no_steps_to_count(void)
{
	AUTO(bed_cleanup) struct bed *bed = bed_new(1, 1, 1);

	bed->workload->pace = PACE_MAX;
	CHECK_EQUAL(bed_vary(bed, (struct variation){ 5 }), -EINVAL);
	CHECK_CONTAINS(bed->err.message, "--steps");
	CHECK_CONTAINS(bed->err.message, "--pace closed");
	CHECK_OK(bed_vary(bed, (struct variation){ .endless = true }), &bed->err);
	CHECK_EQUAL(bed_first_op(bed, 1000).length, MIB);
}

static void an_added_checkpoint_blocks_and_follows_the_traces_own(void)
{
	AUTO(bed_cleanup) struct bed *bed = bed_new(1, 2, 10);
	struct script_step *own = &bed->script.steps[0][9];
	AUTO_JSON json_object *result = NULL;

	own->step.checkpoint = true;
	own->checkpoint = (struct script_part){ { script_read(MB, 0) }, 1 };
	own->checkpoint.ops[0].kind = EVENT_WRITE;
	result = bed_replay(
		bed, (struct variation){ .checkpoint_bytes = 40 * MB, .checkpoint_steps = 5 },
		"sim:bandwidth=1GB/s");
	CHECK_KEY(result, "requested_write_bytes", 81 * MB);
	CHECK_KEY(result, "utilization_pct", 100);
	/* The first two batches, 100 ms of compute, and 81 ms of writing. */
	CHECK_KEY(result, "overall_utilization_pct", 100 * 100 / (2.048576 + 100 + 81));
}

static void a_time_between_checkpoints_is_of_scaled_compute(void)
{
	AUTO(bed_cleanup) struct bed *bed = bed_new(1, 1, 10);
	struct variation variation = { 40, .checkpoint_bytes = MB, .checkpoint_ns = 40 * MS };
	AUTO_JSON json_object *result = NULL;

	bed->script.settings.compute.speedup = 2;
	result = bed_replay(bed, variation, "sim:latency=1ms");
	CHECK_KEY(result, "requested_write_bytes", 5 * MB);
}

/* Gives the bytes that a step reads, none of them from a page that another file left behind. */
static uint64_t bed_read_folded(struct bed *bed, uint64_t step, uint64_t (*cached)[FILE_PAGES])
{
	const struct op *real = &bed->script.steps[0][step].batch.ops[0];
	uint64_t bytes = 0;
	struct cursor cursor;
	struct op op;

	CHECK_OK(workload_open(bed->workload, 0, step, 0, &cursor, &bed->err), &bed->err);
	while (workload_next(bed->workload, &cursor, &op, &bed->err) > 0) {
		struct workload_file file;

		workload_file(bed->workload, op.file, &file);
		op.length = op.length ?: file.size_bytes;
		REQUIRE(op.offset + op.length <= round_up(file.size_bytes, 256 * KIB));
		for (uint64_t at = 0; at < op.length; at += PAGE_BYTES) {
			uint64_t *page = &cached[op.file][(op.offset + at) / PAGE_BYTES];
			uint64_t content =
				((uint64_t)real->file << 40) + real->offset + bytes + at + 1;

			REQUIRE(op.kind == EVENT_ADVISE || !*page || *page == content);
			*page = op.kind == EVENT_READ ? content : 0;
		}
		bytes += op.moved_bytes;
	}
	return bytes;
}

static void bed_check_fold(struct bed *bed, uint64_t size_bytes)
{
	AUTO_FREE uint64_t(*cached)[FILE_PAGES] = calloc(FILES, sizeof(*cached));
	uint64_t stored_bytes = 0;

	REQUIRE(cached);
	CHECK_OK(bed_vary(bed, (struct variation){ .dataset_bytes = size_bytes }), &bed->err);
	for (uint32_t i = 0; i < bed->workload->files; i++) {
		struct workload_file file;

		workload_file(bed->workload, i, &file);
		stored_bytes += file.size_bytes;
	}
	CU_ASSERT(stored_bytes <= size_bytes && stored_bytes > size_bytes / 2);
	for (uint64_t i = 0; i < bed->workload->steps; i++)
		CHECK_EQUAL(bed_read_folded(bed, i, cached),
			    bed->script.steps[0][i].batch.ops[0].moved_bytes);
}

static void folded_files_streams_and_records_never_hit_the_cache(void)
{
	AUTO(bed_cleanup) struct bed *files = bed_new(2, 1, FILES);
	AUTO(bed_cleanup) struct bed *streams = bed_new(2, 1, SCRIPT_STEPS);
	AUTO(bed_cleanup) struct bed *records = bed_new(2, 1, SCRIPT_STEPS);
	uint64_t seed = 1;

	bed_check_fold(files, 4 * MIB);
	bed_stream(streams, 30 * MIB, 768 * KIB);
	bed_check_fold(streams, 20 * MIB);
	records->workload->files = 1;
	records->file_bytes = 1024 * GIB;
	for (uint32_t i = 0; i < SCRIPT_STEPS; i++) {
		struct op *op = &records->script.steps[0][i].batch.ops[0];

		op->file = 0;
		op->offset = round_down(random_next(&seed) % (1023 * GIB), PAGE_BYTES);
	}
	bed_check_fold(records, 16 * MIB);
}

static void folding_keeps_the_result_and_refuses_too_little(void)
{
	AUTO(bed_cleanup) struct bed *bed = bed_new(2, 1, FILES);
	AUTO_JSON json_object *whole =
		bed_replay(bed, (struct variation){ 0 }, "sim:bandwidth=50MB/s");
	AUTO_JSON json_object *folded = NULL;

	CHECK_EQUAL(bed_vary(bed, (struct variation){ .dataset_bytes = 4 * MIB - 1 }), -EINVAL);
	CHECK_CONTAINS(bed->err.message, " 4MiB");
	folded = bed_replay(bed, (struct variation){ .dataset_bytes = 4 * MIB },
			    "sim:bandwidth=50MB/s");
	CHECK_KEY(folded, "utilization_pct", json_get_number(whole, "utilization_pct"));
	CHECK_KEY(folded, "read_ops", FILES);
}

CU_TestInfo tests[] = {
	TEST(each_pass_is_an_epoch),
	TEST(later_passes_permute_all_but_the_first_and_last_batches),
	TEST(a_stream_keeps_its_order),
	TEST(without_a_closed_loop_there_are_no_steps_to_count),
	TEST(an_added_checkpoint_blocks_and_follows_the_traces_own),
	TEST(a_time_between_checkpoints_is_of_scaled_compute),
	TEST(folded_files_streams_and_records_never_hit_the_cache),
	TEST(folding_keeps_the_result_and_refuses_too_little),
	CU_TEST_INFO_NULL,
};
