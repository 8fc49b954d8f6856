/* Noise: a random block, under a new random mask at each use. */
#include "noise.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/units.h"

#define HUGE_PAGE_BYTES (2 * MIB)

typedef uint64_t word_pair __attribute__((vector_size(16), may_alias));

static void *noise_fill(uint64_t *words, size_t size_bytes)
{
	uint64_t state = mix64(clock_read_ns(CLOCK_REALTIME)) ^ (uintptr_t)words;

	for (size_t i = 0; words && i < size_bytes / sizeof(*words); i++)
		words[i] = random_next(&state);
	return words;
}

void *noise_make(size_t size_bytes)
{
	size_t page_bytes = getpagesize();

	return noise_fill(aligned_alloc(page_bytes, round_up(size_bytes, page_bytes)), size_bytes);
}

void *noise_make_contiguous(size_t size_bytes)
{
	size_t whole_bytes = round_up(size_bytes, HUGE_PAGE_BYTES);
	void *buffer = aligned_alloc(HUGE_PAGE_BYTES, whole_bytes);

	if (buffer)
		madvise(buffer, whole_bytes, MADV_HUGEPAGE);
	return noise_fill(buffer, size_bytes);
}

void noise_renew(void *buffer, size_t length_bytes)
{
	word_pair *pairs = buffer;
	size_t count = divide_up(length_bytes, sizeof(*pairs));
	/* The first two words are the generator's state, as each mask changes them. */
	word_pair mask = { mix64(pairs[0][1]), mix64(pairs[0][0] ^ mix64(pairs[0][1])) };

	for (size_t i = 0; i < count; i++)
		pairs[i] ^= mask;
}
