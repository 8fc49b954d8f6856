/*
 * The fill of a raw device: noise, from the end of a margin onwards. Signatures live near a
 * device's two ends, so no noise goes there, and none can be taken for one. The first block is a
 * label that says how far the fill has come.
 */
#pragma once

#include "base/progress.h"
#include "raw.h"

#define FILL_LEAST_CAPACITY_BYTES (8ULL << 20)

struct fill {
	struct raw_device *raw;
	const char *path; /* for messages */
	uint64_t capacity_bytes;
	uint64_t filled_bytes; /* from raw->start */
	void *buffer;	       /* for free() */
};

struct fill_samples {
	uint32_t read, blank, noisy;
};

uint64_t fill_margin_bytes(uint64_t capacity_bytes);
/* Finds what an earlier run filled: the label's claim, if samples bear it out. */
int fill_survey(struct fill *fill, struct error *err);
/* Looks at blocks all over the first `length_bytes` of the range. Call fill_survey() first. */
struct fill_samples fill_sample(const struct fill *fill, uint64_t length_bytes);
/* When it is asked to stop it returns -EINTR, and keeps what it wrote. */
int fill_extend(struct fill *fill, uint64_t length_bytes, const struct progress *progress,
		struct error *err);
/* Writes again what a replay trimmed. */
int fill_mend(struct fill *fill, struct error *err);
