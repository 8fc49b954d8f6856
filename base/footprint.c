/* Distinct pages, by adaptive sampling. */
#include "base/footprint.h"

#include "base/arith.h"
#include "base/cleanup.h"

#define PAGE_BYTES 4096
#define CHUNK_PAGES 64
#define MAX_CHUNKS 32768

static uint64_t chunk_hash(uint64_t space, uint64_t page)
{
	return mix64(space * 0x9e3779b97f4a7c15ULL + page / CHUNK_PAGES);
}

static bool footprint_keeps(const struct footprint *footprint, uint64_t hash)
{
	return (hash & ((1ULL << footprint->thinning) - 1)) == 0;
}

static bool footprint_thin(struct footprint *footprint)
{
	AUTO(map_free) struct map before = footprint->chunks;
	struct map_slot slot;

	footprint->chunks = (struct map){ 0 };
	footprint->thinning++;
	for (size_t at = 0; map_next(&before, &at, &slot);) {
		uint64_t *pages;

		if (!footprint_keeps(footprint, slot.key))
			continue;
		pages = map_put(&footprint->chunks, slot.key);
		if (!pages)
			return false;
		*pages = slot.value;
	}
	return true;
}

bool footprint_add(struct footprint *footprint, uint64_t space, uint64_t offset, uint64_t bytes)
{
	uint64_t end = bytes ? divide_up(offset + bytes, PAGE_BYTES) : 0;

	for (uint64_t page = offset / PAGE_BYTES, count; page < end; page += count) {
		uint64_t hash = chunk_hash(space, page);
		uint64_t *pages;

		count = min(end - page, CHUNK_PAGES - page % CHUNK_PAGES);
		if (!footprint_keeps(footprint, hash))
			continue;
		pages = map_put(&footprint->chunks, hash);
		if (!pages)
			return false;
		*pages |= (UINT64_MAX >> (CHUNK_PAGES - count)) << (page % CHUNK_PAGES);
		if (footprint->chunks.count > MAX_CHUNKS && !footprint_thin(footprint))
			return false;
	}
	return true;
}

int footprint_has(const struct footprint *footprint, uint64_t space, uint64_t offset)
{
	uint64_t page = offset / PAGE_BYTES, hash = chunk_hash(space, page);
	const uint64_t *pages;

	if (!footprint_keeps(footprint, hash))
		return -1;
	pages = map_find(&footprint->chunks, hash);
	return pages && *pages >> (page % CHUNK_PAGES) & 1;
}

uint64_t footprint_bytes(const struct footprint *footprint)
{
	struct map_slot slot;
	uint64_t pages = 0;

	for (size_t at = 0; map_next(&footprint->chunks, &at, &slot);)
		pages += __builtin_popcountll(slot.value);
	return pages * PAGE_BYTES << footprint->thinning;
}

void footprint_free(struct footprint *footprint)
{
	map_free(&footprint->chunks);
}
