/*
 * The kernel's types and constants, as far as they are used, and every difference between kernels.
 * Fields are found by name when the programs are loaded, so their order here means nothing.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/errno.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

typedef __u8 uint8_t;
typedef __u16 uint16_t;
typedef __u32 uint32_t;
typedef __u64 uint64_t;
typedef __s64 int64_t;

/* The same on x86-64 and arm64. What is not comes from struct abi. */
enum {
	S_IFMT = 0170000,
	S_IFSOCK = 0140000,
	S_IFREG = 0100000,
	S_IFBLK = 0060000,
	S_IFDIR = 0040000,
	S_IFCHR = 0020000,
	S_IFIFO = 0010000,

	O_ACCMODE = 03,
	O_RDONLY = 00,
	O_WRONLY = 01,
	O_CREAT = 0100,
	O_TRUNC = 01000,
	O_APPEND = 02000,
	O_NONBLOCK = 04000,
	O_DSYNC = 010000, /* O_SYNC includes it */
	O_PATH = 010000000,

	RWF_DSYNC = 0x2,
	RWF_SYNC = 0x4,
	RWF_APPEND = 0x10,
	RWF_NOAPPEND = 0x20,
	UIO_MAXIOV = 1024,

	PROT_WRITE = 0x2,
	PROT_EXEC = 0x4,
	MAP_SHARED = 0x1,
	MAP_ANONYMOUS = 0x20,
	MAP_POPULATE = 0x8000,

	AF_UNIX = 1,
	MSG_PEEK = 0x2,
	MSG_DONTWAIT = 0x40,

	CLONE_THREAD = 0x10000,
	TASK_INTERRUPTIBLE = 0x1,
	PF_KTHREAD = 0x200000,
	PF_WQ_WORKER = 0x20,
	PF_LOCAL_THROTTLE = 0x100000, /* serves another device: a loop worker, or nfsd */
	MAX_PID_NS_LEVEL = 32,
	PID_BITS = 22,
	PIDTYPE_PGID = 2,

	ERESTARTSYS = 512,
	ERESTART_RESTARTBLOCK = 516,

	SECTOR_SHIFT = 9,
	REQ_OP_MASK = 0xff,
};

enum req_op {
	REQ_OP_READ,
	REQ_OP_WRITE,
	REQ_OP_FLUSH,
	REQ_OP_DISCARD
};

/* Their values vary: take them with bpf_core_enum_value(). */
enum req_flag_bits {
	__REQ_SYNC,
	__REQ_META,
	__REQ_FUA,
	__REQ_PREFLUSH,
	__REQ_RAHEAD
};
enum cgroup_subsys_id {
	io_cgrp_id
};

#define REQUEST_FLAG(name) (1U << bpf_core_enum_value(enum req_flag_bits, __REQ_##name))

struct pt_regs;

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct file_system_type {
	const char *name;
};

struct super_block {
	struct file_system_type *s_type;
	char s_id[32];
	uint32_t s_dev;
	unsigned long s_magic;
};

struct inode {
	uint16_t i_mode;
	struct super_block *i_sb;
	unsigned long i_ino;
	uint32_t i_rdev, i_generation, i_nlink;
	int64_t i_size;
	void *i_private;
};

struct address_space {
	struct inode *host;
	unsigned long nrpages;
};

struct qstr {
	uint32_t hash;
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct super_block *d_sb;
	struct qstr d_name;
	struct inode *d_inode;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
	struct address_space *f_mapping;
	unsigned int f_flags;
	int64_t f_pos;
	void *private_data;
};

struct fs_struct {
	struct path root;
};

struct kiocb {
	struct file *ki_filp;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct sock_common {
	unsigned short skc_family;
};

struct sock {
	struct sock_common __sk_common;
};

struct socket {
	struct sock *sk;
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct signal_struct {
	struct pid *pids[4];
};

struct thread_info {
	unsigned long flags;
	uint32_t status; /* x86 */
};

struct sched_entity {
	uint64_t sum_exec_runtime;
};

struct sched_info {
	unsigned long long run_delay;
};

struct list_head {
	struct list_head *next;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

struct css_set {
	struct list_head cgrp_links;
	struct cgroup_subsys_state *subsys[1];
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state, flags;
	int pid, tgid;
	uint64_t start_time;
	char comm[16];
	struct task_struct *group_leader, *real_parent;
	struct pid *thread_pid;
	struct signal_struct *signal;
	struct files_struct *files;
	struct fs_struct *fs;
	struct css_set *cgroups;
	struct sched_entity se;
	struct sched_info sched_info;
	void *worker_private; /* a kernel thread's struct kthread; before 5.17, set_child_tid */
	int *set_child_tid;
};

struct bpf_iter__task {
	struct task_struct *task;
};

struct kthread {
	void *data;
};

struct work_struct {
	void *func;
};

struct worker {
	struct work_struct *current_work;
};

struct throtl_data {
	struct work_struct dispatch_work;
};

struct gendisk {
	int major, first_minor;
	char disk_name[32];
	struct request_queue *queue;
};

struct block_device {
	struct gendisk *bd_disk;
};

struct request_queue {
	struct gendisk *disk;
	struct throtl_data *td;
	const struct blk_mq_ops *mq_ops;
};

struct blkcg_gq {
	struct request_queue *q;
	struct blkcg *blkcg; /* begins with its cgroup_subsys_state */
};

struct page {
	unsigned long compound_head, compound_info; /* one or the other */
	struct address_space *mapping;
};

struct bio_vec {
	struct page *bv_page;
};

struct bio {
	struct bio *bi_next;
	struct block_device *bi_bdev;
	unsigned int bi_opf;
	struct bio_vec *bi_io_vec;
	unsigned short bi_max_vecs; /* 0 if the vector is borrowed */
	void *bi_private;
	struct blkcg_gq *bi_blkg;
};

struct request {
	struct request_queue *q;
	struct gendisk *rq_disk; /* before 5.17 */
	unsigned int cmd_flags, __data_len;
	uint64_t __sector;
	struct bio *bio;
};

#pragma clang attribute pop

static __always_inline bool kernel_in_compat_call(struct task_struct *task, uint32_t status_bits,
						  uint32_t flag_bits)
{
	if (bpf_core_field_exists(task->thread_info.status))
		return task->thread_info.status & status_bits;
	return task->thread_info.flags & flag_bits;
}

static __always_inline uint64_t kernel_run_delay_ns(struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info.run_delay) ? task->sched_info.run_delay : 0;
}

static __always_inline struct gendisk *kernel_request_disk(struct request *request)
{
	if (bpf_core_field_exists(request->rq_disk))
		return BPF_CORE_READ(request, rq_disk);
	return BPF_CORE_READ(request, q, disk);
}

/* A completion's error is a negative errno on old kernels, and a blk_status_t on new ones. */
static __always_inline int kernel_block_errno(int error)
{
	return error > 0 ? -EIO : error;
}

/* The first page of a page's folio. The others hold its address or, on new kernels, a mask. */
static __always_inline struct page *kernel_head_page(struct page *page)
{
	uint64_t link = bpf_core_field_exists(page->compound_head)
				? BPF_CORE_READ(page, compound_head)
				: BPF_CORE_READ(page, compound_info);

	if (!(link & 1))
		return page;
	return (struct page *)(~link >> 32 ? link - 1 : (uint64_t)page & (link - 1));
}

static __always_inline bool kernel_can_throttle(void)
{
	return bpf_core_field_exists(((struct request_queue *)0)->td);
}

/* The address of the task's I/O cgroup. Only where kernel_can_throttle(). */
static __always_inline uint64_t kernel_io_cgroup(struct task_struct *task)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	uint64_t index = bpf_core_enum_value(enum cgroup_subsys_id, io_cgrp_id);
	uint64_t cgroup = 0;

	bpf_probe_read_kernel(&cgroup, sizeof(cgroup), (uint64_t *)set->subsys + index);
	return cgroup;
}

/* What a kernel worker is running; NULL for any other task. */
static __always_inline struct work_struct *kernel_current_work(struct task_struct *task)
{
	struct kthread *kthread;
	struct worker *worker;

	if (!(task->flags & PF_WQ_WORKER))
		return NULL;
	if (bpf_core_field_exists(task->worker_private))
		kthread = BPF_CORE_READ(task, worker_private);
	else
		kthread = (struct kthread *)BPF_CORE_READ(task, set_child_tid);
	worker = BPF_CORE_READ(kthread, data);
	return BPF_CORE_READ(worker, current_work);
}
