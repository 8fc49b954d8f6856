/* Gives each file one key, on file systems whose inode numbers alone do not. */
#pragma once

#include <linux/magic.h>

#include "rings.h"

#define FUSE_MAGIC_NUMBER 0x65735546 /* older kernel headers do not name it */

static __always_inline uint64_t word_at(const void *address)
{
	uint64_t word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), address);
	return word;
}

/* 0 for a file system with a block device's number, which needs no special care. */
static __always_inline uint32_t inode_unusual_magic(struct inode *inode)
{
	struct super_block *super = BPF_CORE_READ(inode, i_sb);

	return BPF_CORE_READ(super, s_dev) >> KERNEL_MINOR_BITS ? 0 : BPF_CORE_READ(super, s_magic);
}

/* As stat gives it. Each btrfs subvolume has a device, and numbers its inodes by itself. */
static __always_inline uint32_t inode_device(struct inode *inode)
{
	struct super_block *super = BPF_CORE_READ(inode, i_sb);
	uint32_t device = BPF_CORE_READ(super, s_dev);
	uint64_t root;

	if (device >> KERNEL_MINOR_BITS || !settings.btrfs.root_to_device ||
	    (uint32_t)BPF_CORE_READ(super, s_magic) != BTRFS_SUPER_MAGIC)
		return device;
	root = word_at((void *)inode + settings.btrfs.inode_to_root);
	return word_at((void *)root + settings.btrfs.root_to_device);
}

/*
 * The generation tells a file from an earlier one that had its inode number. A FUSE daemon may give
 * any numbers, but not the same node id, which follows the inode, to two files at once.
 */
static __always_inline uint64_t inode_key_on(struct inode *inode, uint64_t device)
{
	uint64_t number = BPF_CORE_READ(inode, i_ino);

	if (!(device >> KERNEL_MINOR_BITS) && inode_unusual_magic(inode) == FUSE_MAGIC_NUMBER)
		number ^= scramble(word_at((void *)inode + bpf_core_type_size(struct inode)));
	return scramble(scramble(number) ^ (device << 32 | BPF_CORE_READ(inode, i_generation)));
}

static __always_inline uint64_t inode_key(struct inode *inode)
{
	return inode_key_on(inode, inode_device(inode));
}

static __always_inline bool address_is_file(struct file *file)
{
	struct address_space *mapping = BPF_CORE_READ(file, f_mapping);

	return mapping && BPF_CORE_READ(mapping, host) == BPF_CORE_READ(file, f_inode) &&
	       BPF_CORE_READ(file, f_path.dentry, d_sb);
}

/*
 * The inode that holds a file's data, given its own. On overlayfs that is the backing file's, which
 * is the private data, or from Linux 6.13 the first thing in it.
 */
static __always_inline struct inode *file_backing_inode(struct file *file, struct inode *inode)
{
	struct file *backing, *first;

	if (inode_unusual_magic(inode) != OVERLAYFS_SUPER_MAGIC ||
	    (BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFREG)
		return inode;
	backing = BPF_CORE_READ(file, private_data);
	first = (struct file *)word_at(backing);
	if (address_is_file(first))
		backing = first;
	return backing ? BPF_CORE_READ(backing, f_inode) : inode;
}

/* The key of a file's data. Each read of kernel memory costs, so a plain drive's takes few. */
static __always_inline uint64_t file_data_key(struct file *file, struct inode *inode)
{
	uint32_t device = BPF_CORE_READ(inode, i_sb, s_dev);

	if (!(device >> KERNEL_MINOR_BITS)) {
		inode = file_backing_inode(file, inode);
		device = inode_device(inode);
	}
	return inode_key_on(inode, device);
}

/* A point on the way from a file up to the root. */
struct place {
	struct mount *mount;
	struct dentry *dentry;
};

static __always_inline struct place place_of(struct path *path)
{
	void *mount = (void *)BPF_CORE_READ(path, mnt) - bpf_core_field_offset(struct mount, mnt);

	return (struct place){ mount, BPF_CORE_READ(path, dentry) };
}

/* Moves to where the place's file system is mounted. False if that is nowhere. */
static __always_inline bool place_leave_mount(struct place *place)
{
	struct mount *mount = place->mount;

	place->mount = BPF_CORE_READ(mount, mnt_parent);
	place->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
	return place->mount && place->mount != mount;
}

/* A fault sees the backing file. From Linux 6.7 the job's path follows it, and is not its own. */
static __always_inline struct path *file_job_path(struct file *file)
{
	struct path *after = (void *)file + bpf_core_type_size(struct file);
	struct super_block *super = BPF_CORE_READ(after, dentry, d_sb);

	if (BPF_CORE_READ(super, s_magic) == OVERLAYFS_SUPER_MAGIC &&
	    BPF_CORE_READ(after, mnt, mnt_root, d_sb) == super)
		return after;
	return (void *)file + bpf_core_field_offset(struct file, f_path);
}
