/* Ballast: a data set that nothing reads, written to make a file system as full as was asked. */
#pragma once

#include "dataset.h"

#define BALLAST_NAME "ballast"
#define BALLAST_FILES 4096

/* As df counts. Both are 0 where the file system does not tell. */
struct fullness {
	double used_bytes, capacity_bytes;
};

struct fullness ballast_fullness(int fd);
/* What the file system lacks of being so full; negative if it is fuller. */
double ballast_missing_bytes(int fd, double fill_pct);
uint64_t ballast_present_bytes(const struct store *store);
/* Makes room for `beside`, in the store that it has open. */
int ballast_shrink(const struct dataset *beside, double by_bytes, struct error *err);
/* Adds to the ballast in the store that `beside` has open, and to `written_bytes`. */
int ballast_write(const struct dataset *beside, double fill_pct, const struct progress *progress,
		  uint64_t *written_bytes, struct error *err);
