/* Finds the drives under a file system in sysfs, and reads their counters and settings. */
#include "drives.h"

#include <ctype.h>
#include <glob.h>
#include <limits.h>
#include <linux/btrfs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/units.h"

#define SYSFS_SECTOR_BYTES 512 /* whatever the drive's own */

/* The columns of a stat file. */
enum {
	READS,
	READ_SECTORS = 2,
	READ_MS,
	WRITES,
	WRITE_SECTORS = 6,
	WRITE_MS,
	STAT_COLUMNS
};

struct attribute {
	char text[256];
};

/* Empty where it is missing. */
static struct attribute drive_text(const char *device, const char *name)
{
	struct attribute value = { "" };
	AUTO_FILE FILE *file = NULL;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", device, name);
	file = fopen(path, "re");
	if (!file || !fgets(value.text, sizeof(value.text), file))
		return (struct attribute){ "" };
	for (size_t end = strlen(value.text); end && isspace((unsigned char)value.text[end - 1]);)
		value.text[--end] = '\0';
	return value;
}

static uint64_t drive_number(const char *device, const char *name)
{
	return strtoull(drive_text(device, name).text, NULL, 10);
}

static bool drive_paths_add(struct drive_paths *paths, const char *path)
{
	AUTO_FREE char *copy = strdup(path);

	for (size_t i = 0; i < paths->list.count; i++)
		if (!strcmp(paths->list.items[i], path))
			return true;
	return copy && vector_push(&paths->list, copy) && take_pointer(&copy);
}

/* Under NVMe multipath, nvme0n1's requests are counted on hidden disks such as nvme0c1n1. */
static bool drives_add_counted(struct drives *drives, const char *device, const char *disk)
{
	const char *name = strrchr(disk, '/') + 1;
	AUTO(globfree) glob_t paths = { 0 };
	char pattern[PATH_MAX];
	bool ok = true;

	if (!strncmp(name, "nvme", strlen("nvme"))) {
		const char *space = strrchr(name, 'n');

		snprintf(pattern, sizeof(pattern), "/sys/block/%.*sc[0-9]*%s", (int)(space - name),
			 name, space);
		glob(pattern, 0, NULL, &paths);
	}
	for (size_t i = 0; ok && i < paths.gl_pathc; i++)
		ok = drive_paths_add(&drives->counted, paths.gl_pathv[i]);
	return paths.gl_pathc ? ok : drive_paths_add(&drives->counted, device);
}

/* Adds the devices that a folder of sysfs links to. */
static bool drives_queue_links(struct drive_paths *queue, const char *folder, const char *name)
{
	AUTO(globfree) glob_t links = { 0 };
	char pattern[PATH_MAX];
	bool ok = true;

	snprintf(pattern, sizeof(pattern), "%s/%s/*", folder, name);
	glob(pattern, 0, NULL, &links);
	for (size_t i = 0; ok && i < links.gl_pathc; i++)
		ok = drive_paths_add(queue, links.gl_pathv[i]);
	return ok;
}

static void drive_paths_free(struct drive_paths *paths)
{
	for (size_t i = 0; i < paths->list.count; i++)
		free(paths->list.items[i]);
	vector_free(&paths->list);
}

/* Walks down from the queued devices, and keeps those that have none under them. */
static bool drives_descend(struct drives *drives, struct drive_paths *queue)
{
	bool ok = true;

	for (size_t i = 0; ok && i < queue->list.count; i++) {
		char device[PATH_MAX], disk[PATH_MAX], slaves[PATH_MAX];
		AUTO(globfree) glob_t lower = { 0 };

		if (!realpath(queue->list.items[i], device))
			continue;
		snprintf(disk, sizeof(disk), "%s", device);
		if (drive_number(device, "partition"))
			*strrchr(disk, '/') = '\0';
		snprintf(slaves, sizeof(slaves), "%s/slaves/*", disk);
		if (!glob(slaves, 0, NULL, &lower))
			ok = drives_queue_links(queue, disk, "slaves");
		else
			ok = drive_paths_add(&drives->disks, disk) &&
			     drives_add_counted(drives, device, disk);
	}
	return ok;
}

bool drives_add(struct drives *drives, const char *device)
{
	AUTO(drive_paths_free) struct drive_paths queue = { 0 };

	return drive_paths_add(&queue, device) && drives_descend(drives, &queue);
}

bool drives_find(struct drives *drives, int folder_fd)
{
	AUTO(drive_paths_free) struct drive_paths queue = { 0 };
	struct btrfs_ioctl_fs_info_args btrfs = { 0 };
	char path[128] = "/sys/fs/btrfs/";
	struct stat st;

	if (!fstat(folder_fd, &st) && major(st.st_dev)) {
		snprintf(path, sizeof(path), "/sys/dev/block/%u:%u", major(st.st_dev),
			 minor(st.st_dev));
		return drives_add(drives, path);
	}
	/* btrfs has a device number of no device, and lists its own by its UUID. */
	if (ioctl(folder_fd, BTRFS_IOC_FS_INFO, &btrfs) < 0)
		return true;
	for (size_t i = 0; i < sizeof(btrfs.fsid); i++)
		snprintf(path + strlen(path), sizeof("-00"), "%s%02x",
			 i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", btrfs.fsid[i]);
	return drives_queue_links(&queue, path, "devices") && drives_descend(drives, &queue);
}

bool drives_count(const struct drives *drives, struct drive_counters *counters)
{
	*counters = (struct drive_counters){ 0 };
	for (size_t i = 0; i < drives->counted.list.count; i++) {
		struct attribute stat = drive_text(drives->counted.list.items[i], "stat");
		uint64_t columns[STAT_COLUMNS];
		char *at = stat.text;

		if (!*at)
			return false;
		for (size_t column = 0; column < STAT_COLUMNS; column++)
			columns[column] = strtoull(at, &at, 10);
		counters->read_ops += columns[READS];
		counters->read_bytes += columns[READ_SECTORS] * SYSFS_SECTOR_BYTES;
		counters->read_ns += (int64_t)columns[READ_MS] * NS_PER_MS;
		counters->write_ops += columns[WRITES];
		counters->write_bytes += columns[WRITE_SECTORS] * SYSFS_SECTOR_BYTES;
		counters->write_ns += (int64_t)columns[WRITE_MS] * NS_PER_MS;
	}
	return drives->counted.list.count;
}

void drives_settle(const struct drives *drives, int64_t quiet_ns)
{
	int64_t start_ns = clock_now_ns(), busy_ns = start_ns, now_ns = start_ns;
	struct drive_counters last, next;

	drives_count(drives, &last);
	while (now_ns - start_ns < NS_PER_S && !stop_requested) {
		bool busy = drives_count(drives, &next) && next.read_ops != last.read_ops;

		for (size_t i = 0; i < drives->counted.list.count; i++)
			busy |= drive_number(drives->counted.list.items[i], "inflight") != 0;
		now_ns = clock_now_ns();
		if (busy)
			busy_ns = now_ns;
		else if (now_ns - busy_ns >= quiet_ns)
			return;
		last = next;
		usleep(1000);
	}
}

uint32_t drives_sector_bytes(const struct drives *drives)
{
	uint64_t largest = 0;

	for (size_t i = 0; i < drives->disks.list.count; i++)
		largest = max(largest, drive_number(drives->disks.list.items[i],
						    "queue/logical_block_size"));
	return largest;
}

static void drive_describe(const char *disk, json_object *drive)
{
	struct attribute model = drive_text(disk, "device/model");
	struct attribute schedulers = drive_text(disk, "queue/scheduler");
	char *chosen = strchr(schedulers.text, '[');

	chosen = chosen ? chosen + 1 : schedulers.text;
	chosen[strcspn(chosen, "]")] = '\0';
	json_set_text(drive, "name", strrchr(disk, '/') + 1);
	json_set_text(drive, "model", *model.text ? model.text : NULL);
	json_set_count(drive, "readahead_bytes", drive_number(disk, "queue/read_ahead_kb") * KIB);
	json_set_text(drive, "scheduler", *chosen ? chosen : NULL);
	json_set_known(drive, "sector_bytes", drive_number(disk, "queue/logical_block_size"));
	json_set_known(drive, "size_bytes", drive_number(disk, "size") * SYSFS_SECTOR_BYTES);
}

void drives_describe(const struct drives *drives, json_object *list)
{
	for (size_t i = 0; i < drives->disks.list.count; i++)
		drive_describe(drives->disks.list.items[i], json_set_object(list, NULL));
}

void drives_free(struct drives *drives)
{
	drive_paths_free(&drives->disks);
	drive_paths_free(&drives->counted);
}
