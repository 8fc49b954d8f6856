/* What ranks bring to a barrier. That of several hosts is the merge of each one's. */
#pragma once

#include "tally.h"

struct barrier {
	struct moment met;
	struct moment written; /* when the earlier checkpoints of those that now save had ended */
	int64_t snapshot_ns;   /* from then, until a trainer that saves in the background goes on */
	struct step_outcome outcome; /* its times are sums over the ranks, and it has no span yet */
	bool saves, holds;	     /* a checkpoint follows; and the ranks wait for it */
	bool left;		     /* a host has ended its epoch, so there is no step */
};

/* As a team_merge. */
void barrier_merge(void *sum, const void *part);
/* Adds a rank that was free from `free`, and began to compute at `begun`. */
void barrier_add(struct barrier *barrier, struct moment free, struct moment begun,
		 struct moment compute);
/* Counts the step of so many ranks, which took `span`. */
void barrier_tally(const struct barrier *barrier, uint32_t ranks, struct moment span,
		   struct tally *tally);
