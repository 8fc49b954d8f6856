/* A rank's loaders in a replay: the batches under way, and who builds them. */
#pragma once

#include "balance.h"
#include "task.h"

struct batch {
	struct step step;
	/*
	 * When it came into the window, which is when the trainer took the batch a window before.
	 * So the ring also says when each round in it was released.
	 */
	struct moment entered;
	struct moment built;
	uint32_t rounds; /* that are not over */
	/* Lists of the workers that wait for the trainer to ask for it, and to take it. */
	uint32_t awaits_asking, awaits_taking;
};

/* A worker's round in each of some steps in a row. Links are indexes plus one; 0 is none. */
struct round {
	uint64_t step;
	uint32_t steps, first_part, parts, lead;
	uint32_t next;
};

/* A worker that takes turns, or a reader. */
struct worker {
	uint32_t head, tail; /* of its rounds */
	uint32_t next_waiting;
	uint32_t parts_left; /* 0 unless a round is under way */
	bool employed;	     /* in this epoch */
	struct moment started, free;
};

/* The workers of one loader, or the readers. */
struct group {
	struct moment busy; /* their time on the feed's `busy_batches` */
	double io_ns;	    /* on all the batches whose steps are over */
	uint32_t employed;  /* those that had a round in this epoch */
};

/* What a group spent on a batch. */
struct spending {
	struct moment busy;
	double bytes;
	double timed_io_ns; /* after the epoch's first step */
};

struct feed {
	const struct workload *workload;
	struct workload_rank shape;
	uint32_t rank;
	/* Those that take turns come first, loader by loader, and then the readers. */
	uint32_t turn_takers, worker_count, group_count;
	uint32_t first_lane, lanes_per_worker;
	struct worker *workers;
	struct group *groups;

	uint64_t end;	       /* of the epoch */
	uint64_t taken, asked; /* the trainer has done so with the batches below these */
	struct moment asked_at;
	uint32_t window;       /* the batches from `taken` on that may be under way */
	struct batch *batches; /* a ring of `window` */
	VECTOR(struct round) rounds;
	uint32_t spare_rounds;

	/* By group, its time on each batch whose step is not over: a ring of `unended` batches. */
	struct spending *spent;
	uint64_t unended;
	uint64_t busy_from, busy_to, busy_batches; /* those that count towards the period */
	uint64_t first, opened; /* of the epoch, and the first after the workers' start-up */
	uint64_t ended;
	int64_t timed_from_ns;			 /* when the first step ended, once that is known */
	double bytes, opened_bytes, timed_io_ns; /* of the steps that are over */
};

/* Takes the lanes from *lanes on, and moves that past them. False when memory ran out. */
bool feed_init(struct feed *feed, const struct workload *workload, uint32_t rank, uint64_t *lanes);
/* Starts all that is released with the epoch. At most `queued` steps are taken and not over. */
int feed_begin_epoch(struct feed *feed, uint64_t first, uint64_t end, uint64_t queued,
		     struct moment when, struct task_list *out, struct error *err);
/* The trainer asks for its next batch. NULL until that is built; it lasts until it is taken. */
const struct batch *feed_ask(struct feed *feed, struct moment when, struct task_list *out);
/* The trainer takes that batch. */
int feed_take(struct feed *feed, struct moment when, struct task_list *out, struct error *err);
/* When the part that a lane has under way began. */
struct moment feed_started(const struct feed *feed, uint32_t lane);
void feed_finish_part(struct feed *feed, uint32_t lane, struct moment span, uint64_t read_bytes,
		      struct task_list *out);
/* Counts a batch towards the period once its step is over, and any blocking checkpoint is known. */
void feed_count(struct feed *feed, uint64_t index, int64_t ended_ns, bool checkpoint);
void feed_add_load(const struct feed *feed, struct load *load);
void feed_free(struct feed *feed);
