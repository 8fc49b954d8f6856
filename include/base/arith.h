/* Small arithmetic. */
#pragma once

#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The locals are numbered, so that these nest without shadowing. */
#define ARITH_CHOOSE(a, b, when_less, otherwise, n)                                                \
	({                                                                                         \
		__auto_type left##n = (a);                                                         \
		__auto_type right##n = (b);                                                        \
		left##n < right##n ? when_less##n : otherwise##n;                                  \
	})
#define ARITH_PICK(a, b, when_less, otherwise, n) ARITH_CHOOSE(a, b, when_less, otherwise, n)
#define min(a, b) ARITH_PICK(a, b, left, right, __COUNTER__)
#define max(a, b) ARITH_PICK(a, b, right, left, __COUNTER__)

/*
 * Binary search. Of the indexes from `from` and below `end`, the first for which `condition` is
 * false, or `end`. The condition names the index `i`, and is true of all before that one only.
 */
#define partition_point(i, from, end, condition)                                                   \
	({                                                                                         \
		uint64_t i##_low = (from);                                                         \
		for (uint64_t i##_high = (end); i##_low < i##_high;) {                             \
			uint64_t(i) = i##_low + (i##_high - i##_low) / 2;                          \
			if (condition)                                                             \
				i##_low = (i) + 1;                                                 \
			else                                                                       \
				i##_high = (i);                                                    \
		}                                                                                  \
		i##_low;                                                                           \
	})

static inline uint64_t divide_up(uint64_t value, uint64_t unit)
{
	return value / unit + (value % unit != 0);
}

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
	return divide_up(value, unit) * unit;
}

static inline uint64_t round_down(uint64_t value, uint64_t unit)
{
	return value / unit * unit;
}

/* The greatest power of two that is no greater; 0 for 0. */
static inline uint64_t round_down_to_power(uint64_t value)
{
	return value ? 1ULL << (63 - __builtin_clzll(value)) : 0;
}

/* Spreads every input bit over the output (the SplitMix64 finalizer). Not for secrets. */
static inline uint64_t mix64(uint64_t value)
{
	value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9ULL;
	value = (value ^ (value >> 27)) * 0x94d049bb133111ebULL;
	return value ^ (value >> 31);
}

/* The next number of a seeded sequence. */
static inline uint64_t random_next(uint64_t *state)
{
	*state += 0x9e3779b97f4a7c15ULL;
	return mix64(*state);
}
