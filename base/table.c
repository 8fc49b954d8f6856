/* The page cache behind tables. */
#include "base/table.h"

#include <fcntl.h>

#define NO_PAGE UINT32_MAX
/* Each thread has tables of its own, and most threads do little. So little stays in memory. */
#define SMALL_BYTES 512

struct spill_page {
	uint32_t slot;	       /* plus one; 0 when it is not cached */
	uint32_t stored_bytes; /* the rest are zero */
	char *small;	       /* those bytes, if they are not in the file */
};

struct spill {
	int fd, failure;
	uint32_t slot_count, slots_filled, hand;
	struct spill_slot *slots;
	char *memory;			 /* one page more than the slots, for use after a failure */
	VECTOR(struct spill_page) pages; /* a page's id is also its place in the file */
	VECTOR(uint32_t) free_pages;
	VECTOR(uint32_t) free_slots;
};

static const char *spill_folder(void)
{
	const char *folder = getenv("TMPDIR");

	/* /tmp is often memory, which is what a spill is there to save. */
	return folder && *folder ? folder : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

int spill_open(struct spill **out, size_t cache_bytes, struct error *err)
{
	AUTO(spill_cleanup) struct spill *spill = calloc(1, sizeof(*spill));

	if (!spill)
		return fail_memory(err);
	spill->fd = -1;
	spill->slot_count = cache_bytes / SPILL_PAGE_BYTES + 1;
	spill->slots = calloc(spill->slot_count, sizeof(*spill->slots));
	spill->memory = calloc(spill->slot_count + 1, SPILL_PAGE_BYTES);
	if (!spill->slots || !spill->memory ||
	    !vector_reserve(&spill->free_slots, spill->slot_count))
		return fail_memory(err);
	*out = take_pointer(&spill);
	return 0;
}

int spill_check(const struct spill *spill, struct error *err)
{
	if (spill->failure == ENOMEM)
		return fail_memory(err);
	if (spill->failure)
		return fail(
			err, spill->failure,
			"cannot use a temporary file in %s: %m; point TMPDIR at a folder with room",
			spill_folder());
	return 0;
}

void spill_close(struct spill *spill)
{
	if (!spill)
		return;
	cleanup_fd(&spill->fd);
	for (size_t i = 0; i < spill->pages.count; i++)
		free(spill->pages.items[i].small);
	vector_free(&spill->pages);
	vector_free(&spill->free_pages);
	vector_free(&spill->free_slots);
	free(spill->slots);
	free(spill->memory);
	free(spill);
}

static char *spill_memory(const struct spill *spill, uint32_t slot)
{
	return spill->memory + (size_t)slot * SPILL_PAGE_BYTES;
}

/* No table may go on with the page that it last used. */
static void spill_fail(struct spill *spill, int failure)
{
	spill->failure = failure;
	for (uint32_t i = 0; i < spill->slots_filled; i++)
		spill->slots[i].page = NO_PAGE;
}

static void spill_transfer(struct spill *spill, uint32_t slot, bool writing)
{
	off_t at = (off_t)spill->slots[slot].page * SPILL_PAGE_BYTES;
	ssize_t size = spill->pages.items[spill->slots[slot].page].stored_bytes, moved = -1;

	if (spill->fd < 0) {
		char name[4096];

		snprintf(name, sizeof(name), "%s/traintrace-XXXXXX", spill_folder());
		spill->fd = mkostemp(name, O_CLOEXEC);
		if (spill->fd >= 0)
			unlink(name);
	}
	if (spill->fd >= 0)
		moved = writing ? pwrite(spill->fd, spill_memory(spill, slot), size, at)
				: pread(spill->fd, spill_memory(spill, slot), size, at);
	if (moved != size)
		spill_fail(spill, moved < 0 ? errno : writing ? ENOSPC : EIO);
}

static uint32_t bytes_before_zeroes(const char *bytes)
{
	static const char zeroes[SMALL_BYTES];
	uint32_t size = SPILL_PAGE_BYTES;

	for (size_t step = SMALL_BYTES; step >= 64; step /= 8)
		while (size && memcmp(bytes + size - step, zeroes, step) == 0)
			size -= step;
	return size;
}

static void spill_store(struct spill *spill, uint32_t slot)
{
	struct spill_page *page = &spill->pages.items[spill->slots[slot].page];
	const char *bytes = spill_memory(spill, slot);

	free(take_pointer(&page->small));
	page->stored_bytes = bytes_before_zeroes(bytes);
	if (page->stored_bytes && page->stored_bytes <= SMALL_BYTES)
		page->small = malloc(page->stored_bytes);
	if (page->small)
		memcpy(page->small, bytes, page->stored_bytes);
	else if (page->stored_bytes)
		spill_transfer(spill, slot, true);
}

/* A free slot: if need be, the first that was not used since the hand last passed it. */
static uint32_t spill_vacate(struct spill *spill)
{
	struct spill_slot *slot;

	if (spill->free_slots.count)
		return spill->free_slots.items[--spill->free_slots.count];
	if (spill->slots_filled < spill->slot_count)
		return spill->slots_filled++;
	for (;; slot->used = false) {
		spill->hand = (spill->hand + 1) % spill->slot_count;
		slot = &spill->slots[spill->hand];
		if (!slot->used)
			break;
	}
	spill->pages.items[slot->page].slot = 0;
	if (slot->dirty)
		spill_store(spill, spill->hand);
	return spill->hand;
}

static uint32_t spill_new_page(struct spill *spill)
{
	if (spill->free_pages.count)
		return spill->free_pages.items[--spill->free_pages.count];
	if (spill->pages.count == NO_PAGE || !vector_push(&spill->pages, (struct spill_page){ 0 }))
		return NO_PAGE;
	return spill->pages.count - 1;
}

static void spill_load(struct spill *spill, uint32_t id)
{
	struct spill_page *page = &spill->pages.items[id];
	uint32_t slot = spill_vacate(spill);
	char *bytes = spill_memory(spill, slot);

	spill->slots[slot] = (struct spill_slot){ bytes, id };
	page->slot = slot + 1;
	memset(bytes + page->stored_bytes, 0, SPILL_PAGE_BYTES - page->stored_bytes);
	if (page->small)
		memcpy(bytes, page->small, page->stored_bytes);
	else if (page->stored_bytes)
		spill_transfer(spill, slot, false);
}

char *table_page(struct table_pages *pages, uint64_t page, bool for_writing)
{
	struct spill *spill = pages->spill;
	uint32_t id;

	pages->slot = NULL;
	if (page == pages->ids.count && !spill->failure) {
		id = spill_new_page(spill);
		if (id == NO_PAGE || !vector_push(&pages->ids, id))
			spill_fail(spill, ENOMEM);
	}
	if (!spill->failure && !spill->pages.items[pages->ids.items[page]].slot)
		spill_load(spill, pages->ids.items[page]);
	if (spill->failure)
		return memset(spill_memory(spill, spill->slot_count), 0, SPILL_PAGE_BYTES);
	pages->id = pages->ids.items[page];
	pages->slot = &spill->slots[spill->pages.items[pages->id].slot - 1];
	pages->slot->used = true;
	pages->slot->dirty |= for_writing;
	return pages->slot->bytes;
}

void table_pages_free(struct table_pages *pages)
{
	struct spill *spill = pages->spill;

	for (size_t i = 0; i < pages->ids.count; i++) {
		struct spill_page *page = &spill->pages.items[pages->ids.items[i]];

		if (page->slot)
			spill->free_slots.items[spill->free_slots.count++] = page->slot - 1;
		free(page->small);
		*page = (struct spill_page){ 0 };
		if (!vector_push(&spill->free_pages, pages->ids.items[i]))
			spill_fail(spill, ENOMEM);
	}
	vector_free(&pages->ids);
	pages->slot = NULL;
}
