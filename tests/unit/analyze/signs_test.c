/* Waits that a signal cut in two. */
#include "../../../analyze/scan/signs.h"
#include "../support/check.h"
#include "../support/script.h"

enum {
	SENDER = 2,
	PRODUCER = 3,
	QUEUE = 70,
	INTERPRETER = 71
};

static struct event wait_of(int flags, uint64_t on, int64_t start_ms, int64_t end_ms, bool cut)
{
	return (struct event){ .kind = EVENT_WAIT,
			       .flags = flags,
			       .offset = on,
			       .start_ns = start_ms * MS,
			       .duration_ns = (end_ms - start_ms) * MS,
			       .length = (end_ms - start_ms) * MS,
			       .object = cut ? SENDER : PRODUCER,
			       .result = cut ? -EINTR : 0 };
}

/* Gives how many signs are kept, and the last. */
static uint64_t keep(const struct event *signs, size_t count, struct event *last)
{
	AUTO(spill_cleanup) struct spill *spill = NULL;
	struct thread_facts thread = { 0 };
	struct error err;
	uint64_t kept;

	CHECK_OK(spill_open(&spill, SPILL_CACHE_BYTES, &err), &err);
	for (size_t i = 0; i < count; i++)
		signs_add(&thread, spill, signs[i]);
	kept = thread.signs.count;
	*last = table_get(&thread.signs, kept - 1);
	table_free(&thread.signs);
	return kept;
}

static void a_wait_is_whole_across_signals_and_their_handlers(void)
{
	const struct event signs[] = {
		wait_of(WAIT_FUTEX, QUEUE, 10, 400, true),
		{ .kind = EVENT_SEND, .start_ns = 400 * MS, .length = 1 },
		wait_of(WAIT_FUTEX, INTERPRETER, 400, 405, true),
		wait_of(WAIT_CHILD, 0, 405, 405, false),
		wait_of(WAIT_FUTEX, QUEUE, 406, 500, true),
		wait_of(WAIT_FUTEX, QUEUE, 501, 503, false),
	};
	struct event last;

	CHECK_EQUAL(keep(signs, COUNT_OF(signs), &last), 1);
	CHECK_EQUAL(last.start_ns, 10 * MS);
	CHECK_EQUAL(last.duration_ns, 493 * MS);
	CHECK_EQUAL(last.length, 493 * MS);
	CHECK_EQUAL(last.object, PRODUCER);
	CHECK_EQUAL(last.result, 0);
}

static void a_restarted_call_keeps_what_it_waited_for(void)
{
	const struct event signs[] = { wait_of(WAIT_POLL, QUEUE, 10, 20, true),
				       wait_of(WAIT_POLL, 0, 20, 30, false) };
	struct event last;

	CHECK_EQUAL(keep(signs, COUNT_OF(signs), &last), 1);
	CHECK_EQUAL(last.offset, QUEUE);
}

static void the_cpu_totals_in_a_handler_are_kept(void)
{
	const struct event signs[] = { wait_of(WAIT_SLEEP, 0, 10, 20, true),
				       { .kind = EVENT_CPU, .start_ns = 20 * MS, .offset = 7 },
				       wait_of(WAIT_SLEEP, 0, 20, 30, true),
				       wait_of(WAIT_SLEEP, 0, 30, 40, false) };
	struct event last;

	CHECK_EQUAL(keep(signs, COUNT_OF(signs), &last), 2);
	CHECK_EQUAL(last.offset, 7);
	CHECK_EQUAL(last.start_ns, 40 * MS);
}

static void a_wait_that_never_goes_on_has_no_waker_and_hides_no_other(void)
{
	const struct event signs[] = { wait_of(WAIT_FUTEX, INTERPRETER, 8, 9, true),
				       wait_of(WAIT_FUTEX, QUEUE, 10, 400, true),
				       wait_of(WAIT_FUTEX, QUEUE, 400, 405, false) };
	struct event last;

	CHECK_EQUAL(keep(signs, 1, &last), 1);
	CHECK_EQUAL(last.object, NO_ID);
	CHECK_EQUAL(keep(signs, COUNT_OF(signs), &last), 2);
	CHECK_EQUAL(last.start_ns, 10 * MS);
}

static void other_waits_stay_apart(void)
{
	const struct event cut = wait_of(WAIT_FUTEX, QUEUE, 10, 20, true);
	const struct event again = wait_of(WAIT_FUTEX, QUEUE, 22, 30, false);
	const struct event nothing = { .kind = EVENT_CPU, .start_ns = 20 * MS };
	const struct event cases[][3] = {
		{ wait_of(WAIT_FUTEX, QUEUE, 10, 20, false), nothing, again },
		{ cut, { .kind = EVENT_SEND, .start_ns = 21 * MS, .length = 32 }, again },
		{ cut, wait_of(WAIT_SLEEP, 0, 20, 21, false), again },
		{ cut, nothing, wait_of(WAIT_FUTEX, INTERPRETER, 22, 30, false) },
		{ cut, nothing, wait_of(WAIT_FUTEX, QUEUE, 90, 95, false) },
		{ cut, nothing, wait_of(WAIT_FUTEX, QUEUE, 5, 25, false) },
	};
	struct event last;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		CHECK_EQUAL(keep(cases[i], 3, &last), 3);
		CHECK_EQUAL(last.start_ns, cases[i][2].start_ns);
	}
}

CU_TestInfo tests[] = {
	TEST(a_wait_is_whole_across_signals_and_their_handlers),
	TEST(a_restarted_call_keeps_what_it_waited_for),
	TEST(the_cpu_totals_in_a_handler_are_kept),
	TEST(a_wait_that_never_goes_on_has_no_waker_and_hides_no_other),
	TEST(other_waits_stay_apart),
	CU_TEST_INFO_NULL,
};
