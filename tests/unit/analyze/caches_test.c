/* What a compiler writes is no checkpoint, and a checkpoint stays one. */
#include "../support/check.h"
#include "../support/script.h"
#include "../support/story.h"
#include "base/units.h"

#define STEPS 20
#define SAMPLE_BYTES (100 * KIB)
#define COMPUTE_NS (100 * MS)

/* What the trainer does in a step, after its own work. */
struct pause {
	int64_t evaluating_ns, making_ns;
	uint64_t bytes;
	int64_t writing_ns;
	bool saves;	   /* through the framework */
	uint64_t children; /* bytes that another program writes, and reads again */
};

static int64_t write_file(struct story *story, uint32_t thread, uint32_t file, uint64_t bytes,
			  int64_t ns, int64_t duration_ns)
{
	struct event call = { ns, .thread = thread, .object = file, .kind = EVENT_OPEN,
			      .flags = OPEN_WRITE | OPEN_CREATE };

	story_add(story, call);
	call.start_ns = story_add(story, (struct event){ ns, duration_ns, 0, bytes, (int64_t)bytes,
							 thread, file, EVENT_WRITE });
	call.kind = EVENT_CLOSE;
	call.flags = 0;
	return story_add(story, call);
}

static int64_t pause_add(struct story *story, uint32_t trainer, struct pause pause, int64_t ns)
{
	if (pause.evaluating_ns)
		ns = story_read(story, trainer,
				story_file(story, SAMPLE_BYTES, "/data/%ld.bin", ns), 0,
				SAMPLE_BYTES, ns + pause.evaluating_ns, MS);
	if (pause.children) {
		uint32_t child = story_thread(story, NO_ID, trainer, ns);
		uint32_t file = story_file(story, pause.children, "/tmp/%ld.gch", ns);

		ns = write_file(story, child, file, pause.children, ns, MS);
		ns = story_read(story, child, story_file(story, 0, "/usr/include/a.h"), 0, 10 * MIB,
				ns, MS);
		for (int i = 0; i < 3; i++)
			ns = story_read(story, child, file, 0, pause.children, ns, MS);
		story_add(story, (struct event){ ns, .thread = child, .kind = EVENT_EXIT });
	}
	ns += pause.making_ns;
	if (pause.saves)
		story_add(story, (struct event){ ns - 1, .thread = trainer, .kind = EVENT_FRAMEWORK,
						 .flags = FRAMEWORK_SAVE });
	return pause.bytes ? write_file(story, trainer, story_file(story, 0, "/out/%ld", ns),
					pause.bytes, ns, pause.writing_ns ?: MS)
			   : ns;
}

static void check_job(const struct pause pauses[STEPS], unsigned count, uint64_t bytes)
{
	struct story story = { 0 };
	uint32_t trainer = story_thread(&story, NO_ID, NO_ID, 0);
	struct event mark = { .thread = trainer, .kind = EVENT_MARK };
	struct warnings not_valid = { 0 };
	json_object *report;
	int64_t ns = MS;

	for (unsigned step = 0; step < STEPS; step++) {
		mark.start_ns = story_read(&story, trainer,
					   story_file(&story, SAMPLE_BYTES, "/data/%u.bin", step),
					   0, SAMPLE_BYTES, ns, MS) +
				MS;
		mark.flags = MARK_STEP_BEGIN;
		mark.start_ns = pause_add(&story, trainer, pauses[step],
					  story_add(&story, mark) + COMPUTE_NS) +
				MS;
		mark.flags = MARK_STEP_END;
		ns = story_add(&story, mark) + MS;
	}
	report = story_analyze(&story);
	CHECK_KEY(report, "checkpoints.count", count);
	CHECK_KEY(report, "checkpoints.bytes", bytes);
	analysis_check_validity(story.analysis, &not_valid);
	CHECK_EQUAL(not_valid.count, 0);
	CHECK_NEAR(json_get_number(report, "step_bytes.mean"), SAMPLE_BYTES, 0.1 * SAMPLE_BYTES);
	story_free(&story);
}

static void compiling_is_no_checkpoint_at_any_step(void)
{
	check_job((struct pause[STEPS]){ [0] = { 0, 60000 * MS, 30 * MIB, .children = 100 * MIB },
					 [1] = { 0, 9000 * MS, 500 * KIB },
					 [12] = { 50 * MS, 9000 * MS, 510 * KIB },
					 [15] = { 0, 200 * MS, 20 * MIB } },
		  1, 20 * MIB);
}

static void checkpoints_that_take_long_to_make_repeat_their_size(void)
{
	check_job((struct pause[STEPS]){ [5] = { 0, 9000 * MS, 2 * MIB },
					 [10] = { 0, 9000 * MS, 3 * MIB },
					 [15] = { 0, 9000 * MS, 2 * MIB + 10 } },
		  2, 4 * MIB + 10);
}

static void a_lone_checkpoint_may_follow_an_evaluation_or_meet_a_slow_drive(void)
{
	check_job((struct pause[STEPS]){ [9] = { 60000 * MS, 100 * MS, 2 * MIB } }, 1, 2 * MIB);
	check_job((struct pause[STEPS]){ [9] = { 0, 100 * MS, 2 * MIB, 4000 * MS } }, 1, 2 * MIB);
	check_job((struct pause[STEPS]){ [9] = { 0, 9000 * MS, 2 * MIB, .saves = true } }, 1,
		  2 * MIB);
}

CU_TestInfo tests[] = {
	TEST(compiling_is_no_checkpoint_at_any_step),
	TEST(checkpoints_that_take_long_to_make_repeat_their_size),
	TEST(a_lone_checkpoint_may_follow_an_evaluation_or_meet_a_slow_drive),
	CU_TEST_INFO_NULL,
};
