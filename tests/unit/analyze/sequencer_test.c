/* What each of a lane's operations waited for. Times are in ms. */
#include "../../../analyze/record/sequencer.h"
#include "../support/check.h"
#include "../support/script.h"
#include "base/arith.h"

struct call {
	int64_t start, end;
	uint16_t overlap; /* as it must come out */
	int64_t think;
};

static struct event call_event(int64_t start_ns, int64_t end_ns, uint16_t method)
{
	return (struct event){ start_ns,    end_ns - start_ns,	.length = 1,
			       .result = 1, .kind = EVENT_READ, .flags = method };
}

static void check_calls(const struct call *calls, size_t count, uint16_t method)
{
	AUTO(sequencer_free) struct sequencer sequencer = { 0 };

	for (const struct call *call = calls; call < calls + count; call++) {
		struct event event = call_event(call->start * MS, call->end * MS, method);
		struct op op;

		REQUIRE(sequencer_op(&sequencer, &event, &op));
		CHECK_EQUAL(op.overlap, call->overlap);
		CHECK_EQUAL(op.think_ns, call->think * MS);
	}
}

#define CHECK_CALLS(method, ...)                                                                   \
	do {                                                                                       \
		const struct call calls[] = { __VA_ARGS__ };                                       \
		check_calls(calls, COUNT_OF(calls), (method));                                     \
	} while (0)

static void a_synchronous_lane_thinks_from_each_end(void)
{
	CHECK_CALLS(IO_PLAIN, { 2, 5, 0, 2 }, { 5, 6, 0, 0 }, { 10, 11, 0, 4 });
}

static void think_time_runs_from_the_completion_that_made_room(void)
{
	CHECK_CALLS(IO_URING, { 0, 20, 0, 0 }, { 1, 10, 1, 1 }, { 12, 30, 1, 2 }, { 23, 40, 1, 3 });
}

static void a_fast_drive_does_not_shrink_the_window(void)
{
	/* Two complete together, then all three: the job refills, and never waits for all. */
	CHECK_CALLS(IO_URING, { 0, 10, 0, 0 }, { 1, 10, 1, 1 }, { 2, 20, 2, 1 }, { 11, 20, 2, 1 },
		    { 12, 20, 2, 1 }, { 21, 30, 2, 1 });
}

static void a_busy_job_gets_its_window_back(void)
{
	/* After the first three, the drive is done long before the job submits again. */
	CHECK_CALLS(IO_AIO, { 0, 3, 0, 0 }, { 0, 3, 1, 0 }, { 0, 3, 2, 0 }, { 10, 11, 0, 7 },
		    { 20, 21, 1, 10 }, { 30, 31, 2, 10 }, { 40, 41, 2, 10 });
}

static void rounds_wait_for_all(void)
{
	CHECK_CALLS(IO_URING, { 0, 10, 0, 0 }, { 0, 12, 1, 0 }, { 15, 25, 0, 3 }, { 15, 26, 1, 0 },
		    { 27, 30, 0, 1 });
}

static void a_job_that_goes_on_to_wait_for_each_loses_its_window(void)
{
	CHECK_CALLS(IO_URING, { 0, 10, 0, 0 }, { 0, 10, 1, 0 }, { 11, 21, 0, 1 }, { 22, 32, 1, 11 },
		    { 33, 43, 1, 11 }, { 44, 54, 0, 1 }, { 55, 65, 0, 1 });
}

static void events_come_out_in_order_and_few_are_held(void)
{
	AUTO(sequencer_free) struct sequencer sequencer = { .disorder_ns = 100 };
	int64_t last_ns = 0, count = 0;
	uint64_t seed = 1;

	for (int64_t end_ns = 101; end_ns <= 10100; end_ns++) {
		struct event event =
			call_event(end_ns - (int64_t)(random_next(&seed) % 100), end_ns, IO_URING);

		REQUIRE(sequencer_hold(&sequencer, &event));
		for (; sequencer_release(&sequencer, end_ns == 10100, &event); count++) {
			REQUIRE(event.start_ns >= last_ns);
			last_ns = event.start_ns;
		}
	}
	CHECK_EQUAL(count, 10000);
	CU_ASSERT(sequencer.held.count <= 201);
}

CU_TestInfo tests[] = {
	TEST(a_synchronous_lane_thinks_from_each_end),
	TEST(think_time_runs_from_the_completion_that_made_room),
	TEST(a_fast_drive_does_not_shrink_the_window),
	TEST(a_busy_job_gets_its_window_back),
	TEST(rounds_wait_for_all),
	TEST(a_job_that_goes_on_to_wait_for_each_loses_its_window),
	TEST(events_come_out_in_order_and_few_are_held),
	CU_TEST_INFO_NULL,
};
