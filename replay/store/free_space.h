/* How much of a file system's free space may be used. The rest is a reserve for its other users. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Of bytes, or of inodes. */
struct allowance {
	double free; /* INFINITY where the file system does not tell */
	double reserve;
};

struct free_space {
	struct allowance bytes, inodes;
	uint64_t block_bytes;
};

struct free_space_request {
	int fd;		    /* on the file system */
	const char *target; /* the folder that holds the store */
	double fill_pct;    /* what --fill asks for, or 0 */
	bool lasting;	    /* what is to be written stays after the command */
};

int free_space_measure(struct free_space *room, const struct free_space_request *request,
		       struct error *err);

/* What takes no room is not refused, however little is left. */
static inline bool allowance_covers(struct allowance allowance, double amount)
{
	return amount <= 0 || amount <= allowance.free - allowance.reserve;
}
