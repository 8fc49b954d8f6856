/*
 * Works out what a file call waits for. A fast drive's trace does not show it, since readahead was
 * done before anyone wanted it, and a request does not name its file. So this follows the kernel:
 * a call's requests bring in the first bytes from its offset that nothing has asked for yet, a call
 * waits for the requests that hold its bytes, and a reader sets off the next window of readahead
 * when it reaches the newest. The captured times only veto: nothing waited for what ended later.
 */
#include "calls.h"

#include "base/arith.h"
#include "base/units.h"

/* Requests issued closer together than this are one window of readahead, split by the drive. */
#define WINDOW_GAP_NS 10000
/* So are the pieces of a fragmented file that are in flight together, up to this far apart. */
#define FRAGMENT_GAP_NS 100000
/* A queue or a rate limit may hold a call's readahead back for this long after it returns. */
#define HELD_BACK_NS (250 * NS_PER_MS)
/* A call that takes longer than this, and 1 ns a byte, was waiting for something. */
#define MOST_CALL_CPU_NS 100000
/* A call that waited for the drive is taken to have copied at least this slowly. */
#define COPIED_BYTES_PER_NS 8

struct fetching_call {
	struct flight *flight;
	const struct op *op;
	struct call_time time;
	struct request_range range;
	uint64_t from, to;	  /* the bytes that it needs */
	uint64_t next;		  /* where its next request goes in the file */
	uint64_t reached;	  /* how far it has copied */
	int64_t copied_ns;	  /* think time spent on that */
	int64_t waited_ns;	  /* the end, at capture, of the last request that it needed */
	uint64_t address;	  /* on the drive, just after `ahead` */
	struct block_fetch ahead; /* its latest request for data */
};

static uint64_t flight_page_bytes(const struct flight *flight)
{
	return flight->output->recording->census->page_bytes;
}

static void call_await(struct fetching_call *call, uint64_t number)
{
	int64_t end_ns = flight_fetch(call->flight, number)->end_ns;

	call->waited_ns = max(call->waited_ns, end_ns);
	flight_await(call->flight, number);
}

/* Waits for the requests that hold the call's bytes before `to`, and had ended by the time. */
static void call_await_bytes(struct fetching_call *call, uint64_t to, int64_t by_ns)
{
	struct flight *flight = call->flight;

	for (uint64_t number = flight->issued; number > flight->awaited; number--) {
		const struct block_fetch *fetch = flight_fetch(flight, number);

		if (fetch->file == call->op->file && fetch->from < to && fetch->to > call->from &&
		    fetch->end_ns <= by_ns)
			call_await(call, number);
	}
}

static const struct block_fetch *call_find(const struct fetching_call *call, uint64_t offset)
{
	struct flight *flight = call->flight;

	for (uint64_t number = flight->issued; number > flight_forgotten(flight); number--) {
		const struct block_fetch *fetch = flight_fetch(flight, number);

		if (fetch->file == call->op->file && fetch->from <= offset && offset < fetch->to)
			return fetch;
	}
	return NULL;
}

/* Moves `next` past what was asked for already. Gives the last fetch passed, if any. */
static const struct block_fetch *call_skip_requested(struct fetching_call *call)
{
	const struct block_fetch *last = NULL;

	for (const struct block_fetch *found; (found = call_find(call, call->next)); last = found)
		call->next = found->to;
	return last;
}

/* The reader gets as far as a mark, which sets off a request. */
static void call_reach(struct fetching_call *call, uint64_t mark, const struct event *request)
{
	uint64_t offset = min(mark, call->to);
	int64_t copy_ns;

	if (offset <= call->reached)
		return;
	call_await_bytes(call, offset, request->start_ns);
	copy_ns = (int64_t)((offset - call->reached) / COPIED_BYTES_PER_NS);
	call->flight->think_ns += copy_ns;
	call->copied_ns += copy_ns;
	call->reached = offset;
}

/* A fault that misses reads the pages around it. Its window begins half its size earlier. */
static void call_read_around(struct fetching_call *call, const struct event *first)
{
	uint64_t bytes = first->length, page_bytes = flight_page_bytes(call->flight);

	for (uint64_t i = call->range.next; i < call->range.end; i++)
		bytes += table_get(&call->range.thread->list, i).event.length;
	for (uint64_t back = page_bytes;
	     back <= bytes / 2 && call->next && !call_find(call, call->next - page_bytes);
	     back += page_bytes)
		call->next -= page_bytes;
}

static bool call_missed(const struct fetching_call *call, const struct event *request)
{
	if (call->op->kind == EVENT_FAULT && !(call->op->flags & FAULT_MAJOR))
		return false;
	return event_end_ns(request) <= call->time.end_ns;
}

static bool call_continues_window(const struct fetching_call *call, const struct event *request)
{
	bool fragment = request->offset != call->address && request->start_ns < call->ahead.end_ns;

	return call->ahead.file && request->start_ns - call->ahead.start_ns <
					   (fragment ? FRAGMENT_GAP_NS : WINDOW_GAP_NS);
}

static void call_add_data(struct fetching_call *call, const struct event *request)
{
	const struct block_fetch *before = call_skip_requested(call);
	struct block_fetch fetch = { call->op->file, .start_ns = request->start_ns,
				     .end_ns = event_end_ns(request) };

	if (call_continues_window(call, request)) {
		fetch.mark = call->ahead.mark;
	} else if (before) {
		call_reach(call, before->mark, request);
		fetch.mark = call->next;
	} else if (call_missed(call, request)) {
		/* The mark of a window that began with a miss lies inside it. */
		fetch.mark = call->next + flight_page_bytes(call->flight);
		if (call->op->kind == EVENT_FAULT)
			call_read_around(call, request);
	} else {
		fetch.mark = call->next =
			max(call->next, round_up(call->to, flight_page_bytes(call->flight)));
	}
	fetch.from = call->next;
	fetch.to = call->next + request->length;
	call->address = request->offset + request->length;
	flight_issue(call->flight, request);
	*flight_fetch(call->flight, call->flight->issued) = call->ahead = fetch;
}

static bool op_uses_cache(const struct op *op)
{
	return op->kind == EVENT_FAULT || (op->kind == EVENT_READ && !(op->flags & IO_DIRECT));
}

/* Whether the call returns only when all its requests are done. */
static bool op_waits_for_all(const struct op *op)
{
	return op->kind == EVENT_SYNC || ((op->kind == EVENT_READ || op->kind == EVENT_WRITE) &&
					  (op->flags & (IO_DIRECT | IO_SYNCED)));
}

static void call_add_request(struct fetching_call *call, const struct event *request)
{
	struct flight *flight = call->flight;
	bool reads = request->kind == EVENT_BLOCK_READ;
	bool orders = request->kind == EVENT_BLOCK_FLUSH || (request->flags & BLOCK_PREFLUSH);
	bool metadata = request->flags & BLOCK_METADATA;
	bool direct = call->op->kind == EVENT_READ && (call->op->flags & IO_DIRECT);

	if (reads && !metadata && !direct) {
		call_add_data(call, request);
		return;
	}
	if (orders || (metadata && !reads && op_waits_for_all(call->op)))
		call_await(call, flight->issued);
	flight_issue(flight, request);
	if (orders || (metadata && reads && !(request->flags & BLOCK_READAHEAD) &&
		       event_end_ns(request) <= call->time.end_ns))
		call_await(call, flight->issued);
}

/* After a call, its thread's requests may be for anything, such as a library's pages. */
static bool call_caused(const struct fetching_call *call, const struct event *request)
{
	const struct census *census = call->flight->output->recording->census;
	uint32_t drive = census->files.items[call->op->file].drive;

	return request->start_ns <= call->time.end_ns ||
	       (census_group(census, request->object) == census_group(census, drive) &&
		(request->kind != EVENT_BLOCK_READ || (request->flags & BLOCK_READAHEAD)));
}

/* Of the call's captured time, the part that no drive can shorten. */
static int64_t call_cpu_ns(const struct fetching_call *call)
{
	int64_t bytes = call->op->moved_bytes;
	int64_t after_ns = call->time.end_ns - max(call->waited_ns, call->time.start_ns);
	int64_t whole_ns = call->time.end_ns - call->time.start_ns;

	return min(max(after_ns, bytes / COPIED_BYTES_PER_NS),
		   min(whole_ns, MOST_CALL_CPU_NS + bytes));
}

static bool op_is_asynchronous(const struct op *op)
{
	unsigned method = op->flags & IO_METHOD_MASK;

	return (op->kind == EVENT_READ || op->kind == EVENT_WRITE) &&
	       (method == IO_URING || method == IO_AIO);
}

/* Such calls overlap, so each takes the first requests of its time that cover its bytes. */
static void call_submit(struct flight *flight, struct requests *requests, const struct op *op,
			struct call_time time)
{
	struct request_range range =
		requests_between(requests, time.thread, time.start_ns, time.end_ns + 1);
	struct event request;

	for (uint64_t bytes = 0; bytes < op->moved_bytes && request_range_take(&range, &request);
	     bytes += request.length)
		flight_issue(flight, &request);
	flight_defer(flight);
}

static void call_make(struct flight *flight, struct requests *requests, const struct op *op,
		      struct call_time time)
{
	int64_t until_ns = min(requests_next_call_ns(requests, time.thread, time.start_ns),
			       time.end_ns + HELD_BACK_NS);
	struct fetching_call call = {
		flight,
		op,
		time,
		requests_between(requests, time.thread, time.start_ns, until_ns),
		.from = op->offset,
		/* A fault maps its neighbours only if they are there. */
		.to = op->offset + (op->kind == EVENT_FAULT ? 1 : op->moved_bytes),
		.next = round_down(op->offset, flight_page_bytes(flight)),
		.reached = op->offset,
	};
	struct event request;

	while (request_range_take(&call.range, &request))
		if (call_caused(&call, &request))
			call_add_request(&call, &request);
	if (op_waits_for_all(op))
		call_await(&call, flight->issued);
	else if (op_uses_cache(op) && op->moved_bytes)
		call_await_bytes(&call, call.to, time.end_ns);
	flight->think_ns += max(call_cpu_ns(&call) - call.copied_ns, 0);
}

void call_translate(struct flight *flight, struct requests *requests, const struct op *op,
		    struct call_time time)
{
	flight_reap(flight, op->overlap);
	flight->think_ns += op->think_ns;
	if (op_is_asynchronous(op))
		call_submit(flight, requests, op, time);
	else
		call_make(flight, requests, op, time);
}
