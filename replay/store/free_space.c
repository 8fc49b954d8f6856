/*
 * Sizes the reserve: a tenth of the file system, where monitors commonly raise an alarm.
 * So that a file system which others have filled can still be tested,
 * it is at most half of what they leave free, or of what --fill does.
 */
#include "free_space.h"

#include <fts.h>
#include <math.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/arith.h"
#include "base/cleanup.h"
#include "base/progress.h"
#include "base/units.h"
#include "store.h"

#define RESERVE_SHARE 0.1
#define STAT_BLOCK_BYTES 512

struct space_used {
	double bytes, inodes;
};

/* Counts until it has found as much as is of interest. */
static struct space_used store_usage(const char *target, struct space_used enough)
{
	AUTO_FREE char *path = NULL;
	struct space_used usage = { 0 };
	FTS *tree;

	if (asprintf(&path, "%s/" STORE_NAME, target) < 0 ||
	    !(tree = fts_open((char *[]){ path, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL)))
		return usage;
	/* glibc leaks a tree that is closed before it was read. */
	for (FTSENT *entry; (entry = fts_read(tree)) && !stop_requested &&
			    (usage.bytes < enough.bytes || usage.inodes < enough.inodes);) {
		double share;

		if (entry->fts_info != FTS_F && entry->fts_info != FTS_D)
			continue;
		/* A file that data sets share is met once in each. */
		share = entry->fts_info == FTS_F ? 1 / fmax((double)entry->fts_statp->st_nlink, 1)
						 : 1;
		usage.bytes += share * (double)entry->fts_statp->st_blocks * STAT_BLOCK_BYTES;
		usage.inodes += share;
	}
	fts_close(tree);
	return usage;
}

/* The whole is as df counts it. A total of 0 is a file system that does not tell. */
static struct allowance allowance_of(double total, double free, double available, double share)
{
	if (total <= 0)
		return (struct allowance){ INFINITY };
	return (struct allowance){ available, share * (total - free + available) };
}

int free_space_measure(struct free_space *room, const struct free_space_request *request,
		       struct error *err)
{
	struct allowance *bytes = &room->bytes, *inodes = &room->inodes;
	double share = fmin(RESERVE_SHARE, (1 - request->fill_pct / 100) / 2), unit;
	struct space_used ours = { 0 };
	struct statvfs fs;

	if (fstatvfs(request->fd, &fs) < 0)
		return fail(err, errno, "cannot find the free space of %s: %m", request->target);
	unit = (double)fs.f_frsize;
	/* Network file systems give their transfer size as the block size. */
	room->block_bytes = min(max(fs.f_frsize, 1UL), 4 * KIB);
	*bytes = allowance_of((double)fs.f_blocks * unit, (double)fs.f_bfree * unit,
			      (double)fs.f_bavail * unit, share);
	*inodes = allowance_of((double)fs.f_files, (double)fs.f_ffree, (double)fs.f_favail, share);
	/* Our earlier data sets are not others', or each new one could halve what is left. */
	if (request->lasting)
		ours = store_usage(request->target,
				   (struct space_used){ 2 * bytes->reserve - bytes->free,
							2 * inodes->reserve - inodes->free });
	bytes->reserve = fmin(bytes->reserve, (bytes->free + ours.bytes) / 2);
	inodes->reserve = fmin(inodes->reserve, (inodes->free + ours.inodes) / 2);
	return 0;
}
