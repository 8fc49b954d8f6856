/* Reads block devices' attributes, and walks down stacks of them. */
#include "base/sysfs.h"

#include <ctype.h>
#include <glob.h>
#include <limits.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/units.h"

struct sysfs_text sysfs_text(const char *device, const char *name)
{
	struct sysfs_text value = { "" };
	AUTO_FILE FILE *file = NULL;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", device, name);
	file = fopen(path, "re");
	if (!file || !fgets(value.text, sizeof(value.text), file))
		return (struct sysfs_text){ "" };
	for (size_t end = strlen(value.text); end && isspace((unsigned char)value.text[end - 1]);)
		value.text[--end] = '\0';
	return value;
}

uint64_t sysfs_number(const char *device, const char *name)
{
	return strtoull(sysfs_text(device, name).text, NULL, 10);
}

struct sysfs_text sysfs_device_folder(uint32_t major, uint32_t minor)
{
	struct sysfs_text folder;

	snprintf(folder.text, sizeof(folder.text), "/sys/dev/block/%u:%u", major, minor);
	return folder;
}

struct sysfs_text sysfs_btrfs_devices(const char *member)
{
	AUTO(globfree) glob_t found = { 0 };
	struct sysfs_text pattern;

	snprintf(pattern.text, sizeof(pattern.text), "/sys/fs/btrfs/*/devices/%s", member);
	if (!glob(pattern.text, 0, NULL, &found))
		snprintf(pattern.text, sizeof(pattern.text), "%.*s*",
			 (int)(strlen(found.gl_pathv[0]) - strlen(member)), found.gl_pathv[0]);
	return pattern;
}

struct disk_facts sysfs_disk_facts(const char *disk)
{
	struct disk_facts facts = {
		.model = sysfs_text(disk, "device/model"),
		.size_bytes = sysfs_number(disk, "size") * SYSFS_SECTOR_BYTES,
		.sector_bytes = sysfs_number(disk, "queue/logical_block_size"),
		.readahead_bytes = sysfs_number(disk, "queue/read_ahead_kb") * KIB,
	};
	/* All are listed, with the one in use in brackets. */
	struct sysfs_text schedulers = sysfs_text(disk, "queue/scheduler");
	const char *chosen = strchr(schedulers.text, '[');

	chosen = chosen ? chosen + 1 : schedulers.text;
	memcpy(facts.scheduler.text, chosen, strcspn(chosen, "]"));
	return facts;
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

static bool drive_paths_add_matches(struct drive_paths *paths, const char *pattern)
{
	AUTO(globfree) glob_t matches = { 0 };
	bool ok = true;

	glob(pattern, 0, NULL, &matches);
	for (size_t i = 0; ok && i < matches.gl_pathc; i++)
		ok = drive_paths_add(paths, matches.gl_pathv[i]);
	return ok;
}

/* dm-multipath has requests of its own, and what is under it is one drive many times over. */
static bool disk_takes_requests(const char *disk)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/mq", disk);
	return access(path, F_OK) == 0;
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
		if (sysfs_number(device, "partition"))
			*strrchr(disk, '/') = '\0';
		snprintf(slaves, sizeof(slaves), "%s/slaves/*", disk);
		if (!disk_takes_requests(disk) && !glob(slaves, 0, NULL, &lower))
			ok = drive_paths_add_matches(queue, slaves);
		else
			ok = drive_paths_add(&drives->disks, disk) &&
			     drives_add_counted(drives, device, disk);
	}
	return ok;
}

bool drives_add(struct drives *drives, const char *pattern)
{
	AUTO(drive_paths_free) struct drive_paths queue = { 0 };

	return drive_paths_add_matches(&queue, pattern) && drives_descend(drives, &queue);
}

void drives_free(struct drives *drives)
{
	drive_paths_free(&drives->disks);
	drive_paths_free(&drives->counted);
}
