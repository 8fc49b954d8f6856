/* Finds the file behind a cuFile handle, and keeps cuFile's own reads and writes from counting. */
#pragma once

#include "../job/names.h"
#include "../job/notices.h"
#include "../kernel/user.h"

#define CUFILE_HANDLES 65536
#define CUFILE_SLOTS 16
#define CUFILE_BY_DESCRIPTOR 1

struct user_cufile_description {
	uint32_t type, padding;
	int fd;
};

struct cufile_file {
	uint64_t key; /* 0 for a file whose calls are no events */
	uint64_t size_bytes;
	uint32_t fd, padding;
};

/* A registration whose handle has not been seen: it is written after the probe has run. */
struct cufile_pending {
	uint64_t address; /* of the handle; 0 for a free slot */
	struct cufile_file file;
};

/* A call's range, which cuFile may move by plain calls from any thread of the process. */
struct cufile_claim {
	uint64_t thread, file, start, end;
	int64_t left_bytes;
	uint32_t kind;
};

struct cufile_process {
	struct cufile_pending pending[CUFILE_SLOTS];
	struct cufile_claim claims[CUFILE_SLOTS];
	uint32_t has_strays; /* handles from before the probes were in place */
};

struct cufile_handle {
	uint64_t process, handle;
};

static const struct cufile_process cufile_no_process;

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 512);
	__type(key, uint64_t);
	__type(value, struct cufile_process);
} cufile_processes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, CUFILE_HANDLES);
	__type(key, struct cufile_handle);
	__type(value, struct cufile_file);
} cufile_handles SEC(".maps");

/* A uprobe's program can be preempted by a run of itself, which must not share its scratch. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint64_t);
} cufile_namers SEC(".maps");

static __always_inline enum naming cufile_name(struct thread *thread, struct record *record,
					       const struct opened *opened)
{
	enum naming naming = NAMING_FAILED;
	uint32_t first = 0;
	uint64_t *namers = bpf_map_lookup_elem(&cufile_namers, &first);

	if (!namers)
		return naming;
	__sync_fetch_and_add(namers, 1);
	if (*(volatile uint64_t *)namers == 1)
		naming = file_name(thread, record, opened, SCRATCH_CUFILE, false);
	__sync_fetch_and_add(namers, -1);
	return naming;
}

static __always_inline struct cufile_process *cufile_process(bool make)
{
	uint64_t key = process_key();

	if (make && !bpf_map_lookup_elem(&cufile_processes, &key))
		bpf_map_update_elem(&cufile_processes, &key, &cufile_no_process, BPF_NOEXIST);
	return bpf_map_lookup_elem(&cufile_processes, &key);
}

static __always_inline void cufile_bind(struct cufile_pending *pending, uint64_t handle)
{
	struct cufile_handle key = { process_key(), handle };

	if (handle)
		bpf_map_update_elem(&cufile_handles, &key, &pending->file, BPF_NOEXIST);
	pending->address = 0;
}

/* The thread's earlier registration has returned, and this one may reuse its variable. */
static __always_inline void cufile_register(struct thread *thread, uint64_t address,
					    uint64_t description)
{
	struct cufile_process *process = cufile_process(true);
	uint32_t fd = user_field(struct user_cufile_description, description, fd);
	struct opened opened = opened_file(file_of_descriptor(fd));
	uint64_t slot = thread->key % CUFILE_SLOTS;
	struct cufile_pending *pending;
	struct record record;

	if (!process)
		return;
	pending = &process->pending[slot & (CUFILE_SLOTS - 1)];
	if (pending->address)
		cufile_bind(pending, user_read(uint64_t, pending->address));
	if (user_field(struct user_cufile_description, description, type) != CUFILE_BY_DESCRIPTOR)
		return;
	__builtin_memset(&record, 0, sizeof(record));
	if (cufile_name(thread, &record, &opened) == NAMING_FAILED)
		return;
	pending->file.key = record.object;
	pending->file.size_bytes = file_size_bytes(opened.file);
	pending->file.fd = fd;
	pending->address = address;
}

/* 1 for a registration that is still open, 0 for none, and -1 if it is of this handle. */
__noinline int cufile_try(struct cufile_pending *pending, uint64_t handle)
{
	if (!pending || !pending->address)
		return 0;
	return user_read(uint64_t, pending->address) == handle ? -1 : 1;
}

/*
 * Matches a new handle to a registration: the one whose variable holds it, or else the only one
 * that is open, since the variable may have been a local that is gone.
 */
__noinline int cufile_learn(uint64_t handle)
{
	struct cufile_process *process = cufile_process(true);
	uint64_t open = 0, slots = 0;

	if (!process)
		return 0;
	for (int i = 0; i < CUFILE_SLOTS; i++) {
		int state = cufile_try(&process->pending[i], handle);

		if (state < 0) {
			cufile_bind(&process->pending[i], handle);
			return 0;
		}
		open += state;
		slots += (uint64_t)state * i; /* with no branch, for the verifier's sake */
	}
	if (open == 1 && !process->has_strays)
		cufile_bind(&process->pending[slots & (CUFILE_SLOTS - 1)], handle);
	else
		process->has_strays = true;
	return 0;
}

static __always_inline struct cufile_file *cufile_find(struct cufile_handle *key)
{
	if (!bpf_map_lookup_elem(&cufile_handles, key))
		cufile_learn(key->handle);
	return bpf_map_lookup_elem(&cufile_handles, key);
}

static __always_inline void cufile_deregister(uint64_t handle)
{
	struct cufile_handle key = { process_key(), handle };

	if (cufile_find(&key))
		bpf_map_delete_elem(&cufile_handles, &key);
}

/* A thread has one claim at a time. A NULL record ends it. */
static __always_inline void cufile_claim(struct thread *thread, const struct record *record)
{
	struct cufile_process *process = cufile_process(false);
	uint64_t slot = thread->key % CUFILE_SLOTS;
	struct cufile_claim *claim;

	if (!process)
		return;
	claim = &process->claims[slot & (CUFILE_SLOTS - 1)];
	if (!record) {
		if (claim->thread == thread->key)
			claim->file = 0;
		return;
	}
	claim->thread = thread->key;
	claim->start = record->offset;
	claim->end = record->offset + record->length;
	claim->left_bytes = record->result;
	claim->kind = record->kind;
	claim->file = record->object;
}

/* Describes a call at its entry, with the result that it will have unless it fails. */
static __always_inline bool cufile_transfer(struct thread *thread, struct record *record,
					    uint64_t handle)
{
	struct cufile_handle key = { process_key(), handle };
	struct cufile_file *file = cufile_find(&key);
	struct opened opened;
	uint64_t left_bytes;

	if (!file) {
		__sync_fetch_and_add(&uprobe_tallies.unknown_handles, 1);
		count_lost();
		return false;
	}
	if (!file->key || (int64_t)(record->offset | record->length) < 0)
		return false;
	opened = opened_file(file_of_descriptor(file->fd));
	if (opened.file && file_data_key(opened.file, opened.inode) == file->key)
		file->size_bytes = file_size_bytes(opened.file);
	left_bytes = file->size_bytes > record->offset ? file->size_bytes - record->offset : 0;
	record->object = file->key;
	record->flags = IO_CUFILE | IO_DIRECT;
	record->result = record->length;
	if (record->kind == EVENT_READ && left_bytes < record->length)
		record->result = left_bytes;
	__sync_fetch_and_add(&uprobe_tallies.file_calls, 1);
	cufile_claim(thread, record);
	return true;
}

__noinline int cufile_take_claim(uint64_t file, uint32_t kind, uint64_t offset, int64_t moved)
{
	struct cufile_process *process = cufile_process(false);

	for (int i = 0; process && i < CUFILE_SLOTS; i++) {
		struct cufile_claim *claim = &process->claims[i];

		if (claim->file != file || claim->kind != kind || offset >= claim->end ||
		    offset + moved < claim->start + (moved > 0))
			continue;
		/* At the end of the file, one more read may find that out. */
		if (claim->left_bytes <= 0 && moved)
			continue;
		__sync_fetch_and_add(&claim->left_bytes, -moved);
		return true;
	}
	return false;
}

/* Whether a finished system call is cuFile's way of making a call that is recorded already. */
static __always_inline bool cufile_covers(const struct record *record)
{
	return uprobe_tallies.file_calls && record->object && record->result >= 0 &&
	       cufile_take_claim(record->object, record->kind, record->offset, record->result);
}
