/* The DGX SuperPOD storage tests, run in a folder and graded. */
#pragma once

#include "replay/target.h"

#define QUALIFY_MAX_THREADS 512
#define QUALIFY_MAX_COUNTS 16
/* Above this share of its bytes, a cache made a test's rate. */
#define QUALIFY_CACHED_PCT 10

/* Zeroed but for `folder`, it is the defaults. */
struct qualify_settings {
	const char *folder;
	uint64_t size_bytes;		      /* of one test's files together, on each host */
	int64_t duration_ns;		      /* of one test at most */
	uint32_t threads[QUALIFY_MAX_COUNTS]; /* the counts to try beside 1: rising, up to a 0 */
	struct team *team; /* the hosts that run each test in step; NULL for this one alone */
	const struct progress *progress;
};

/*
 * Runs the tests, removes their files, and adds the result's keys to `report`. If they are stopped
 * or an operation fails, that is what was measured until then, with the cause as `error`. Wrong
 * usage is -EINVAL. When one host fails, all do.
 */
int qualify_run(const struct qualify_settings *settings, json_object *report,
		struct warnings *warnings, struct error *err);
