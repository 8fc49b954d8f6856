/* Watches the kernel's ext4lazyinit thread, and the writes of the target's drives. */
#include "lazy_init.h"

#include <glob.h>
#include <string.h>

#include "base/clock.h"
#include "base/sysfs.h"
#include "replay/team.h"
#include "target_type.h"

#define LOOK_NS (100 * NS_PER_MS)
/* It begins within 5 s of the mount. Beyond that, a quiet drive shows that it works on another. */
#define QUIET_NS (6 * NS_PER_S)
#define MOST_WAIT_NS (1800 * NS_PER_S)

/* The thread's folder in /proc; empty if there is none. */
static struct sysfs_text lazy_init_find(void)
{
	AUTO(globfree) glob_t processes = { 0 };
	struct sysfs_text folder = { "" };

	glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &processes);
	for (size_t i = 0; i < processes.gl_pathc && !*folder.text; i++)
		if (!strcmp(sysfs_text(processes.gl_pathv[i], "comm").text, "ext4lazyinit"))
			snprintf(folder.text, sizeof(folder.text), "%s", processes.gl_pathv[i]);
	return folder;
}

bool lazy_init_runs(void)
{
	return *lazy_init_find().text;
}

static void lazy_init_wait(struct target *target, const struct progress *progress)
{
	struct sysfs_text thread = lazy_init_find();
	int64_t start_ns = clock_now_ns(), wrote_ns = start_ns, now_ns = start_ns;
	struct drive_counters last, next;

	target_counters(target, &last);
	while (!access(thread.text, F_OK) && !stop_requested && now_ns - wrote_ns < QUIET_NS &&
	       now_ns - start_ns < MOST_WAIT_NS) {
		progress_report(progress, "waiting for the new ext4 to zero its inode tables", 0,
				0);
		usleep(LOOK_NS / NS_PER_US);
		now_ns = clock_now_ns();
		target_counters(target, &next);
		wrote_ns = next.disk_write_bytes == last.disk_write_bytes ? wrote_ns : now_ns;
		last = next;
	}
}

static void flag_merge(void *sum, const void *part)
{
	*(bool *)sum |= *(const bool *)part;
}

int lazy_init_await(struct target *target, struct team *team, const struct warnings *not_valid,
		    const struct progress *progress, struct error *err)
{
	bool spoilt = false;
	int rc;

	for (size_t i = 0; i < not_valid->count; i++)
		spoilt |= target->lazy_init && !strcmp(not_valid->code[i], CODE_OTHER_IO);
	rc = team_reduce(team, &spoilt, sizeof(spoilt), flag_merge, err);
	if (rc || !spoilt)
		return rc;
	if (target->lazy_init)
		lazy_init_wait(target, progress);
	target->lazy_init = false;
	rc = stop_requested ? fail(err, EINTR, "stopped while a new ext4 was setting up") : 0;
	return team_agree(team, rc, err) ?: 1;
}
