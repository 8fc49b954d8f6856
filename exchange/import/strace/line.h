/* A line of strace: a prefix of pid, time and what -i, -n and -Y add; and then its body. */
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

enum line_kind {
	LINE_FOREIGN,
	LINE_CALL,
	LINE_RESUMED,
	LINE_EXIT,
	LINE_SIGNAL,
};

/* Takes it off the line. */
struct prefix prefix_take(struct word *line);
/* The name at the front; it may be empty. */
struct word line_name(struct word text);
enum line_kind line_kind(struct word body);
bool line_is_unfinished(struct word body);
bool line_has_result(struct word body);
