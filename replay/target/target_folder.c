/* The folder target: a data set on a mounted file system. */
#include <fcntl.h>
#include <string.h>

#include "../dataset/ballast.h"
#include "../dataset/dataset.h"
#include "../engine/engines.h"
#include "../host/drives.h"
#include "../host/share.h"
#include "../store/home.h"
#include "base/arith.h"
#include "base/units.h"
#include "lazy_init.h"
#include "target_type.h"

/* Longer than the 100 ms for which a cgroup's limit may hold reads back, unseen by the drive. */
#define BLIND_QUIET_NS (120 * NS_PER_MS)

struct folder {
	struct target target;
	int fd;
	char *path, *dataset_path;
	struct mount mount;
	struct drives drives;
	struct home home;
	struct dataset dataset;
	bool replayed; /* so readahead may be under way */
};

static bool folder_matches(const char *text)
{
	return *text;
}

static int folder_open(struct target *target, const char *text, struct error *err)
{
	struct folder *folder = (struct folder *)target;

	folder->dataset = DATASET_CLOSED;
	folder->home = HOME_CLOSED;
	folder->mount.backing_fd = -1;
	folder->fd = open(text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder->fd < 0 || !(folder->path = realpath(text, NULL)))
		return fail(err, errno == EINVAL ? EIO : errno,
			    "cannot open target %s: %m; give an existing folder, a block device, "
			    "null or sim:SETTINGS",
			    text);
	mount_find(&folder->mount, folder->fd);
	if (!drives_find(&folder->drives, folder->mount.backing_fd))
		return fail_memory(err);
	target->reach = folder->mount.reach;
	target->reach.drives = folder->drives.disks.list.count;
	target->reach.counts_all_own |= target->reach.counts_own && target->reach.drives;
	target->reach.write_copies = max(target->reach.drives, 1U) *
				     (strstr(folder->mount.options, "data=journal") ? 2 : 1);
	target->cgroup_bytes_per_s = drives_read_limit(&folder->drives);
	target->lazy_init = !strcmp(folder->mount.type, "ext4") && lazy_init_runs();
	target->in_memory = folder->mount.in_memory;
	if (target->in_memory)
		warnings_add(
			&target->warnings,
			"%s is in memory (%s), so no drive is measured; give a folder on the drive",
			folder->path, folder->mount.type);
	return 0;
}

static int folder_configure(struct target *target, struct error *err)
{
	const struct folder *folder = (const struct folder *)target;

	if (target->options.fill_pct > 0 &&
	    (target->in_memory || ballast_fullness(folder->fd).capacity_bytes <= 0))
		return fail(err, ENOTSUP,
			    "%s is in memory or does not tell its size; leave out --fill",
			    folder->path);
	return 0;
}

static int folder_evict(struct target *target, struct error *err)
{
	struct folder *folder = (struct folder *)target;
	int64_t stuck;

	/* overlayfs answers for its own inodes, which hold no pages. */
	if (folder->replayed && !folder->mount.in_memory &&
	    (!dataset_sees_cache(&folder->dataset) || !strcmp(folder->mount.type, "overlay")))
		drives_settle(&folder->drives, BLIND_QUIET_NS);
	stuck = dataset_evict(&folder->dataset, !folder->mount.in_memory, err);
	target->evicted = true;
	target->stayed_cached |= stuck != 0;
	if (stuck > 0 && !stop_requested)
		warnings_add(&target->warnings,
			     "files of the data set could not be evicted from the page cache (%s "
			     "of them); does another program have them mapped?",
			     units_count((double)stuck).text);
	return stuck < 0 ? (int)stuck : 0;
}

static int folder_hold(struct target *target, const struct memory *memory, struct error *err)
{
	return dataset_hold(&((struct folder *)target)->dataset, memory, err);
}

static int folder_prepare(struct target *target, const struct workload *workload,
			  const struct progress *progress, struct preparation *preparation,
			  struct error *err)
{
	struct folder *folder = (struct folder *)target;
	struct dataset *dataset = &folder->dataset;
	struct team *team = target_team(target);
	int rc;

	dataset_close(dataset);
	home_close(&folder->home);
	rc = share_find_files(target_share(target), workload, &dataset->needed, err)
		     ?: home_open(&folder->home, team, folder->fd, folder->path,
				  !workload->lends_files, err);
	dataset->workload = workload;
	dataset->target = folder->home.path;
	dataset->team = team;
	dataset->proves_eviction = target->reach.eviction_proves;
	dataset->fill_pct = target->options.fill_pct;
	dataset->common = folder->home.common;
	dataset->storage_host = preparation->storage_host = folder->home.storage_host;
	if (!rc)
		rc = dataset_prepare(dataset, folder->home.fd, progress, preparation, err);
	/* Storage that hosts share is filled by one, once they all have their data sets on it. */
	rc = team_agree(team, rc, err);
	if (!rc && dataset->storage_host == team_host(team))
		rc = ballast_write(&folder->dataset, target->options.fill_pct, progress,
				   &preparation->written_bytes, err);
	if (!rc && preparation->written_bytes)
		rc = folder_evict(target, err);
	if (rc) {
		dataset_close(&folder->dataset);
		return rc;
	}
	free(take_pointer(&folder->dataset_path));
	if (asprintf(&folder->dataset_path, "%s/" STORE_NAME "/%s", folder->home.path,
		     folder->dataset.name.text) < 0) {
		folder->dataset_path = NULL;
		return fail_memory(err);
	}
	preparation->folder = folder->dataset_path;
	return 0;
}

static int folder_plan(struct target *target, const struct workload *workload,
		       struct write_plan *plan, struct error *err)
{
	struct folder *folder = (struct folder *)target;
	AUTO(dataset_close) struct dataset dataset = DATASET_CLOSED;

	dataset.workload = workload;
	dataset.target = folder->path;
	dataset.fill_pct = target->options.fill_pct;
	return dataset_plan(&dataset, folder->fd, plan, err);
}

void target_file_path(uint32_t folder, uint32_t index, char path[TARGET_FILE_PATH_BYTES])
{
	memcpy(path, store_file_path(folder, index).text, TARGET_FILE_PATH_BYTES);
}

static bool folder_counters(struct target *target, struct drive_counters *counters)
{
	return drives_count(&((struct folder *)target)->drives, counters);
}

static int folder_engine(struct target *target, const struct engine_setup *setup,
			 struct engine **engine, struct error *err)
{
	struct folder *folder = (struct folder *)target;
	struct engine_folder place = {
		.fd = folder->dataset.fd,
		.mount = &folder->mount,
		.sector_bytes = drives_sector_bytes(&folder->drives),
		.unsplit_bytes = drives_unsplit_bytes(&folder->drives),
		/* Lustre and Ceph do so too. */
		.verifies_reads = folder->mount.checksums || !folder->mount.local ||
				  drives_verify_reads(&folder->drives),
	};

	/* A file system with checksums reads directly only whole blocks, and Lustre whole pages. */
	if (folder->mount.checksums)
		place.sector_bytes = min(folder->mount.block_bytes, (uint64_t)getpagesize());
	place.sector_bytes = place.sector_bytes ?: (uint32_t)getpagesize();
	folder->replayed = true;
	return engine_drive_open(&place, setup, engine, err);
}

static void folder_describe(const struct target *target, json_object *description)
{
	const struct folder *folder = (const struct folder *)target;
	struct fullness fullness = ballast_fullness(folder->fd);

	json_set_text(description, "path", folder->path);
	json_set_text(description, "mount_options",
		      *folder->mount.options ? folder->mount.options : NULL);
	json_set_known(description, "capacity_bytes", (uint64_t)fullness.capacity_bytes);
	json_set_number(description, "fill_pct",
			100 * fullness.used_bytes / fullness.capacity_bytes);
	json_set_text(description, "file_system", *folder->mount.type ? folder->mount.type : NULL);
	drives_describe(&folder->drives, json_get(description, "drives"));
}

static void folder_close(struct target *target)
{
	struct folder *folder = (struct folder *)target;

	dataset_close(&folder->dataset);
	home_close(&folder->home);
	drives_free(&folder->drives);
	mount_close(&folder->mount);
	cleanup_fd(&folder->fd);
	free(folder->dataset_path);
	free(folder->path);
}

const struct target_type target_type_folder = {
	.kind = TARGET_FOLDER,
	.name = "folder",
	.size_bytes = sizeof(struct folder),
	.matches = folder_matches,
	.open = folder_open,
	.configure = folder_configure,
	.prepare = folder_prepare,
	.plan = folder_plan,
	.evict = folder_evict,
	.hold = folder_hold,
	.counters = folder_counters,
	.engine = folder_engine,
	.describe = folder_describe,
	.close = folder_close,
};
