/* Calls that list a folder, or change a file's name or size. */
#pragma once

#include "mappings.h"

#define WRITING_THREADS 1024
#define FILE_BYTES 512

/*
 * A call by path does not show its file. But the one that its thread last wrote and closed, as with
 * a checkpoint, can be watched: if its name, links or size change during the call, it was that one.
 */
struct written_file {
	uint64_t key;
	uint64_t before;	  /* written_mark() as the call began */
	uint8_t file[FILE_BYTES]; /* its struct file, whose pointers may have gone stale */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, WRITING_THREADS);
	__type(key, uint64_t);
	__type(value, struct written_file);
} written_files SEC(".maps");

static const struct written_file no_written_file = {};

static __always_inline void written_note_close(struct thread *thread)
{
	struct file *file = file_of_descriptor(thread->call.arguments[0]);
	struct written_file *written;

	if ((BPF_CORE_READ(file, f_flags) & O_ACCMODE) == O_RDONLY)
		return;
	bpf_map_update_elem(&written_files, &thread->key, &no_written_file, BPF_ANY);
	written = bpf_map_lookup_elem(&written_files, &thread->key);
	if (written && bpf_core_type_size(struct file) <= FILE_BYTES &&
	    !bpf_probe_read_kernel(written->file, bpf_core_type_size(struct file), file))
		written->key = thread->call.record.object;
}

/* The copy's address as a plain number, as that of any other file is. */
static __always_inline struct file *written_file(struct written_file *written)
{
	void *file = written->file;

	bpf_probe_read_kernel(&file, sizeof(file), &file);
	return file;
}

/* What a call of this kind changes in its file. */
static __always_inline uint64_t written_mark(struct file *file, enum event_kind kind)
{
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);

	if (kind == EVENT_UNLINK)
		return BPF_CORE_READ(file, f_inode, i_nlink);
	if (kind == EVENT_TRUNCATE)
		return file_size_bytes(file);
	return scramble((uint64_t)BPF_CORE_READ(dentry, d_parent)) ^
	       BPF_CORE_READ(dentry, d_name.hash);
}

static __always_inline bool change_by_path_enter(struct thread *thread)
{
	struct written_file *written = bpf_map_lookup_elem(&written_files, &thread->key);
	struct inode *inode;
	struct file *file;

	if (!written)
		return true;
	file = written_file(written);
	inode = BPF_CORE_READ(file, f_inode);
	if (BPF_CORE_READ(file, f_path.dentry, d_inode) != inode ||
	    inode_key(inode) != written->key)
		written->key = 0;
	written->before = written_mark(file, thread->call.record.kind);
	return true;
}

static __always_inline bool change_by_path_exit(struct thread *thread)
{
	struct written_file *written = bpf_map_lookup_elem(&written_files, &thread->key);
	struct record *record = &thread->call.record;
	struct opened opened;

	if (!written || !written->key || record->result < 0 ||
	    written_mark(written_file(written), record->kind) == written->before)
		return !settings.filters_paths;
	record->object = written->key;
	if (record->kind == EVENT_UNLINK)
		return true;
	opened = opened_file(written_file(written));
	return file_name(thread, record, &opened, SCRATCH_SYS_EXIT, true) == NAMING_DONE;
}

static __always_inline bool change_enter(struct thread *thread)
{
	const uint64_t *arguments = thread->call.arguments;
	struct record *record = &thread->call.record;

	switch (thread->call.call) {
	case CALL_LIST:
		record->kind = EVENT_LIST;
		break;
	case CALL_FTRUNCATE:
		record_range(record, EVENT_TRUNCATE, 0, 0, arguments[1]);
		break;
	case CALL_FALLOCATE:
		record_range(record, EVENT_ALLOCATE, arguments[1], arguments[2], arguments[3]);
		break;
	case CALL_TRUNCATE:
		record_range(record, EVENT_TRUNCATE, 0, 0, arguments[1]);
		return change_by_path_enter(thread);
	default:
		record->kind = thread->call.call == CALL_RENAME ? EVENT_RENAME : EVENT_UNLINK;
		return change_by_path_enter(thread);
	}
	if (record->kind != EVENT_LIST)
		shared_memory_note(file_of_descriptor(arguments[0]));
	return file_describe(thread, arguments[0], SCRATCH_SYS_ENTER);
}
