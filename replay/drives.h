/* The drives under a file system, as sysfs shows them. */
#pragma once

#include "base/json.h"
#include "base/vector.h"
#include "replay/target.h"

/* Folders in sysfs. */
struct drive_paths {
	VECTOR(char *) list;
};

/* Zeroed is none. */
struct drives {
	struct drive_paths disks;   /* the whole drives at the bottom of any md or dm stack */
	struct drive_paths counted; /* their partitions or paths that the I/O passes, each once */
};

/* Adds the drives under a block device's folder in sysfs. False when memory ran out. */
bool drives_add(struct drives *drives, const char *device);
/* The same, for the file system that holds an open folder. */
bool drives_find(struct drives *drives, int folder_fd);
bool drives_count(const struct drives *drives, struct drive_counters *counters);
/* Waits, for a second at most, until no read has been in flight or has completed for `quiet_ns`. */
void drives_settle(const struct drives *drives, int64_t quiet_ns);
/* The largest logical sector, or 0 where there are no drives. */
uint32_t drives_sector_bytes(const struct drives *drives);
void drives_describe(const struct drives *drives, json_object *list);
void drives_free(struct drives *drives);
