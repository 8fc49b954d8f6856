/* A recording: the operations of each batch and checkpoint, which record.c makes. */
#pragma once

#include "../steps/log.h"
#include "base/footprint.h"
#include "base/histogram.h"
#include "pieces.h"
#include "sequencer.h"
#include "visits.h"

/* Operations in a row. */
struct part {
	uint64_t first_op, ops; /* in its strand, if that keeps them */
	int64_t tail_ns;
	/* As captured: from its first think to its last call's end, and the times between. */
	int64_t start_ns, end_ns, think_ns, io_ns;
	uint32_t thread;    /* of that call */
	int64_t network_ns; /* of its think time and tail */
	struct think_shares shares;
	uint32_t strand;
	uint16_t tail_overlap;
	/* Of a batch's, in each form of the workload. The step is among its rank's own. */
	uint32_t rank;
	uint64_t step[BOUNDS];
	struct part_place place[BOUNDS];
};

static inline double part_network_share(const struct part *part)
{
	return (double)part->network_ns / max((double)part->think_ns + (double)part->tail_ns, 1.0);
}

/* Parts that lie in a row among the recording's. Each round of them begins on lane 0. */
struct chain {
	uint64_t first_part;
	uint32_t parts;
};

/* What was read and written for a step of the log. */
struct step_io {
	uint64_t bytes;		      /* of the data set, that it uses */
	uint32_t pieces[PIECE_KINDS]; /* and in how many pieces */
	uint32_t fault_jumps;	      /* its page faults that did not follow on from the last */
	uint32_t samples;	      /* see samples.h */
	uint32_t worker;	      /* whose turn it is */
	int64_t io_ns, think_ns;     /* of a lane that builds it: in file calls, and outside them */
	int64_t amid_compute_ns;     /* in the trainer's own calls, once it had the batch */
	uint64_t first_part[BOUNDS]; /* in its rank's order */
	uint32_t parts[BOUNDS];
	struct chain checkpoint;
	int64_t checkpoint_start_ns, checkpoint_end_ns;
	uint64_t checkpoint_bytes;
	bool checkpoint_blocks;
};

struct recorded_rank {
	TABLE(struct step_io) steps;
	TABLE(uint64_t) order[BOUNDS]; /* of its parts, step by step */
	struct workload_rank shape[BOUNDS];
	struct chain restore;
};

/* When an operation was captured, and on which thread. */
struct call_time {
	int64_t start_ns, end_ns;
	uint32_t thread;
};

/* A sequence of operations: a lane's, for batches or for checkpoints. */
struct strand {
	TABLE(struct op) ops;	       /* whose `file` is the trace's id */
	TABLE(struct call_time) times; /* of those, if they are kept */
	bool active;		       /* `part` is under way, for `span` */
	bool replayed;
	bool reads_ahead; /* of a thread: the log has its calls */
	struct span span;
	uint64_t next_span;
	uint32_t epoch;
	struct part part;
	struct sequencer sequencer;
	int64_t io_ns;
	uint64_t bytes;
	uint32_t files, fault_jumps;
	struct event last_fault;
	struct visits visits;
	struct pieces pieces;
};

/* Zeroed but for the first four members, it is ready to start. */
struct recording {
	struct census *census;
	const struct step_log *log;
	bool keep_ops, keep_times;

	VECTOR(struct recorded_rank) ranks;
	VECTOR(struct strand) strands; /* by thread; then other lanes */
	struct map trainers;	       /* a process, to its rank plus one */
	struct saves *saves;	       /* while the trace is read, once it has any call for one */
	TABLE(struct part) parts;
	struct footprint cold;	       /* with each epoch's pages counted afresh */
	struct footprint first_faults; /* the pages that the first epoch mapped */
	uint64_t cold_bytes; /* once finished: the least that drives give if no epoch is cached */
	bool repeats_first_epoch; /* see mapped.h */
	struct histogram visit_bytes;
	uint64_t whole_visits, lone_visits; /* of most of a file; its only one in the epoch */
	uint64_t batch_bytes, fault_bytes;  /* read for batches; and of those, by page faults */
	uint64_t stray_read_bytes,
		stray_written_bytes; /* during the steps, for no batch or checkpoint */
	uint64_t largest_op_bytes, fingerprint;
	uint64_t restored_bytes, ranks_restored_bytes; /* of files; and as each rank read them */
	uint32_t most_in_flight, chain_lanes;
};

/* Sets each file's role. A data file is in the data set once a batch uses it. */
int roles_assign(struct census *census, const struct step_log *log, struct error *err);

/* Of one of the steps that all ranks have. */
static inline struct step_io recording_step(const struct recording *recording, size_t rank,
					    uint64_t step)
{
	return table_get(&recording->ranks.items[rank].steps,
			 table_get(&recording->log->ranks.items[rank].common, step));
}

static inline void recording_set_step(struct recording *recording, size_t rank, uint64_t step,
				      const struct step_io *io)
{
	table_set(&recording->ranks.items[rank].steps,
		  table_get(&recording->log->ranks.items[rank].common, step), *io);
}

/* The place among all parts of one of a step's. */
static inline uint64_t recording_part(const struct recording *recording, size_t rank,
				      enum bound form, const struct step_io *io, uint32_t index)
{
	return table_get(&recording->ranks.items[rank].order[form], io->first_part[form] + index);
}
