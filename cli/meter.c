/* Draws the progress bar. */
#include "meter.h"

#include <stdio.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/clock.h"

#define METER_WIDTH 30

static void meter_draw(void *context, const char *what, uint64_t done, uint64_t total)
{
	struct meter *meter = context;
	int64_t now_ns = clock_now_ns();
	double share = total ? min((double)done / (double)total, 1.0) : 0;
	char bar[METER_WIDTH + 1] = "";

	if (now_ns < meter->next_ns)
		return;
	meter->next_ns = now_ns + 100 * NS_PER_MS;
	meter->shown = true;
	for (int i = 0; i < METER_WIDTH; i++)
		bar[i] = i < share * METER_WIDTH ? '#' : '.';
	if (total)
		fprintf(stderr, "\r%s [%s] %3.0f%%\033[K", what, bar, 100 * share);
	else
		fprintf(stderr, "\r%s\033[K", what);
	fflush(stderr);
}

void meter_start(struct meter *meter)
{
	/* Short work shows no bar at all. */
	*meter = (struct meter){ .next_ns = clock_now_ns() + 300 * NS_PER_MS };
	if (isatty(STDERR_FILENO))
		meter->progress = (struct progress){ meter_draw, meter };
}

void meter_clear(struct meter *meter)
{
	if (meter->shown) {
		fputs("\r\033[K", stderr);
		fflush(stderr);
	}
	meter->shown = false;
}
