/* Acts out a PyTorch job as the framework probes see it, with exact times. */
#pragma once

#include "story.h"

enum reader {
	READS_ITSELF,
	READS_BY_WORKERS,
	READS_BY_THREAD,
};

enum probes {
	PROBES_ALL,
	PROBES_STRIPPED, /* no ends */
	PROBES_OLD,	 /* no ranges at all, as in PyTorch 1.13 */
};

/* How a loop gets its batches. */
enum order {
	ORDER_PLAIN,
	ORDER_ALL_FIRST, /* those of an update */
	ORDER_AHEAD,	 /* by one */
	ORDER_AMID,	 /* the next, between a forward and a backward pass */
	ORDER_ZIPPED,	 /* one from each of two loaders */
	ORDER_LARGER,	 /* it stacks a batch from two of the loader's */
	ORDER_SMALLER,	 /* or two from one */
	ORDERS,
};

struct probed_job {
	enum reader reader, evaluation_reader;
	enum probes probes;
	enum order order;
	uint32_t ranks, epochs, steps, batch_size; /* steps of an epoch */
	uint32_t accumulated, passes;		   /* batches an update; passes a batch */
	uint32_t evaluates_every;		   /* steps, or 0 */
	uint32_t attached_at;			   /* a step, or 0 */
	int64_t read_ns, compute_ns;
	uint64_t seed;			      /* makes reads uneven */
	bool evaluates_first, evaluates_last; /* before training; after each epoch */
	bool knows_length;		      /* no fetch ends an evaluation */
	bool nests, on_gpu, hides_optimizer;
	bool model_stacks, samples_stack, collates_otherwise;
	bool has_peer, marks, marks_epochs;

	/* Set by the story. */
	uint32_t evaluations;
};

void probed_job_tell(struct story *story, struct probed_job *job);
