/* Surveys what a data set lacks, and checks that the target has room for it. */
#include <fcntl.h>
#include <math.h>

#include "../host/share.h"
#include "../store/free_space.h"
#include "ballast.h"
#include "base/arith.h"
#include "base/map.h"
#include "base/units.h"
#include "dataset.h"

static bool dataset_can_borrow(const struct dataset *dataset, uint32_t index,
			       const struct workload_file *file)
{
	AUTO_FD int fd = shared_files_open(&dataset->shared_files, index, file);

	return fd >= 0;
}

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
		if (!found.present && dataset_can_borrow(dataset, i, &file)) {
			need->links++;
			continue;
		}
		need->inodes += !found.present;
		need->leftovers |= found.present && !found.whole && !file.existed;
		if (file.existed && file.type != FILE_FOLDER && !found.whole) {
			need->bytes += (double)(file.size_bytes - found.sound_bytes);
			need->room_bytes += (double)divide_up(file.size_bytes - found.sound_bytes,
							      block_bytes) *
					    (double)block_bytes;
		}
	}
	need->inodes += (double)new_folders.count;
	need->room_bytes += (double)new_folders.count * (double)block_bytes;
	return 0;
}

/* Makes the need that of all hosts which draw on the same room. */
static int dataset_pool_need(const struct dataset *dataset, struct need *need, struct error *err)
{
	const struct workload *workload = dataset->workload;
	struct team *team = dataset->team;
	struct share share = { team_host(team), team_hosts(team) };
	double sums[] = { need->room_bytes, need->inodes, need->leftovers,
			  share_ranks(share, workload->ranks), need->displaced_bytes };
	int rc = 0;

	for (size_t i = 0; i < COUNT_OF(sums) && !rc; i++) {
		struct alike alike;

		rc = team_find_alike(team, dataset->storage_host, sums[i], &alike, err);
		sums[i] = alike.amount;
	}
	*need = (struct need){ need->bytes, need->links, sums[0],
			       sums[1],	    sums[2] > 0, (double)workload->largest_made_bytes,
			       sums[4] };
	/* Such checkpoints are in shards, one a rank. */
	if (workload->lone_checkpoint_bytes)
		need->made_bytes *= sums[3] / workload->ranks;
	return rc;
}

static int dataset_judge_need(const struct dataset *dataset, const struct need *need,
			      const struct free_space *room, struct error *err)
{
	bool lone = dataset->workload->lone_checkpoint_bytes;
	struct allowance bytes = room->bytes, inodes = room->inodes;
	double more_bytes = need->room_bytes - need->displaced_bytes;

	if (!allowance_covers(bytes, more_bytes))
		return fail(err, ENOSPC,
			    "not enough space on target %s: the data set needs %s and %s is free, "
			    "of which %s is left as a reserve; free some (traintrace clean removes "
			    "old data sets), shrink it with --dataset-size, or pick another target",
			    dataset->target, units_size(need->room_bytes).text,
			    units_size(bytes.free + need->displaced_bytes).text,
			    units_size(bytes.reserve).text);
	if (!need->leftovers && !allowance_covers(bytes, more_bytes + need->made_bytes))
		return fail(
			err, ENOSPC,
			"not enough space on target %s: the replay writes %s of %s, and %s "
			"would be left, of which %s is a reserve; free some, or give a smaller %s",
			dataset->target,
			lone ? "checkpoints, with a total" : "a checkpoint or other file",
			units_size(need->made_bytes).text, units_size(bytes.free - more_bytes).text,
			units_size(bytes.reserve).text,
			lone ? "total_bytes or num_checkpoints_write to synth --set"
			     : "--fill, --dataset-size or --checkpoint");
	if (!allowance_covers(inodes, need->inodes))
		return fail(
			err, ENOSPC,
			"not enough inodes on target %s: the data set needs %s and %s are free, "
			"of which %s are left as a reserve; remove some files or pick another "
			"target",
			dataset->target, units_count(need->inodes).text,
			units_count(inodes.free).text, units_count(inodes.reserve).text);
	return 0;
}

int dataset_check_room(const struct dataset *dataset, struct need *need, struct error *err)
{
	AUTO_FD int fd = open(dataset->target, O_PATH | O_DIRECTORY | O_CLOEXEC);
	/* A plan has no store where there was none. */
	struct free_space_request request = { dataset->store.fd < 0 ? fd : dataset->store.fd,
					      dataset->target, dataset->fill_pct };
	double ballast_bytes,
		unfilled_bytes = fmax(ballast_missing_bytes(request.fd, dataset->fill_pct), 0);
	struct free_space room;
	int rc = free_space_measure(&room, &request, err);

	*need = (struct need){ 0 };
	if (dataset->displaces && dataset->storage_host == team_host(dataset->team))
		need->displaced_bytes = (double)ballast_present_bytes(&dataset->store);
	rc = rc ?: dataset_survey(dataset, room.block_bytes, need, err) ?: dataset_pool_need(dataset, need, err);
	if (rc)
		return rc;
	/* New data takes the place of ballast, so the drive stays as full as it was made. */
	ballast_bytes = need->displaced_bytes;
	need->displaced_bytes = fmin(fmax(need->room_bytes - unfilled_bytes, 0), ballast_bytes);
	request.lasting = need->room_bytes > need->displaced_bytes;
	if (request.lasting)
		rc = free_space_measure(&room, &request, err);
	need->usable_bytes =
		ballast_bytes + fmax(room.bytes.free - room.bytes.reserve - need->made_bytes, 0);
	return rc ?: dataset_judge_need(dataset, need, &room, err);
}
