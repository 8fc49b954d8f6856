/* Traces replayed at the recorded pace and without gaps, in virtual time. */
#include "../support/check.h"
#include "../support/script.h"
#include "../support/torch_story.h"
#include "base/arith.h"

#define US 1000LL

/* `count` events like the first, `period_ns` apart and one after another in the file. */
static void add_series(struct story *story, struct event event, int count, int64_t period_ns)
{
	event.length = 4096;
	event.result = event_is_file(&event) ? 4096 : 0;
	for (int i = 0; i < count; i++, event.start_ns += period_ns, event.offset += 4096)
		story_add(story, event);
}

static struct event new_reader(struct story *story, int64_t start_ns, int64_t duration_ns)
{
	uint32_t thread = story_thread(story, NO_ID, NO_ID, start_ns);

	return (struct event){ start_ns, duration_ns, .thread = thread, .kind = EVENT_READ,
			       .object = story_file(story, 1ULL << 30, "/d/%u", thread) };
}

static json_object *replay_at(struct story *story, enum pace pace, const char *target)
{
	story->options.pace = pace;
	story->options.pace_given = true;
	return story_replay(story, target);
}

static struct workload *open_workload(struct story *story)
{
	struct workload *workload = NULL;
	struct error err;

	story_analyze(story);
	CHECK_OK(analysis_workload(story->analysis, &workload, &err), &err);
	return workload;
}

static void short_gaps_add_up_and_give_no_utilization(void)
{
	AUTO(story_free) struct story story = { 0 };
	AUTO_JSON json_object *result = NULL;

	add_series(&story, new_reader(&story, MS, 2 * US), 100001, 10 * US);
	result = story_replay(&story, "sim:latency=5us");
	CHECK_KEY(result, "duration_s", 1.000005);
	CHECK_KEY(result, "behind_s", 0);
	CHECK_KEY(result, "read_ops", 100001);
	CU_ASSERT(!json_get(result, "utilization_pct") && !json_get(result, "stall_s") &&
		  !json_get(result, "passed") && json_get_bool(result, "valid"));
}

static void a_lane_falls_behind_and_catches_up(void)
{
	/* Due at 0, 1, 2, 3 and 50 ms; issued at 0, 4, 8, 12 and 50. */
	AUTO(story_free) struct story story = { 0 };
	struct event read = new_reader(&story, 0, MS);
	AUTO_JSON json_object *recorded = NULL;
	AUTO_JSON json_object *fastest = NULL;

	add_series(&story, read, 4, MS);
	read.start_ns = 50 * MS;
	add_series(&story, read, 1, 0);
	recorded = replay_at(&story, PACE_RECORDED, "sim:latency=4ms");
	CHECK_KEY(recorded, "behind_s", 0.009);
	CHECK_KEY(recorded, "duration_s", 0.054);
	fastest = replay_at(&story, PACE_MAX, "sim:latency=4ms");
	CHECK_KEY(fastest, "duration_s", 0.020);
	CU_ASSERT(!json_get(fastest, "behind_s"));
}

static void depth_is_kept_without_gaps(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct event read = new_reader(&story, 0, 8 * US);
	AUTO_JSON json_object *result = NULL;

	read.flags = IO_URING;
	add_series(&story, read, 80, US);
	result = replay_at(&story, PACE_MAX, "sim:latency=1ms");
	CHECK_KEY(result, "queue_depth.mean", 8);
	CHECK_KEY(result, "duration_s", 0.010);
}

static void threads_that_followed_each_other_still_do(void)
{
	AUTO(story_free) struct story story = { 0 };
	AUTO_JSON json_object *recorded = NULL;
	AUTO_JSON json_object *fastest = NULL;

	for (int i = 0; i < 6; i++)
		add_series(&story, new_reader(&story, 100 * MS * (i / 2), MS), 5, 2 * MS);
	recorded = replay_at(&story, PACE_RECORDED, "sim:latency=1ms");
	CHECK_KEY(recorded, "duration_s", 0.209);
	fastest = replay_at(&story, PACE_MAX, "sim:latency=1ms");
	CHECK_KEY(fastest, "queue_depth.max", 2);
	CHECK_KEY(fastest, "duration_s", 0.015);
}

static void what_the_job_wrote_need_not_come_from_the_drive(void)
{
	AUTO(story_free) struct story story = { 0 };
	AUTO(workload_cleanup) struct workload *workload = NULL;
	struct event call = new_reader(&story, 0, US);
	struct workload_file file;

	add_series(&story, call, 3, US);
	call.object = story_file(&story, 0, "/d/made");
	story_add(&story, (struct event){ MS, .thread = call.thread, .object = call.object,
					  .kind = EVENT_OPEN, .flags = OPEN_WRITE | OPEN_CREATE });
	for (int kind = EVENT_WRITE; kind >= EVENT_READ; kind--) {
		call.kind = kind;
		call.start_ns += 2 * MS;
		add_series(&story, call, 5, US);
	}
	workload = open_workload(&story);
	CHECK_EQUAL(workload->cold_bytes, 3 * 4096);
	workload_file(workload, 1, &file);
	CU_ASSERT(!file.existed && file.written);
}

static void a_block_trace_keeps_its_order_kinds_and_flags(void)
{
	static const struct event requests[] = {
		{ 0, 9 * US, 1ULL << 40, 4096, .kind = EVENT_BLOCK_READ },
		{ US, US, 8192, 4096, .kind = EVENT_BLOCK_WRITE, .flags = BLOCK_FUA },
		{ 10 * US, US, .kind = EVENT_BLOCK_FLUSH },
		{ 20 * US, US, 0, 4096, .kind = EVENT_BLOCK_TRIM },
	};
	AUTO(story_free) struct story story = { 0 };
	AUTO(workload_cleanup) struct workload *workload = NULL;
	struct workload_file file;
	struct cursor cursor;
	struct error err;
	struct op op;

	for (size_t i = 0; i < COUNT_OF(requests); i++) {
		struct event event = requests[i];

		event.object = 2;
		story_add(&story, event);
	}
	workload = open_workload(&story);
	CU_ASSERT(workload->level == LEVEL_BLOCK && workload->pace == PACE_RECORDED);
	workload_file(workload, 0, &file);
	CU_ASSERT(workload->files == 1 && file.type == FILE_DEVICE && file.size_bytes < 100 * MB);
	CHECK_OK(workload_open(workload, 0, 0, 0, &cursor, &err), &err);
	for (size_t i = 0; i < COUNT_OF(requests); i++) {
		CHECK_EQUAL(workload_next(workload, &cursor, &op, &err), 1);
		CU_ASSERT(op.kind == requests[i].kind && op.flags == requests[i].flags);
		CU_ASSERT(op.file == 0 && op.offset + op.length <= file.size_bytes);
		CHECK_EQUAL(op.overlap, i == 1);
	}
	CHECK_EQUAL(workload_next(workload, &cursor, &op, &err), 0);
}

static struct torch_job loader_job(void)
{
	return (struct torch_job){ 2, 2, 4, 30, 100000, MS, 2 * MS, .compute_ns = 20 * MS };
}

static void a_job_with_steps_streams_its_data_set_alone(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct torch_job job = loader_job();
	AUTO_JSON json_object *result = NULL;

	torch_epoch(&story, &job, 10 * MS);
	story_read(&story, job.trainer, story_file(&story, 77, "/usr/lib/a.py"), 0, 77, 10 * MS,
		   US);
	result = replay_at(&story, PACE_MAX, "sim:latency=1ms");
	CHECK_KEY(result, "requested_read_bytes", 12 * MB);
	CHECK_KEY(result, "duration_s", 0.060);
}

static void every_epoch_must_come_from_the_drive(void)
{
	AUTO(story_free)
	struct story story = { .options = { .pace = PACE_MAX, .pace_given = true } };
	AUTO(workload_cleanup) struct workload *workload = NULL;
	struct torch_job job = loader_job();

	torch_epoch(&story, &job, torch_epoch(&story, &job, MS) + 50 * MS);
	workload = open_workload(&story);
	CHECK_EQUAL(workload->cold_bytes, round_up(job.sample_bytes, 4096) * 2 * 120);
}

static void batches_keep_their_looks_at_the_data_sets_folders(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct torch_job job = loader_job();
	AUTO_JSON json_object *result = NULL;
	struct event look = { 0 };
	char *folder;

	torch_epoch(&story, &job, MS);
	for (size_t i = 0; i < story.events.count; i++)
		if (story.events.items[i].kind == EVENT_OPEN &&
		    story.events.items[i].object == job.first_file + 50)
			look = story.events.items[i];
	folder = strdupa(story.files.items[look.object - 1].path);
	*strrchr(folder, '/') = '\0';
	look.result = -ENOENT;
	look.object = story_file(&story, 0, "%s/missing", folder);
	story_add(&story, look);
	look.object = story_file(&story, 0, "/elsewhere/missing");
	story_add(&story, look);
	look = (struct event){ look.start_ns, .thread = look.thread, .kind = EVENT_LIST,
			       .object = story_file(&story, 0, "%s", folder) };
	story_add(&story, look);
	result = story_replay(&story, "sim:");
	CHECK_KEY(result, "ops", 3 * 120 + 2);
}

static void a_loaders_queued_reads_overlap_in_the_closed_loop(void)
{
	AUTO(story_free) struct story story = { 0 };
	struct torch_job job = loader_job();
	AUTO_JSON json_object *result = NULL;

	job.workers = 1;
	torch_epoch(&story, &job, MS);
	/* Each read gets a twin that is issued after it and ends before it. */
	for (size_t i = 0, count = story.events.count; i < count; i++) {
		struct event twin = story.events.items[i];

		if (twin.kind != EVENT_READ)
			continue;
		twin.flags = story.events.items[i].flags = IO_URING;
		twin.start_ns += US;
		twin.duration_ns /= 2;
		story_add(&story, twin);
	}
	result = story_replay(&story, "sim:latency=10ms");
	CHECK_KEY(result, "queue_depth.max", 2);
	CHECK_KEY(result, "read_ops", 240);
}

CU_TestInfo tests[] = {
	TEST(short_gaps_add_up_and_give_no_utilization),
	TEST(a_lane_falls_behind_and_catches_up),
	TEST(depth_is_kept_without_gaps),
	TEST(threads_that_followed_each_other_still_do),
	TEST(what_the_job_wrote_need_not_come_from_the_drive),
	TEST(a_block_trace_keeps_its_order_kinds_and_flags),
	TEST(a_job_with_steps_streams_its_data_set_alone),
	TEST(every_epoch_must_come_from_the_drive),
	TEST(batches_keep_their_looks_at_the_data_sets_folders),
	TEST(a_loaders_queued_reads_overlap_in_the_closed_loop),
	CU_TEST_INFO_NULL,
};
