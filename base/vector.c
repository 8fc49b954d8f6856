/* Growth of vectors. */
#include "base/vector.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arith.h"

#define LARGE_BYTES (16U << 20)
#define HUGE_PAGE_BYTES (2U << 20)
#define MALLOC_HEADER_BYTES 64 /* at most */

/* In small pages, each look at a random item of a large vector also misses the TLB. */
static void ask_for_huge_pages(char *memory, size_t bytes)
{
	size_t before = (uintptr_t)memory % getpagesize();

	madvise(memory - before, before + bytes, MADV_HUGEPAGE);
}

/* The kernel aligns a mapping only if it is whole huge pages long, and else a move splits them. */
static size_t fill_huge_pages(size_t bytes)
{
	return round_up(bytes + MALLOC_HEADER_BYTES, HUGE_PAGE_BYTES) - MALLOC_HEADER_BYTES;
}

bool vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t next = max(wanted, *capacity + *capacity / 2 + 8);
	size_t bytes = next * item_size;
	void *memory;

	if (next > PTRDIFF_MAX / item_size)
		return false;
	if (bytes >= LARGE_BYTES)
		bytes = fill_huge_pages(bytes);
	memcpy(&memory, items, sizeof(memory));
	memory = realloc(memory, bytes);
	if (!memory)
		return false;
	if (bytes >= LARGE_BYTES)
		ask_for_huge_pages(memory, bytes);
	memcpy(items, &memory, sizeof(memory));
	*capacity = next;
	return true;
}

bool vector_extend(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_size)
{
	char *memory;

	if (wanted > *capacity && !vector_grow(items, capacity, wanted, item_size))
		return false;
	memcpy(&memory, items, sizeof(memory));
	memset(memory + *count * item_size, 0, (wanted - *count) * item_size);
	*count = wanted;
	return true;
}
