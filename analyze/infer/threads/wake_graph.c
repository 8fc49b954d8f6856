/* Tells from who woke whom which threads load for a trainer and which compute for it. */
#include "wake_graph.h"

#include "../../scan/signs.h"

#include "base/arith.h"

/* A shorter wait is for a lock. */
#define LEAST_WAIT_NS (200 * NS_PER_US)
/* The trainer contends for the interpreter once it has waited on shared futexes this often. */
#define CONTENDED_WAITS 64

enum futex_use {
	BY_TRAINER = 1,
	BY_OTHERS = 2,
	FOR_IDLING = 4, /* the trainer woke a thread of its pool from it */
};

static uint64_t graph_futex(const struct wake_graph *graph, const struct event *wait)
{
	const uint64_t *use = map_find(&graph->futexes, wait->offset);

	return use ? *use : 0;
}

static bool is_futex_wait(const struct event *sign)
{
	return sign->kind == EVENT_WAIT && sign->flags == WAIT_FUTEX;
}

/* A futex that both the trainer and others wait on is a lock, such as the interpreter's. */
static bool graph_is_signal(const struct wake_graph *graph, const struct event *sign)
{
	const uint64_t both = BY_TRAINER | BY_OTHERS;

	return is_futex_wait(sign) && sign->object && sign->object < graph->census->threads.count &&
	       census_process(graph->census, sign->object) == graph->trainer &&
	       (graph_futex(graph, sign) & both) != both;
}

static int64_t woken_ns(const struct event *wait)
{
	return wait->start_ns + (int64_t)wait->length;
}

typedef bool sign_visitor(struct wake_graph *graph, const struct event *sign);

static bool graph_visit(struct wake_graph *graph, sign_visitor *visit)
{
	FOR_EACH_MEMBER(id, graph)
	{
		const struct thread_facts *thread = &graph->census->threads.items[id];

		for (uint64_t i = 0; i < thread->signs.count; i++) {
			struct event sign = table_get(&thread->signs, i);

			if (sign.kind == EVENT_WAIT && !visit(graph, &sign))
				return false;
		}
	}
	return true;
}

static bool graph_note_use(struct wake_graph *graph, const struct event *wait, enum futex_use how)
{
	uint64_t *use = map_put(&graph->futexes, wait->offset);

	if (use)
		*use |= how;
	return use;
}

static bool note_waiter(struct wake_graph *graph, const struct event *sign)
{
	uint64_t *waits;

	if (!is_futex_wait(sign))
		return true;
	if (sign->thread != graph->trainer)
		return graph_note_use(graph, sign, BY_OTHERS);
	waits = map_put(&graph->brevity, sign->offset);
	if (waits)
		*waits += 1 + ((uint64_t)(sign->duration_ns < LEAST_WAIT_NS) << 32);
	return waits && graph_note_use(graph, sign, BY_TRAINER);
}

/* Only the trainer waits on the futex on which it yields the interpreter's lock, mostly briefly. */
static void graph_find_brief_futexes(struct wake_graph *graph)
{
	uint64_t contended = 0;
	struct map_slot slot;

	for (size_t at = 0; map_next(&graph->brevity, &at, &slot);)
		contended +=
			*map_find(&graph->futexes, slot.key) & BY_OTHERS ? (uint32_t)slot.value : 0;
	for (size_t at = 0; contended >= CONTENDED_WAITS && map_next(&graph->brevity, &at, &slot);)
		if (slot.value >> 32 > (uint32_t)slot.value / 2)
			*map_find(&graph->futexes, slot.key) |= BY_OTHERS;
}

static uint32_t graph_group(struct wake_graph *graph, uint32_t id)
{
	uint32_t root = id;

	while (graph->members[root].group)
		root = graph->members[root].group;
	if (root != id)
		graph->members[id].group = root;
	return root;
}

static bool note_tie(struct wake_graph *graph, const struct event *sign)
{
	uint32_t woken, waker;

	if (!graph_is_signal(graph, sign) || sign->thread == graph->trainer ||
	    sign->object == graph->trainer || graph->members[sign->thread].serves ||
	    graph->members[sign->object].serves)
		return true;
	woken = graph_group(graph, sign->thread);
	waker = graph_group(graph, sign->object);
	if (woken != waker)
		graph->members[woken].group = waker;
	return true;
}

/* Sets `feeds` on the threads that wakes tie to a reader, but through the trainer or its pool. */
static void graph_tie(struct wake_graph *graph)
{
	struct graph_node *members = graph->members;

	FOR_EACH_MEMBER(id, graph)
	{
		members[id].group = NO_ID;
		members[id].feeds = false;
	}
	graph_visit(graph, note_tie);
	FOR_EACH_MEMBER(id, graph)
	members[graph_group(graph, id)].feeds |=
		members[id].reads || (graph->pool_reads && members[id].tasks > graph->pool_calls);
	FOR_EACH_MEMBER(id, graph)
	members[id].feeds = members[graph_group(graph, id)].feeds;
}

/* Always true, as a visitor's result: the spill reports its own failures. */
static bool graph_add(struct wake_graph *graph, struct beat beat)
{
	table_add(&graph->beats.list, graph->census->spill, beat);
	return true;
}

static bool note_wake(struct wake_graph *graph, const struct event *sign)
{
	return !graph_is_signal(graph, sign) || sign->object != graph->trainer ||
	       graph_add(graph, (struct beat){ woken_ns(sign), woken_ns(sign), 0, BEAT_TAKE });
}

/* Counts the waits that followed a wake closely. Gives the share of time outside all waits. */
static double graph_count_calls(struct wake_graph *graph, int64_t from_ns, int64_t to_ns)
{
	const struct thread_facts *trainer = &graph->census->threads.items[graph->trainer];
	uint64_t waits = 0, rested = 0;
	int64_t free_ns = 0;
	size_t wake = 0;

	for (uint64_t i = 0; i < trainer->signs.count; i++) {
		struct event sign = table_get(&trainer->signs, i);
		int64_t wake_ns;

		if (sign.kind == EVENT_WAIT && sign.flags == WAIT_POLL)
			graph->polled_ns += max(
				min(event_end_ns(&sign), to_ns) - max(sign.start_ns, from_ns), 0);
		if (!graph_is_signal(graph, &sign) || sign.duration_ns < LEAST_WAIT_NS ||
		    sign.start_ns < from_ns)
			continue;
		while (wake < graph->beats.list.count &&
		       beats_get(&graph->beats, wake).end_ns <= sign.start_ns)
			wake++;
		wake_ns = wake ? beats_get(&graph->beats, wake - 1).end_ns : 0;
		if (wake_ns > free_ns && sign.start_ns - wake_ns < min(sign.duration_ns, NS_PER_MS))
			graph->members[sign.object].called++;
		else if (wake_ns <= free_ns || sign.start_ns - wake_ns > sign.duration_ns / 2)
			graph->members[sign.object].uncalled++;
		graph->members[sign.object].ended++;
		waits++;
		rested += sign.start_ns - free_ns > 5 * NS_PER_MS;
		free_ns = event_end_ns(&sign);
	}
	return waits ? (double)rested / (double)waits : 1;
}

static void graph_find_roles(struct wake_graph *graph)
{
	const struct calls *calls = graph->calls;
	struct graph_node *members = graph->members;
	double works = graph_count_calls(graph, table_get(&calls->list, 0).start_ns,
					 table_get(&calls->list, calls->list.count - 1).start_ns);

	for (uint64_t i = 0; i < calls->list.count; i++) {
		struct event call = table_get(&calls->list, i);

		members[call.thread].reads |= call_reads(&call);
	}
	graph_tie(graph);
	FOR_EACH_MEMBER(id, graph)
	{
		struct graph_node *member = &members[id];

		member->loads = member->feeds;
		/* A trainer that works between its calls to the readers is only fetching. */
		member->serves = member->called >= 3 && member->called > member->uncalled &&
				 !(member->reads && works > 0.25);
		graph->pool_calls += member->serves ? member->ended : 0;
		graph->pool_loads |= member->serves && member->loads;
		graph->pool_reads |= member->serves && member->reads;
	}
}

static bool note_idling(struct wake_graph *graph, const struct event *sign)
{
	return !graph->members[sign->thread].serves || !graph_is_signal(graph, sign) ||
	       sign->object != graph->trainer || graph_note_use(graph, sign, FOR_IDLING);
}

static bool note_scheduler(struct wake_graph *graph, const struct event *sign)
{
	if (graph_is_signal(graph, sign) && (graph_futex(graph, sign) & FOR_IDLING) &&
	    sign->object != graph->trainer && !graph->members[sign->object].serves) {
		graph->members[sign->object].tasks++;
		graph->has_scheduler |= !graph->members[sign->object].reads;
	}
	return true;
}

/* TensorFlow's pool leaves the wait for a batch to a thread that hands it back, once a call. */
static bool graph_fetches(const struct wake_graph *graph, const struct graph_node *member)
{
	if (!graph->has_scheduler)
		return member->serves;
	return member->tasks && member->tasks <= 3 * graph->pool_calls;
}

static bool note_beat(struct wake_graph *graph, const struct event *sign)
{
	struct beat beat = { sign->start_ns, event_end_ns(sign), 0, BEAT_SLEEP };
	const struct graph_node *waiter = &graph->members[sign->thread], *waker;

	if (sign->duration_ns < LEAST_WAIT_NS)
		return true;
	if (sign->flags == WAIT_SLEEP && sign->thread == graph->trainer)
		return graph_add(graph, beat);
	if (!graph_is_signal(graph, sign))
		return true;
	waker = &graph->members[sign->object];
	if (sign->thread == graph->trainer) {
		beat.kind = waker->serves ? BEAT_CALL : BEAT_STALL;
		return !(waker->loads || waker->serves) || graph_add(graph, beat);
	}
	if (sign->object == graph->trainer)
		return !waiter->loads || waiter->serves || (int64_t)sign->length < LEAST_WAIT_NS ||
		       graph_add(graph, (struct beat){ woken_ns(sign), woken_ns(sign),
						       sign->start_ns, BEAT_TAKE });
	beat.kind = BEAT_INNER;
	return !graph_fetches(graph, waiter) || waker->serves || !waker->feeds ||
	       (graph_futex(graph, sign) & FOR_IDLING) || graph_add(graph, beat);
}

bool wake_graph_build(struct wake_graph *graph)
{
	graph->members = calloc(graph->census->threads.count, sizeof(*graph->members));
	if (!graph->members || !graph_visit(graph, note_waiter))
		return false;
	graph_find_brief_futexes(graph);
	if (!graph_visit(graph, note_wake) || !beats_sort(&graph->beats))
		return false;
	graph_find_roles(graph);
	table_free(&graph->beats.list);
	if (!graph_visit(graph, note_idling) || !graph_visit(graph, note_scheduler))
		return false;
	graph_tie(graph);
	return graph_visit(graph, note_beat) && beats_sort(&graph->beats);
}

static bool graph_is_work(const struct wake_graph *graph, const struct event *wait)
{
	const struct graph_node *waker;

	if (!is_futex_wait(wait))
		return true;
	if (!graph_is_signal(graph, wait))
		return !(graph_futex(graph, wait) & BY_OTHERS);
	waker = &graph->members[wait->object];
	return waker->serves ? !waker->reads || graph->has_scheduler : !waker->loads;
}

int64_t wake_graph_work_ns(const struct wake_graph *graph, int64_t from_ns, int64_t to_ns)
{
	const struct thread_facts *trainer = &graph->census->threads.items[graph->trainer];
	uint64_t place = 0;
	int64_t work_ns = thread_cpu_ns(trainer, &place, from_ns, to_ns);

	if (!work_ns)
		return -1;
	for (uint64_t i = 0; i < trainer->signs.count; i++) {
		struct event sign = table_get(&trainer->signs, i);

		if (sign.kind == EVENT_WAIT && sign.start_ns >= from_ns &&
		    event_end_ns(&sign) <= to_ns && graph_is_work(graph, &sign))
			work_ns += sign.duration_ns;
	}
	return work_ns;
}

void wake_graph_free(struct wake_graph *graph)
{
	free(graph->members);
	map_free(&graph->futexes);
	map_free(&graph->brevity);
	table_free(&graph->beats.list);
}
