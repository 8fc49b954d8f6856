/* The modelled drives. Each serves its requests in turn, so a request's end is known at once. */
#pragma once

#include "model.h"
#include "replay/target.h"

/* 73 years. Times stop here, which leaves the scheduler room to add to them. */
#define SIM_HORIZON_NS (INT64_MAX / 4)

/* Nanoseconds with a fraction, so that rounding does not add up. */
typedef unsigned __int128 fine_time;

/* A request's turn is the longer of its bytes' time and its own. */
struct speed {
	fine_time byte_time, op_time;
};

/* When a drive has served all that it was given. */
struct drive_clocks {
	fine_time all, writes;
	fine_time steady[2]; /* reads, and writes, if it had no burst */
};

struct stripe {
	const struct sim_model *model;
	struct drive_counters *counters;
	int64_t now_ns;
	struct speed steady[2], peak[2]; /* of reads, and of writes */
	fine_time request_byte_time;
	struct drive_clocks *clocks; /* by drive */
};

struct transfer {
	uint32_t file;
	uint64_t offset, bytes;
	bool writes;
};

/* False when memory ran out. The model and the counters must outlast the stripe. */
bool stripe_init(struct stripe *stripe, const struct sim_model *model,
		 struct drive_counters *counters);
/* Splits a transfer into requests, and gives the time at which the last is done. */
int64_t stripe_submit(struct stripe *stripe, struct transfer transfer);
/* Lets the drives finish what they have while the clock stands still. */
void stripe_drain(struct stripe *stripe);
void stripe_free(struct stripe *stripe);
