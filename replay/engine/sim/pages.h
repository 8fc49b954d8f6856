/* Which pages of which files are cached or on their way, in bounded memory. */
#pragma once

#include "recent.h"

struct pages {
	struct recent regions;
	uint64_t count, most_count;		/* of pages */
	uint64_t table_bytes, most_table_bytes; /* that it takes to remember them */
	bool failed;				/* memory ran out */
};

/* Pages in a row that are alike. Their neighbours may be like them too. */
struct page_run {
	uint64_t first, end;
	bool cached;
	bool marked;	  /* whoever comes to one sets off the next readahead */
	int64_t ready_ns; /* when the drive has given them */
};

void pages_init(struct pages *pages, uint64_t most_count, uint64_t most_table_bytes);
/* The run that holds a page. */
struct page_run pages_find(struct pages *pages, uint32_t file, uint64_t page);
/* None of them may be cached. */
void pages_add(struct pages *pages, uint32_t file, struct page_run run, int64_t now_ns);
/* Of the run that holds the page, which must be cached. */
void pages_unmark(struct pages *pages, uint32_t file, uint64_t page);
void pages_drop(struct pages *pages, uint32_t file, uint64_t first, uint64_t end);
/* Forgets what has rested longest, until both limits hold. */
void pages_trim(struct pages *pages);
void pages_clear(struct pages *pages);
