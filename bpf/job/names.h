/* Finds the file behind a descriptor, gives it a key, and tells the tracer its path once. */
#pragma once

#include "inodes.h"
#include "tasks.h"

#define PATH_STEPS 160
#define KNOWN_FILES 131072

/* Of file systems that older kernel headers do not name. */
#define CONFIGFS_MAGIC_NUMBER 0x62656570
#define FUSECTL_MAGIC_NUMBER 0x65735543
#define MQUEUE_MAGIC_NUMBER 0x19800202
#define PIDFS_MAGIC_NUMBER 0x50494446

struct known_file {
	uint64_t size_bytes;
	uint64_t thread; /* the last to turn to it */
	uint32_t name_hash;
};

/* A file that drops out is defined again, and the tracer knows it by its key. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, KNOWN_FILES);
	__type(key, uint64_t);
	__type(value, struct known_file);
} known_files SEC(".maps");

/* One program can interrupt another, so each that names files has a scratch space of its own. */
enum scratch {
	SCRATCH_SYS_ENTER,
	SCRATCH_SYS_EXIT,
	SCRATCH_USER_FAULT,
	SCRATCH_KERNEL_FAULT,
	SCRATCH_URING_SUBMIT,
	SCRATCH_URING_COMPLETE,
	SCRATCH_CUFILE,
	SCRATCHES,
};

/* A definition, and the walk from its file up to the task's root, or its namespace's. */
struct file_scratch {
	struct place at, root;
	struct mount *own;
	struct file_definition definition;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SCRATCHES);
	__type(key, uint32_t);
	__type(value, struct file_scratch);
} scratches SEC(".maps");

/* NULL if the current task has no such descriptor. */
static __always_inline struct file *file_of_descriptor(uint32_t fd)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct fdtable *table = task->files->fdt;
	struct file *file = NULL;

	if (fd < table->max_fds)
		bpf_probe_read_kernel(&file, sizeof(file), table->fd + fd);
	return file;
}

static __always_inline bool magic_is_pseudo(uint32_t magic)
{
	switch (magic) {
	case ANON_INODE_FS_MAGIC:
	case BINFMTFS_MAGIC:
	case BPF_FS_MAGIC:
	case CGROUP2_SUPER_MAGIC:
	case CGROUP_SUPER_MAGIC:
	case CONFIGFS_MAGIC_NUMBER:
	case DEBUGFS_MAGIC:
	case DEVPTS_SUPER_MAGIC:
	case DMA_BUF_MAGIC:
	case EFIVARFS_MAGIC:
	case FUSECTL_MAGIC_NUMBER:
	case MQUEUE_MAGIC_NUMBER:
	case NSFS_MAGIC:
	case PIDFS_MAGIC_NUMBER:
	case PROC_SUPER_MAGIC:
	case PSTOREFS_MAGIC:
	case RDTGROUP_SUPER_MAGIC:
	case SECURITYFS_MAGIC:
	case SELINUX_MAGIC:
	case SYSFS_MAGIC:
	case TRACEFS_MAGIC:
		return true;
	default:
		return false;
	}
}

/* A block device's node has no size: the inode behind its mapping has. */
static __always_inline uint64_t file_size_bytes(struct file *file)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	if ((BPF_CORE_READ(inode, i_mode) & S_IFMT) == S_IFBLK)
		inode = BPF_CORE_READ(file, f_mapping, host);
	return BPF_CORE_READ(inode, i_size);
}

static __always_inline bool path_add_name(struct file_definition *definition, struct dentry *dentry)
{
	const unsigned char *name = BPF_CORE_READ(dentry, d_name.name);
	uint64_t at = definition->names_bytes;
	long length;

	barrier_var(at);
	if (at >= NAMES_BYTES)
		return false;
	length = bpf_probe_read_kernel_str(definition->names + at, NAME_BYTES, name);
	if (length <= 0)
		return false;
	definition->names_bytes += length;
	return true;
}

/* Takes the walk one folder up, or out of a mount. False at its end. */
__noinline int path_step(struct file_scratch *scratch)
{
	struct file_definition *definition;
	struct dentry *dentry;
	struct mount *mount;

	if (!scratch)
		return false;
	definition = &scratch->definition;
	dentry = scratch->at.dentry;
	mount = scratch->at.mount;
	if (mount == scratch->own)
		definition->below_mount_bytes = definition->names_bytes;
	if (dentry == scratch->root.dentry && mount == scratch->root.mount) {
		definition->rooted = true;
	} else if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		definition->rooted = !place_leave_mount(&scratch->at);
	} else if (path_add_name(definition, dentry)) {
		scratch->at.dentry = BPF_CORE_READ(dentry, d_parent);
		definition->rooted = scratch->at.dentry == dentry; /* in no folder, as a memfd is */
	} else {
		return false;
	}
	return !definition->rooted;
}

static __always_inline void file_system_describe(struct file_definition *definition,
						 struct path *path, struct inode *inode)
{
	struct super_block *seen = BPF_CORE_READ(path, dentry, d_sb);
	struct super_block *holder = BPF_CORE_READ(inode, i_sb);
	uint32_t magic = BPF_CORE_READ(holder, s_magic);

	definition->device = inode_device(inode);
	definition->seen_device = BPF_CORE_READ(seen, s_dev);
	definition->in_memory =
		magic == TMPFS_MAGIC || magic == RAMFS_MAGIC || magic == HUGETLBFS_MAGIC;
	definition->by_daemon = magic == FUSE_MAGIC_NUMBER;
	definition->overlaid = BPF_CORE_READ(seen, s_magic) == OVERLAYFS_SUPER_MAGIC;
	bpf_probe_read_kernel_str(definition->file_system, sizeof(definition->file_system),
				  BPF_CORE_READ(seen, s_type, name));
	definition->btrfs_member[0] = '\0';
	if (magic == BTRFS_SUPER_MAGIC)
		BPF_CORE_READ_STR_INTO(&definition->btrfs_member, holder, s_id);
}

/* All of a definition but its path. A global function takes a kernel's pointer as a number. */
__noinline int file_begin_definition(struct file_scratch *scratch, uint64_t address)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct fs_struct *fs = BPF_CORE_READ(task, fs);
	struct file *file = (struct file *)address;
	struct inode *inode = file_backing_inode(file, BPF_CORE_READ(file, f_inode));
	struct path *path = file_job_path(file);
	struct file_definition *definition;

	if (!scratch)
		return 0;
	definition = &scratch->definition;
	definition->kind = DEFINITION_FILE;
	definition->mode = BPF_CORE_READ(inode, i_mode);
	definition->special_device = BPF_CORE_READ(inode, i_rdev);
	definition->inode = BPF_CORE_READ(inode, i_ino);
	definition->size_bytes = file_size_bytes(file);
	file_system_describe(definition, path, inode);
	definition->names_bytes = 0;
	definition->rooted = false;
	scratch->root = place_of(&fs->root);
	scratch->at = place_of(path);
	scratch->own = scratch->at.mount;
	return 0;
}

static __always_inline bool file_send_definition(uint64_t address, uint64_t key, uint32_t index)
{
	struct file_scratch *scratch = bpf_map_lookup_elem(&scratches, &index);
	uint64_t bytes;

	if (!scratch)
		return false;
	scratch->definition.key = key;
	file_begin_definition(scratch, address);
	for (int step = 0; step < PATH_STEPS && path_step(scratch);)
		step++;
	bytes = __builtin_offsetof(struct file_definition, names) +
		(uint64_t)scratch->definition.names_bytes;
	barrier_var(bytes);
	return bytes <= sizeof(scratch->definition) && definition_send(&scratch->definition, bytes);
}

enum naming {
	NAMING_DONE,
	NAMING_IGNORED, /* not storage: its calls are no events */
	NAMING_FAILED,	/* its event is lost, and the next one tries again */
};

/*
 * Sees that the tracer knows a file by this key. With `refresh`, it also learns of a new size or
 * name. A file counts as known only once its definition is in the ring.
 */
__noinline int file_make_known(uint64_t address, uint64_t key, uint64_t thread, uint32_t scratch,
			       bool refresh)
{
	struct known_file *known = bpf_map_lookup_elem(&known_files, &key);
	struct file *file = (struct file *)address;
	struct known_file now;

	if (known) {
		known->thread = thread;
		if (!refresh)
			return NAMING_DONE;
	} else if (magic_is_pseudo(BPF_CORE_READ(file, f_inode, i_sb, s_magic))) {
		return NAMING_IGNORED;
	}
	__builtin_memset(&now, 0, sizeof(now));
	now.size_bytes = file_size_bytes(file);
	now.name_hash = BPF_CORE_READ(file, f_path.dentry, d_name.hash);
	now.thread = thread;
	if (known && known->size_bytes == now.size_bytes && known->name_hash == now.name_hash)
		return NAMING_DONE;
	if (!file_send_definition(address, key, scratch))
		return known ? NAMING_DONE : NAMING_FAILED;
	bpf_map_update_elem(&known_files, &key, &now, BPF_ANY);
	return NAMING_DONE;
}

/* An open file, with what every user of it reads first. `file` came from a probe read. */
struct opened {
	struct file *file;
	struct inode *inode;
	uint32_t type; /* S_IFREG and so on; 0 for a bad descriptor */
};

static __always_inline struct opened opened_file(struct file *file)
{
	struct opened opened = { .file = file };
	struct inode *inode;

	if (file) {
		opened.inode = inode = BPF_CORE_READ(file, f_inode);
		opened.type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
	}
	return opened;
}

/* Makes the file the record's object, if it is storage. */
static __always_inline enum naming file_name(struct thread *thread, struct record *record,
					     const struct opened *opened, enum scratch scratch,
					     bool refresh)
{
	enum naming naming = NAMING_DONE;
	uint64_t key;

	if (opened->type != S_IFREG && opened->type != S_IFDIR && opened->type != S_IFBLK)
		return NAMING_IGNORED;
	key = file_data_key(opened->file, opened->inode);
	if (refresh || key != thread->last_file) {
		/* Not in file_make_known: a chain of calls has 512 bytes of stack in all. */
		if (settings.filters_paths && !scope_holds_file((uint64_t)opened->file))
			return NAMING_IGNORED;
		naming =
			file_make_known((uint64_t)opened->file, key, thread->key, scratch, refresh);
	}
	if (naming == NAMING_DONE)
		record->object = thread->last_file = key;
	else if (naming == NAMING_FAILED)
		count_lost();
	return naming;
}
