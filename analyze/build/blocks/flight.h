/*
 * Writes one lane's operations at block level: its requests, its think times, and the points at
 * which it waits. A lane can only wait until few enough requests are in flight, so to wait for one
 * is to wait for all before it.
 */
#pragma once

#include "../../record/recording.h"
#include "../addresses.h"

/* Requests that are remembered; a lane has no more than this many in flight. */
#define FLIGHT_MEMORY 256

/* The bytes of a file that a request is taken to bring in. */
struct block_fetch {
	uint32_t file; /* NO_ID if none */
	uint64_t from, to;
	uint64_t mark; /* a reader that gets here sets off the next readahead */
	int64_t start_ns, end_ns;
};

/* What all flights write to. */
struct block_output {
	struct recording *recording;
	struct strand *strand;
	struct addresses *addresses;
	uint64_t read_bytes, written_bytes;
	bool out_of_memory;
};

/* Zeroed but for `output`, it has issued nothing. Requests are numbered from 1. */
struct flight {
	struct block_output *output;
	uint32_t epoch;
	uint64_t step;
	uint64_t issued, awaited;
	int64_t think_ns;		       /* since the last operation or wait */
	uint64_t calls, reaped;		       /* asynchronous file calls: made, and waited for */
	uint64_t last_requests[FLIGHT_MEMORY]; /* of those */
	struct block_fetch fetches[FLIGHT_MEMORY];
};

static inline struct block_fetch *flight_fetch(struct flight *flight, uint64_t number)
{
	return &flight->fetches[number % FLIGHT_MEMORY];
}

/* The number before the first that is remembered. */
static inline uint64_t flight_forgotten(const struct flight *flight)
{
	return flight->issued > FLIGHT_MEMORY ? flight->issued - FLIGHT_MEMORY : 0;
}

void flight_issue(struct flight *flight, const struct event *request);
void flight_await(struct flight *flight, uint64_t number);
/* Ends the requests of an asynchronous call, which are waited for when it is reaped. */
void flight_defer(struct flight *flight);
/* Waits until no more than `overlap` such calls are left. */
void flight_reap(struct flight *flight, uint32_t overlap);
/* Makes a part of the operations from `first_op` on, and of the think time after them. */
void flight_end_part(struct flight *flight, uint64_t first_op, struct part *part);
