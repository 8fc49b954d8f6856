/* Enrols tasks that the tracer did not start: a running process's, or a cgroup's. */
#pragma once

#include "names.h"
#include "notices.h"

/* A running task may use its state at once, so that is made whole, from here. */
static struct thread adopted;

static __always_inline struct inode *tracer_inode(int fd)
{
	struct file *file = file_of_descriptor(fd);

	return BPF_CORE_READ(file, f_inode);
}

/* Descriptors mean the same in every namespace, and keep what they name at its address. */
static __always_inline void scope_resolve(void)
{
	struct inode *cgroup = tracer_inode(scope.cgroup_fd);

	scope.cgroup_node = (uint64_t)BPF_CORE_READ(cgroup, i_private);
	for (uint32_t i = 0; i < FOLDERS_MAX && i < scope.folder_count; i++)
		scope.folder_inodes[i] = (uint64_t)tracer_inode(scope.folder_fds[i]);
	scope.resolved = true;
}

/* Which thread made a thread is not kept by the kernel, so its process's first stands in. */
static __always_inline void task_adopt(struct task_struct *task, struct task_struct *maker)
{
	struct thread *parent = maker ? thread_of(maker) : NULL;
	struct thread *thread;

	if (settings.follows == FOLLOW_PROCESS) {
		if (!parent &&
		    pid_seen_by_tracer((uint64_t)BPF_CORE_READ(task, thread_pid)) != (int)scope.pid)
			return;
	} else if (!scope_holds_task(task) || (!parent && scope.parents_first && maker &&
					       task_may_join(maker) && scope_holds_task(maker))) {
		return;
	}
	adopted.parent = parent ? thread_key(parent, maker) : 0;
	thread = thread_enrol(task, &adopted);
	if (thread) {
		thread_key(thread, task);
		scope.adopted++;
		if (task->pid == task->tgid)
			notice_send(task, NOTICE_FOUND);
	}
}

/*
 * Runs in the tracer, for each task. The tracer repeats the walk until it adopts no more: what a
 * task made before it was adopted is then found, and what it makes later is enrolled at birth.
 */
SEC("iter/task")
int walk_tasks(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!scope.resolved)
		scope_resolve();
	if (!task || settings.follows == FOLLOW_COMMAND || thread_enrolled(task) ||
	    !task_may_join(task))
		return 0;
	if (task->pid == task->tgid)
		task_adopt(task, task->real_parent);
	else
		task_adopt(task, task->group_leader);
	return 0;
}

/* The other threads of a process that moves in are left to the tracer's next walk. */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_cgroup_attach_task, struct cgroup *cgroup, const char *path,
	     struct task_struct *task)
{
	if (!scope.cgroup_node || !scope_holds_task(task) || !task_may_join(task))
		return 0;
	if (!thread_enrolled(task))
		thread_enrol(task, NULL);
	notice_send(task, NOTICE_FOUND);
	__sync_fetch_and_add(&scope.arrivals, 1);
	return 0;
}
