/* Finds a folder's file system in /proc/self/mountinfo. */
#include "mount.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/arith.h"
#include "base/cleanup.h"
#include "base/mountinfo.h"

#define ZFS_MAGIC 0x2fc12fc1
#define LUSTRE_MAGIC 0x0bd00bd0
#define BCACHEFS_MAGIC 0xca451a4e
#define UPPER "upperdir="

static const struct {
	uint32_t magic;
	bool in_memory, checksums;
} local_file_systems[] = {
	{ EXT4_SUPER_MAGIC },
	{ XFS_SUPER_MAGIC },
	{ F2FS_SUPER_MAGIC },
	{ OVERLAYFS_SUPER_MAGIC },
	{ BTRFS_SUPER_MAGIC, .checksums = true },
	{ BCACHEFS_MAGIC, .checksums = true },
	{ ZFS_MAGIC, .checksums = true },
	{ TMPFS_MAGIC, .in_memory = true },
	{ RAMFS_MAGIC, .in_memory = true },
};

/* Their clients keep file data nowhere but in the page cache, unless they have FS-Cache. */
static const uint32_t page_cache_clients[] = { NFS_SUPER_MAGIC, LUSTRE_MAGIC, CEPH_SUPER_MAGIC,
					       SMB2_SUPER_MAGIC };

static struct reach mount_reach(const struct mount *mount, uint32_t magic)
{
	/* Some versions of ZFS count hits in the ARC as reads, and serve O_DIRECT from it. */
	struct reach reach = { .counts_own = magic != ZFS_MAGIC && magic != FUSE_SUPER_MAGIC,
			       .direct_leaves = !mount->local };

	reach.counts_all_own = reach.counts_own && mount->local;
	for (size_t i = 0; i < COUNT_OF(page_cache_clients); i++)
		reach.eviction_proves |=
			page_cache_clients[i] == magic && !strstr(mount->options, "fsc");
	return reach;
}

/* Results are shared, so of an option's value only a size or a plain word is kept. */
static bool mount_option_is_plain(const char *option)
{
	static const char *const private[] = { "addr", "user", "domain", "name", "secret", "pass" };
	const char *value = strchrnul(option, '=');

	for (size_t i = 0; *value && i < COUNT_OF(private); i++)
		if (memmem(option, value - option, private[i], strlen(private[i])))
			return false;
	return !strpbrk(option, "/\\@\"");
}

static void mount_add_options(struct mount *mount, char *options)
{
	for (char *option; (option = strsep(&options, ","));) {
		size_t used = strlen(mount->options);

		/* The mount and its file system both say rw. */
		if (*option && mount_option_is_plain(option) &&
		    (!used || strcmp(option, "rw") != 0))
			snprintf(mount->options + used, sizeof(mount->options) - used, "%s%s",
				 used ? "," : "", option);
		if (!strcmp(mount->type, "overlay") &&
		    !strncmp(option, UPPER "/", strlen(UPPER "/")))
			mount->backing_fd = open(mountinfo_unescape(option + strlen(UPPER)),
						 O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	}
}

static void mount_read_line(struct mount *mount, int folder_fd)
{
	AUTO(mountinfo_close) struct mountinfo line = { 0 };
	struct statx st;

	if (statx(folder_fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &st) < 0 ||
	    !(st.stx_mask & STATX_MNT_ID))
		return;
	while (mountinfo_next(&line)) {
		if (line.id != st.stx_mnt_id)
			continue;
		snprintf(mount->type, sizeof(mount->type), "%s", line.type);
		mount_add_options(mount, line.options);
		mount_add_options(mount, line.super_options);
		return;
	}
}

void mount_find(struct mount *mount, int folder_fd)
{
	struct statfs fs = { 0 };

	*mount = (struct mount){ .backing_fd = -1 };
	mount_read_line(mount, folder_fd);
	if (mount->backing_fd < 0)
		mount->backing_fd = fcntl(folder_fd, F_DUPFD_CLOEXEC, 0);
	fstatfs(mount->backing_fd, &fs);
	for (size_t i = 0; i < COUNT_OF(local_file_systems); i++) {
		if (local_file_systems[i].magic != (uint32_t)fs.f_type)
			continue;
		mount->local = true;
		mount->in_memory = local_file_systems[i].in_memory;
		mount->checksums = local_file_systems[i].checksums;
	}
	mount->block_bytes = fs.f_bsize;
	mount->reach = mount_reach(mount, (uint32_t)fs.f_type);
}

void mount_close(struct mount *mount)
{
	cleanup_fd(&mount->backing_fd);
}
