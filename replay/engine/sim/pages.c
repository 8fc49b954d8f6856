/* A file is cut into regions, and each has a sorted list of extents. A stream needs only a few. */
#include "pages.h"

#include <string.h>

#include "base/arith.h"
#include "base/vector.h"

/* 32 MiB. Random reads leave an extent each, and this keeps a list short enough to insert into. */
#define REGION_PAGES 8192
#define LEAST_EXTENTS 4
/* With its place in the map, and the allocator's own. */
#define REGION_TABLE_BYTES (sizeof(struct region) + 64)

struct page_extent {
	int64_t ready_ns;
	uint16_t first, end; /* from the region's start */
	bool marked;
};

struct region {
	struct recent_entry entry;
	struct page_extent *extents;
	uint32_t count, capacity;
};

static uint64_t region_key(uint32_t file, uint64_t page)
{
	return (uint64_t)file << 32 ^ page / REGION_PAGES;
}

/* The first extent that ends after the page, or the count. */
static uint32_t region_search(const struct region *region, uint64_t page)
{
	return partition_point(i, 0, region->count, region->extents[i].end <= page % REGION_PAGES);
}

static bool extent_is_settled(const struct page_extent *extent, int64_t now_ns)
{
	return !extent->marked && extent->ready_ns <= now_ns;
}

static void region_merge(struct region *region, int64_t now_ns)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < region->count; i++) {
		struct page_extent next = region->extents[i];
		struct page_extent *last = kept ? &region->extents[kept - 1] : NULL;

		if (last && last->end == next.first && extent_is_settled(last, now_ns) &&
		    extent_is_settled(&next, now_ns))
			last->end = next.end;
		else
			region->extents[kept++] = next;
	}
	region->count = kept;
}

static bool region_grow(struct pages *pages, struct region *region)
{
	uint32_t capacity = max(2 * region->capacity, (uint32_t)LEAST_EXTENTS);
	struct page_extent *extents = reallocarray(region->extents, capacity, sizeof(*extents));

	if (!extents)
		return false;
	pages->table_bytes += (capacity - region->capacity) * sizeof(*extents);
	region->extents = extents;
	region->capacity = capacity;
	return true;
}

static void region_insert(struct pages *pages, struct region *region, struct page_extent extent,
			  int64_t now_ns)
{
	uint32_t at;

	if (region->count == region->capacity) {
		region_merge(region, now_ns);
		if (region->count >= region->capacity / 4 * 3 && !region_grow(pages, region)) {
			pages->failed = true;
			return;
		}
	}
	at = region_search(region, extent.first);
	memmove(&region->extents[at + 1], &region->extents[at],
		(region->count++ - at) * sizeof(extent));
	region->extents[at] = extent;
	pages->count += extent.end - extent.first;
}

/* Takes out the pages from `first` to `end`, which count from the region's start. */
static void region_cut(struct pages *pages, struct region *region, uint16_t first, uint16_t end)
{
	uint32_t from = region_search(region, first), to = from;
	struct page_extent head, tail;

	for (; to < region->count && region->extents[to].first < end; to++)
		pages->count -= region->extents[to].end - region->extents[to].first;
	if (from == to)
		return;
	head = region->extents[from];
	tail = region->extents[to - 1];
	memmove(&region->extents[from], &region->extents[to], (region->count - to) * sizeof(head));
	region->count -= to - from;
	head.end = first;
	tail.first = end;
	if (head.first < head.end)
		region_insert(pages, region, head, 0);
	if (tail.first < tail.end)
		region_insert(pages, region, tail, 0);
}

static void pages_remove_region(struct pages *pages, struct region *region)
{
	for (uint32_t i = 0; i < region->count; i++)
		pages->count -= region->extents[i].end - region->extents[i].first;
	pages->table_bytes -= REGION_TABLE_BYTES + region->capacity * sizeof(struct page_extent);
	free(region->extents);
	recent_remove(&pages->regions, &region->entry);
}

void pages_init(struct pages *pages, uint64_t most_count, uint64_t most_table_bytes)
{
	*pages = (struct pages){ .most_count = most_count, .most_table_bytes = most_table_bytes };
	recent_init(&pages->regions);
}

struct page_run pages_find(struct pages *pages, uint32_t file, uint64_t page)
{
	const struct region *region = recent_find(&pages->regions, region_key(file, page));
	uint64_t base = round_down(page, REGION_PAGES);
	struct page_run gap = { base, base + REGION_PAGES };
	uint32_t at;

	if (!region)
		return gap;
	at = region_search(region, page);
	if (at < region->count) {
		const struct page_extent *extent = &region->extents[at];

		if (base + extent->first <= page)
			return (struct page_run){ base + extent->first, base + extent->end, true,
						  extent->marked, extent->ready_ns };
		gap.end = base + extent->first;
	}
	gap.first += at ? region->extents[at - 1].end : 0;
	return gap;
}

void pages_add(struct pages *pages, uint32_t file, struct page_run run, int64_t now_ns)
{
	while (run.first < run.end && !pages->failed) {
		uint64_t key = region_key(file, run.first),
			 base = round_down(run.first, REGION_PAGES);
		uint64_t end = min(run.end, base + REGION_PAGES);
		struct region *region = recent_find(&pages->regions, key);

		if (!region && (region = recent_add(&pages->regions, key, sizeof(*region))))
			pages->table_bytes += REGION_TABLE_BYTES;
		if (region)
			region_insert(pages, region,
				      (struct page_extent){ run.ready_ns, run.first - base,
							    end - base, run.marked },
				      now_ns);
		pages->failed |= !region;
		run.first = end;
	}
}

void pages_unmark(struct pages *pages, uint32_t file, uint64_t page)
{
	struct region *region = recent_find(&pages->regions, region_key(file, page));

	region->extents[region_search(region, page)].marked = false;
}

static void pages_drop_region(struct pages *pages, struct region *region, uint64_t base,
			      uint64_t first, uint64_t end)
{
	region_cut(pages, region, max(first, base) - base, min(end - base, (uint64_t)REGION_PAGES));
	if (!region->count)
		pages_remove_region(pages, region);
}

void pages_drop(struct pages *pages, uint32_t file, uint64_t first, uint64_t end)
{
	uint64_t from = round_down(first, REGION_PAGES);

	if (first >= end)
		return;
	/* Whichever is shorter is walked: the range, or the table. */
	if ((end - from) / REGION_PAGES <= recent_count(&pages->regions)) {
		for (uint64_t base = from; base < end; base += REGION_PAGES) {
			struct region *region =
				recent_find(&pages->regions, region_key(file, base));

			if (region)
				pages_drop_region(pages, region, base, first, end);
		}
		return;
	}
	for (struct recent_entry *next, *entry = TAILQ_FIRST(&pages->regions.entries); entry;
	     entry = next) {
		uint64_t base = (entry->key & UINT32_MAX) * REGION_PAGES;

		next = TAILQ_NEXT(entry, link);
		if (entry->key >> 32 == file && base >= from && base < end)
			pages_drop_region(pages, (struct region *)entry, base, first, end);
	}
}

void pages_trim(struct pages *pages)
{
	while (recent_count(&pages->regions) > 1 &&
	       (pages->count > pages->most_count || pages->table_bytes > pages->most_table_bytes))
		pages_remove_region(pages, recent_stalest(&pages->regions));
}

void pages_clear(struct pages *pages)
{
	struct recent_entry *entry;

	TAILQ_FOREACH(entry, &pages->regions.entries, link)
	free(((struct region *)entry)->extents);
	recent_clear(&pages->regions);
	pages->count = pages->table_bytes = 0;
}
