/* Acts out a trainer that reads for itself, with exact times. */
#pragma once

#include "story.h"

#define LONE_MAX_SAMPLES 1024

enum lone_layout {
	LONE_FILES,  /* a file a sample */
	LONE_STREAM, /* one file, with a header before each sample */
	LONE_FAULTS, /* one mapped file */
};

struct lone_job {
	uint32_t samples, batch_size;
	uint64_t sample_bytes;
	int64_t read_ns, decode_ns, compute_ns;
	enum lone_layout layout;
	const char *folder;
	uint64_t seed; /* if not 0, it shuffles, and makes reading and decoding uneven */
	bool sleeps, marks_begins, marks_ends;
	/* Adds what the trainer does as a step begins. */
	void (*begin)(struct story *story, const struct lone_job *job, int64_t ns);

	/* Set by the first epoch, unless they are given. */
	uint32_t trainer, first_file;
};

/* Adds an epoch, and returns when it ends. */
int64_t lone_epoch(struct story *story, struct lone_job *job, int64_t start_ns);
void lone_exit(struct story *story, const struct lone_job *job, int64_t ns);
