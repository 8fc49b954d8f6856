/*
 * The step log: when each rank asked for, got and finished each batch. A source writes it, the join
 * adds who read for which step, and every later stage only reads it.
 */
#pragma once

#include "../scan/calls.h"
#include "workload/workload.h"

/* Limits on a log, far above real use. */
#define LOG_MAX_WORKERS 4096
#define LOG_MAX_LEAD 65536

#define NO_STEP UINT64_MAX
#define UNSEEN (-1)

struct logged_step {
	int64_t asked_ns, taken_ns; /* the trainer wanted its batch, and had it */
	int64_t ended_ns;	    /* it wanted the next */
	int64_t host_ns;	    /* until it had it: the trainer's own work, and no wait */
	int64_t head_start_ns; /* of an epoch's loader: from `asked_ns` until the trainer fetched */
	int64_t aside_ns;      /* at its end: evaluating */
	int64_t unsure_ns;  /* at its start: work that is likely to be decoding, and may be compute
			     */
	int64_t compute_ns; /* where the log shows that */
	uint64_t bytes;	    /* where the trace has no file calls to count */
	uint32_t samples;   /* 0 where unknown */
	bool starts_epoch;
	bool end_unseen; /* ended_ns is only the latest that it can be, as at an epoch's end */
	bool evaluates;	 /* no joined log has such a step */
	bool averaged;	 /* with its neighbours: only the time of them all was seen */

	/* Set by the join, as struct step has them. */
	int64_t deliver_ns, stage_ns;
	struct dialogue dialogue;
	uint32_t worker;
	/* Set by log_settle. */
	uint32_t epoch;
	uint64_t index; /* among the steps that all ranks have, or NO_STEP */
};

/* How long the trainer waited for the batch. */
static inline int64_t logged_wait_ns(const struct logged_step *step)
{
	return max(step->taken_ns - step->asked_ns - step->host_ns, 0);
}

/* Makes a step last until a later time, in which the trainer did something else. */
static inline void logged_set_aside(struct logged_step *step, int64_t until_ns)
{
	step->aside_ns += max(until_ns - step->ended_ns, 0);
	step->ended_ns = max(until_ns, step->ended_ns);
}

struct interval {
	int64_t start_ns, end_ns;
};

/* A call by a thread that reads in the background, and what the join made of it. */
struct reader_call {
	struct event event;
	int64_t work_ns; /* of its thread after it, without the time that it was held back */
	/* Where its process builds batches: the step of the first that could use it; else NO_STEP.
	 */
	uint64_t next_batch;
	uint64_t visit; /* the number of its file's turn, in the order in which those were read out
			 */
	uint64_t user;	/* the step that uses its bytes, or NO_STEP */
	uint64_t next;	/* the place of the call that has to follow it, or 0 */
	bool first;	/* it follows none */
	bool awaited;	/* a batch was being waited for meanwhile */
	bool certain;	/* it is that wait's first read, so the batch did need it */
	bool reads_out; /* it is the last read of its file's turn */
	bool early;	/* its file is then set aside, long before its turn */
	/* In each form of the workload: the step that needs it, or NO_STEP; and as part_place. */
	uint64_t step[BOUNDS];
	uint32_t lead[BOUNDS], reader[BOUNDS];
};

/* A batch of a loader's pass that fed no step. */
struct evaluated_batch {
	uint64_t number;	    /* among its rank's */
	int64_t opened_ns;	    /* its pass began */
	int64_t start_ns, built_ns; /* its worker could begin on it, and had done */
	int64_t deliver_ns;
	int64_t use_ns,
		used_ns; /* the trainer's time on it, and the end of that; 0 if never taken */
	uint32_t worker, lead;
	bool first; /* of its pass */
	/* For the stage that finds its calls: no worker built it; any call reads. */
	bool own, reads;
};

struct logged_rank {
	uint32_t trainer; /* a thread */
	TABLE(struct logged_step) steps;
	TABLE(struct interval) evaluations; /* where the job marked them */

	/* Set by the join. */
	struct workload_rank shape; /* but for what follows from its parts */
	uint32_t workers, prefetch; /* as the user knows them; a prefetch of 0 is unknown */
	bool rebatches;		    /* its steps are not its workers' batches */
	bool batch_a_step;	    /* on average, as when it takes several at a time */
	TABLE(struct evaluated_batch) evaluated;
	TABLE(struct reader_call) calls;
	uint32_t readers[BOUNDS]; /* that make those */
	/* Set by log_settle. */
	uint64_t skipped;	/* at the start, before the first that all ranks have */
	TABLE(uint64_t) common; /* the place in `steps` of each that all have */
};

/* A time in which a process worked on one batch. */
struct span {
	int64_t start_ns, end_ns;
	uint64_t step; /* NO_STEP for a batch that evaluated, or was never used */
	uint32_t rank;
	int64_t lead_in_ns; /* before it: the worker was starting up, or its order was on its way */
	int64_t idle_ns;    /* within it: waiting for threads that read in the background */
	uint32_t loader, turn, lead[BOUNDS]; /* as struct part_place has them */
	bool amid_compute;  /* the trainer read as it went, and only those calls are the batch's */
	uint64_t evaluated; /* its place among the rank's of that kind, plus one; or 0 */
};

struct process_spans {
	TABLE(struct span) spans; /* in order, and apart */
	uint32_t owner;		  /* the thread that builds the batches */
	uint32_t builder;  /* another process, within one of whose batches this one ran; or NO_ID */
	struct calls pool; /* all its calls, if the owner hands reads to other threads */
};

/* What a source could see, beside when each step had its batch. */
struct shown {
	bool ends;    /* when the trainer asked for the next */
	bool exactly; /* and that is the job's own word */
	bool epochs;
	bool evaluation; /* that no step is one */
	bool compute;
	bool own_reads; /* that whatever the process reads while the trainer asks is its batch */
};

/* Zeroed is empty. */
struct step_log {
	const char *source; /* the report's step_source */
	struct shown shown;
	VECTOR(struct logged_rank) ranks;
	uint64_t partial_steps; /* of a rank: seen, but their I/O was before the trace */
	bool partial_epoch;	/* those were the end of an epoch, which has no other steps */
	uint32_t evaluations;	/* passes over other data, by the first rank; they are no steps */
	bool mid_epoch;		/* the trace begins there */
	bool whole_epoch;	/* one was seen from start to end */
	bool compute_hidden;	/* a step's times bound its compute time, and no more */
	bool steps_merge;	/* one may be several batches that came together */
	bool loader_unseen;	/* nothing shows who read */
	bool prefetch_unseen;	/* or whether the trainer waited for those reads */
	struct warnings warnings, not_valid; /* the latter are reasons why a replay is not valid */

	/* Set by the join. */
	VECTOR(struct process_spans) processes; /* by the id of the first thread */
	struct assumptions assumptions;
	/* With no whole epoch: by what share the readers' bytes may be more or less than were used.
	 */
	double unevenness;
	/* The orders that list their samples: how many, and the bytes of those lists. */
	uint64_t listed_batches, listed_bytes;
	uint32_t least_batch_size; /* by those; 0 where nothing shows it */
	bool indexed;		   /* the lists are of indexes, for certain */
	/* Set by log_settle: what all ranks have in common. */
	uint64_t steps;
	uint32_t epochs;
};

/* NULL when memory ran out. */
struct logged_rank *log_add_rank(struct step_log *log, uint32_t trainer);
/* Adds a step that lasts until the next one asks, unless its end is set before that. */
void log_add_step(struct logged_rank *rank, struct spill *spill, struct logged_step step);
/* For an epoch that shows only after the steps do: what lay before it is no part of any step. */
void log_start_epoch(const struct step_log *log, struct logged_rank *rank, uint64_t place);
/* `owner` is a thread. False when memory ran out. */
bool log_add_span(struct step_log *log, const struct census *census, uint32_t owner,
		  struct span span);
/* The place of the span that holds a time, or -1. `hint` is where to look first. */
int64_t log_find_span(const struct step_log *log, uint32_t process, int64_t ns, uint64_t hint);
/* Widens the assumption of that quantity to hold these values, if they differ. */
void log_assume(struct step_log *log, struct assumption assumption);
/* Numbers the epochs, and picks the steps that every rank has. */
int log_settle(struct step_log *log, const struct census *census, struct error *err);
void log_free(struct step_log *log);

/* One of the steps that all ranks have. */
static inline struct logged_step log_step(const struct step_log *log, size_t rank, uint64_t step)
{
	return table_get(&log->ranks.items[rank].steps,
			 table_get(&log->ranks.items[rank].common, step));
}

/* The process whose batches a thread works on: its own, or one that ran it as a command. */
static inline uint32_t log_builder(const struct step_log *log, const struct census *census,
				   uint32_t thread)
{
	uint32_t process = census_process(census, thread);

	return process < log->processes.count && log->processes.items[process].builder
		       ? log->processes.items[process].builder
		       : process;
}

/* The last of a rank's own steps that had its batch by then, or had asked for it; or -1. */
int64_t log_taken_by(const struct logged_rank *rank, int64_t ns);
int64_t log_asked_by(const struct logged_rank *rank, int64_t ns);
/* Whether the trainer was in a training step then: not evaluating, nor at an epoch's end. */
bool log_trains_at(const struct logged_rank *rank, int64_t ns);
/* Whether a time lies within one of the evaluations that the job marked. */
bool log_evaluates_at(const struct logged_rank *rank, int64_t ns);
/* The rank whose trainer's process is this thread's, or made it; else the count of ranks. */
size_t log_rank_of(const struct step_log *log, const struct census *census, uint32_t thread);
