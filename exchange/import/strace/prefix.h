/* What strace puts before a call: a pid, a time, and what -i, -n and -Y add. */
#pragma once

#include "syntax.h"

enum clock {
	CLOCK_NONE,
	CLOCK_OF_DAY,  /* -t and -tt */
	CLOCK_SECONDS, /* -ttt or -r */
};

struct prefix {
	uint32_t pid;	/* 0 where there is none */
	bool bracketed; /* as [pid N], which is left out while there is one task */
	enum clock clock;
	bool fine; /* the time has a fraction */
	int64_t ns;
};

/* Takes it off the line. */
struct prefix prefix_take(struct word *line);
