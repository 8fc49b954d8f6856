/* The event loops of one run, each on a thread, around the pipeline that they share. */
#pragma once

#include "loop.h"

struct event_loops;

int event_loops_open(struct event_loops **event_loops, struct pipeline *pipeline,
		     const struct workload *workload, struct target *target,
		     const struct replay_settings *settings, struct error *err);
/*
 * Runs the epoch that the pipeline has begun: to its end, for `most_ns`, or until a stop is
 * requested or an operation fails. Adds the time that it took, by the engines' clock, to *ran_ns.
 */
int event_loops_run_epoch(struct event_loops *event_loops, int64_t most_ns, int64_t *ran_ns,
			  struct error *err);
/* The sum over the loops, but for `cpu_ns`, which is the busiest loop's or the mean core's. */
void event_loops_counts(const struct event_loops *event_loops, struct loop_counts *counts);
uint32_t event_loops_count(const struct event_loops *event_loops);
const char *event_loops_engine_name(const struct event_loops *event_loops);
void event_loops_close(struct event_loops *event_loops);
DEFINE_CLEANUP(event_loops)
