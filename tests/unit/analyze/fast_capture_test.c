/* Where a capture's I/O differs from a cold drive's: warm cores, mapped pages, staged copies. */
#include "../support/check.h"
#include "../support/lone_story.h"
#include "../support/script.h"
#include "base/arith.h"
#include "base/units.h"

#define BATCH_SIZE 8
#define STEPS 64

static int64_t measured_cold_ns(int64_t cold_ns, uint64_t unevenness_ns, uint64_t seed)
{
	AUTO(story_free) struct story story = { 0 };
	AUTO(workload_cleanup) struct workload *workload = NULL;
	uint32_t trainer = story_thread(&story, NO_ID, NO_ID, 0);
	struct event mark = { .length = BATCH_SIZE, .thread = trainer, .kind = EVENT_MARK };
	int64_t ns = MS;
	struct error err;

	for (int i = 0; i < STEPS * BATCH_SIZE; i++) {
		uint32_t file = story_file(&story, MB, "/data/%d.bin", i);

		ns = story_read(&story, trainer, file, 0, MB, ns, MS / 10) + MS +
		     (i % BATCH_SIZE ? 0 : cold_ns) + (int64_t)(random_next(&seed) % unevenness_ns);
		for (int end = 0; end < 2 && i % BATCH_SIZE == BATCH_SIZE - 1; end++) {
			mark.start_ns = ns += 40 * MS * end;
			mark.flags = end ? MARK_STEP_END : MARK_STEP_BEGIN;
			story_add(&story, mark);
		}
	}
	story_analyze(&story);
	CHECK_OK(analysis_workload(story.analysis, &workload, &err), &err);
	return workload->cpu.cold_ns;
}

static void the_first_sample_of_a_batch_shows_what_a_sleep_costs(void)
{
	CHECK_NEAR(measured_cold_ns(MS / 2, 1, 1), MS / 2.0, MS / 100.0);
	CHECK_NEAR(measured_cold_ns(MS / 2, MS / 10, 1), MS / 2.0, MS / 20.0);
	CHECK_EQUAL(measured_cold_ns(0, 1, 1), 0);
	for (uint64_t seed = 1; seed <= 8; seed++)
		CU_ASSERT(measured_cold_ns(0, 20 * MS, seed) < MS / 2);
}

/* Attaches to a job on one mapped file, of whose samples a share takes no fault. */
static json_object *replay_attached(uint64_t seed, unsigned mapped_pct, const char *target)
{
	AUTO(story_free) struct story story = { .from_ns = 1000 * MS };
	struct lone_job job = { 2 * STEPS * BATCH_SIZE,
				BATCH_SIZE,
				64 * KIB,
				MS / 10,
				MS / 10,
				40 * MS,
				LONE_FAULTS,
				.seed = seed,
				.marks_begins = true,
				.marks_ends = true };
	uint64_t draws = 7;
	size_t kept = 0;

	lone_epoch(&story, &job, MS);
	for (size_t i = 0; i < story.events.count; i++)
		if (story.events.items[i].kind != EVENT_FAULT ||
		    random_next(&draws) % 100 >= mapped_pct)
			story.events.items[kept++] = story.events.items[i];
	story.events.count = kept;
	return story_replay(&story, target);
}

static void samples_that_were_mapped_before_the_capture_must_not_matter(void)
{
	static const struct {
		uint64_t seed;
		unsigned mapped_pct;
		const char *target, *code;
	} cases[] = {
		{ 1, 0, "sim:latency=2ms", NULL },
		{ 0, 0, "sim:latency=2ms", NULL },
		{ 1, 60, "sim:latency=2ms", "mapped_pages" },
		{ 1, 60, "sim:latency=50us", NULL },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_JSON json_object *result =
			replay_attached(cases[i].seed, cases[i].mapped_pct, cases[i].target);

		CHECK_EQUAL(json_get_bool(result, "valid"), !cases[i].code);
		if (cases[i].code)
			CHECK_CONTAINS(json_object_get_string(json_get(result, "not_valid_codes")),
				       cases[i].code);
	}
}

/* Gives when the copy is whole. */
static int64_t write_to_memory(struct story *story, uint32_t thread, uint32_t file, int64_t bytes,
			       int64_t ns)
{
	story->files.items[file - 1].in_memory = true;
	story_add(story, (struct event){ ns, .thread = thread, .object = file, .kind = EVENT_OPEN,
					 .flags = OPEN_WRITE | OPEN_CREATE });
	story_add(story, (struct event){ ns, MS, 0, bytes, bytes, thread, file, EVENT_WRITE });
	return ns + MS;
}

/*
 * A thread copies eight shards to memory, so many ahead of that which the trainer reads there. It
 * may also pass a note through memory, at `note_ns`.
 */
static json_object *replay_staged(uint32_t ahead, int64_t note_ns)
{
	AUTO(story_free) struct story story = { 0 };
	uint32_t trainer = story_thread(&story, NO_ID, NO_ID, 0);
	uint32_t copier = story_thread(&story, trainer, trainer, 0);

	for (uint32_t shard = 0; shard < 8; shard++) {
		uint32_t source = story_file(&story, 8 * MB, "/data/%u.bin", shard);
		uint32_t copy = story_file(&story, 8 * MB, "/stage/%u.bin", shard);
		int64_t ns = (shard > ahead ? 100 + (shard - ahead) * 400 : 1 + 5 * shard) * MS;

		ns = story_read(&story, copier, source, 0, 8 * MB, ns, MS);
		write_to_memory(&story, copier, copy, 8 * MB, ns);
		for (int64_t i = 0; i < 8; i++) {
			ns = story_read(&story, trainer, copy, i * MB, MB,
					(100 + shard * 400 + i * 50) * MS, MS);
			story_add(&story, (struct event){ ns, .thread = trainer, .kind = EVENT_MARK,
							  .flags = MARK_STEP_BEGIN });
			story_add(&story,
				  (struct event){ ns + 48 * MS, .thread = trainer,
						  .kind = EVENT_MARK, .flags = MARK_STEP_END });
		}
	}
	if (note_ns) {
		uint32_t file = story_file(&story, 8192, "/stage/note");

		story_read(&story, copier, file, 0, 8192,
			   write_to_memory(&story, copier, file, 8192, note_ns), MS);
	}
	return story_replay(&story, "sim:bandwidth=10MB/s");
}

static void a_note_in_memory_does_not_make_a_whole_copy_a_staged_one(void)
{
	const int64_t notes_ns[] = { 0, 3010 * MS, 3 * MS };

	for (size_t i = 0; i < COUNT_OF(notes_ns); i++) {
		AUTO_JSON json_object *result = replay_staged(8, notes_ns[i]);

		/* A step of 48 ms reads for 100 ms. */
		CHECK_NEAR(json_get_number(result, "utilization_pct"), 32, 1);
	}
}

static void data_that_is_staged_in_memory_is_read_from_the_drive_once(void)
{
	AUTO_JSON json_object *staged = replay_staged(1, 0);

	CHECK_EQUAL(json_get_number(staged, "requested_read_bytes"), 64 * MB);
}

/* A shard lasts 400 ms, and the drive gives the next in 200. Only the first is waited for. */
static void a_thread_that_warms_the_cache_holds_up_no_step(void)
{
	AUTO(story_free) struct story story = { 0 };
	uint32_t trainer = story_thread(&story, NO_ID, NO_ID, 0);
	AUTO_JSON json_object *result = NULL;
	int64_t ns = 100 * MS;

	for (uint32_t shard = 0; shard < 16; shard++) {
		uint32_t file = story_file(&story, 8 * MB, "/data/%u.bin", shard);

		if (shard)
			story_read(&story, story_thread(&story, trainer, trainer, ns - 391 * MS),
				   file, 0, 8 * MB, ns - 390 * MS, MS);
		for (int64_t i = 0; i < 8; i++, ns += 50 * MS) {
			story_read(&story, trainer, file, i * MB, MB, ns + 1000, MS / 10);
			story_add(&story,
				  (struct event){ ns + MS / 5, .thread = trainer,
						  .kind = EVENT_MARK, .flags = MARK_STEP_BEGIN });
			story_add(&story,
				  (struct event){ ns + 50 * MS, .thread = trainer,
						  .kind = EVENT_MARK, .flags = MARK_STEP_END });
		}
	}
	result = story_replay(&story, "sim:bandwidth=40MB/s,readahead=128KiB");
	CHECK_NEAR(json_get_number(result, "stall_s.storage"), 0.2, 0.2);
	CHECK_NEAR(json_get_number(result, "device_read_bytes"), 128.0 * MB, MB);
}

CU_TestInfo tests[] = {
	TEST(a_thread_that_warms_the_cache_holds_up_no_step),
	TEST(data_that_is_staged_in_memory_is_read_from_the_drive_once),
	TEST(a_note_in_memory_does_not_make_a_whole_copy_a_staged_one),
	TEST(the_first_sample_of_a_batch_shows_what_a_sleep_costs),
	TEST(samples_that_were_mapped_before_the_capture_must_not_matter),
	CU_TEST_INFO_NULL,
};
