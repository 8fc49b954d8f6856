/*
 * Whether the steps that are timed bore all the I/O that they should have, and what utilization
 * would be if they had. A shuffle buffer is filled before the first step, and an epoch may be
 * shorter than the prefetch: the timed steps are then spared I/O that a longer run would wait for.
 */
#pragma once

#include "moment.h"
#include "replay/replay.h"

/* A gap in the books that can move the judged figure by no more than this changes nothing. */
#define BALANCE_POINTS 3.0
/* A run's first and last reads can move the bound that the target's rate sets by so much. */
#define RATE_POINTS 1.0
/* Where the timed steps bore less of their share than this, the run says too little for a range. */
#define BALANCE_LEAST_SHARE 0.5

/* What an epoch asked of the loaders. A group is one loader's workers, or a rank's readers. */
struct load {
	/* For a step, each the greatest of any group if it never rested: */
	struct moment period; /* by the batches after its start-up */
	double io_ns;	      /* in I/O, by all the epoch's batches */
	double loaded_ns;     /* the two together */
	double serial_io_ns;  /* of a group that starts on a batch only when it is asked for */
	/* Sums over the ranks: */
	double step_bytes, period_step_bytes; /* by all batches, and by those of the period */
	double all_io_ns, timed_io_ns;	      /* the second is from the end of the first step on */
};

/* Sums over the epochs, of their counted steps. Zeroed is empty. */
struct balance {
	double span_ns[METRICS];
	double fair_span_ns[METRICS];	    /* had they borne their share of the I/O */
	double unreplayed_span_ns[METRICS]; /* had the reads that no part holds been made too */
	double due_io_ns, missed_io_ns[METRICS];
	double steps, due_bytes;
	double drive_ns; /* the least in which the target could give those */
};

void load_merge(struct load *sum, const struct load *part);
/* `steps` are the counted ones, which took `span_ns` by each metric. */
void balance_add_epoch(struct balance *balance, const struct load *load, double steps,
		       const double span_ns[METRICS], double unreplayed_share);
/*
 * After the last epoch: the target gives no more than this rate, however many reads wait. A run may
 * have ended before its loader came to read, so it is due at least the trace's mean for a step.
 */
void balance_limit_rate(struct balance *balance, double bytes_per_ns, double step_bytes);
/* Of their share of the I/O, what the steps that a metric times bore. */
double balance_timed_share(const struct balance *balance, enum metric metric);
