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

	if (settings.follows != FOLLOW_CGROUP || !scope.cgroup_node)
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

enum climb {
	CLIMB_ON,
	CLIMB_INSIDE,
	CLIMB_OUTSIDE,
};

/*
 * Climbs each file system to its very top, and goes on from where it is mounted. So a folder is
 * found also where a bind mount or another namespace has given it another name.
 */
__noinline int scope_climb(struct place *place)
{
	struct dentry *dentry;
	uint64_t inode;

	if (!settings.filters_paths || !place)
		return CLIMB_INSIDE;
	dentry = place->dentry;
	inode = (uint64_t)BPF_CORE_READ(dentry, d_inode);
	for (uint32_t i = 0; i < FOLDERS_MAX && scope.folder_inodes[i]; i++)
		if (scope.folder_inodes[i] == inode)
			return CLIMB_INSIDE;
	place->dentry = BPF_CORE_READ(dentry, d_parent);
	return place->dentry != dentry || place_leave_mount(place) ? CLIMB_ON : CLIMB_OUTSIDE;
}

/* A file that is too deep to tell is kept. */
__noinline int scope_holds_file(uint64_t file)
{
	enum climb climb = CLIMB_ON;
	struct place place;

	if (!settings.filters_paths)
		return true;
	place = place_of(file_job_path((struct file *)file));
	for (int step = 0; step < FOLDER_STEPS && climb == CLIMB_ON; step++)
		climb = scope_climb(&place);
	return climb != CLIMB_OUTSIDE;
}
