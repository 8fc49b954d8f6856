/*
 * A new ext4 zeroes its inode tables in the background after it is mounted, which takes minutes on
 * a large drive. That is no fault of the drive or the user, and it ends, so a run that it spoils
 * waits.
 */
#pragma once

#include "replay/target.h"

/* Whether the kernel is at that for any file system. A container does not show it. */
bool lazy_init_runs(void);
/*
 * All hosts call it after a run, with the reasons why it is not valid. If that work may have caused
 * one, it waits for the end, and returns 1 for the run to be made again. That happens once for a
 * target.
 */
int lazy_init_await(struct target *target, struct team *team, const struct warnings *not_valid,
		    const struct progress *progress, struct error *err);
