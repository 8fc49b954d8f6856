/*
 * Records the batches of a thread that hands its reads to a pool. Those that it hands over together
 * are a round, and it waits for one round before the next. Within a round, one thread may get
 * through most tasks before the others wake; on a slow drive they all take their share.
 */
#include "../scan/locks.h"
#include "../scan/signs.h"
#include "base/heap.h"
#include "parts.h"

/* A file, or a record of one that stays open. */
struct pool_task {
	int64_t start_ns, end_ns;
	size_t first, last; /* calls */
	uint32_t thread, open;
	bool done;
};

struct linked_call {
	struct event event;
	size_t next; /* of its task, or 0 */
};

struct loader_pool {
	struct recording *recording;
	const struct thread_facts *threads;
	const struct process_spans *process;
	struct map locks;
	struct strand *lanes; /* and one more, which counts the batch */
	size_t width;
	bool one_round; /* for each batch */
	uint64_t next_call;

	/* Of the batch at hand. */
	struct span span;
	VECTOR(struct linked_call) calls;
	VECTOR(struct pool_task) tasks;
	int64_t clock_ns; /* how far its rounds account for the captured time */
};

static void pool_free(struct loader_pool *pool)
{
	map_free(&pool->locks);
	vector_free(&pool->calls);
	vector_free(&pool->tasks);
}

/* The most of its threads that read for one batch and were alive at once; 0 when memory ran out. */
static size_t pool_width(const struct loader_pool *pool)
{
	const struct process_spans *process = pool->process;
	AUTO(map_free) struct map batches = { 0 }; /* a thread, to its last batch plus one */
	AUTO(heap_free) struct heap ends = { 0 };
	int64_t batch = -1;
	size_t most = 1;

	for (uint64_t i = 0; i < process->pool.list.count; i++) {
		struct event call = table_get(&process->pool.list, i);
		int64_t place = call_reads(&call) && call.thread != process->owner
					? log_find_span(pool->recording->log,
							pool->threads[process->owner].process,
							call.start_ns, batch)
					: -1;
		uint64_t *last = place < 0 ? NULL : map_put(&batches, call.thread);

		if (place < 0 || (last && *last == (uint64_t)place + 1))
			continue;
		while (heap_count(&ends) &&
		       (place != batch || heap_first(&ends) < pool->threads[call.thread].first_ns))
			heap_pop(&ends);
		if (!last || !heap_push(&ends, pool->threads[call.thread].last_ns, 0))
			return 0;
		batch = place;
		*last = place + 1;
		most = max(most, heap_count(&ends));
	}
	return min(most, (size_t)LOG_MAX_WORKERS);
}

static bool pool_add_call(struct loader_pool *pool, struct map *current, const struct event *event)
{
	uint64_t *place = map_put(current, event->thread);
	size_t index = pool->calls.count;
	struct pool_task *task;

	if (!place || !vector_push(&pool->calls, (struct linked_call){ *event }))
		return false;
	if (*place && !pool->tasks.items[*place - 1].done) {
		pool->calls.items[pool->tasks.items[*place - 1].last].next = index;
	} else {
		if (!vector_push(&pool->tasks, (struct pool_task){ event->start_ns, .first = index,
								   .thread = event->thread }))
			return false;
		*place = pool->tasks.count;
	}
	task = &pool->tasks.items[*place - 1];
	task->last = index;
	task->end_ns = event_end_ns(event);
	task->open += event->kind == EVENT_OPEN;
	task->open -= event->kind == EVENT_CLOSE && task->open;
	task->done = !task->open && (event->kind == EVENT_CLOSE || event_reads_file(event));
	return true;
}

static int compare_tasks(const void *a, const void *b)
{
	const struct pool_task *left = a, *right = b;

	return ORDER(left->start_ns, right->start_ns) ?: ORDER(left->first, right->first);
}

static bool pool_gather(struct loader_pool *pool)
{
	const struct calls *calls = &pool->process->pool;
	AUTO(map_free) struct map current = { 0 }; /* a thread, to its task plus one */

	pool->calls.count = pool->tasks.count = 0;
	for (; pool->next_call < calls->list.count; pool->next_call++) {
		struct event call = table_get(&calls->list, pool->next_call);

		if (call.start_ns >= pool->span.end_ns)
			break;
		if (call.start_ns >= pool->span.start_ns &&
		    call_is_for_batch(&call, pool->recording->census) &&
		    !pool_add_call(pool, &current, &call))
			return false;
	}
	vector_sort(&pool->tasks, compare_tasks);
	return true;
}

/* When a thread was last woken from a wait between two times, or else INT64_MIN. */
static int64_t pool_woken_ns(const struct loader_pool *pool, uint32_t thread, int64_t from_ns,
			     int64_t to_ns, bool idle)
{
	struct sign_walk walk = { &pool->threads[thread] };
	int64_t woken_ns = INT64_MIN;
	struct event sign;

	sign_walk_seek(&walk, from_ns - 1);
	while (sign_walk_next(&walk, 0, to_ns, &sign))
		if (idle ? sign.kind == EVENT_START || sign_holds_back(&sign, &pool->locks)
			 : sign.kind == EVENT_WAIT)
			woken_ns = event_end_ns(&sign);
	return woken_ns;
}

/*
 * A task is of a new round if all before it had ended, the owner then went on, and only after that
 * was the task's thread woken. One that a thread finds waiting was handed over with the others.
 */
static bool pool_begins_round(const struct loader_pool *pool, const struct pool_task *task,
			      int64_t ended_ns)
{
	uint32_t owner = pool->process->owner;
	int64_t woken_ns;

	if (task->start_ns < ended_ns)
		return false;
	if (task->thread == owner || task[-1].thread == owner)
		return true;
	woken_ns = pool_woken_ns(pool, task->thread, ended_ns, task->start_ns, true);
	return woken_ns != INT64_MIN &&
	       pool_woken_ns(pool, owner, ended_ns, woken_ns, false) != INT64_MIN;
}

/* Adds a task to a lane after so much think time, and gives the work that its thread did next. */
static int64_t pool_add_task(struct loader_pool *pool, struct strand *lane,
			     const struct pool_task *task, int64_t think_ns, int64_t until_ns)
{
	struct sign_walk walk = { &pool->threads[task->thread] };
	int64_t free_ns = task->start_ns - think_ns;

	for (size_t at = task->first;; at = pool->calls.items[at].next) {
		const struct event *event = &pool->calls.items[at].event;

		if (!strand_add_op_after(pool->recording, lane, event,
					 max(event->start_ns - free_ns, 0)) ||
		    !strand_count_call(pool->recording, &pool->lanes[pool->width], event))
			return -1;
		free_ns = event_end_ns(event);
		if (at == task->last)
			break;
	}
	for (const struct pool_task *next = task + 1;
	     next < pool->tasks.items + pool->tasks.count && next->start_ns < until_ns; next++)
		until_ns = next->thread == task->thread ? next->start_ns : until_ns;
	sign_walk_seek(&walk, task->end_ns);
	return thread_busy_ns(walk.thread, &walk.place, task->end_ns, until_ns, true, &pool->locks);
}

/* What a round's longest lane leaves of the captured time is the owner's, before the next. */
static bool pool_add_round(struct loader_pool *pool, size_t first, size_t end)
{
	const struct pool_task *tasks = pool->tasks.items;
	size_t lanes = max(min(pool->width, end - first), 1UL);
	int64_t start_ns = end > first ? tasks[first].start_ns : pool->clock_ns;
	int64_t until_ns = end < pool->tasks.count ? tasks[end].start_ns : pool->span.end_ns;
	int64_t longest_ns = 0, io_ns = 0;

	for (size_t lane = 0; lane < lanes; lane++) {
		struct strand *strand = &pool->lanes[lane];
		int64_t think_ns = max(start_ns - pool->clock_ns, 0), lane_ns = -think_ns;

		strand_begin_part(pool->recording, strand, pool->span);
		for (size_t at = first + lane; at < end; at += lanes) {
			lane_ns += think_ns + tasks[at].end_ns - tasks[at].start_ns;
			think_ns = pool_add_task(pool, strand, &tasks[at], think_ns, until_ns);
			if (think_ns < 0)
				return false;
		}
		longest_ns = max(longest_ns, lane_ns);
		io_ns = max(io_ns, strand->io_ns);
	}
	pool->clock_ns = max(pool->clock_ns, start_ns) + longest_ns;
	pool->lanes[pool->width].io_ns += io_ns;
	for (size_t lane = 0; lane < lanes; lane++) {
		if (end == pool->tasks.count)
			pool->lanes[lane].part.tail_ns = max(until_ns - pool->clock_ns, 0);
		strand_end_part(pool->recording, &pool->lanes[lane], lane);
	}
	return true;
}

static bool pool_add_batch(struct loader_pool *pool)
{
	int64_t ended_ns = 0;
	size_t first = 0;

	if (!pool_gather(pool))
		return false;
	strand_begin_part(pool->recording, &pool->lanes[pool->width], pool->span);
	pool->clock_ns = pool->span.start_ns - pool->span.lead_in_ns;
	for (size_t i = 0; i < pool->tasks.count; i++) {
		if (i && !pool->one_round &&
		    pool_begins_round(pool, &pool->tasks.items[i], ended_ns)) {
			if (!pool_add_round(pool, first, i))
				return false;
			first = i;
		}
		ended_ns = max(ended_ns, pool->tasks.items[i].end_ns);
	}
	if (!pool_add_round(pool, first, pool->tasks.count))
		return false;
	strand_count_batch(pool->recording, &pool->lanes[pool->width]);
	return true;
}

/*
 * A task may also begin after a pause by chance, while the owner is still handing them over. That
 * cuts a few batches, and the loader's own rounds cut most.
 */
static bool pool_vote_on_rounds(struct loader_pool *pool)
{
	int64_t votes = 0;

	for (uint64_t i = 0; i < pool->process->spans.count; i++) {
		int64_t ended_ns = 0;
		bool cut = false;

		pool->span = table_get(&pool->process->spans, i);
		if (!pool_gather(pool))
			return false;
		for (size_t at = 0; at < pool->tasks.count && !cut; at++) {
			cut = at && pool_begins_round(pool, &pool->tasks.items[at], ended_ns);
			ended_ns = max(ended_ns, pool->tasks.items[at].end_ns);
		}
		if (pool->tasks.count > 1)
			votes += cut ? -1 : 1;
	}
	pool->one_round = votes > 0;
	pool->next_call = 0;
	return true;
}

static bool process_record(struct recording *recording, const struct process_spans *process)
{
	AUTO(pool_free)
	struct loader_pool pool = { recording, recording->census->threads.items, process };
	size_t first = recording->strands.count;

	pool.width = pool_width(&pool);
	if (!pool.width || !lock_gather(&pool.locks, &pool.threads[process->owner]) ||
	    !pool_vote_on_rounds(&pool) ||
	    !vector_cover(&recording->strands, first + pool.width + 1))
		return false;
	pool.lanes = &recording->strands.items[first];
	for (uint64_t i = 0; i < process->spans.count; i++) {
		pool.span = table_get(&process->spans, i);
		if (pool.span.step != NO_STEP && !pool.span.amid_compute && !pool_add_batch(&pool))
			return false;
	}
	return true;
}

bool rounds_record(struct recording *recording)
{
	for (size_t id = 0; id < recording->log->processes.count; id++) {
		const struct process_spans *process = &recording->log->processes.items[id];

		if (process->pool.list.count && !process_record(recording, process))
			return false;
	}
	return true;
}
