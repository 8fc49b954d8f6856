/* Generators: the operations that they expand to, and their replay in virtual time. */
#include <math.h>
#include <string.h>

#include "../../../workload/synth/cursor.h"
#include "../support/check.h"
#include "../support/script.h"
#include "workload/synth.h"

#define MOST_FILES 512

/* The changes end with NULL. */
static struct workload *made(const char *name, uint32_t ranks, const char *const *changes)
{
	struct synth_request request = { name, NULL, ranks };
	AUTO_JSON json_object *header = json_object_new_object();
	struct warnings warnings = { 0 };
	struct generator generator;
	struct workload *workload;
	struct error err;

	while (*changes)
		request.changes[request.change_count++] = *changes++;
	CHECK_OK(synth_header(&request, header, &warnings, &err), &err);
	REQUIRE(generator_read(&generator, header, &err) == 1);
	CHECK_OK(synthetic_open(&workload, &generator, (struct synthetic_mode){ 0 }, &err), &err);
	return workload;
}

#define MADE(name, ranks, ...) made(name, ranks, (const char *[]){ __VA_ARGS__, NULL })

static void vary(struct workload **workload, struct variation variation)
{
	struct warnings warnings = { 0 };
	struct error err;

	CHECK_OK(workload_vary(workload, &variation, &COMPUTE_AS_CAPTURED, NULL, &warnings, &err),
		 &err);
}

struct census {
	uint64_t read[MOST_FILES], written[MOST_FILES]; /* bytes, by file */
	uint64_t reads, syncs, step_bytes, order;
};

static void count_part(struct census *census, const struct workload *workload, uint32_t rank,
		       uint64_t step, uint32_t part)
{
	struct workload_file file;
	struct cursor cursor;
	struct error err;
	struct op op;

	CHECK_OK(workload_open(workload, rank, step, part, &cursor, &err), &err);
	while (workload_next(workload, &cursor, &op, &err) > 0) {
		REQUIRE(op.file < min(workload->files, (uint32_t)MOST_FILES));
		workload_file(workload, op.file, &file);
		REQUIRE(op.length <= workload->largest_op_bytes && op.moved_bytes <= op.length);
		REQUIRE(!file.existed || op.offset + op.moved_bytes <= file.size_bytes);
		(op.kind == EVENT_WRITE ? census->written : census->read)[op.file] +=
			op.moved_bytes;
		census->reads += op.kind == EVENT_READ;
		census->syncs += op.kind == EVENT_SYNC;
		census->order = mix64(census->order + op.file);
	}
}

static struct census count(const struct workload *workload, uint64_t first, uint64_t end)
{
	struct census census = { 0 };
	struct error err;
	struct step step;

	for (uint32_t rank = 0; rank < workload->ranks; rank++) {
		for (uint64_t i = first; i < end; i++) {
			CHECK_OK(workload_step(workload, rank, i, &step, &err), &err);
			census.step_bytes += step.bytes;
			for (uint32_t part = 0; part < step.parts; part++)
				count_part(&census, workload, rank, i, part);
			if (step.checkpoint)
				count_part(&census, workload, rank, i, PART_CHECKPOINT);
		}
	}
	return census;
}

static void an_epoch_reads_each_byte_once_for_any_shape(void)
{
	static const char *const formats[] = { "format=tfrecord", "format=indexed_binary" };
	uint64_t seed = 1;

	for (int round = 0; round < 200; round++) {
		unsigned each = 1 + random_next(&seed) % 9, ranks = 1 + random_next(&seed) % 3;
		unsigned batch = 1 + random_next(&seed) % 7, threads = 1 + random_next(&seed) % 6;
		char texts[4][48];
		AUTO(workload_cleanup) struct workload *workload = NULL;
		struct census census;
		uint64_t bytes = 0;

		snprintf(texts[0], sizeof(texts[0]), "num_samples_per_file=%u", each);
		snprintf(texts[1], sizeof(texts[1]), "steps=%u", 3 * each);
		snprintf(texts[2], sizeof(texts[2]), "batch_size=%u", batch);
		snprintf(texts[3], sizeof(texts[3]), "read_threads=%u", threads);
		workload = MADE("cosmoflow", 1, formats[round % 2], texts[0], texts[1], texts[2],
				texts[3], "transfer_size=0", "epochs=2", "data_loader=pytorch");
		vary(&workload, (struct variation){ .ranks = ranks });
		census = count(workload, workload->steps / 2, workload->steps);
		CHECK_EQUAL(workload->files, 3 * batch * ranks);
		for (uint32_t i = 0; i < workload->files; i++) {
			struct workload_file file;

			workload_file(workload, i, &file);
			CHECK_EQUAL(census.read[i], file.size_bytes);
			bytes += file.size_bytes;
		}
		CHECK_EQUAL(census.step_bytes, bytes);
		CHECK_NEAR(workload->cold_bytes, 2 * bytes, 2);
	}
}

static void a_stream_reads_each_byte_once_through_any_buffers(void)
{
	uint64_t seed = 3;

	for (int round = 0; round < 300; round++) {
		unsigned each = 1 + random_next(&seed) % 12, batch = 1 + random_next(&seed) % 9;
		char texts[6][48];
		AUTO(workload_cleanup) struct workload *workload = NULL;
		AUTO_JSON json_object *result = NULL;
		struct census census;

		snprintf(texts[0], sizeof(texts[0]), "num_samples_per_file=%u", each);
		snprintf(texts[1], sizeof(texts[1]), "steps=%u", 6 * each);
		snprintf(texts[2], sizeof(texts[2]), "batch_size=%u", batch);
		snprintf(texts[3], sizeof(texts[3]), "read_threads=%u", 1U << round % 2);
		snprintf(texts[4], sizeof(texts[4]), "shuffle_size=%u",
			 (unsigned)(random_next(&seed) % 40));
		snprintf(texts[5], sizeof(texts[5]), "record_length=%s", round % 3 ? "9k" : "1MiB");
		workload = MADE("cosmoflow", 1 + random_next(&seed) % 3, texts[0], texts[1],
				texts[2], texts[3], texts[4], texts[5], "record_length_stdev=0");
		census = count(workload, 0, workload->steps);
		for (uint32_t i = 0; i < workload->files; i++)
			CHECK_EQUAL(census.read[i] * workload->files, census.step_bytes);
		result = check_replay(workload, &(struct replay_settings){ COMPUTE_AS_CAPTURED },
				      "sim:latency=1ms");
		CHECK_KEY(result, "requested_read_bytes", census.step_bytes);
	}
}

static double stream_utilization_pct(const char *first, const char *second)
{
	AUTO(workload_cleanup)
	struct workload *workload =
		MADE("cosmoflow", 1, "record_length=64KiB", "record_length_stdev=0", "steps=6000",
		     "transfer_size=64KiB", "computation_time=1ms", "host_time=0", first, second);
	AUTO_JSON json_object *result =
		check_replay(workload, &(struct replay_settings){ COMPUTE_AS_CAPTURED },
			     "sim:latency=20ms,readahead=0");

	return json_get_number(result, "utilization_pct");
}

/* Each sample is one read of 20 steps' time, and there are 4 read_threads. */
static void a_stream_keeps_as_many_files_going_as_tensorflow(void)
{
	/* A cycle's last sample leaves the interleave one step late, unless the queue has room. */
	CHECK_NEAR(stream_utilization_pct("seed=1", "seed=2"), 100 * 12 / 21.0, 0.3);
	CHECK_NEAR(stream_utilization_pct("prefetch_size=3", "seed=2"), 100 * 12 / 20.0, 0.3);
	/* Only the reads after a file's third wait for its turn. */
	CHECK_NEAR(stream_utilization_pct("num_samples_per_file=6", "seed=2"), 100 * 8 / 20.0, 0.5);
	CHECK_NEAR(stream_utilization_pct("num_samples_per_file=500", "seed=2"), 100 * 4 / 20.0,
		   0.5);
	/* Two threads have no file. */
	CHECK_NEAR(stream_utilization_pct("num_samples_per_file=3000", "num_files_train=2"),
		   100 * 2 / 20.0, 0.5);
}

static void a_small_data_set_has_the_stated_mean(void)
{
	for (unsigned seed = 0; seed < 20; seed++) {
		AUTO(workload_cleanup) struct workload *workload = NULL;
		double sum = 0, squares = 0;
		char text[16];

		snprintf(text, sizeof(text), "seed=%u", seed);
		workload =
			MADE("unet3d", 1, "num_files_train=168", "workflow.checkpoint=false", text);
		for (uint32_t i = 0; i < workload->files; i++) {
			struct workload_file file;

			workload_file(workload, i, &file);
			sum += (double)file.size_bytes;
			squares += pow((double)file.size_bytes - 146600628, 2);
		}
		CHECK_NEAR(sum / 168, 146600628, 1);
		CHECK_NEAR(sqrt(squares / 168) / 68341808, 0.71, 0.2);
	}
}

static struct workload *made_with_own_files(const char *const *loader, uint64_t *seed)
{
	unsigned each = 1 + random_next(seed) % 9, threads = random_next(seed) % 5;
	char texts[6][48];

	snprintf(texts[0], sizeof(texts[0]), "num_samples_per_file=%u", each);
	snprintf(texts[1], sizeof(texts[1]), "steps=%u", each * max(threads, 1U));
	snprintf(texts[2], sizeof(texts[2]), "batch_size=%u",
		 1 + (unsigned)(random_next(seed) % 7));
	snprintf(texts[3], sizeof(texts[3]), "read_threads=%u", threads);
	snprintf(texts[4], sizeof(texts[4]), "row_group_size=%u",
		 1 + (unsigned)(random_next(seed) % 5));
	snprintf(texts[5], sizeof(texts[5]), "prefetch_window=%u",
		 1 + (unsigned)(random_next(seed) % 5));
	return MADE("cosmoflow", 1 + random_next(seed) % 3, loader[0], loader[1], loader[2],
		    texts[0], texts[1], texts[2], texts[3], texts[4], texts[5], "epochs=2",
		    "record_length=3e5");
}

static void workers_with_their_own_files_read_each_byte_once(void)
{
	static const char *const loaders[][3] = {
		{ "format=parquet", "data_loader=pytorch", "seed=1" },
		{ "format=npz", "data_loader=pytorch", "storage_type=direct_fs" },
		{ "format=indexed_binary", "data_loader=tensorflow", "seed=1" },
		{ "format=png", "data_loader=tensorflow", "preprocess_time=1us" },
	};
	uint64_t seed = 2;

	for (size_t round = 0; round < 200; round++) {
		AUTO(workload_cleanup)
		struct workload *workload =
			made_with_own_files(loaders[round % COUNT_OF(loaders)], &seed);
		struct census census = count(workload, workload->steps / 2, workload->steps);
		uint64_t bytes = 0;

		for (uint32_t i = 0; i < workload->files; i++) {
			struct workload_file file;

			workload_file(workload, i, &file);
			CHECK_EQUAL(census.read[i], file.size_bytes);
			bytes += file.size_bytes;
		}
		CHECK_EQUAL(census.step_bytes, bytes);
		CHECK_NEAR(workload->cold_bytes, 2 * bytes, 2);
		if (workload->steps > 5) {
			AUTO_JSON json_object *result = check_replay(
				workload, &(struct replay_settings){ COMPUTE_AS_CAPTURED },
				"sim:latency=1ms");

			CHECK_KEY(result, "requested_read_bytes", 2 * bytes);
		}
	}
}

/* Each step needs a read that takes 32 steps' time, so only the threads in flight decide. */
static void a_pool_keeps_its_threads_reading(void)
{
	static const char *const pools[] = { "prefetch_workers=8", "prefetch_workers=16",
					     "prefetch_window=24" };

	for (size_t i = 0; i < COUNT_OF(pools); i++) {
		AUTO(workload_cleanup)
		struct workload *workload =
			MADE("dlrm", 1, "batch_size=4", "row_group_size=4", "record_length=1KiB",
			     "computation_time=1ms", "host_time=0", "steps=4000", pools[i]);
		AUTO_JSON json_object *result = NULL;

		workload->level = LEVEL_BLOCK;
		result = check_replay(workload, &(struct replay_settings){ COMPUTE_AS_CAPTURED },
				      "sim:latency=32ms");
		CHECK_NEAR(json_get_number(result, "utilization_pct"), 25.0 * (double)(i + 1), 1);
	}
}

static void times_follow_their_distributions(void)
{
	static const struct {
		const char *type, *first, *second;
		double mean_s, deviation_s, least_s;
	} cases[] = {
		{ "computation_time.type=normal", "computation_time=2",
		  "computation_time_stdev=0.3", 2, 0.3, 0.9 },
		{ "computation_time.type=uniform", "computation_time.min=1",
		  "computation_time.max=4", 2.5, 0.866, 1 },
		{ "computation_time.type=gamma", "computation_time.shape=0.25",
		  "computation_time.scale=4", 1, 2 },
		{ "computation_time.type=gamma", "computation_time.shape=9",
		  "computation_time.scale=0.5", 4.5, 1.5, 0.2 },
		{ "computation_time.type=exponential", "computation_time.scale=3", "seed=2", 3, 3 },
		{ "computation_time.type=poisson", "computation_time.lam=4", "seed=2", 4, 2 },
	};
	const unsigned draws = 40000;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO(workload_cleanup) struct workload *workload = NULL;
		double sum = 0, squares = 0, least_s = 1e9;

		workload = MADE("retinanet", 1, cases[i].type, cases[i].first, cases[i].second);
		for (unsigned step = 0; step < draws; step++) {
			double seconds =
				(double)generator_compute_ns(
					&((struct synthetic *)workload)->generator, 0, step) /
				1e9;

			sum += seconds;
			squares += (seconds - cases[i].mean_s) * (seconds - cases[i].mean_s);
			least_s = min(least_s, seconds);
		}
		CHECK_NEAR(sum / draws, cases[i].mean_s, 0.03 * cases[i].deviation_s);
		CHECK_NEAR(sqrt(squares / draws), cases[i].deviation_s,
			   0.04 * cases[i].deviation_s);
		CU_ASSERT(least_s >= cases[i].least_s);
	}
}

static void a_shuffle_buffer_is_filled_for_the_first_step(void)
{
	AUTO(workload_cleanup)
	struct workload *workload =
		MADE("cosmoflow", 1, "steps=120", "shuffle_size=25", "read_threads=1",
		     "record_length=1000", "record_length_stdev=0");

	CHECK_EQUAL(count(workload, 0, 1).reads, 2 * 25);
	CHECK_EQUAL(count(workload, 1, 96).reads, 2 * 95);
	CHECK_EQUAL(count(workload, 96, 120).reads, 0);
}

static void the_order_stays_where_the_seed_does(void)
{
	AUTO(workload_cleanup)
	struct workload *workload =
		MADE("retinanet", 1, "steps=3", "epochs=2", "seed_change_epoch=false");

	CU_ASSERT(count(workload, 0, 3).order == count(workload, 3, 6).order);
}

static void steps_between_checkpoints_count_from_each_epoch(void)
{
	AUTO(workload_cleanup)
	struct workload *workload =
		MADE("unet3d", 1, "steps=5", "epochs=2", "batch_size=1", "record_length=1k",
		     "steps_between_checkpoints=3", "model_size=100");

	for (uint64_t step = 0; step < 10; step++)
		CHECK_EQUAL(count(workload, step, step + 1).written[5], step % 5 == 2 ? 100 : 0);
	CHECK_EQUAL(shards_count(&((struct synthetic *)workload)->generator), 2);
}

static void a_stream_reads_whole_buffers_and_then_nothing(void)
{
	AUTO(workload_cleanup)
	struct workload *workload = MADE("resnet50", 1, "num_files_train=16",
					 "num_samples_per_file=100", "record_length=1e5");
	struct census census = count(workload, 0, workload->steps);

	CHECK_EQUAL(workload->steps, 4);
	CHECK_EQUAL(census.reads, 16 * (divide_up(10000000, 256 * KIB) + 1));
	CHECK_EQUAL(census.read[15], 10000000);
}

static void npz_is_read_in_alternating_pieces_and_a_new_order_each_epoch(void)
{
	AUTO(workload_cleanup) struct workload *workload = MADE("unet3d", 1, "steps=3", "epochs=2");
	struct cursor cursor;
	struct error err;
	struct op ops[12];

	CHECK_OK(workload_open(workload, 0, 0, 0, &cursor, &err), &err);
	for (size_t i = 0; i < COUNT_OF(ops); i++)
		REQUIRE(workload_next(workload, &cursor, &ops[i], &err) == 1);
	CU_ASSERT(ops[0].kind == EVENT_OPEN && ops[2].length == 4096 && ops[3].moved_bytes == 22);
	for (size_t i = 6; i < COUNT_OF(ops); i++)
		CHECK_EQUAL(ops[i].length, i % 2 ? 258048 : 4096);
	CU_ASSERT(count(workload, 0, 3).order != count(workload, 3, 6).order);
}

static void prefetch_follows_dlio_after_the_changes(void)
{
	static const struct {
		const char *threads, *size;
		uint32_t lead;
	} cases[] = {
		{ "read_threads=4", "seed=1", 4 },
		{ "read_threads=1", "seed=1", 2 },
		{ "read_threads=4", "prefetch_size=0", 8 },
		{ "read_threads=4", "prefetch_size=9", 12 },
		{ "read_threads=0", "prefetch_size=2", 0 },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO(workload_cleanup)
		struct workload *workload = MADE("unet3d", 1, cases[i].threads, cases[i].size);
		struct workload_rank shape;

		workload_rank(workload, 0, &shape);
		CHECK_EQUAL(shape.lead, cases[i].lead);
	}
}

static void checkpoints_keep_their_size_over_any_ranks(void)
{
	for (uint32_t ranks = 1; ranks < 40; ranks += 9) {
		AUTO(workload_cleanup)
		struct workload *workload =
			MADE("llama3-405b", 2, "total_bytes=7e8", "num_checkpoints_write=2",
			     "tensor=2", "pipeline=2");
		struct census census;
		uint64_t bytes = 0;

		vary(&workload, (struct variation){ .ranks = ranks });
		census = count(workload, 0, workload->steps);
		for (uint32_t i = 0; i < workload->files; i++)
			bytes += census.written[i];
		CHECK_EQUAL(bytes, 2 * 7e8);
		CU_ASSERT(!memcmp(census.read, census.written, sizeof(census.read)));
		/* One copy of the model writes it, and every rank its share of the optimizer. */
		CHECK_EQUAL(census.syncs, 2 * (min(ranks, 4U) + ranks));
	}
}

static void checkpoints_alone_give_rates_and_no_utilization(void)
{
	AUTO(workload_cleanup)
	struct workload *workload =
		MADE("llama3-8b", 0, "total_bytes=2GB", "num_checkpoints_read=3");
	AUTO_JSON json_object *result = check_replay(
		workload, &(struct replay_settings){ COMPUTE_AS_CAPTURED }, "sim:bandwidth=1GB/s");

	CHECK_KEY(result, "checkpoints.count", 10);
	CHECK_KEY(result, "checkpoints.restores", 3);
	CHECK_KEY(result, "checkpoints.mean_duration_s", 2);
	CHECK_KEY(result, "checkpoints.mean_restore_s", 2);
	CHECK_KEY(result, "duration_s", 13 * (5 + 2));
	CU_ASSERT(!json_get(result, "utilization_pct") && !json_get(result, "passed"));
}

static void training_saves_after_the_epochs_that_it_names(void)
{
	AUTO(workload_cleanup)
	struct workload *workload = MADE("unet3d", 2, "steps=3", "epochs=8",
					 "record_length_stdev=0", "record_length=1k");

	for (uint64_t epoch = 1; epoch <= 8; epoch++)
		CHECK_EQUAL(count(workload, 3 * epoch - 1, 3 * epoch).written[42],
			    epoch == 5 || epoch == 7 ? 499153191 : 0);
}

CU_TestInfo tests[] = {
	TEST(an_epoch_reads_each_byte_once_for_any_shape),
	TEST(a_stream_reads_each_byte_once_through_any_buffers),
	TEST(a_stream_keeps_as_many_files_going_as_tensorflow),
	TEST(a_small_data_set_has_the_stated_mean),
	TEST(workers_with_their_own_files_read_each_byte_once),
	TEST(a_pool_keeps_its_threads_reading),
	TEST(times_follow_their_distributions),
	TEST(a_shuffle_buffer_is_filled_for_the_first_step),
	TEST(the_order_stays_where_the_seed_does),
	TEST(steps_between_checkpoints_count_from_each_epoch),
	TEST(a_stream_reads_whole_buffers_and_then_nothing),
	TEST(npz_is_read_in_alternating_pieces_and_a_new_order_each_epoch),
	TEST(prefetch_follows_dlio_after_the_changes),
	TEST(checkpoints_keep_their_size_over_any_ranks),
	TEST(checkpoints_alone_give_rates_and_no_utilization),
	TEST(training_saves_after_the_epochs_that_it_names),
	CU_TEST_INFO_NULL,
};
