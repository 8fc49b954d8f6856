/* Tells the tracer which of the job's processes may have new code to put probes on. */
#pragma once

#include "../kernel/memory.h"
#include "names.h"
#include "tasks.h"

#include "bpf/uprobe_record.h"

#define NOTICES_BYTES (256 * 1024)

const volatile struct uprobe_settings uprobe_settings = {};
struct uprobe_tallies uprobe_tallies = {};

/* Unlike the other rings, this one wakes its reader. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, NOTICES_BYTES);
} notices SEC(".maps");

static __always_inline uint64_t process_key(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return task_key(task->group_leader);
}

static __always_inline uint32_t notice_pid(struct task_struct *task)
{
	return pid_seen_by_tracer((uint64_t)BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline void notice_post(struct notice *notice)
{
	if (uprobe_settings.enabled && bpf_ringbuf_output(&notices, notice, sizeof(*notice), 0))
		__sync_fetch_and_add(&uprobe_tallies.lost_notices, 1);
}

static __always_inline void notice_send(struct task_struct *task, enum notice_cause cause)
{
	notice_post(&(struct notice){ notice_pid(task), cause });
}

/* At the entry of mmap. */
static __always_inline void notice_mapping(uint64_t protection, uint64_t flags, uint32_t fd)
{
	if (flags & MAP_ANONYMOUS)
		return;
	if (opened_file(file_of_descriptor(fd)).type == S_IFCHR)
		notice_send(bpf_get_current_task_btf(), NOTICE_MAPS_DEVICE);
	else if (protection & PROT_EXEC)
		notice_send(bpf_get_current_task_btf(), NOTICE_MAPS_CODE);
}

/* A child that borrows its parent's memory is about to run another program. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_process_fork, struct task_struct *parent, struct task_struct *child)
{
	if (thread_of(child) &&
	    BPF_CORE_READ(memory_of(child), mm) != BPF_CORE_READ(memory_of(parent), mm))
		notice_post(
			&(struct notice){ notice_pid(child), NOTICE_FORKED, notice_pid(parent) });
	return 0;
}
