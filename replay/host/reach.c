/* Sets this process's own I/O accounting beside the drives' counters. */
#include "reach.h"

#include <math.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/sysfs.h"
#include "base/units.h"
#include "replay/team.h"

/* Kernel threads write a journal's commit, or btrfs's trees, so no process is charged for it. */
#define SYNC_BYTES (512 * KIB)

double reach_memory_bytes(void)
{
	struct sysinfo info;

	return sysinfo(&info) ? NAN : (double)info.totalram * info.mem_unit;
}

uint64_t reach_key_add(uint64_t key, const char *text)
{
	while (text && *text)
		key = mix64(key + (unsigned char)*text++);
	return mix64(key + 1);
}

/* Processes under one kernel read the same counters, whatever names their containers have. */
uint64_t reach_machine_key(struct team *team)
{
	struct sysfs_text boot = sysfs_text("/proc/sys/kernel/random", "boot_id");

	return reach_key_add(0, *boot.text || !team ? boot.text : team_name(team, team_host(team)));
}

double reach_stored_bytes(struct reach reach, const struct drive_counters *counters,
			  struct run_reads reads)
{
	double least_bytes = REACH_LEAST_SHARE * reads.needed_bytes;
	double most_bytes = reads.has_drive ? (double)counters->read_bytes : INFINITY;
	double shown_bytes = reach.counts_own ? (double)counters->own_read_bytes : 0;

	/* The drives' count is only a bound, since others' reads are in it. */
	if (reach.counts_all_own)
		return fmin(shown_bytes, most_bytes);
	if (most_bytes < least_bytes)
		return most_bytes;
	if (reach.direct_leaves)
		shown_bytes = fmax(shown_bytes, reads.direct_bytes);
	if ((reach.eviction_proves && reads.evicted) ||
	    reads.pass_bytes >= REACH_MEMORY_FACTOR * reads.memory_bytes)
		shown_bytes = fmax(shown_bytes, reads.needed_bytes);
	return shown_bytes >= least_bytes ? shown_bytes : NAN;
}

double reach_others_bytes(struct reach reach, const struct drive_counters *counters, uint64_t syncs)
{
	double written_bytes = (double)counters->own_write_bytes + (double)syncs * SYNC_BYTES;
	/* RAID 5 and 6 read in order to write. */
	double read_bytes =
		(double)counters->own_read_bytes + (reach.drives > 2 ? written_bytes : 0);
	double bytes =
		fmax((double)counters->disk_read_bytes - read_bytes, 0) +
		fmax((double)counters->disk_write_bytes - reach.write_copies * written_bytes, 0);

	return reach.counts_all_own && bytes > REACH_TRICKLE_BYTES ? bytes : 0;
}
