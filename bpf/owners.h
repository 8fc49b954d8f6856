/*
 * Works out which of the job's threads a bio belongs to, when it is queued.
 *
 * Mostly that is the current one. But a cgroup's limit holds a bio back before any tracepoint has
 * seen it, and a kernel worker queues it later. Then the owner is found through the bio's file.
 * What other workers queue, such as a loop device's backing I/O, is not the job's.
 */
#pragma once

#include "interrupts.h"
#include "names.h"

#define JOB_CGROUPS 256

/* For each I/O cgroup that the job is in, the thread that last looked up a path. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, JOB_CGROUPS);
	__type(key, uint64_t);
	__type(value, uint64_t);
} cgroup_threads SEC(".maps");

static __always_inline void owner_note_lookup(const struct thread *thread)
{
	uint64_t cgroup, *last;

	if (!kernel_can_throttle() || !thread->defined)
		return;
	cgroup = kernel_io_cgroup(bpf_get_current_task_btf());
	last = bpf_map_lookup_elem(&cgroup_threads, &cgroup);
	if (last)
		*last = thread->key;
	else
		bpf_map_update_elem(&cgroup_threads, &cgroup, &thread->key, BPF_ANY);
}

static __always_inline uint64_t owner_of_inode(struct inode *inode)
{
	uint64_t key = inode_key(inode);
	struct known_file *known = bpf_map_lookup_elem(&known_files, &key);

	return known ? known->thread : 0;
}

/*
 * Buffered I/O is to the file's own pages. Direct I/O has private data that begins with its kiocb.
 * Where a bio is neither, what is read here is no key of a known file.
 */
static __always_inline uint64_t owner_by_file(struct bio *bio)
{
	uint64_t owner = owner_of_inode(BPF_CORE_READ(bio, bi_io_vec, bv_page, mapping, host));
	struct kiocb *kiocb = NULL;

	if (owner)
		return owner;
	bpf_probe_read_kernel(&kiocb, sizeof(kiocb), BPF_CORE_READ(bio, bi_private));
	return owner_of_inode(BPF_CORE_READ(kiocb, ki_filp, f_inode));
}

static __always_inline uint64_t owner_of_throttled(struct bio *bio, struct task_struct *task)
{
	struct work_struct *work = kernel_current_work(task);
	struct throtl_data *throttle;
	uint64_t cgroup, *last;

	if (!kernel_can_throttle() || !work)
		return 0;
	throttle = BPF_CORE_READ(bio, bi_blkg, q, td);
	if (work != &throttle->dispatch_work)
		return 0;
	cgroup = (uint64_t)BPF_CORE_READ(bio, bi_blkg, blkcg);
	last = bpf_map_lookup_elem(&cgroup_threads, &cgroup);
	if (!last)
		return 0;
	return bio->bi_opf & REQUEST_FLAG(META) ? *last : owner_by_file(bio);
}

/* A thread's key, or 0 if the bio is not the job's. */
static __always_inline uint64_t owner_of_bio(struct bio *bio)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);
	uint64_t key;

	if (!thread)
		return owner_of_throttled(bio, task);
	if (in_interrupt())
		return 0;
	key = thread_key(thread, task);
	if (!key)
		count_lost();
	return key;
}
