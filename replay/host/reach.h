/* What the kernel's counts show of a run: that its reads reached storage, and who else used that.
 */
#pragma once

#include "base/units.h"
#include "replay/target.h"

/* Below this share of what a cold cache must read, the cache made the number. */
#define REACH_LEAST_SHARE 0.9
/* A host can keep no more than a fifth of a data set that is this many times its memory. */
#define REACH_MEMORY_FACTOR 5
/* A mounted file system writes about so much by itself, as it catches up with its metadata. */
#define REACH_TRICKLE_BYTES (4 * MIB)

#define CODE_OTHER_IO "other_io"
#define OTHER_IO_REMEDY                                                                            \
	"stop the programs that use it, let a RAID finish its resync, or remount a new ext4 with " \
	"-o noinit_itable"
#define CODE_UNCOUNTED "uncounted_reads"

/* What a kind of target lets one conclude. Zeroed is nothing. */
struct reach {
	bool counts_own; /* reads in this process's I/O accounting did leave the host's caches */
	bool counts_all_own;  /* and none that left is missing there */
	bool direct_leaves;   /* O_DIRECT passes every cache of this host */
	bool eviction_proves; /* the page cache is this host's only one */
	uint32_t drives;
	uint32_t write_copies; /* the most times that the drives may write a byte of ours */
};

/* The reads of a run, or of one test. */
struct run_reads {
	double needed_bytes; /* the least that storage gives if nothing is cached at the start */
	double direct_bytes;
	double pass_bytes; /* the distinct ones that a host read before it read any again */
	double memory_bytes;
	bool has_drive; /* that counts */
	bool evicted;	/* their pages were seen to be gone before each pass */
};

struct reach target_reach(const struct target *target);
/* Whether target_evict() has been called, and no file has stayed cached. */
bool target_evicted(const struct target *target);
bool target_stayed_cached(const struct target *target);
/* The same for processes whose targets have the same drives under the same kernel. */
uint64_t target_drives_key(const struct target *target, uint64_t machine_key);

double reach_memory_bytes(void);
uint64_t reach_key_add(uint64_t key, const char *text);
/* The same for the hosts of a team that run under one kernel. */
uint64_t reach_machine_key(struct team *team);
/* The bytes of those reads that storage gave; NAN where it is not known to be enough or too few. */
double reach_stored_bytes(struct reach reach, const struct drive_counters *counters,
			  struct run_reads reads);
/*
 * Others' share of the requests to read in those counts; NAN if they have stopped. No counter tells
 * whose a request is, so this rests for a moment, and takes the size of those that still come.
 */
double target_others_request_share(struct target *target, const struct drive_counters *counters);
/* What the drives moved for others, or 0 for a trickle. `syncs` is how many this process made. */
double reach_others_bytes(struct reach reach, const struct drive_counters *counters,
			  uint64_t syncs);
