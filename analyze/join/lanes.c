/*
 * Links background calls into chains, each a file or a record that one reader works through, and
 * deals the chains to as many readers as the job may run.
 */
#include <math.h>

#include "base/heap.h"
#include "base/histogram.h"
#include "readers.h"

/* A file is set aside once it has missed this many turns, and a whole step. */
#define DORMANT_TURNS 16
/* The kernel's usual readahead. */
#define REQUEST_BYTES (128 << 10)

/* Where a file's last chain stands. */
struct file_chain {
	uint64_t last; /* call, plus one; 0 once the file is closed */
	uint64_t end;  /* of its last read */
	uint32_t reader;
	bool shared; /* threads read it here and there, each for itself */
};

struct trails {
	struct map places; /* a file, to its trail plus one */
	VECTOR(struct file_chain) list;
};

static void trails_free(struct trails *trails)
{
	map_free(&trails->places);
	vector_free(&trails->list);
}

/* The most threads that were between their first read and their last; or 0 when memory ran out. */
static uint64_t most_threads(const struct logged_rank *rank)
{
	AUTO(map_free) struct map last = { 0 }, reading = { 0 };
	uint64_t most = 1;

	for (uint64_t i = 0; i < rank->calls.count; i++) {
		struct event call = table_get(&rank->calls, i).event;
		uint64_t *place =
			call_reads(&call) ? map_put(&last, call.thread) : &(uint64_t){ 0 };

		if (!place)
			return 0;
		*place = i;
	}
	for (uint64_t i = 0; i < rank->calls.count; i++) {
		struct event call = table_get(&rank->calls, i).event;

		if (!call_reads(&call))
			continue;
		if (!map_put(&reading, call.thread))
			return 0;
		most = max(most, reading.count);
		if (*map_find(&last, call.thread) == i)
			map_remove(&reading, call.thread);
	}
	return min(most, (uint64_t)LOG_MAX_WORKERS);
}

/* Whether a call carries on with its file's chain. Any thread of a pool may read on in a stream. */
static bool trail_goes_on(struct file_chain *trail, const struct event *call)
{
	bool jumps = call_reads(call) && trail->reader && call->offset != trail->end;

	trail->shared |= jumps && call->thread != trail->reader;
	if (call_reads(call)) {
		trail->end = call->offset + event_moved_bytes(call);
		trail->reader = call->thread;
	}
	return trail->last && !(jumps && trail->shared);
}

/* The usual number of calls from one read of a file to its next, where others come between; or 0.
 */
static uint64_t rank_usual_turn(const struct logged_rank *rank)
{
	AUTO(map_free) struct map last = { 0 }; /* a file, to its last read plus one */
	struct histogram turns = { 0 };

	for (uint64_t i = 0; i < rank->calls.count; i++) {
		struct event call = table_get(&rank->calls, i).event;
		uint64_t *place = call_reads(&call) ? map_put(&last, call.object) : NULL;

		if (call.kind == EVENT_CLOSE)
			map_remove(&last, call.object);
		if (place && *place && *place < i)
			histogram_add(&turns, i + 1 - *place);
		if (place)
			*place = i + 1;
	}
	return turns.weight ? histogram_quantile(&turns, 0.5) : 0;
}

/* tf.data begins on files long before their turn. What it reads of them then is `early`. */
static bool rank_link(struct logged_rank *rank, uint64_t dormant)
{
	AUTO(trails_free) struct trails trails = { 0 };

	for (uint64_t i = 0; i < rank->calls.count; i++) {
		struct reader_call call = table_get(&rank->calls, i);
		uint64_t *place = map_put(&trails.places, call.event.object);
		struct file_chain *trail;

		if (!place || (!*place && !vector_push(&trails.list, (struct file_chain){ 0 })))
			return false;
		*place = *place ?: trails.list.count;
		trail = &trails.list.items[*place - 1];
		call.first = true;
		if (trail_goes_on(trail, &call.event)) {
			struct reader_call last = table_get(&rank->calls, trail->last - 1);

			call.first = last.early =
				i - trail->last >= dormant &&
				log_taken_by(rank, call.event.start_ns) >
					log_taken_by(rank, last.event.start_ns) + 1;
			last.next = call.first ? 0 : i;
			table_set(&rank->calls, trail->last - 1, last);
		}
		table_set(&rank->calls, i, call);
		trail->last = i + 1;
		if (call.event.kind == EVENT_CLOSE)
			*trail = (struct file_chain){ 0 };
	}
	for (uint64_t i = rank->calls.count; i--;) {
		struct reader_call call = table_get(&rank->calls, i);

		if (!call.next)
			continue;
		call.early = table_get(&rank->calls, call.next).early;
		table_set(&rank->calls, i, call);
	}
	return true;
}

struct chain_extent {
	int64_t end_ns; /* its last read's, as a file may be closed only after the next has been
			   opened */
	double bytes;
};

static struct chain_extent chain_extent(const struct logged_rank *rank, uint64_t place)
{
	struct reader_call call = table_get(&rank->calls, place);
	struct chain_extent extent = { event_end_ns(&call.event) };

	for (;; call = table_get(&rank->calls, call.next)) {
		if (call_reads(&call.event))
			extent = (struct chain_extent){ event_end_ns(&call.event),
							extent.bytes + (double)event_moved_bytes(
									       &call.event) };
		if (!call.next)
			return extent;
	}
}

/* How the chains overlapped at capture. */
struct chain_overlap {
	uint32_t most, usual; /* usual: of those that were in their turn */
	uint32_t waiting;     /* calls under way, on average while any was */
	bool early;	      /* some were begun long before it */
	bool streams;	      /* most bytes came by chains that went on from one step to another */
	bool drive_bound;     /* a call was under way for most of the time */
};

static bool rank_overlap(const struct logged_rank *rank, struct chain_overlap *overlap)
{
	AUTO(heap_free) struct heap all = { 0 }, in_turn = { 0 };
	int64_t first_ns = table_get(&rank->calls, 0).event.start_ns, free_ns = first_ns,
		busy_ns = 0;
	struct histogram counts = { 0 };
	double calls_ns = 0, bytes[2] = { 0 };

	for (uint64_t i = 0; i < rank->calls.count; i++) {
		struct reader_call call = table_get(&rank->calls, i);

		calls_ns += (double)call.event.duration_ns;
		busy_ns += max(event_end_ns(&call.event) - max(call.event.start_ns, free_ns), 0);
		free_ns = event_end_ns(&call.event);
		while (heap_first(&in_turn) <= call.event.start_ns)
			heap_pop(&in_turn);
		if (call.first) {
			struct chain_extent chain = chain_extent(rank, i);
			int64_t end_ns = chain.end_ns;

			if (!call.early)
				bytes[log_taken_by(rank, end_ns) >
				      log_taken_by(rank, call.event.start_ns)] += chain.bytes;
			while (heap_first(&all) <= call.event.start_ns)
				heap_pop(&all);
			if (!heap_push(&all, end_ns, 0) ||
			    (!call.early && !heap_push(&in_turn, end_ns, 0)))
				return false;
			overlap->most = max(overlap->most, (uint32_t)min(heap_count(&all),
									 (size_t)LOG_MAX_WORKERS));
		}
		overlap->early |= call.early && call_reads(&call.event);
		histogram_add(&counts, heap_count(&in_turn));
	}
	overlap->usual = max(histogram_quantile(&counts, 0.75), 1U);
	overlap->waiting =
		(uint32_t)fmin(fmax(calls_ns / (double)max(busy_ns, 1), 1), LOG_MAX_WORKERS);
	overlap->streams = bytes[1] > bytes[0];
	overlap->drive_bound = busy_ns > (free_ns - first_ns) / 2;
	return true;
}

/*
 * On a slow drive every reader waits at once. On a fast one they seldom meet: no more at a time
 * than the job has cores, and one at a time under an interpreter's lock. So the threads are the
 * most that there can be, and the chains that were seen at once the fewest.
 */
static void readers_bound(struct readers *readers, uint32_t threads,
			  const struct chain_overlap *overlap)
{
	uint32_t *counts = readers->rank->readers, seen = max(min(overlap->most, threads), 1U);

	counts[BOUND_LEAST] = readers->own && seen > 1 ? threads : seen;
	counts[BOUND_GREATEST] = overlap->drive_bound ? counts[BOUND_LEAST] : threads;
	counts[BOUND_USED] =
		counts[seen > 1 && seen >= readers->cores ? BOUND_GREATEST : BOUND_LEAST];
	/* Where the drive set the pace, a library's readers may have waited for each other's turn.
	 */
	if (overlap->drive_bound && !readers->own)
		counts[BOUND_LEAST] = min(counts[BOUND_LEAST], overlap->waiting);
	log_assume(readers->log,
		   (struct assumption){ "readers",
					{ counts[0], counts[1], counts[2] },
					"capture the job with a cold page cache, on a drive that "
					"is slow enough to keep all its readers waiting" });
}

/* The readers of one form, as chains are dealt to them. */
struct dealer {
	struct heap busy;		/* by when their last chains ended at capture */
	struct heap free;		/* by load */
	int64_t load;			/* the greatest at which a reader took a chain */
	int64_t loads[LOG_MAX_WORKERS]; /* the requests that each would make of a drive */
};

static void dealer_free(struct dealer *dealer)
{
	heap_free(&dealer->busy);
	heap_free(&dealer->free);
}

/* Deals the chain that begins with a call. */
static bool dealer_deal(struct dealer *dealer, struct logged_rank *rank, enum bound form,
			uint64_t place)
{
	struct reader_call call = table_get(&rank->calls, place);
	uint64_t reader;

	while (!heap_count(&dealer->free) || heap_first(&dealer->busy) <= call.event.start_ns) {
		reader = heap_pop(&dealer->busy).value;
		if (!heap_push(&dealer->free, dealer->loads[reader], reader))
			return false;
	}
	reader = heap_pop(&dealer->free).value;
	dealer->loads[reader] = dealer->load = max(dealer->load, dealer->loads[reader]);
	for (;; place = call.next, call = table_get(&rank->calls, place)) {
		if (call_reads(&call.event))
			dealer->loads[reader] +=
				1 + (int64_t)(event_moved_bytes(&call.event) / REQUEST_BYTES);
		call.reader[form] = reader;
		table_set(&rank->calls, place, call);
		if (!call.next)
			return heap_push(&dealer->busy, event_end_ns(&call.event), reader);
	}
}

/*
 * On a slow drive a pool's next task goes to whichever thread has got through its share. So of the
 * readers from `first` up to `end`, a chain goes to the free one that has read least.
 */
static bool rank_deal(struct logged_rank *rank, enum bound form, uint32_t first, uint32_t end,
		      bool early, bool in_turn)
{
	AUTO(dealer_free) struct dealer dealer = { 0 };
	bool ok = true;

	for (uint32_t i = first; i < end && ok; i++)
		ok = heap_push(&dealer.free, 0, i);
	for (uint64_t i = 0; i < rank->calls.count && ok; i++) {
		struct reader_call call = table_get(&rank->calls, i);

		if (call.first && (call.early ? early : in_turn))
			ok = dealer_deal(&dealer, rank, form, i);
	}
	return ok;
}

bool readers_count(struct readers *readers)
{
	struct logged_rank *rank = readers->rank;
	uint64_t threads = most_threads(rank);
	struct chain_overlap overlap = { 0 };

	if (!threads ||
	    !rank_link(rank, DORMANT_TURNS * min(rank_usual_turn(rank) ?: threads, threads)) ||
	    !rank_overlap(rank, &overlap))
		return false;
	readers_bound(readers, threads, &overlap);
	/* A stream stays open however fast the drive is, so the number in their turn is seen. */
	readers->in_turn =
		overlap.early && overlap.streams && !readers->own ? overlap.usual : LOG_MAX_WORKERS;
	if (rank->shape.loader == LOADER_SHARED)
		rank->workers = min(readers->in_turn, rank->readers[BOUND_USED]);
	return true;
}

bool readers_deal(struct readers *readers)
{
	struct logged_rank *rank = readers->rank;
	bool ok = true;

	for (int form = 0; form < BOUNDS && ok; form++) {
		uint32_t count = rank->readers[form];

		if (readers->in_turn < count)
			ok = rank_deal(rank, form, 0, readers->in_turn, false, true) &&
			     rank_deal(rank, form, readers->in_turn, count, true, false);
		else
			ok = rank_deal(rank, form, 0, count, true, true);
	}
	return ok;
}
