/* Turns the steps of a replay into utilization and stalls. docs/results.md defines them. */
#pragma once

#include <stdbool.h>

#include "balance.h"
#include "history.h"

/* One step of all ranks. The times are means over the ranks. */
struct step_outcome {
	struct moment span; /* from when the accelerators were last free, to the barrier */
	double compute_ns[TIMELINES];
	double starved_ns[TIMELINES]; /* without a batch */
	uint64_t bytes, samples;
	bool samples_known;
	bool beside_save; /* a checkpoint was being written in the background */
	bool spared_save; /* one would have been, but was finished between the epochs */
	bool restores;	  /* the checkpoint after it is read */
};

/* Sums over some steps. */
struct stretch {
	uint64_t steps;
	double span_ns[TIMELINES], compute_ns[TIMELINES], starved_ns[TIMELINES];
	double bytes, samples;
};

/* Zeroed is empty. */
struct tally {
	/* The epoch under way. Its steady window is the steps above `from`, up to `to`. */
	uint64_t step, steady_from, steady_to;
	struct stretch epoch, steady;

	uint64_t epochs;	     /* of at least two steps */
	struct stretch all, counted; /* counted: all but each epoch's first step */
	double epoch_pct_sum[TIMELINES], last_epoch_pct[TIMELINES];
	uint64_t last_epoch_steps;	     /* counted */
	double sustained_span_ns[TIMELINES]; /* what the counted steps would take in a steady state
					      */
	double steady_span_ns;		     /* of the steady windows, in real time */
	bool samples_unknown;
	bool of_one_host;  /* among several */
	bool unsteady;	   /* an epoch was too short to have a steady window */
	int64_t behind_ns; /* the greatest of any task */
	double work_ns, core_wait_ns, captured_core_wait_ns; /* of all lanes */
	double think_ns, network_ns;			     /* the second is part of the first */
	uint64_t checkpoints;
	double checkpoint_ns; /* for which they held the ranks */
	uint64_t restores;    /* those of them that were read, and their time */
	double restore_ns;
	bool restoring;
	struct stretch beside_saves;	   /* those of the counted steps */
	struct stretch first_beside_saves; /* and of the epochs' first steps */
	double spared_span_ns;
	uint64_t blocking;		 /* and those that held the ranks until they were over */
	double blocking_ns, snapshot_ns; /* snapshot: of the others */
	uint64_t background_writes;	 /* of one host each */
	double background_ns;
	/* Of a checkpoint that the run's end cut off: holding the ranks, and being written. */
	double cut_held_ns, cut_writing_ns;
	double cut_starved_ns; /* of the first, what a step waited for its reads beside it */
	uint32_t wave;
	struct balance balance;
	struct history history;
};

struct stalls {
	double storage_s, loader_s, barrier_s, replayer_s;
};

/* `lead` is the batches prefetched, which arrive in waves of `wave`. */
void tally_begin_epoch(struct tally *tally, uint64_t steps, uint32_t lead, uint32_t wave);
void tally_step(struct tally *tally, const struct step_outcome *outcome);
/* It held the ranks for `ns`. One in the background does so for its snapshot, and the last one. */
void tally_checkpoint(struct tally *tally, int64_t ns, bool background, int64_t snapshot_ns);
void tally_end_epoch(struct tally *tally, const struct load *load, double unreplayed_share);

/* Each is NAN without an epoch of two steps. */
double tally_mlperf_pct(const struct tally *tally, enum timeline timeline);
double tally_sustained_pct(const struct tally *tally, enum timeline timeline);
double tally_pct(const struct tally *tally, enum metric metric);
/* Had the timed steps borne their share of the I/O. */
double tally_borne_pct(const struct tally *tally, enum metric metric);
/* Whether the timed steps were spared so much I/O that it moves the figure by over BALANCE_POINTS.
 */
bool tally_was_spared(const struct tally *tally, enum metric metric);
/* If so, had they borne it; else as tally_greatest_pct. */
double tally_fair_pct(const struct tally *tally, enum metric metric);
/* As tally_pct; but nothing is sustained beyond the rate that the target reached. */
double tally_greatest_pct(const struct tally *tally, enum metric metric);
/* By how much checkpoints in the background delayed the steps beside them, by taking the drive. */
double tally_crowded_ns(const struct tally *tally);
/* By how much more they may have, had they gone on into the next epoch. */
double tally_spared_ns(const struct tally *tally);
/* For how long checkpoints were being written, and held the ranks; one that was cut off too. */
double tally_writing_ns(const struct tally *tally);
double tally_held_ns(const struct tally *tally);
/* Of all steps, and what checkpoints held them for. */
double tally_whole_ns(const struct tally *tally);
double tally_overall_pct(const struct tally *tally);
/* Of the counted steps, as a mean over the ranks. */
struct stalls tally_stalls(const struct tally *tally);
