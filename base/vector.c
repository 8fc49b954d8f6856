/* Growth of vectors. */
#include "base/vector.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arith.h"

#define LARGE_BYTES (16U << 20)

/* In small pages, each look at a random item of a large vector also misses the TLB. */
static void ask_for_huge_pages(char *memory, size_t bytes)
{
	size_t before = (uintptr_t)memory % getpagesize();

	madvise(memory - before, before + bytes, MADV_HUGEPAGE);
}

bool vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t next = max(wanted, *capacity + *capacity / 2 + 8);
	void *memory;

	if (next > PTRDIFF_MAX / item_size)
		return false;
	memcpy(&memory, items, sizeof(memory));
	memory = realloc(memory, next * item_size);
	if (!memory)
		return false;
	if (next * item_size >= LARGE_BYTES)
		ask_for_huge_pages(memory, next * item_size);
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
