/* Keeps the state of open files, mappings and dirty data, as the real engines' calls would. */
#include "cache.h"

#include "../fault_trail.h"
#include "../open_files.h"
#include "base/extent.h"
#include "base/units.h"

/* The model's own memory. Past these it forgets, as a kernel that is short of memory would. */
#define TABLE_BYTES (32 * MIB)
#define TABLE_BYTES_A_LANE 320ULL
#define HANDLES 65536
#define HANDLES_A_LANE 2
/*
 * How far writers get ahead of the drives. Linux allows a fifth of the free memory, but a drive
 * that is judged by that has not been tested.
 */
#define DIRTY_BYTES (64 * MIB)
#define MOST_FILE_BYTES (1ULL << 56)

struct handle {
	struct recent_entry entry;
	struct readahead readahead;
	struct fault_trail trail;
	uint64_t size_bytes; /* before the replay */
	uint64_t shared_key;
	bool shared;
	bool written; /* by some operation of the workload */
};

struct written {
	struct recent_entry entry;
	uint64_t size_bytes;
	struct transfer dirty;
};

/* An operation's bytes, cut so that no sum overflows. */
static struct extent range_of(const struct op *op, uint64_t bytes)
{
	uint64_t start = min(op->offset, MOST_FILE_BYTES);

	return (struct extent){ start, start + min(bytes, MOST_FILE_BYTES) };
}

static uint64_t pages_up(uint64_t bytes)
{
	return divide_up(bytes, SIM_PAGE_BYTES);
}

void cache_init(struct page_cache *cache, struct stripe *stripe, const struct engine_setup *setup)
{
	uint64_t ranks = max(setup->workload->ranks, 1U);

	*cache = (struct page_cache){ setup->workload, stripe,
				      .most_handles =
					      HANDLES + (size_t)HANDLES_A_LANE * setup->lanes };
	pages_init(&cache->pages,
		   min(stripe->model->cache_bytes / SIM_PAGE_BYTES, UINT64_MAX / ranks) * ranks,
		   max(TABLE_BYTES, TABLE_BYTES_A_LANE * setup->lanes));
	recent_init(&cache->handles);
	recent_init(&cache->shared);
	recent_init(&cache->written);
}

static void cache_close(struct page_cache *cache, const struct request *request, bool mapped)
{
	struct handle *handle = recent_find(&cache->handles, open_file_key(request, mapped));
	struct handle *shared = handle && handle->shared && !mapped
					? recent_find(&cache->shared, handle->shared_key)
					: NULL;

	if (shared)
		recent_remove(&cache->shared, &shared->entry);
	if (handle)
		recent_remove(&cache->handles, &handle->entry);
}

/* The handle that holds this one's readahead state: itself, or that of the rank's open file. */
static struct handle *cache_open_file(struct page_cache *cache, struct handle *handle)
{
	struct handle *shared =
		handle->shared ? recent_find(&cache->shared, handle->shared_key) : handle;

	if (shared)
		return shared;
	if (recent_count(&cache->shared) >= cache->most_handles)
		recent_remove(&cache->shared, recent_stalest(&cache->shared));
	shared = recent_add(&cache->shared, handle->shared_key, sizeof(*shared));
	cache->pages.failed |= !shared;
	if (shared)
		shared->readahead = handle->readahead;
	return shared ?: handle;
}

/* A lane opens or maps a file when it first uses it. NULL when memory ran out. */
static struct handle *cache_handle(struct page_cache *cache, const struct request *request,
				   bool mapped)
{
	uint64_t key = open_file_key(request, mapped);
	struct handle *handle = recent_find(&cache->handles, key);
	const struct handle *opened;
	struct workload_file file;

	if (handle)
		return handle;
	if (recent_count(&cache->handles) >= cache->most_handles)
		recent_remove(&cache->handles, recent_stalest(&cache->handles));
	opened = mapped ? recent_find(&cache->handles, open_file_key(request, false)) : NULL;
	handle = recent_add(&cache->handles, key, sizeof(*handle));
	if (!handle) {
		cache->pages.failed = true;
		return NULL;
	}
	workload_file(cache->workload, request->op.file, &file);
	handle->size_bytes = min(file.size_bytes, MOST_FILE_BYTES);
	handle->written = file.written;
	handle->trail.asked_at = UINT64_MAX;
	handle->readahead = readahead_new(cache->stripe->model);
	if (opened)
		handle->readahead.most = opened->readahead.most;
	handle->shared = opened ? opened->shared : request_shares_file(request, &file);
	handle->shared_key = shared_fds_key(request->rank, request->op.file);
	return handle;
}

/* The job's page, where that was larger than the model's. */
static uint64_t cache_fault_bytes(const struct page_cache *cache)
{
	return max(cache->workload->page_bytes, (uint32_t)SIM_PAGE_BYTES);
}

/* Whoever made a file that long in the job may not be in the replay, so `least_pages` counts. */
static struct open_pages cache_reading(struct page_cache *cache, struct handle *handle,
				       uint32_t file, uint64_t least_pages)
{
	const struct written *written = handle->written ? recent_find(&cache->written, file) : NULL;
	uint64_t size_bytes = max(handle->size_bytes, written ? written->size_bytes : 0);

	return (struct open_pages){ &cache->pages,
				    cache->stripe,
				    &cache_open_file(cache, handle)->readahead,
				    file,
				    max(pages_up(size_bytes), least_pages),
				    pages_up(cache_fault_bytes(cache)) };
}

static int64_t cache_walk(struct page_cache *cache, struct handle *handle, const struct op *op,
			  struct page_walk *walk)
{
	struct open_pages reading = cache_reading(cache, handle, op->file, walk->end);
	int64_t until_ns = readahead_walk(&reading, walk);

	if (!walk->faults)
		reading.state->last_page =
			min(walk->page, range_of(op, op->moved_bytes).end / SIM_PAGE_BYTES);
	pages_trim(&cache->pages);
	return until_ns;
}

static int64_t cache_read(struct page_cache *cache, struct handle *handle, const struct op *op,
			  struct page_walk *walk)
{
	struct extent moved = range_of(op, op->moved_bytes);

	*walk = (struct page_walk){ moved.start / SIM_PAGE_BYTES, pages_up(moved.end),
				    pages_up(max(range_of(op, op->length).end, moved.end)) };
	return cache_walk(cache, handle, op, walk);
}

static int64_t cache_touch(struct page_cache *cache, struct handle *handle, const struct op *op,
			   struct extent range, struct page_walk *walk)
{
	uint64_t first = min(range.start, MOST_FILE_BYTES) / SIM_PAGE_BYTES;

	*walk = (struct page_walk){ first,
				    min(min(pages_up(range.end), first + cache->pages.most_count),
					cache_reading(cache, handle, op->file, 0).file_pages),
				    .faults = true };
	return cache_walk(cache, handle, op, walk);
}

/* Gives the time until which the caller waits, which is the present unless writers are too far
 * ahead. */
static int64_t cache_write_back(struct page_cache *cache, struct written *written)
{
	struct stripe *stripe = cache->stripe;

	if (!written || !written->dirty.bytes)
		return stripe->now_ns;
	cache->written_ns = max(cache->written_ns, stripe_submit(stripe, written->dirty));
	cache->unawaited_bytes += written->dirty.bytes;
	written->dirty.bytes = 0;
	if (cache->unawaited_bytes < DIRTY_BYTES)
		return stripe->now_ns;
	cache->unawaited_bytes = 0;
	return cache->written_ns - min(stripe->model->latency_ns, cache->written_ns);
}

static int64_t cache_sync(struct page_cache *cache, uint32_t file)
{
	cache_write_back(cache, recent_find(&cache->written, file));
	cache->unawaited_bytes = 0;
	return cache->written_ns;
}

/* Writes in a row reach the drives together. */
static int64_t cache_write(struct page_cache *cache, const struct op *op)
{
	struct written *written =
		recent_find(&cache->written, op->file)
			?: recent_add(&cache->written, op->file, sizeof(*written));
	struct extent range = range_of(op, op->moved_bytes);
	struct page_run run = { range.start / SIM_PAGE_BYTES, pages_up(range.end), true };
	int64_t until_ns = 0;

	if (!written) {
		cache->pages.failed = true;
		return 0;
	}
	if (written->dirty.offset + written->dirty.bytes != range.start)
		until_ns = cache_write_back(cache, written);
	if (!written->dirty.bytes)
		written->dirty = (struct transfer){ op->file, range.start, .writes = true };
	written->dirty.bytes += op->moved_bytes;
	written->size_bytes = max(written->size_bytes, range.end);
	pages_drop(&cache->pages, op->file, run.first, run.end);
	pages_add(&cache->pages, op->file, run, cache->stripe->now_ns);
	pages_trim(&cache->pages);
	if (op->kind == EVENT_WRITE && (op->flags & IO_SYNCED))
		return cache_sync(cache, op->file);
	return written->dirty.bytes < DIRTY_BYTES ? until_ns : cache_write_back(cache, written);
}

/* Only whole pages go, and the last of the file. */
static int64_t cache_drop(struct page_cache *cache, uint32_t index, struct extent range)
{
	struct written *written = recent_find(&cache->written, index);
	struct workload_file file;
	uint64_t size_bytes;

	workload_file(cache->workload, index, &file);
	size_bytes = max(min(file.size_bytes, MOST_FILE_BYTES), written ? written->size_bytes : 0);
	pages_drop(&cache->pages, index, pages_up(range.start),
		   range.end < size_bytes ? range.end / SIM_PAGE_BYTES : pages_up(size_bytes));
	return cache_write_back(cache, written);
}

static int64_t cache_advise(struct page_cache *cache, struct handle *handle,
			    const struct request *request)
{
	const struct op *op = &request->op;
	struct handle *mapping = recent_find(&cache->handles, open_file_key(request, true));
	struct extent range = range_of(op, op->length ?: UINT64_MAX);
	uint64_t first = range.start / SIM_PAGE_BYTES;
	bool mapped = op->flags & ADVICE_ON_MAPPING;
	uint8_t advice = op->flags & ADVICE_MASK;

	if (advice == ADVICE_WILL_NEED) {
		struct open_pages reading = cache_reading(cache, handle, op->file, 0);

		handle->trail.asked_at = first * SIM_PAGE_BYTES;
		readahead_force(&reading, first, pages_up(range.end) - first);
		pages_trim(&cache->pages);
	} else if (advice == ADVICE_DONT_NEED && !mapped) {
		return cache_drop(cache, op->file, range);
	} else if (advice <= ADVICE_SEQUENTIAL) {
		struct readahead *state = &cache_open_file(cache, handle)->readahead;

		state->advice = advice;
		if (!mapped && advice != ADVICE_RANDOM)
			state->most = readahead_new(cache->stripe->model).most *
				      (advice == ADVICE_SEQUENTIAL ? 2 : 1);
		/* A mapping reads ahead as the file that it was made from does. */
		if (mapping)
			mapping->readahead.most = state->most;
	}
	return 0;
}

static int64_t cache_use_handle(struct page_cache *cache, const struct request *request,
				struct page_walk *walk)
{
	const struct op *op = &request->op;
	bool mapped =
		op->kind == EVENT_ADVISE ? op->flags & ADVICE_ON_MAPPING : op->kind != EVENT_READ;
	struct handle *handle = cache_handle(cache, request, mapped);
	struct extent span;

	if (!handle)
		return 0;
	if (op->kind == EVENT_READ)
		return cache_read(cache, handle, op, walk);
	if (op->kind == EVENT_ADVISE)
		return cache_advise(cache, handle, request);
	if (op->kind == EVENT_MAP) {
		if (!(op->flags & MAP_FOR_POPULATING))
			return 0;
		handle->trail.asked_at = round_down(op->offset, SIM_PAGE_BYTES);
		return cache_touch(cache, handle, op, range_of(op, op->length), walk);
	}
	if ((op->flags & FAULT_WRITE) && handle->written)
		return cache_write(cache, op);
	span = fault_trail_follow(&handle->trail, op, cache_fault_bytes(cache), UINT64_MAX);
	return cache_touch(cache, handle, op, (struct extent){ span.start, span.end }, walk);
}

int64_t cache_start(struct page_cache *cache, const struct request *request, struct page_walk *walk)
{
	const struct extent whole = { 0, UINT64_MAX };
	const struct op *op = &request->op;

	switch (op->kind) {
	case EVENT_READ:
		return op->moved_bytes ? cache_use_handle(cache, request, walk) : 0;
	case EVENT_WRITE:
		return op->moved_bytes ? cache_write(cache, op) : 0;
	case EVENT_MAP:
		cache_close(cache, request, true);
		return cache_use_handle(cache, request, walk);
	case EVENT_FAULT:
	case EVENT_ADVISE:
		return cache_use_handle(cache, request, walk);
	case EVENT_OPEN:
		cache_close(cache, request, false);
		cache_handle(cache, request, false);
		return op->flags & OPEN_TRUNCATE ? cache_drop(cache, op->file, whole) : 0;
	case EVENT_CLOSE:
		cache_close(cache, request, false);
		return cache_write_back(cache, recent_find(&cache->written, op->file));
	case EVENT_SYNC:
		return cache_sync(cache, op->file);
	case EVENT_TRUNCATE:
		return cache_drop(cache, op->file, (struct extent){ op->length, UINT64_MAX });
	case EVENT_UNLINK:
		return cache_drop(cache, op->file, whole);
	default:
		return 0;
	}
}

int64_t cache_resume(struct page_cache *cache, const struct request *request,
		     struct page_walk *walk)
{
	struct handle *handle = cache_handle(cache, request, walk->faults);

	return handle ? cache_walk(cache, handle, &request->op, walk) : 0;
}

void cache_rest(struct page_cache *cache, bool keeps_pages)
{
	struct recent_entry *entry;

	TAILQ_FOREACH(entry, &cache->written.entries, link)
	cache_write_back(cache, (struct written *)entry);
	cache->unawaited_bytes = cache->written_ns = 0;
	recent_clear(&cache->handles);
	recent_clear(&cache->shared);
	if (keeps_pages)
		return;
	recent_clear(&cache->written);
	pages_clear(&cache->pages);
}
