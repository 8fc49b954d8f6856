/* The binary heap. */
#include "base/heap.h"

static bool heap_before(struct heap_item a, struct heap_item b)
{
	return a.key < b.key || (a.key == b.key && a.value < b.value);
}

bool heap_push(struct heap *heap, int64_t key, uint64_t value)
{
	struct heap_item item = { key, value };
	struct heap_item *items;
	size_t at;

	if (!heap_reserve(heap, heap->tree.count + 1))
		return false;
	items = heap->tree.items;
	for (at = heap->tree.count++; at && heap_before(item, items[(at - 1) / 2]);
	     at = (at - 1) / 2)
		items[at] = items[(at - 1) / 2];
	items[at] = item;
	return true;
}

void heap_replace(struct heap *heap, int64_t key, uint64_t value)
{
	struct heap_item item = { key, value };
	struct heap_item *items = heap->tree.items;
	size_t count = heap->tree.count;
	size_t at = 0;

	for (size_t child = 1; child < count; child = 2 * at + 1) {
		if (child + 1 < count && heap_before(items[child + 1], items[child]))
			child++;
		if (!heap_before(items[child], item))
			break;
		items[at] = items[child];
		at = child;
	}
	items[at] = item;
}

struct heap_item heap_pop(struct heap *heap)
{
	struct heap_item first = heap->tree.items[0];
	struct heap_item last = heap->tree.items[--heap->tree.count];

	heap_replace(heap, last.key, last.value);
	return first;
}
