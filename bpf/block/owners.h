/*
 * Works out which of the job's threads a bio belongs to, when it is queued.
 *
 * Mostly that is the current one. Kernel workers queue the rest: writeback, which is found by who
 * dirtied the pages; what md or dm put off, by the vector that a clone borrows; and what a cgroup's
 * limit held back before any tracepoint saw it, by its file. A flush or a direct write that was
 * handed to a worker belongs to who handed it over. A loop device's backing I/O is not the job's,
 * or its bytes would count twice.
 */
#pragma once

#include "../job/names.h"
#include "../kernel/interrupts.h"

#define JOB_CGROUPS 256
#define OWNED_OBJECTS 131072

/*
 * From an address to a thread: a bio's or its vector's owner, who waits for a disk's flush, who
 * queued a worker's work, and who last dirtied a file or a page of metadata. An entry outlives its
 * object, and is put right when the address is next used.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, OWNED_OBJECTS);
	__type(key, uint64_t);
	__type(value, uint64_t);
} owners SEC(".maps");

static __always_inline uint64_t owner_get(const void *object)
{
	uint64_t address = (uint64_t)object;
	uint64_t *owner = bpf_map_lookup_elem(&owners, &address);

	return owner ? *owner : 0;
}

static __always_inline void owner_set(const void *object, uint64_t owner)
{
	uint64_t address = (uint64_t)object;
	uint64_t *known = bpf_map_lookup_elem(&owners, &address);

	if (known)
		*known = owner;
	else if (owner && bpf_map_update_elem(&owners, &address, &owner, BPF_ANY))
		count_lost();
}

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

static __always_inline struct page *bio_first_page(struct bio *bio)
{
	return kernel_head_page(BPF_CORE_READ(bio, bi_io_vec, bv_page));
}

/* What has an owner when a page is dirty. All processes share the mapping that holds metadata. */
static __always_inline void *dirty_object(struct page *page, struct address_space *mapping)
{
	return (BPF_CORE_READ(mapping, host, i_mode) & S_IFMT) == S_IFREG ? (void *)mapping : page;
}

static __always_inline int owner_note_dirty(struct page *page, struct address_space *mapping)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);

	/* A kernel worker only dirties again what it could not write yet. */
	if (mapping && !(task->flags & PF_WQ_WORKER))
		owner_set(dirty_object(page, mapping), thread ? thread_key(thread, task) : 0);
	return 0;
}

SEC("tp_btf/writeback_dirty_folio")
int BPF_PROG(on_writeback_dirty_folio, struct page *folio, struct address_space *mapping)
{
	return owner_note_dirty(folio, mapping);
}

/* Its name before Linux 5.16. */
SEC("tp_btf/writeback_dirty_page")
int BPF_PROG(on_writeback_dirty_page, struct page *page, struct address_space *mapping)
{
	return owner_note_dirty(page, mapping);
}

SEC("tp_btf/workqueue_queue_work")
int BPF_PROG(on_workqueue_queue_work, int cpu, void *queue, struct work_struct *work)
{
	struct thread *thread = thread_current();

	owner_set(work, thread && thread->defined && !in_interrupt() ? thread->key : 0);
	return 0;
}

/* Never by the work alone: one that the job queued may write back the files of every process. */
static __always_inline uint64_t owner_of_write(struct bio *bio, struct task_struct *task)
{
	struct page *page = bio_first_page(bio);
	struct address_space *mapping = BPF_CORE_READ(page, mapping);

	/* A flush has no pages, and the low bits mark a process's own memory. */
	if (!BPF_CORE_READ(bio, bi_io_vec) || (uint64_t)mapping % sizeof(mapping))
		return owner_get(kernel_current_work(task));
	return mapping ? owner_get(dirty_object(page, mapping)) : 0;
}

static __always_inline void owner_hand_down(struct bio *bio, uint64_t owner)
{
	bool stacked = !bio->bi_bdev->bd_disk->queue->mq_ops;

	if (bio->bi_max_vecs)
		owner_set(BPF_CORE_READ(bio, bi_io_vec), stacked ? owner : 0);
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
	struct page *page = bio_first_page(bio);
	uint64_t owner = owner_of_inode(BPF_CORE_READ(page, mapping, host));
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

static __always_inline uint64_t owner_of_deferred(struct bio *bio, struct task_struct *task)
{
	uint64_t owner = 0;

	if (task->flags & PF_LOCAL_THROTTLE)
		return 0;
	if (!bio->bi_max_vecs && (task->flags & PF_KTHREAD))
		owner = owner_get(BPF_CORE_READ(bio, bi_io_vec));
	if (!owner && (bio->bi_opf & REQ_OP_MASK) == REQ_OP_WRITE)
		owner = owner_of_write(bio, task);
	return owner ?: owner_of_throttled(bio, task);
}

/* A thread's key, or 0 if the bio is not the job's. */
static __always_inline uint64_t owner_of_bio(struct bio *bio)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);
	uint64_t key;

	if (!thread)
		return owner_of_deferred(bio, task);
	if (in_interrupt())
		return 0;
	key = thread_key(thread, task);
	if (!key)
		count_lost();
	return key;
}
