/* A progress bar on standard error, when that is a terminal. */
#pragma once

#include "base/progress.h"

struct meter {
	struct progress progress; /* to hand to the work */
	int64_t next_ns;
	bool shown;
};

void meter_start(struct meter *meter);
/* Takes the bar off the screen. The meter may be used again. */
void meter_clear(struct meter *meter);
