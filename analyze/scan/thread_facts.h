/* What the first pass keeps of each thread. */
#pragma once

#include "runs.h"

/* A thread's totals at some time: on a CPU, and waiting for one. */
struct cpu_times {
	int64_t running_ns, waiting_ns;
};

/* The order in which a thread's events of one level come. */
struct disorder {
	int64_t latest_start_ns;
	int64_t most_ns; /* by which one starts before one that came earlier */
};

struct thread_facts {
	uint32_t process, parent, host, pid;
	uint32_t next_sibling; /* in its process, whose first thread heads the list */
	bool python;	       /* by its name */
	bool started;	       /* within the trace */
	bool without_runs;     /* of a process: see census_need_runs */
	bool saving; /* the framework has just saved something, and has yet to write it out */
	bool networks, reads_pipes, writes_pipes;
	int64_t first_ns, last_ns;	 /* its writeback may come later than that */
	int64_t exit_ns;		 /* or 0 */
	uint64_t first_frame, end_frame; /* those between hold its file calls */
	struct disorder calls, requests;
	uint64_t read_bytes;
	struct cpu_times first_cpu, last_cpu;
	struct runs runs; /* of its file calls; see census_need_runs */
	/*
	 * Its events but file calls and block requests. Traffic on Unix sockets is kept only once
	 * it has read a pipe, as all that it shows is how long a message took to handle.
	 */
	TABLE(struct event) signs;
	uint64_t cut_wait; /* the place, plus one, of a wait that may go on after a signal */
};

/* Adds the thread's next. A wait that goes on after a signal takes the place of its first part. */
void signs_add(struct thread_facts *thread, struct spill *spill, struct event sign);

/* A thread's time on a CPU between two times, by its samples from *place on, which it moves. */
int64_t thread_cpu_ns(const struct thread_facts *thread, uint64_t *place, int64_t from_ns,
		      int64_t to_ns);
/*
 * Of the time in which it wanted a core, the share that it waited for one: from its totals before
 * one time to those after another.
 */
double thread_waiting_share(const struct thread_facts *thread, int64_t from_ns, int64_t to_ns);

/* Of its signs from a place on, the first that ends after a time. */
static inline uint64_t thread_place_after(const struct thread_facts *thread, uint64_t place,
					  int64_t ns)
{
	return partition_point(i, place, thread->signs.count,
			       event_end_ns(TABLE_PLACE(&thread->signs, i, false)) <= ns);
}
