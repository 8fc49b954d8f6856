/* Block devices as sysfs shows them. A device is named by its folder there. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

#define SYSFS_SECTOR_BYTES 512 /* whatever the drive's own */

struct sysfs_text {
	char text[256];
};

/* An attribute's first line, less trailing space. Empty or 0 where it is missing. */
struct sysfs_text sysfs_text(const char *device, const char *name);
uint64_t sysfs_number(const char *device, const char *name);
struct sysfs_text sysfs_device_folder(uint32_t major, uint32_t minor);
/* A pattern for all devices of the btrfs file system that has this one, such as "sda2". */
struct sysfs_text sysfs_btrfs_devices(const char *member);

/* What is not shown is 0 or empty. */
struct disk_facts {
	struct sysfs_text model, scheduler;
	uint64_t size_bytes, sector_bytes, readahead_bytes;
};

struct disk_facts sysfs_disk_facts(const char *disk);

struct drive_paths {
	VECTOR(char *) list;
};

/* Zeroed is none. */
struct drives {
	struct drive_paths disks;   /* the whole drives at the bottom of any md or dm stack */
	struct drive_paths counted; /* their partitions or paths that the I/O passes, each once */
};

/* Adds the drives under each device that a glob pattern matches. False when memory ran out. */
bool drives_add(struct drives *drives, const char *pattern);
void drives_free(struct drives *drives);
