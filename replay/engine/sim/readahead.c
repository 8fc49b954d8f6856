/*
 * Follows mm/readahead.c and mm/filemap.c of Linux 6.17, for a file system with large folios. A
 * miss reads a window and marks one page of it. Whoever comes to that page starts the next, larger
 * window before waiting for anything, so a stream has up to two in flight.
 */
#include "readahead.h"

#include "base/arith.h"

#define NO_MARK UINT64_MAX

struct readahead readahead_new(const struct sim_model *model)
{
	return (struct readahead){ .most = model->readahead_bytes / SIM_PAGE_BYTES,
				   .mark = NO_MARK,
				   .last_page = UINT64_MAX / 2 };
}

static unsigned log2_down(uint64_t value)
{
	return 63 - __builtin_clzll(value);
}

/* Reads what is missing of a range. A mark on a page that was cached is lost. */
static void reading_fetch(const struct open_pages *reading, uint64_t page, uint64_t count,
			  uint64_t mark, uint64_t mark_end)
{
	uint64_t end = min(page + count, reading->file_pages);

	while (page < end) {
		struct page_run run = pages_find(reading->pages, reading->file, page);
		uint64_t stop = min(run.end, end);
		bool has_mark = mark >= page && mark < stop;
		const uint64_t cuts[] = { page, has_mark ? mark : stop,
					  has_mark ? min(mark_end, stop) : stop, stop };

		if (!run.cached)
			run.ready_ns = stripe_submit(
				reading->stripe,
				(struct transfer){ reading->file, page * SIM_PAGE_BYTES,
						   (stop - page) * SIM_PAGE_BYTES });
		for (size_t i = 0; !run.cached && i + 1 < COUNT_OF(cuts); i++)
			pages_add(reading->pages, reading->file,
				  (struct page_run){ cuts[i], cuts[i + 1], true, i == 1,
						     run.ready_ns },
				  reading->stripe->now_ns);
		page = stop;
	}
}

/* The mark is on a whole folio, which is aligned to its size. */
static void reading_fetch_window(const struct open_pages *reading)
{
	struct readahead *state = reading->state;
	unsigned order = state->order = min(state->order, log2_down(state->size));

	if (state->mark)
		order = min(order, (unsigned)__builtin_ctzll(state->mark));
	reading_fetch(reading, state->first, state->size, state->mark,
		      state->mark + (1ULL << order));
}

static void reading_start_window(const struct open_pages *reading, uint64_t first, uint64_t size,
				 uint64_t after_mark)
{
	struct readahead *state = reading->state;

	state->first = first;
	state->size = size;
	state->mark = first + size - after_mark;
	state->order = 0;
	reading_fetch_window(reading);
}

/* A read that is longer than the setting may have windows as long as the drive's longest request.
 */
static uint64_t reading_most(const struct open_pages *reading, uint64_t asked)
{
	return max(reading->state->most,
		   min(asked, reading->stripe->model->request_bytes / SIM_PAGE_BYTES));
}

static uint64_t window_first_size(uint64_t asked, uint64_t most)
{
	uint64_t rounded = asked > 1 ? 2ULL << log2_down(asked - 1) : 1;

	return rounded <= most / 32 ? 4 * rounded : rounded <= most / 4 ? 2 * rounded : most;
}

static uint64_t window_next_size(uint64_t size, uint64_t most)
{
	return min(size * (size < most / 16 ? 4 : 2), most);
}

/* How many pages in a row are cached just before this one, up to `most`. */
static uint64_t reading_cached_before(const struct open_pages *reading, uint64_t page,
				      uint64_t most)
{
	uint64_t first = page;

	while (first && page - first < most) {
		struct page_run run = pages_find(reading->pages, reading->file, first - 1);

		if (!run.cached)
			break;
		first = run.first;
	}
	return min(page - first, most);
}

/* The first missing page after this one; or one at least `most` pages on. */
static uint64_t reading_next_gap(const struct open_pages *reading, uint64_t page, uint64_t most)
{
	uint64_t next = page + 1;

	while (next - page < most) {
		struct page_run run = pages_find(reading->pages, reading->file, next);

		if (!run.cached)
			break;
		next = run.end;
	}
	return next;
}

void readahead_force(const struct open_pages *reading, uint64_t page, uint64_t count)
{
	reading_fetch(reading, page, min(count, reading_most(reading, UINT64_MAX)), NO_MARK, 0);
}

static void reading_miss(const struct open_pages *reading, uint64_t page, uint64_t asked)
{
	uint64_t most = reading_most(reading, asked), size, before;

	if (!page || asked > most || page - reading->state->last_page <= 1) {
		size = window_first_size(asked, most);
		reading_start_window(reading, page, size, size > asked ? size - asked : size / 2);
		return;
	}
	/* A stream that has lost its state has still left its pages behind. */
	before = reading_cached_before(reading, page, most);
	if (before <= asked)
		reading_fetch(reading, page, asked, NO_MARK, 0);
	else
		reading_start_window(reading, page,
				     min(before * (before == page ? 2 : 1) + asked, most), 1);
}

static void reading_hit_mark(const struct open_pages *reading, uint64_t page, uint64_t asked)
{
	struct readahead *state = reading->state;
	uint64_t most = reading_most(reading, asked), end;

	if (page == state->mark) {
		state->first += state->size;
		state->size = max(state->size, window_next_size(state->size, most));
	} else {
		/* It is another reader's mark, or this one reads in several places by turns. */
		uint64_t gap = reading_next_gap(reading, page, most);

		/* As measured on Linux 7.3. The source of 6.17 reads on after exactly a window. */
		if (gap - page >= most)
			return;
		state->first = gap;
		state->size = window_next_size(gap - page + asked, most);
	}
	state->order += 2;
	end = round_down(state->first + state->size,
			 1ULL << min(state->order, (unsigned)__builtin_ctzll(most)));
	if (end > state->first)
		state->size = end - state->first;
	state->mark = state->first;
	reading_fetch_window(reading);
}

static void reading_fault_miss(const struct open_pages *reading, uint64_t page)
{
	uint64_t most = reading->state->most;

	if (reading->state->advice == ADVICE_RANDOM)
		reading_fetch(reading, page, reading->fault_pages, NO_MARK, 0);
	else if (reading->state->advice == ADVICE_SEQUENTIAL)
		reading_miss(reading, page, most);
	else
		reading_start_window(reading, page - min(page, most / 2), most, most / 4);
}

int64_t readahead_walk(const struct open_pages *reading, struct page_walk *walk)
{
	bool random = reading->state->advice == ADVICE_RANDOM;
	int64_t now_ns = reading->stripe->now_ns;

	while (walk->page < walk->end && !reading->pages->failed) {
		struct page_run run = pages_find(reading->pages, reading->file, walk->page);
		uint64_t page = walk->faults || !run.cached ? walk->page : run.first;
		uint64_t asked = walk->faults ? reading->state->most : walk->asked_end - page;

		if (!run.cached) {
			if (walk->faults)
				reading_fault_miss(reading, page);
			else if (random)
				readahead_force(reading, page, asked);
			else
				reading_miss(reading, page, asked);
			continue;
		}
		if (run.marked && !(walk->faults && random)) {
			pages_unmark(reading->pages, reading->file, page);
			reading_hit_mark(reading, page, asked);
		}
		walk->page = run.end;
		if (run.ready_ns > now_ns)
			return run.ready_ns;
	}
	return now_ns;
}
