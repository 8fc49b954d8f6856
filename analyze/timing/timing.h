/* What each step's time went to. This stage begins with the log's times, and divides them. */
#pragma once

#include "../record/recording.h"
#include "analyze/analysis.h"

struct timed_step {
	struct step step; /* as the workload has it, but for its parts */
	/* As in the log, with the ends that it did not see filled in. */
	int64_t asked_ns, taken_ns, ended_ns, aside_ns, unsure_ns;
	int64_t barrier_ns; /* of the time from taken to ended: waiting for other ranks */
	int64_t reading_ns; /* and in the trainer's own reads */
	bool end_unseen, averaged;
	bool is_sleep;	     /* its compute time is one, as in an emulated job */
	bool in_first_group; /* of its epoch; see groups.h */
	bool finished;	     /* it ends with a synchronization, after its last work */
	bool updates;	     /* the probes show an optimizer's step in it */
	bool awaits_event;   /* of the GPU's */
	int64_t drained_ns;  /* if it synchronized: the latest that can have been over */
	bool saves;
	int64_t checkpoint_start_ns, checkpoint_end_ns;
	int64_t checkpoint_work_ns; /* of that time: before its first call or after its last */
	uint64_t checkpoint_bytes;
	int64_t held_ns; /* by one in the background: its snapshot, and the wait for the last */
};

/* Of a period: a wait that is taken for none. */
#define SMALL_WAIT 0.025

/* How long the trainer waited for the batch. */
static inline int64_t timed_wait_ns(const struct timed_step *record)
{
	return max(record->taken_ns - record->asked_ns - record->step.host_ns, 0);
}

struct timed_rank {
	uint32_t trainer;
	enum loader loader;
	TABLE(struct timed_step) steps; /* one for each of the log's */
};

/* Of queued steps, at one end of what the trace allows. */
struct compute_form {
	int64_t compute_ns;
	double run_ahead; /* as struct workload_rank has it */
};

/* Zeroed is empty. */
struct timing {
	const struct step_log *log;
	VECTOR(struct timed_rank) ranks;
	uint64_t steps;	      /* that all ranks have */
	bool grouped;	      /* the trainer takes several batches before it computes any */
	bool compute_hidden;  /* the trace bounds the compute time, and no more */
	bool compute_given;   /* by the user */
	bool compute_bounded; /* it is hidden, and `forms` has its bounds */
	bool on_gpu;
	bool queued; /* the trainers go on before their steps are done, and `forms` is set */
	struct compute_form forms[BOUNDS];
	double counted_ns;   /* the GPUs' counters refute a compute time under this */
	int64_t exchange_ns; /* of a queued step: between ranks, where it shows apart from compute
			      */
};

/* The recording is finished, and its samples are counted. */
int timing_start(struct timing *timing, const struct recording *recording, struct error *err);
/* The mean of the work that is taken for decoding, and may be compute. */
double timing_unsure_s(const struct timing *timing);
/* Says what weakens the compute time. */
void timing_warn(const struct timing *timing, const struct census *census,
		 struct warnings *warnings);
/* Says what makes it unfit for a replay. */
void timing_check_validity(const struct timing *timing, const struct census *census,
			   struct warnings *not_valid);
/* Adds what the trace leaves open about queued steps. */
void timing_assume(const struct timing *timing, struct assumptions *assumptions);
void timing_free(struct timing *timing);

/* These two take one of the steps that all ranks have. */
static inline struct timed_step timing_step(const struct timing *timing, size_t rank, uint64_t step)
{
	return table_get(&timing->ranks.items[rank].steps,
			 table_get(&timing->log->ranks.items[rank].common, step));
}

static inline void timing_set_step(struct timing *timing, size_t rank, uint64_t step,
				   const struct timed_step *record)
{
	table_set(&timing->ranks.items[rank].steps,
		  table_get(&timing->log->ranks.items[rank].common, step), *record);
}
