/* The drives under a file system, as sysfs shows them. */
#pragma once

#include "base/json.h"
#include "base/sysfs.h"
#include "replay/target.h"

/* Adds the drives under the file system that holds an open folder. False when memory ran out. */
bool drives_find(struct drives *drives, int folder_fd);
/* False where there are none, or one has its statistics turned off. */
bool drives_count(const struct drives *drives, struct drive_counters *counters);
/* Whether one has protection information, which the kernel checks against the read's buffer. */
bool drives_verify_reads(const struct drives *drives);
/* Waits, for a second at most, until no read has been in flight or has completed for `quiet_ns`. */
void drives_settle(const struct drives *drives, int64_t quiet_ns);
/* The largest logical sector, or 0 where there are no drives. */
uint32_t drives_sector_bytes(const struct drives *drives);
/* The longest direct request that none of them has to split, wherever its pages lie. */
uint64_t drives_unsplit_bytes(const struct drives *drives);
/* The bytes a second that this process's cgroups let it read from them all; or INFINITY. */
double drives_read_limit(const struct drives *drives);
void drives_describe(const struct drives *drives, json_object *list);
