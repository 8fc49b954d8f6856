/*
 * Finds a trainer's fetches. A probe shows where a DataLoader's begins, and where it ends unless
 * the library is stripped. Whatever no probe shows is told by the thread's own signs of getting
 * data.
 */
#include "fetches.h"

#include "../../scan/beats.h"
#include "../../scan/feeders.h"
#include "base/histogram.h"

/* A woken thread has the interpreter's lock, or is waiting for it, within this time. */
#define WAKING_NS (200 * NS_PER_US)
/* A fetch feeds no more updates than this. */
#define MOST_UPDATES_A_FETCH 8

struct fetch_search {
	struct trainer_calls *calls;
	struct feeders feeders;
	struct beats signs; /* of getting data, and the framework's other calls between them */
	TABLE(struct fetch) probed;
};

/* The signs between two of the framework's calls. */
struct clump {
	uint64_t first, end;
	uint64_t count; /* but for stackings, and what only follows another sign */
	uint64_t reads, opens;
};

static void search_free(struct fetch_search *search)
{
	feeders_free(&search->feeders);
	table_free(&search->signs.list);
	table_free(&search->probed);
}

static const struct thread_facts *calls_thread(const struct trainer_calls *calls)
{
	return &calls->census->threads.items[calls->trainer];
}

/* A batch has a stack for each of its fields, and they are all as long. */
static void backward_add_stack(struct backward *backward, const struct event *stack)
{
	uint32_t length = stack_length(stack);

	if (backward->stacked && length != backward->stacked)
		return;
	backward->stacked_ns = stack->start_ns;
	backward->stacked = length;
}

static void calls_note_update(struct trainer_calls *calls, int64_t ns)
{
	struct backward last;

	if (!calls->backwards.count)
		return;
	last = calls_backward(calls, calls->backwards.count - 1);
	last.updated_ns = last.updated_ns ?: ns;
	table_set(&calls->backwards, calls->backwards.count - 1, last);
}

static void calls_read_backwards(struct trainer_calls *calls, uint16_t unwanted)
{
	struct sign_walk walk = { calls_thread(calls) };
	struct backward next = { 0 };
	struct event sign;

	for (int64_t ns = 0; sign_walk_next(&walk, ns, TRACE_MAX_NS, &sign);) {
		int call = sign_outer_call(&sign);

		if (call == FRAMEWORK_COLLATE) {
			backward_add_stack(&next, &sign);
		} else if (call == FRAMEWORK_BACKWARD && !(sign.flags & unwanted)) {
			next.ns = ns = sign.start_ns;
			table_add(&calls->backwards, calls->census->spill, next);
			next = (struct backward){ 0 };
		} else if (call == FRAMEWORK_ZERO_GRAD) {
			next.zeroed_ns = sign.start_ns;
		} else if (call == FRAMEWORK_OPTIMIZER || call == FRAMEWORK_OPTIMIZER_END) {
			calls_note_update(calls, sign.start_ns);
			next = (struct backward){ .after_update = true };
		} else if (call == FRAMEWORK_FETCH || call == FRAMEWORK_FETCH_END) {
			next = (struct backward){ .after_update = next.after_update };
		}
	}
}

static void search_add(struct fetch_search *search, enum beat_kind kind, int64_t start_ns,
		       int64_t end_ns)
{
	table_add(&search->signs.list, search->calls->census->spill,
		  (struct beat){ start_ns, end_ns, .kind = kind });
}

/* A wait for a feeder may time out and begin again, and is followed by one for the interpreter. */
static void search_add_own_signs(struct fetch_search *search)
{
	const struct census *census = search->calls->census;
	struct sign_walk walk = { calls_thread(search->calls) };
	struct beat timed_out = { 0 };
	int64_t had_ns = -NS_PER_S;
	struct event sign;

	while (sign_walk_next(&walk, 0, TRACE_MAX_NS, &sign)) {
		bool waits = sign.kind == EVENT_WAIT && sign.flags != WAIT_SLEEP;
		bool for_lock = feeders_wait_is_for_lock(&search->feeders, &sign);
		bool talks = (sign.kind == EVENT_SEND || sign.kind == EVENT_RECEIVE) &&
			     (sign.flags & (CHANNEL_SOCKET | CHANNEL_NETWORK)) == CHANNEL_SOCKET;
		bool goes_on = sign.start_ns < timed_out.end_ns + WAKING_NS;
		int call = sign_outer_call(&sign);

		if (call >= 0 && call != FRAMEWORK_PROBED) {
			table_add(&search->signs.list, census->spill,
				  (struct beat){ sign.start_ns, sign.start_ns, stack_length(&sign),
						 call == FRAMEWORK_COLLATE ? BEAT_STACK
									   : BEAT_CALL });
		} else if (feeders_download(&search->feeders, &sign)) {
			search_add(search, sign.kind == EVENT_RECEIVE ? BEAT_READ : BEAT_OPEN,
				   sign.start_ns, event_end_ns(&sign));
		} else if (sign_receives_message(&sign, census) ||
			   (waits && !for_lock &&
			    map_find(&search->feeders.threads, sign.object))) {
			search_add(search, waits ? BEAT_STALL : BEAT_MESSAGE,
				   goes_on ? timed_out.start_ns : sign.start_ns,
				   event_end_ns(&sign));
			had_ns = event_end_ns(&sign);
		} else if ((for_lock && sign.start_ns < had_ns + WAKING_NS) ||
			   (talks && sign.start_ns < had_ns + STACKING_NS)) {
			search_add(search, BEAT_INNER, sign.start_ns, event_end_ns(&sign));
			had_ns = talks ? event_end_ns(&sign) : had_ns;
		} else if (waits && (for_lock ? goes_on : !sign.object)) {
			timed_out = (struct beat){ goes_on ? timed_out.start_ns : sign.start_ns,
						   event_end_ns(&sign) };
		}
	}
}

/* Taking a batch makes room for another, or sends the order for one: either wakes a thread. */
static void search_add_wakes(struct fetch_search *search)
{
	const struct census *census = search->calls->census;
	uint32_t trainer = search->calls->trainer;

	FOR_EACH_THREAD(id, census, census_process(census, trainer)) {
		struct sign_walk walk = { &census->threads.items[id] };
		bool loads = map_find(&search->feeders.threads, id) ||
			     (walk.thread->writes_pipes && id != trainer);
		struct event sign;

		while (loads && sign_walk_next(&walk, 0, TRACE_MAX_NS, &sign)) {
			int64_t woken_ns = sign.start_ns + wait_asleep_ns(&sign);

			if (sign.kind == EVENT_WAIT && sign.object == trainer &&
			    !feeders_wait_is_for_lock(&search->feeders, &sign))
				search_add(search, BEAT_TAKE, woken_ns, woken_ns);
		}
	}
}

static bool search_find_signs(struct fetch_search *search)
{
	const struct trainer_calls *calls = search->calls;
	const struct runs *runs = &calls_thread(calls)->runs;

	if (!feeders_find(&search->feeders, calls->census, calls->trainer,
			  calls_backward(calls, 0).ns, calls->backwards.count))
		return false;
	search_add_own_signs(search);
	search_add_wakes(search);
	for (uint64_t i = 0; i < runs->list.count; i++) {
		struct run run = table_get(&runs->list, i);
		const struct file_facts *file = &calls->census->files.items[run.object];

		if (!run.writes && file->may_be_sample && !file->written_bytes)
			search_add(search, run.bytes ? BEAT_READ : BEAT_OPEN, run.start_ns,
				   run.end_ns);
	}
	return beats_sort(&search->signs);
}

/* The clump from a place on, up to another or to the next of the framework's calls. */
static struct clump search_clump(const struct fetch_search *search, uint64_t first, uint64_t end)
{
	struct clump clump = { first, first };

	for (; clump.end < min(end, search->signs.list.count); clump.end++) {
		enum beat_kind kind = beats_get(&search->signs, clump.end).kind;

		if (kind == BEAT_CALL)
			break;
		clump.count += kind != BEAT_STACK && kind != BEAT_INNER;
		clump.reads += kind == BEAT_READ;
		clump.opens += kind == BEAT_OPEN;
	}
	return clump;
}

/* The lengths of the stacks that were made before the last sign of data, and of those since. */
struct stacking {
	int64_t of_sample, of_batch;
};

/* The last sample is stacked as the others were, then the batch, maybe a larger one, and no more.
 */
static bool stacking_goes_on(struct stacking *stacking, int64_t length)
{
	if (!stacking->of_batch && length != stacking->of_sample)
		stacking->of_batch = length;
	return !stacking->of_batch || length % stacking->of_batch == 0;
}

/*
 * From a clump's first sign to its last, and on through the stacking of the batch. Where nothing is
 * stacked, the last sample is taken to decode for as long as the others did.
 */
static struct fetch clump_fetch(const struct fetch_search *search, struct clump clump)
{
	int64_t until_ns = clump.end < search->signs.list.count
				   ? beats_get(&search->signs, clump.end).start_ns
				   : TRACE_MAX_NS;
	int64_t gap_ns = 0, stacked_ns = 0;
	struct fetch fetch = { INT64_MAX };
	struct stacking stacking = { 0 };
	double gaps_ns = 0, squares = 0;

	for (uint64_t i = clump.first; i < clump.end; i++) {
		struct beat sign = beats_get(&search->signs, i);
		int64_t after_ns = sign.start_ns - max(fetch.end_ns, stacked_ns);

		if (sign.kind == BEAT_STACK) {
			if (fetch.end_ns && after_ns <= 2 * gap_ns + STACKING_NS &&
			    stacking_goes_on(&stacking, sign.since_ns))
				stacked_ns = sign.end_ns;
			continue;
		}
		stacking =
			(struct stacking){ .of_sample = stacking.of_batch ?: stacking.of_sample };
		if (fetch.end_ns && !beat_is_handover(&sign) && sign.kind != BEAT_INNER &&
		    after_ns > 0) {
			gap_ns = max(gap_ns, after_ns);
			gaps_ns += (double)after_ns;
			squares += (double)after_ns * (double)after_ns;
		}
		fetch.start_ns = min(fetch.start_ns, sign.start_ns);
		fetch.end_ns = sign.end_ns;
		fetch.blocked_ns += sign.kind == BEAT_STALL ? beat_ns(&sign) : 0;
	}
	fetch.workers = 2 * clump.reads <= clump.count - clump.opens;
	if (stacked_ns > fetch.end_ns)
		fetch.end_ns = stacked_ns;
	else if (gaps_ns > 0)
		fetch.end_ns += min((int64_t)(squares / gaps_ns), (until_ns - fetch.end_ns) / 2);
	return fetch;
}

/* A fetch that has just begun, as its signs show it. */
static struct fetch search_probed_fetch(const struct fetch_search *search, const struct event *sign)
{
	struct clump clump =
		search_clump(search, beats_until(&search->signs, sign->start_ns), UINT64_MAX);
	struct fetch fetch = clump_fetch(search, clump);

	fetch.start_ns = sign->start_ns;
	fetch.workers = sign->flags & FRAMEWORK_WORKERS;
	/* A worker's batch may be at hand already. The workers' own messages show their epochs. */
	fetch.empty = clump.end - clump.first == clump.opens && !fetch.workers;
	/* Pages that are mapped already leave only the stacking. */
	if (!clump.count && clump.end > clump.first && !fetch.workers)
		fetch.end_ns = beats_get(&search->signs, clump.first).end_ns;
	fetch.end_ns = max(fetch.end_ns, fetch.start_ns);
	return fetch;
}

static void search_read_probed(struct fetch_search *search)
{
	struct sign_walk walk = { calls_thread(search->calls) };
	struct fetch fetch = { 0 };
	struct event sign;

	while (sign_walk_next(&walk, fetch.start_ns, TRACE_MAX_NS, &sign)) {
		if (sign_outer_call(&sign) == FRAMEWORK_FETCH && sign.start_ns > fetch.start_ns) {
			fetch = search_probed_fetch(search, &sign);
			table_add(&search->probed, search->calls->census->spill, fetch);
		} else if (sign_outer_call(&sign) == FRAMEWORK_FETCH_END && search->probed.count) {
			fetch.end_ns = sign.start_ns;
			table_set(&search->probed, search->probed.count - 1, fetch);
		} else if (sign_outer_call(&sign) == FRAMEWORK_FETCH_END) {
			search->calls->began_in_fetch = true;
		}
	}
}

/* Of the clumps before a backward pass and after any other, or any fetch: that with most signs. */
static struct clump search_interval(const struct fetch_search *search, uint64_t backward)
{
	const struct trainer_calls *calls = search->calls;
	int64_t to_ns = backward < calls->backwards.count ? calls_backward(calls, backward).ns
							  : TRACE_MAX_NS;
	int64_t from_ns = backward ? calls_backward(calls, backward - 1).ns : 0;
	uint64_t fetches = table_count_until(&search->probed, start_ns, to_ns);
	uint64_t end = beats_until(&search->signs, to_ns);
	struct clump best = { 0 }, clump;

	if (fetches)
		from_ns = max(from_ns, table_get(&search->probed, fetches - 1).start_ns);
	for (uint64_t place = beats_until(&search->signs, from_ns); place < end;
	     place = clump.end + 1) {
		clump = search_clump(search, place, end);
		best = clump.count >= (backward ? best.count : 1) ? clump : best;
	}
	return best;
}

/*
 * How many updates the fetches before a pass can feed: a few for each in the last row of them.
 * After an evaluation that row may be its end, and is good for no more than a pass each.
 */
struct credit {
	uint64_t updates, passes;
};

static struct credit search_credit(const struct fetch_search *search, uint64_t first, uint64_t end)
{
	uint64_t row = 1, rows = 1;

	for (uint64_t i = first + 1; i < end; i++) {
		bool apart = table_get(&search->probed, i).start_ns >
			     table_get(&search->probed, i - 1).end_ns + STACKING_NS;

		row = apart ? 1 : row + 1;
		rows += apart;
	}
	return (struct credit){ row * MOST_UPDATES_A_FETCH, rows > 2 ? row : UINT64_MAX };
}

/*
 * A trainer may have its DataLoader only for evaluation. It trains on it if most passes follow a
 * fetch, or have no other data and can have been fed by the last fetches.
 */
static bool search_trains_on_probed(const struct fetch_search *search)
{
	const struct trainer_calls *calls = search->calls;
	struct credit credit = { 0 };
	uint64_t fed = 0, next = 0;
	bool updates = false; /* are seen; else each pass may have one */

	for (uint64_t i = 0; i < calls->backwards.count; i++) {
		struct backward backward = calls_backward(calls, i);
		uint64_t end = table_count_until(&search->probed, start_ns, backward.ns);

		updates |= backward.after_update;
		if (next < end)
			credit = search_credit(search, next, end);
		else if (!credit.updates || !credit.passes || search_interval(search, i).count)
			continue;
		next = end;
		credit.updates -= backward.after_update || !updates;
		credit.passes--;
		fed++;
	}
	return fed > calls->backwards.count / 2;
}

/* The start of a clump's last batch: at the longest gap, among about as many signs as usual. */
static uint64_t clump_last_batch(const struct fetch_search *search, struct clump clump,
				 uint64_t usual, int64_t *gap_ns)
{
	uint64_t count = 0, first = clump.first, later = clump.end;

	*gap_ns = 0;
	for (uint64_t i = clump.end; i-- > clump.first && count <= usual + usual / 2;) {
		struct beat sign = beats_get(&search->signs, i);

		if (sign.kind == BEAT_STACK || sign.kind == BEAT_INNER)
			continue;
		if (count > usual / 2 &&
		    beats_get(&search->signs, later).start_ns - sign.end_ns > *gap_ns) {
			*gap_ns = beats_get(&search->signs, later).start_ns - sign.end_ns;
			first = later;
		}
		later = i;
		count++;
	}
	return first;
}

/* Keeps the fetches in order and apart, whatever their signs say. */
static void calls_add_fetch(struct trainer_calls *calls, struct fetch fetch)
{
	if (calls->fetches.count) {
		struct fetch last = calls_fetch(calls, calls->fetches.count - 1);

		fetch.start_ns = max(fetch.start_ns, last.start_ns);
		last.end_ns = min(last.end_ns, fetch.start_ns);
		table_set(&calls->fetches, calls->fetches.count - 1, last);
	}
	fetch.end_ns = max(fetch.end_ns, fetch.start_ns);
	table_add(&calls->fetches, calls->census->spill, fetch);
}

/* Adds the DataLoader's fetches from a place on that began by then, and gives the next place. */
static uint64_t search_add_probed(struct fetch_search *search, uint64_t place, int64_t ns)
{
	for (; place < search->probed.count; place++) {
		struct fetch fetch = table_get(&search->probed, place);

		if (fetch.start_ns > ns)
			break;
		fetch.evaluates = !search->calls->probed;
		calls_add_fetch(search->calls, fetch);
	}
	return place;
}

static void search_add_evaluation(struct fetch_search *search, struct clump clump)
{
	struct fetch fetch = clump_fetch(search, clump);

	fetch.evaluates = true;
	calls_add_fetch(search->calls, fetch);
}

/* Far more signs than usual, with work between them, are of batches with no backward pass. */
static void search_add_own(struct fetch_search *search)
{
	struct trainer_calls *calls = search->calls;
	struct histogram counts = { 0 };
	uint64_t usual, many, probed = 0;

	for (uint64_t i = 1; i < calls->backwards.count; i++) {
		uint64_t count = search_interval(search, i).count;

		histogram_add_weighted(&counts, count, count > 0);
	}
	usual = histogram_quantile(&counts, 0.5);
	many = 2 * histogram_quantile(&counts, 0.8);
	for (uint64_t i = 0; i <= calls->backwards.count; i++) {
		struct clump clump = search_interval(search, i), before = clump;
		bool trains = i < calls->backwards.count;
		int64_t gap_ns = 0;

		probed = search_add_probed(search, probed,
					   trains ? calls_backward(calls, i).ns : TRACE_MAX_NS);
		/* What comes before the first batch is the job's start. */
		if (usual && clump.count > (i ? many : usual))
			before.end = clump_last_batch(search, clump, usual, &gap_ns);
		if (gap_ns > (i ? FORWARD_LEAST_NS : 0))
			clump.first = before.end;
		if (i && gap_ns > FORWARD_LEAST_NS)
			search_add_evaluation(search,
					      search_clump(search, before.first, before.end));
		if (trains && clump.count)
			calls_add_fetch(calls, clump_fetch(search, clump));
	}
}

bool trainer_calls_read(struct trainer_calls *calls)
{
	AUTO(search_free) struct fetch_search search = { calls };

	/* A pass that leaves .grad alone is part of another's step, unless there are no others. */
	calls_read_backwards(calls, FRAMEWORK_GRAD_ONLY);
	if (!calls->backwards.count)
		calls_read_backwards(calls, 0);
	if (calls->backwards.count < LEAST_BACKWARDS)
		return true;
	if (!search_find_signs(&search))
		return false;
	search_read_probed(&search);
	calls->probed = search_trains_on_probed(&search);
	if (calls->probed)
		search_add_probed(&search, 0, TRACE_MAX_NS);
	else
		search_add_own(&search);
	return true;
}

void trainer_calls_free(struct trainer_calls *calls)
{
	table_free(&calls->backwards);
	table_free(&calls->fetches);
}
