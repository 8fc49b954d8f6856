/* A trainer's wake graph: the threads of its process, and what passed between them and it. */
#pragma once

#include "../../scan/beats.h"
#include "../../steps/source.h"
#include "base/clock.h"

/* The shortest step that can be told from a thread's other waits. */
#define LEAST_STEP_NS NS_PER_MS

struct graph_node {
	bool reads;
	bool loads;	/* wakes tie it to a reader, other than through the trainer */
	bool serves;	/* it is of a pool that the trainer calls */
	bool feeds;	/* it loads, and is tied to a reader other than through that pool */
	uint64_t tasks; /* that it gave the pool, if it is not the trainer */
	uint32_t group; /* a thread that it is tied to */
	/* The trainer's waits that it ended; those straight after a wake, and those clearly not. */
	uint64_t ended, called, uncalled;
};

struct wake_graph {
	const struct census *census;
	struct calls *calls; /* of its readers */
	uint32_t trainer;
	const struct loaders *loaders; /* of worker processes, which can only evaluate */
	struct graph_node *members;    /* by thread */
	struct map futexes;	       /* to enum futex_use */
	struct map brevity; /* to the trainer's waits on each: all, and above them the short ones */
	struct beats beats; /* in the order of their ends */
	int64_t polled_ns;  /* by the trainer, while the readers read */
	uint64_t pool_calls; /* by the trainer, to the pool */
	bool own_readers;    /* the program's threads, and no library's */
	bool pool_loads, pool_reads, has_scheduler;
};

/* False when memory ran out. */
bool wake_graph_build(struct wake_graph *graph);
/*
 * The trainer's time on a CPU or waiting for other things than locks and readers, between two
 * times; or -1 where the trace has no CPU times.
 */
int64_t wake_graph_work_ns(const struct wake_graph *graph, int64_t from_ns, int64_t to_ns);
void wake_graph_free(struct wake_graph *graph);

#define FOR_EACH_MEMBER(id, graph)                                                                 \
	for (uint32_t id = (graph)->trainer; (id);                                                 \
	     (id) = (graph)->census->threads.items[id].next_sibling)
