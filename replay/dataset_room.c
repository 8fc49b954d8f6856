/* Surveys what a data set lacks, and checks that the target has room for it. */
#include <sys/statvfs.h>

#include "base/arith.h"
#include "base/map.h"
#include "base/units.h"
#include "dataset.h"
#include "share.h"

/* What is still to be made. The amounts are doubles because a trace may ask for any sum. */
struct need {
	double bytes, room_bytes;
	uint64_t inodes;
	bool leftovers;	   /* of an earlier replay, whose removal will make room */
	double made_bytes; /* by the replay */
};

static int dataset_survey(const struct dataset *dataset, uint64_t block_bytes, struct need *need,
			  struct error *err)
{
	AUTO(store_walk_end) struct store_walk walk = STORE_WALK(dataset->fd);
	AUTO(map_free) struct map new_folders = { 0 };

	for (uint32_t i = 0; i < dataset->workload->files; i++) {
		struct workload_file file;
		struct found found = { 0 };
		int rc = stop_requested ? -EINTR : 0;

		if (!dataset_keeps(dataset, i))
			continue;
		workload_file(dataset->workload, i, &file);
		if (!rc && dataset->fd >= 0 && store_walk_to(&walk, file.folder) >= 0)
			rc = dataset_look(walk.fd, store_file_name(i).text, &file, &found);
		else if (!rc && !map_put(&new_folders, file.folder))
			rc = -ENOMEM;
		if (rc)
			return dataset_fail(dataset, i, rc, err);
		need->inodes += !found.present;
		need->leftovers |= found.present && !found.whole && !file.existed;
		if (file.existed && file.type != FILE_FOLDER && !found.whole) {
			need->bytes += (double)(file.size_bytes - found.sound_bytes);
			need->room_bytes += (double)divide_up(file.size_bytes - found.sound_bytes,
							      block_bytes) *
					    (double)block_bytes;
		}
	}
	need->inodes += new_folders.count;
	need->room_bytes += (double)new_folders.count * (double)block_bytes;
	return 0;
}

/* Makes the need that of all hosts which draw on the same room. */
static int dataset_pool_need(const struct dataset *dataset, struct need *need, struct error *err)
{
	const struct workload *workload = dataset->workload;
	struct team *team = dataset->team;
	struct share share = { team_host(team), team_hosts(team) };
	double sums[] = { need->room_bytes, (double)need->inodes, need->leftovers,
			  share_ranks(share, workload->ranks) };
	int rc = 0;

	for (size_t i = 0; i < COUNT_OF(sums) && !rc; i++) {
		struct alike alike;

		rc = team_find_alike(team, dataset->storage_host, sums[i], &alike, err);
		sums[i] = alike.amount;
	}
	*need = (struct need){ need->bytes, sums[0], (uint64_t)sums[1], sums[2] > 0,
			       (double)workload->largest_made_bytes };
	/* Such checkpoints are in shards, one a rank. */
	if (workload->lone_checkpoint_bytes)
		need->made_bytes *= sums[3] / workload->ranks;
	return rc;
}

static int dataset_check_need(const struct dataset *dataset, struct need *need, struct error *err)
{
	struct statvfs fs;
	double free_bytes;
	bool lone = dataset->workload->lone_checkpoint_bytes;
	int rc;

	if (fstatvfs(dataset->store.fd, &fs) < 0)
		return fail(err, errno, "cannot find the free space of %s: %m", dataset->target);
	/* Network file systems give their transfer size as the block size. */
	rc = dataset_survey(dataset, min(max(fs.f_frsize, 1UL), 4 * KIB), need, err)
		     ?: dataset_pool_need(dataset, need, err);
	if (rc)
		return rc;
	free_bytes = (double)fs.f_bavail * (double)fs.f_frsize;
	/* A total of 0 is a file system that does not tell. */
	if (fs.f_blocks && need->room_bytes > free_bytes)
		return fail(err, ENOSPC,
			    "not enough space on target %s: the data set needs %s and %s is free; "
			    "free some (traintrace clean removes old data sets), fold it with "
			    "--dataset-size, or pick another target",
			    dataset->target, units_size(need->room_bytes).text,
			    units_size(free_bytes).text);
	if (fs.f_blocks && !need->leftovers && need->room_bytes + need->made_bytes > free_bytes)
		return fail(err, ENOSPC,
			    "not enough space on target %s: the replay writes %s of %s, and %s "
			    "would be "
			    "left; free some, or give a smaller %s",
			    dataset->target,
			    lone ? "checkpoints, with a total" : "a checkpoint or other file",
			    units_size(need->made_bytes).text,
			    units_size(free_bytes - need->room_bytes).text,
			    lone ? "total_bytes or num_checkpoints_write to synth --set"
				 : "--fill, --dataset-size or --checkpoint");
	if (fs.f_files && need->inodes > fs.f_favail)
		return fail(
			err, ENOSPC,
			"not enough inodes on target %s: the data set needs %s and %s are free; "
			"remove some files or pick another target",
			dataset->target, units_count((double)need->inodes).text,
			units_count((double)fs.f_favail).text);
	return 0;
}

int dataset_check_room(const struct dataset *dataset, double *missing_bytes, struct error *err)
{
	struct need need = { 0 };
	int rc = dataset_check_need(dataset, &need, err);

	*missing_bytes = need.bytes;
	return rc;
}
