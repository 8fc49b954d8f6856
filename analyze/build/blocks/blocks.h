/* The closed loop at block level: a recording's parts, with block requests for their file calls. */
#pragma once

#include "flight.h"
#include "requests.h"

/* Zeroed is empty. Every frame goes to `requests_add` first. */
struct blocks {
	struct requests requests;
	struct addresses addresses;
	struct block_output output;
	double hit_pct; /* of the batches' distinct bytes, what no drive gave; NAN if unknown */
};

/* Changes a finished recording, whose operations are then those of `addresses`. */
int blocks_translate(struct blocks *blocks, struct recording *recording, struct warnings *warnings,
		     struct error *err);
/* Adds the reasons, if any, why these requests do not stand for the job. */
void blocks_check_validity(const struct blocks *blocks, struct warnings *not_valid);
void blocks_free(struct blocks *blocks);
