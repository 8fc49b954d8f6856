/*
 * A moment of a replay, on several timelines at once. The order of a job's work does not depend on
 * how long each piece takes, so one run also tells when things would have happened otherwise.
 */
#pragma once

#include "base/arith.h"

enum timeline {
	TIMELINE_REAL,
	TIMELINE_PUNCTUAL, /* had the replayer never been late */
	TIMELINE_PERFECT,  /* had I/O also taken no time */
	TIMELINE_SLOWEST,  /* as real, with the least likely speed of the accelerator */
	TIMELINE_FASTEST,  /* and with the greatest */
	TIMELINES,
};

/* Unrolled, so that a moment stays in registers. */
#define EACH_TIMELINE(i) _Pragma("GCC unroll 8") for (enum timeline i = 0; (i) < TIMELINES; (i)++)

/* In ns from the start of the epoch; also used for spans. */
struct moment {
	int64_t on[TIMELINES];
};

/* Sums stop here (some 70 years), so that no trace or target can make them overflow. */
#define MOMENT_MAX_NS (1LL << 61)

static inline int64_t moment_sum(int64_t a_ns, int64_t b_ns)
{
	return min(a_ns + min(b_ns, MOMENT_MAX_NS), MOMENT_MAX_NS);
}

static inline struct moment moment_after(struct moment moment, int64_t ns)
{
	EACH_TIMELINE(i)
		moment.on[i] = moment_sum(moment.on[i], ns);
	return moment;
}

static inline struct moment moment_plus(struct moment moment, struct moment span)
{
	EACH_TIMELINE(i)
		moment.on[i] = moment_sum(moment.on[i], span.on[i]);
	return moment;
}

static inline struct moment moment_minus(struct moment moment, struct moment earlier)
{
	EACH_TIMELINE(i)
		moment.on[i] -= earlier.on[i];
	return moment;
}

static inline struct moment moment_later(struct moment a, struct moment b)
{
	EACH_TIMELINE(i)
		a.on[i] = max(a.on[i], b.on[i]);
	return a;
}
