/* Reads the first line of /proc/stat. */
#include "steal_time.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/sysfs.h"

/* Its columns. A guest's time is in the first two already. */
enum {
	USER,
	NICE,
	SYSTEM,
	IDLE,
	IO_WAIT,
	INTERRUPT,
	SOFT_INTERRUPT,
	STEAL,
	COLUMNS
};

/* The counts are whole ticks, of which so few may be rounding. */
#define LEAST_STOLEN_NS (50 * NS_PER_MS)

void core_times_add_now(struct core_times *sum, int sign)
{
	struct sysfs_text line = sysfs_text("/proc", "stat");
	int64_t tick_ns = sign * NS_PER_S / sysconf(_SC_CLK_TCK);
	char *at = line.text + strcspn(line.text, " ");

	for (int column = 0; column < COLUMNS; column++) {
		int64_t ns = strtoll(at, &at, 10) * tick_ns;

		if (column == STEAL)
			sum->stolen_ns += ns;
		else if (column != IDLE && column != IO_WAIT)
			sum->busy_ns += ns;
	}
}

double core_times_stolen_share(struct core_times times, int64_t ran_ns)
{
	if (times.stolen_ns < LEAST_STOLEN_NS)
		return 0;
	return (double)times.stolen_ns /
	       (double)max(max(times.busy_ns, 0L) + times.stolen_ns, ran_ns);
}
