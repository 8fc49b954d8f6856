/* Tells the tracer which of the job's processes may have new code to put probes on. */
#pragma once

#include "tasks.h"

#include "bpf/cuda_record.h"

#define NOTICES_BYTES (256 * 1024)
#define CUDA_PROCESSES 4096

const volatile struct cuda_settings cuda_settings = {};
struct cuda_tallies cuda_tallies = {};

/* Process ids. Unlike the other rings, this one wakes its reader. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, NOTICES_BYTES);
} cuda_notices SEC(".maps");

/* The keys of the processes that have called a probed function. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, CUDA_PROCESSES);
	__type(key, uint64_t);
	__type(value, uint8_t);
} cuda_users SEC(".maps");

static __always_inline uint64_t cuda_process(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return task_key(task->group_leader);
}

static __always_inline void cuda_notify(struct task_struct *task)
{
	uint32_t pid = pid_seen_by_tracer((uint64_t)BPF_CORE_READ(task, group_leader, thread_pid));

	if (cuda_settings.enabled && bpf_ringbuf_output(&cuda_notices, &pid, sizeof(pid), 0))
		__sync_fetch_and_add(&cuda_tallies.lost_notices, 1);
}

/* At the entry of mmap. */
static __always_inline void cuda_note_mapping(uint64_t protection, uint64_t flags)
{
	if ((protection & PROT_EXEC) && !(flags & MAP_ANONYMOUS))
		cuda_notify(bpf_get_current_task_btf());
}

/* CUDA does not work in a fork of a process that has used it, so loader workers need no probes. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_cuda_fork, struct task_struct *parent, struct task_struct *child)
{
	uint64_t process = cuda_process();

	if (child->pid == child->tgid && thread_of(child) &&
	    !bpf_map_lookup_elem(&cuda_users, &process))
		cuda_notify(child);
	return 0;
}
