/* The SuperPOD's table of tests, and how their rates are graded. */
#pragma once

#include "replay/qualify.h"

/* In the order in which they run. */
enum phase {
	PHASE_WRITE,
	PHASE_READ,
	PHASE_REREAD,
	PHASE_RANDOM_READ,
	PHASE_RANDOM_REREAD,
	PHASES
};

#define MODES 4

struct mode {
	bool direct;
	uint32_t block_bytes;
	uint32_t single_mib_per_s[PHASES], best_mib_per_s[PHASES]; /* the targets */
};

extern const struct mode qualify_modes[MODES];

static inline bool phase_rereads(enum phase phase)
{
	return phase == PHASE_REREAD || phase == PHASE_RANDOM_REREAD;
}

/* Of all hosts together. Zeroed is not measured. */
struct rate {
	double bytes, seconds;
	double device_bytes; /* NAN where no drive shows */
};

struct rates {
	uint32_t hosts, counts, threads[QUALIFY_MAX_COUNTS + 1]; /* the first is 1 */
	struct rate of[MODES][QUALIFY_MAX_COUNTS + 1][PHASES];
};

/* "buffered 128 KiB random read, 4 threads" */
struct test_name {
	char text[64];
};

struct test_name grades_test_name(size_t mode, uint32_t threads, enum phase phase);
/* Adds one measurement to a list. */
json_object *grades_write_rate(json_object *list, const struct rate *rate, size_t mode,
			       uint32_t threads, enum phase phase);
/* Writes the graded tests and the verdict. It adds to `not_valid`, and does not pass with any. */
void grades_write(const struct rates *rates, json_object *report, struct warnings *not_valid,
		  struct warnings *warnings);
