/* The loader's side of the step log: the batches that worker processes built, pass by pass. */
#pragma once

#include "log.h"

struct worker_batch {
	int64_t begun_ns, built_ns;
	int64_t lead_in_ns; /* from when its order could have been received until it was */
	int64_t deliver_ns;
	uint32_t process, worker;
	uint32_t order_bytes;
};

/* When a batch was asked for and had. */
struct take {
	int64_t asked_ns, taken_ns; /* UNSEEN where the batch was at hand and nothing shows it */
	int64_t host_ns, stage_ns;
	struct dialogue dialogue;
};

/* One epoch of one loader, be it for training or for evaluation. */
struct loader_pass {
	uint32_t taker; /* the thread that takes its batches */
	uint32_t workers;
	uint32_t prefetch, least_prefetch; /* for each worker; they differ where it is assumed */
	int64_t start_ns, end_ns;	   /* its first order, and the first sign that it is over */
	uint64_t first_batch, batches;	   /* in the order in which they are taken */
	uint64_t first_take, takes;
	uint64_t early_takes; /* of batches that were built before the trace */
	bool began, drained;  /* its start is in the trace; its every batch was received */
	bool prefetch_known, refilled;
	bool uneven;  /* they were not given batches in turn */
	bool indexed; /* its orders list indexes */
};

/* Zeroed is empty. */
struct loaders {
	VECTOR(struct loader_pass) passes; /* loader by loader, each in the order of time */
	TABLE(struct worker_batch) batches;
	TABLE(struct take) takes;
	struct map workers; /* their processes */
};

/* Reads the pipes of PyTorch's loaders. */
int loaders_find(struct loaders *loaders, const struct census *census, struct error *err);
void loaders_free(struct loaders *loaders);

static inline struct worker_batch pass_batch(const struct loaders *loaders,
					     const struct loader_pass *pass, uint64_t index)
{
	return table_get(&loaders->batches, pass->first_batch + index);
}

static inline struct take pass_take(const struct loaders *loaders, const struct loader_pass *pass,
				    uint64_t index)
{
	return table_get(&loaders->takes, pass->first_take + index);
}

/* How many of its batches were taken. */
static inline uint64_t pass_taken(const struct loader_pass *pass)
{
	return min(pass->takes - pass->early_takes, pass->batches);
}

static inline uint32_t pass_lead(const struct loader_pass *pass)
{
	return min((uint64_t)pass->prefetch * pass->workers, (uint64_t)LOG_MAX_LEAD);
}
