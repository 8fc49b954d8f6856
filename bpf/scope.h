/* Whether a task is in the cgroup, and a file under the folders, that the user named. */
#pragma once

#include "inodes.h"
#include "rings.h"

#define HIERARCHIES_MAX 24
#define CGROUP_DEPTH_MAX 32
#define FOLDER_STEPS 256

struct scope_state scope = {};

__noinline int scope_holds_cgroup(uint64_t address)
{
	struct cgroup *cgroup = (struct cgroup *)address;

	for (int depth = 0; depth < CGROUP_DEPTH_MAX && cgroup; depth++) {
		if ((uint64_t)BPF_CORE_READ(cgroup, kn) == scope.cgroup_node)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

/* A task is in one cgroup of each hierarchy, of version 1 or 2, and its set links to them all. */
__noinline int scope_holds_set(uint64_t set)
{
	struct list_head *head = (void *)set + bpf_core_field_offset(struct css_set, cgrp_links);
	struct list_head *at = BPF_CORE_READ(head, next);

	if (!scope.cgroup_node)
		return false;
	for (int i = 0; i < HIERARCHIES_MAX && at != head; i++) {
		struct cgrp_cset_link *link =
			(void *)at - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);

		if (scope_holds_cgroup((uint64_t)BPF_CORE_READ(link, cgrp)))
			return true;
		at = BPF_CORE_READ(at, next);
	}
	return false;
}

static __always_inline bool scope_holds_task(struct task_struct *task)
{
	return scope_holds_set((uint64_t)BPF_CORE_READ(task, cgroups));
}

__noinline int scope_names_folder(uint64_t inode)
{
	for (uint32_t i = 0; i < FOLDERS_MAX && scope.folder_inodes[i]; i++)
		if (scope.folder_inodes[i] == inode)
			return true;
	return false;
}

/*
 * Climbs each file system to its very top, and goes on from where it is mounted. So a folder is
 * found also where a bind mount or another namespace has given it another name.
 */
__noinline int scope_holds_path(uint64_t vfsmount, uint64_t address)
{
	struct mount *mount = (void *)vfsmount - bpf_core_field_offset(struct mount, mnt);
	struct dentry *dentry = (struct dentry *)address;

	for (int step = 0; step < FOLDER_STEPS; step++) {
		struct dentry *parent = BPF_CORE_READ(dentry, d_parent);

		if (scope_names_folder((uint64_t)BPF_CORE_READ(dentry, d_inode)))
			return true;
		if (parent == dentry) {
			struct mount *above = BPF_CORE_READ(mount, mnt_parent);

			if (above == mount || !above)
				return false;
			parent = BPF_CORE_READ(mount, mnt_mountpoint);
			mount = above;
		}
		dentry = parent;
	}
	return true; /* too deep to tell */
}

static __always_inline bool scope_holds_file(struct file *file)
{
	struct path *path = file_job_path(file);

	return !settings.filters_paths || scope_holds_path((uint64_t)BPF_CORE_READ(path, mnt),
							   (uint64_t)BPF_CORE_READ(path, dentry));
}
