/* Finds the drives under a file system in sysfs, and reads their counters and settings. */
#include "drives.h"

#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <linux/btrfs.h>
#include <linux/magic.h>
#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/arith.h"
#include "base/cgroups.h"
#include "base/clock.h"
#include "base/units.h"

/* The kernel's BIO_MAX_VECS. */
#define BIO_PAGES 256UL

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

bool drives_find(struct drives *drives, int folder_fd)
{
	struct btrfs_ioctl_fs_info_args btrfs = { 0 };
	char path[128] = "/sys/fs/btrfs/";
	struct stat st;

	if (!fstat(folder_fd, &st) && major(st.st_dev))
		return drives_add(drives,
				  sysfs_device_folder(major(st.st_dev), minor(st.st_dev)).text);
	/* btrfs has a device number of no device, and lists its own by its UUID. */
	if (ioctl(folder_fd, BTRFS_IOC_FS_INFO, &btrfs) < 0)
		return true;
	for (size_t i = 0; i < sizeof(btrfs.fsid); i++)
		snprintf(path + strlen(path), sizeof("-00"), "%s%02x",
			 i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", btrfs.fsid[i]);
	snprintf(path + strlen(path), sizeof(path) - strlen(path), "/devices/*");
	return drives_add(drives, path);
}

static bool drives_sum(const struct drive_paths *paths, struct drive_counters *counters)
{
	*counters = (struct drive_counters){ 0 };
	for (size_t i = 0; i < paths->list.count; i++) {
		const char *device = paths->list.items[i];
		struct sysfs_text stat = sysfs_text(device, "stat");
		const char *setting =
			sysfs_number(device, "partition") ? "../queue/iostats" : "queue/iostats";
		uint64_t columns[STAT_COLUMNS];
		char *at = stat.text;

		if (!*at || !strcmp(sysfs_text(device, setting).text, "0"))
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
	return paths->list.count;
}

/* An NVMe namespace with several paths may count nothing itself, so the greater sum is taken. */
bool drives_count(const struct drives *drives, struct drive_counters *counters)
{
	struct drive_counters disks;
	bool counted = drives_sum(&drives->counted, counters);

	drives_sum(&drives->disks, &disks);
	counters->disk_read_bytes = max(disks.read_bytes, counters->read_bytes);
	counters->disk_read_ops = max(disks.read_ops, counters->read_ops);
	counters->disk_write_bytes = max(disks.write_bytes, counters->write_bytes);
	return counted;
}

bool drives_verify_reads(const struct drives *drives)
{
	bool verifies = false;

	for (size_t i = 0; i < drives->disks.list.count; i++) {
		const char *disk = drives->disks.list.items[i];
		struct sysfs_text format = sysfs_text(disk, "integrity/format");

		verifies |= *format.text && strcmp(format.text, "none") != 0;
	}
	return verifies;
}

void drives_settle(const struct drives *drives, int64_t quiet_ns)
{
	int64_t start_ns = clock_now_ns(), busy_ns = start_ns, now_ns = start_ns;
	struct drive_counters last, next;

	drives_count(drives, &last);
	while (now_ns - start_ns < NS_PER_S && !stop_requested) {
		bool busy = drives_count(drives, &next) && next.read_ops != last.read_ops;

		for (size_t i = 0; i < drives->counted.list.count; i++)
			busy |= sysfs_number(drives->counted.list.items[i], "inflight") != 0;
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
		largest = max(largest, sysfs_number(drives->disks.list.items[i],
						    "queue/logical_block_size"));
	return largest;
}

uint64_t drives_unsplit_bytes(const struct drives *drives)
{
	uint64_t least = UINT64_MAX;

	for (size_t i = 0; i < drives->disks.list.count; i++) {
		const char *disk = drives->disks.list.items[i];
		uint64_t pages = min(sysfs_number(disk, "queue/max_segments"), BIO_PAGES);

		least = min(least, sysfs_number(disk, "queue/max_sectors_kb") * KIB);
		least = min(least, pages * getpagesize());
	}
	return least;
}

static double drive_read_limit(const char *disk)
{
	struct sysfs_text number = sysfs_text(disk, "dev");
	struct cgroup_limits limits = { .disk = number.text, .read_bytes_per_s = INFINITY };

	cgroup_limit_by_process(&limits, 0);
	return limits.read_bytes_per_s;
}

static double paths_read_limit(const struct drive_paths *paths)
{
	double sum = 0;

	for (size_t i = 0; i < paths->list.count; i++)
		sum += drive_read_limit(paths->list.items[i]);
	return sum ?: INFINITY;
}

/* It may be set on a RAID or a volume, or on each disk under that. */
double drives_read_limit(const struct drives *drives)
{
	return fmin(paths_read_limit(&drives->counted), paths_read_limit(&drives->disks));
}

/* The first attribute that a pattern, with braces, finds under a disk. */
static struct sysfs_text drive_find(const char *disk, const char *pattern)
{
	AUTO(globfree) glob_t found = { 0 };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", disk, pattern);
	if (glob(path, GLOB_BRACE, NULL, &found))
		return (struct sysfs_text){ "" };
	return sysfs_text("", found.gl_pathv[0]);
}

/* A namespace's device is its controller or, under multipath, a subsystem that lists them. */
#define CONTROLLER "device/{,nvme[0-9]*/}"

static void drive_describe_link(const char *disk, json_object *drive)
{
	struct sysfs_text speed = drive_find(disk, CONTROLLER "device/current_link_speed");
	struct sysfs_text width = drive_find(disk, CONTROLLER "device/current_link_width");

	/* The kernel says "Unknown" where it cannot tell. */
	json_set_text(drive, "link_speed", strtod(speed.text, NULL) > 0 ? speed.text : NULL);
	json_set_known(drive, "link_width", strtoull(width.text, NULL, 10));
}

static void drive_describe_state(const char *disk, const struct disk_facts *facts,
				 json_object *drive)
{
	struct sysfs_text millidegrees =
		drive_find(disk, CONTROLLER "{,hwmon/,device/hwmon/}hwmon[0-9]*/temp1_input");
	struct sysfs_text used_sectors = sysfs_text(disk, "nuse");
	double used_bytes = strtod(used_sectors.text, NULL) * (double)facts->sector_bytes;

	json_set_number(drive, "fill_pct",
			*used_sectors.text ? 100 * used_bytes / (double)facts->size_bytes : NAN);
	json_set(drive, "temperature_before_c", NULL);
	json_set_number(drive, "temperature_after_c",
			*millidegrees.text ? strtod(millidegrees.text, NULL) / 1000 : NAN);
}

/* What a loop device's reads come from; NULL for any other drive. */
static const char *drive_backing(const char *disk)
{
	struct sysfs_text file = sysfs_text(disk, "loop/backing_file");
	struct statfs fs = { 0 };

	if (!*file.text)
		return NULL;
	/* The file may have been removed, but hardly its folder. */
	statfs(dirname(file.text), &fs);
	if (fs.f_type == TMPFS_MAGIC || fs.f_type == RAMFS_MAGIC)
		return "memory";
	return sysfs_number(disk, "loop/dio") ? "direct_file" : "cached_file";
}

static void drive_describe(const char *disk, json_object *drive)
{
	struct disk_facts facts = sysfs_disk_facts(disk);
	struct sysfs_text firmware = drive_find(disk, "device/{firmware_rev,rev}");

	json_set_text(drive, "name", strrchr(disk, '/') + 1);
	json_set_text(drive, "model", *facts.model.text ? facts.model.text : NULL);
	json_set_text(drive, "firmware", *firmware.text ? firmware.text : NULL);
	json_set_text(drive, "loop_backing", drive_backing(disk));
	json_set_count(drive, "readahead_bytes", facts.readahead_bytes);
	json_set_known(drive, "max_request_bytes",
		       sysfs_number(disk, "queue/max_sectors_kb") * KIB);
	json_set_text(drive, "scheduler", *facts.scheduler.text ? facts.scheduler.text : NULL);
	json_set_known(drive, "sector_bytes", facts.sector_bytes);
	json_set_known(drive, "size_bytes", facts.size_bytes);
	json_set_number(drive, "read_limit_bytes_per_s", drive_read_limit(disk));
	drive_describe_link(disk, drive);
	drive_describe_state(disk, &facts, drive);
}

void drives_describe(const struct drives *drives, json_object *list)
{
	for (size_t i = 0; i < drives->disks.list.count; i++)
		drive_describe(drives->disks.list.items[i], json_set_object(list, NULL));
}
