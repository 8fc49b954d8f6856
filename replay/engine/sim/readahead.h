/* When Linux reads pages that nobody has asked for yet, and how many. */
#pragma once

#include "pages.h"
#include "stripe.h"

/* What the kernel keeps for each open file. All is in pages. */
struct readahead {
	uint64_t most;	      /* the drive's setting, or what advice made of it */
	uint64_t first, size; /* the last window */
	uint64_t mark;	      /* the page in it that sets off the next */
	uint64_t last_page;   /* where the last read ended */
	unsigned order;	      /* the window's folios have two to this power of pages */
	uint8_t advice;	      /* an enum advice: normal, random or sequential */
};

/* A file, as one lane has it open or mapped. */
struct open_pages {
	struct pages *pages;
	struct stripe *stripe;
	struct readahead *state;
	uint32_t file;
	uint64_t file_pages;
	uint64_t fault_pages; /* that a fault reads with no readahead */
};

/* Pages that a call or faults come to one after another. */
struct page_walk {
	uint64_t page, end;
	uint64_t asked_end; /* a read's, which may lie past the end of the file */
	bool faults;
};

struct readahead readahead_new(const struct sim_model *model);
/* Goes on until it has to wait, and gives the time at which that ends; or the present. */
int64_t readahead_walk(const struct open_pages *reading, struct page_walk *walk);
/* For POSIX_FADV_WILLNEED and the like. */
void readahead_force(const struct open_pages *reading, uint64_t page, uint64_t count);
