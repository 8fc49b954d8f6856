/* Finding the least that a drive must do to keep a workload at or above its floor. */
#pragma once

#include "replay/replay.h"

#define NEEDS_MOST_DRIVES 4096

struct needs {
	const struct workload *workload, *evaluation; /* the second may be NULL */
	const struct replay_settings *settings;
	const char *drive; /* a sim: target, to count how many of it are needed; or NULL */
};

/* Adds the keys of `needs`. The report has an object `perfect`, for a replay on a perfect drive. */
int needs_find(const struct needs *needs, json_object *report, struct warnings *warnings,
	       struct error *err);
