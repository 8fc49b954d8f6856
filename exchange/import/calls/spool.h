/* Sorts any number of calls by their turn, through a temporary file. */
#pragma once

#include "base/table.h"
#include "call.h"

struct spool_run;

/* Zeroed is empty. */
struct spool {
	VECTOR(struct call) fresh;
	struct spill *spill;
	TABLE(struct call) stored;
	VECTOR(struct spool_run *) runs; /* each in order; a heap, once they are read */
};

int spool_add(struct spool *spool, const struct call *call, struct error *err);
/* Ends the adding. */
int spool_rewind(struct spool *spool, struct error *err);
/* 1 with the next call, or 0 at the end. */
int spool_next(struct spool *spool, struct call *call, struct error *err);
void spool_free(struct spool *spool);
