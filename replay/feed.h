/* A rank's loader in a replay: its queue of batches, and the workers that build them. */
#pragma once

#include "pipeline.h"

struct batch {
	struct step step;
	struct moment released, built;
	struct moment busy; /* the workers' time on it */
	uint32_t builders;  /* workers that have yet to finish it */
};

struct worker {
	uint64_t next;	     /* the batch that it builds, or the first that it may */
	uint32_t parts_left; /* 0 when idle */
	bool employed;	     /* in this epoch */
	struct moment started, free;
};

struct feed {
	const struct workload *workload;
	struct workload_rank shape;
	uint32_t rank;
	uint32_t first_lane, lanes_per_worker;
	uint64_t first, released; /* of the epoch; the batches below `released` may be built */
	struct batch *batches;	  /* a ring */
	struct worker *workers;
	struct moment busy; /* the workers' time on `busy_batches` of this epoch */
	uint64_t busy_batches;
	uint32_t employed;	     /* workers that had a batch in this epoch */
	uint64_t busy_from, busy_to; /* the batches that count towards it */
};

/* Takes the lanes from *lanes on, and moves that past them. False when memory ran out. */
bool feed_init(struct feed *feed, const struct workload *workload, uint32_t rank, uint64_t *lanes);
/* How many lanes feed_init takes. */
uint64_t feed_lanes(const struct workload *workload, uint32_t rank);
void feed_begin_epoch(struct feed *feed, uint64_t first, uint64_t end);
/* Lets the workers start on one more batch, from the given moment. */
int feed_release(struct feed *feed, struct moment when, struct task_list *out, struct error *err);
void feed_finish_part(struct feed *feed, uint32_t lane, struct moment span, struct task_list *out);
/* Counts a batch towards the period once its step is over, and any blocking checkpoint is known. */
void feed_count(struct feed *feed, uint64_t index, struct moment busy, bool checkpoint);
/* NULL until the batch is built. It lasts until the next release. */
const struct batch *feed_built(const struct feed *feed, uint64_t index);
/* The time from one batch to the next if the workers that had batches never rested. */
struct moment feed_period(const struct feed *feed);
void feed_free(struct feed *feed);
