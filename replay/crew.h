/* The event loops of one run, each on a thread, around the pipeline that they share. */
#pragma once

#include "loop.h"

struct crew;

int crew_open(struct crew **crew, struct pipeline *pipeline, const struct workload *workload,
	      struct target *target, const struct replay_settings *settings, struct error *err);
/*
 * Runs the epoch that the pipeline has begun: to its end, for `most_ns`, or until a stop is
 * requested or an operation fails. Adds the time that it took, by the engines' clock, to *ran_ns.
 */
int crew_run_epoch(struct crew *crew, int64_t most_ns, int64_t *ran_ns, struct error *err);
/* The sum over the loops, but for `cpu_ns`, which is the busiest loop's or the mean core's. */
void crew_counts(const struct crew *crew, struct loop_counts *counts);
uint32_t crew_loops(const struct crew *crew);
const char *crew_engine_name(const struct crew *crew);
void crew_close(struct crew *crew);
DEFINE_CLEANUP(crew)
