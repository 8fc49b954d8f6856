/* Acts out a PyTorch DataLoader in a story, with exact times. */
#pragma once

#include "story.h"

struct torch_job {
	uint32_t workers, prefetch, batch_size, steps;
	uint64_t sample_bytes;
	int64_t read_ns, decode_ns; /* of each sample */
	int64_t host_ns, unmap_ns, compute_ns;
	bool one_file;	     /* the samples are records of it, in a shuffled order */
	bool stacks;	     /* the framework probes see each batch collated */
	uint32_t left_after; /* if not 0, the trainer leaves its loop after so many steps */
	uint32_t group;	     /* if not 0, it takes so many batches and then computes them all */
	/* Adds what else the trainer does in a step, and returns when that ends. */
	int64_t (*also)(struct story *story, const struct torch_job *job, uint32_t step,
			int64_t ns);
	uint64_t seed; /* if not 0, it makes each read take up to twice as long */

	/* Set by the first epoch. */
	uint32_t trainer, first_file;
	uint32_t first_worker;	/* of the last epoch */
	double utilization_pct; /* the same */
};

/* An iterator with fresh workers, for a loop of the caller's own. The others give their end. */
struct stage *torch_begin(struct story *story, struct torch_job *job, int64_t start_ns);
int64_t torch_next(struct stage *stage, int64_t ns);
int64_t torch_end(struct stage *stage, int64_t ns);
/* Adds an epoch with fresh workers, and returns when it ends. */
int64_t torch_epoch(struct story *story, struct torch_job *job, int64_t start_ns);
