/* A progress bar on standard error, when that is a terminal. */
#pragma once

#include "base/progress.h"

struct progress_bar {
	struct progress progress; /* to hand to the work */
	int64_t next_ns;
	bool shown;
	uint32_t accelerators; /* the count that a sweep is at; else 0 */
	/* Since when this piece of work has gone on, and from where. */
	const char *what;
	int64_t start_ns;
	uint64_t start_done, last_done;
};

void progress_bar_start(struct progress_bar *bar);
/* Takes the bar off the screen. The bar may be used again. */
void progress_bar_clear(struct progress_bar *bar);
