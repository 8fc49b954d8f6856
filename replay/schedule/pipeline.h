/*
 * The job's pipeline: which batch each lane may build and from when, when each rank takes it, and
 * when each step ends. It is arithmetic on the lanes' reports, and has no clock or I/O of its own,
 * so a rank is never late.
 */
#pragma once

#include "../host/share.h"
#include "barrier.h"
#include "replay/replay.h"
#include "task.h"

struct pipeline;

/* `tally` is of all hosts' ranks, and `own` of the share's alone. */
int pipeline_open(struct pipeline **pipeline, const struct workload *workload,
		  const struct compute_scale *scale, struct share share, struct tally *tally,
		  struct tally *own, struct error *err);
/* Those that it runs. */
uint32_t pipeline_ranks(const struct pipeline *pipeline);
uint32_t pipeline_lanes(const struct pipeline *pipeline);
/* 1 when another epoch has begun, at time 0; 0 when there is none. */
int pipeline_begin_epoch(struct pipeline *pipeline, struct error *err);
/* Hands out a task whose start is known. Its lane is idle. */
bool pipeline_next_task(struct pipeline *pipeline, struct task *task);
int pipeline_finish_task(struct pipeline *pipeline, uint32_t lane, const struct effort *effort,
			 struct error *err);
/* Hands out this host's part of a barrier, where other hosts run other ranks. */
bool pipeline_next_barrier(struct pipeline *pipeline, struct barrier *barrier);
/* Takes the merge of all hosts' parts. */
int pipeline_finish_barrier(struct pipeline *pipeline, const struct barrier *barrier,
			    struct error *err);
/* When the epoch's last step ends, once that is known; else -1. */
int64_t pipeline_epoch_end_ns(const struct pipeline *pipeline);
/* The steps, over all epochs, whose ends are known. */
uint64_t pipeline_steps_ended(const struct pipeline *pipeline);
/* What this epoch has asked of the loaders of the share's ranks. */
struct load pipeline_load(const struct pipeline *pipeline);
/* Tallies the checkpoint, if any, that was under way when the epoch had run for that long. */
void pipeline_cut_save(struct pipeline *pipeline, int64_t ran_ns);
/* Ends an epoch's tally where it stands. */
void pipeline_end_epoch(struct pipeline *pipeline, const struct load *load);
void pipeline_close(struct pipeline *pipeline);
DEFINE_CLEANUP(pipeline)
