/* What --strict does to sizes: those of files, and those of the calls and requests that show them.
 */
#pragma once

#include "places.h"

/* Any change of sizes can swap two lanes' reads. In a shorter epoch, that counts for much. */
#define BLUR_LONG_EPOCH_STEPS 64
#define BLUR_EDGES 4096
#define BLUR_THREADS 256

struct blurred_file {
	uint64_t true_bytes, bytes, seed;
	uint64_t write_bytes, written_to; /* of a checkpoint, whose writes are all made alike */
};

/* Where a recent request began or ended, and how far that was moved. */
struct edge {
	uint64_t key;
	int64_t excess_bytes;
};

/* Zeroed is empty. */
struct blur {
	const struct secret *secret;
	uint64_t page_bytes; /* of the host, in which faults count */
	VECTOR(struct blurred_file) files;
	VECTOR(struct edge) edges;
	int64_t shifts_bytes[BLUR_THREADS]; /* of a thread's requests, by the file it last opened */
};

bool blur_start(struct blur *blur, const struct analysis *analysis, const struct places *places,
		const struct secret *secret, bool has_steps, bool short_epochs);
/* These take the true trace's ids. */
uint64_t blur_file_size(const struct blur *blur, uint32_t file, uint64_t bytes);
void blur_event(struct blur *blur, struct event *event);
/* To the nearest number of so many significant bits. */
uint64_t blur_round(uint64_t value, unsigned bits);
/* Of a generator: to within 0.8%. */
uint64_t blur_declared_size(uint64_t bytes);
void blur_free(struct blur *blur);
