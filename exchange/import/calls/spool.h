/* Sorts any number of calls by their turn, through a temporary file. */
#pragma once

#include "base/table.h"
#include "call.h"

/* A run is read this far ahead, so that more runs than the cache has pages do not thrash it. */
#define SPOOL_AHEAD_CALLS 32

struct spool_run {
	uint64_t next, end; /* among the stored */
	uint32_t at, count;
	struct call ahead[SPOOL_AHEAD_CALLS];
};

/* Zeroed is empty. */
struct spool {
	VECTOR(struct call) fresh;
	struct spill *spill;
	TABLE(struct call) stored;
	VECTOR(struct spool_run) runs; /* each in order */
	VECTOR(uint32_t) heap;	       /* of those not yet read out */
};

int spool_add(struct spool *spool, const struct call *call, struct error *err);
/* Ends the adding. */
int spool_rewind(struct spool *spool, struct error *err);
/* 1 with the next call, or 0 at the end. */
int spool_next(struct spool *spool, struct call *call, struct error *err);
void spool_free(struct spool *spool);
