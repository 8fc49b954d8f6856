/* Draws the progress bar, and the time left. */
#include "progress_bar.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/units.h"

#define BAR_WIDTH 20
/* Before this, the rate says little. */
#define ESTIMATE_AFTER_NS (2 * NS_PER_S)

static void progress_bar_draw(void *context, const char *what, uint64_t done, uint64_t total)
{
	struct progress_bar *bar = context;
	int64_t now_ns = clock_now_ns();
	double share = total ? min((double)done / (double)total, 1.0) : 0;
	char cells[BAR_WIDTH + 1] = "";

	if (what != bar->what || done < bar->last_done) {
		bar->what = what;
		bar->start_ns = now_ns;
		bar->start_done = done;
	}
	bar->last_done = done;
	if (now_ns < bar->next_ns)
		return;
	bar->next_ns = now_ns + 100 * NS_PER_MS;
	bar->shown = true;
	for (int i = 0; i < BAR_WIDTH; i++)
		cells[i] = i < share * BAR_WIDTH ? '#' : '.';
	fprintf(stderr, "\r%s", what);
	if (bar->accelerators)
		fprintf(stderr, " for %u", bar->accelerators);
	if (total)
		fprintf(stderr, " [%s] %3.0f%%", cells, 100 * share);
	if (now_ns - bar->start_ns >= ESTIMATE_AFTER_NS && done > bar->start_done && done < total)
		fprintf(stderr, ", %s left",
			units_time(ceil((double)(now_ns - bar->start_ns) / 1e9 *
					(double)(total - done) / (double)(done - bar->start_done)))
				.text);
	fputs("\033[K", stderr);
	fflush(stderr);
}

void progress_bar_start(struct progress_bar *bar)
{
	/* Short work shows no bar at all. */
	*bar = (struct progress_bar){ .next_ns = clock_now_ns() + 300 * NS_PER_MS };
	if (isatty(STDERR_FILENO))
		bar->progress = (struct progress){ progress_bar_draw, bar };
}

void progress_bar_clear(struct progress_bar *bar)
{
	if (bar->shown) {
		fputs("\r\033[K", stderr);
		fflush(stderr);
	}
	bar->shown = false;
}
