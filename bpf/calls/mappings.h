/* Tells mappings of data files from other memory, and records the calls on them. */
#pragma once

#include "../kernel/memory.h"
#include "files.h"

#define LIBRARY_SEGMENTS 6
#define SHARED_MEMORY_FILES 16384

enum {
	MADV_POPULATE_READ = 22,
	MADV_POPULATE_WRITE = 23,
};

/* Files in memory that the job gave their size: tensors on their way between its processes. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, SHARED_MEMORY_FILES);
	__type(key, uint64_t);
	__type(value, uint8_t);
} shared_memory SEC(".maps");

static __always_inline bool inode_is_tmpfs(struct inode *inode)
{
	return BPF_CORE_READ(inode, i_sb, s_magic) == TMPFS_MAGIC &&
	       (BPF_CORE_READ(inode, i_mode) & S_IFMT) == S_IFREG;
}

static __always_inline void shared_memory_note(struct file *file)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	uint64_t key = inode_key(inode);
	uint8_t present = 1;

	if (inode_is_tmpfs(inode))
		bpf_map_update_elem(&shared_memory, &key, &present, BPF_ANY);
}

/* Memory that is shared without a name, as a memfd is, has no links. */
static __always_inline bool inode_is_shared_memory(struct inode *inode)
{
	uint64_t key;

	if (!inode_is_tmpfs(inode))
		return false;
	key = inode_key(inode);
	return !BPF_CORE_READ(inode, i_nlink) || bpf_map_lookup_elem(&shared_memory, &key);
}

/* The segments of a program or library lie side by side, and one of them is code. */
__noinline int area_adjoins_code(uint64_t address, bool upwards)
{
	struct vm_area_struct *area = (void *)address;
	struct file *file = BPF_CORE_READ(area, vm_file);

	for (int i = 0; i < LIBRARY_SEGMENTS; i++) {
		area = (void *)kernel_find_area(upwards ? BPF_CORE_READ(area, vm_end)
							: BPF_CORE_READ(area, vm_start) - 1);
		if (!area || BPF_CORE_READ(area, vm_file) != file)
			return false;
		if (BPF_CORE_READ(area, vm_flags) & VM_EXEC)
			return true;
	}
	return false;
}

__noinline int area_holds_data(uint64_t address)
{
	struct vm_area_struct *area = (void *)address;
	struct file *file = BPF_CORE_READ(area, vm_file);
	uint64_t flags;

	if (!file)
		return false;
	flags = BPF_CORE_READ(area, vm_flags);
	if (flags & (VM_EXEC | VM_PFNMAP | VM_IO | VM_HUGETLB))
		return false;
	if (!(flags & VM_MAYSHARE) &&
	    (area_adjoins_code(address, false) || area_adjoins_code(address, true)))
		return false;
	return !inode_is_shared_memory(BPF_CORE_READ(file, f_inode));
}

/* By any of the job's threads. Each may have put a file where there was plain memory. */
static uint64_t mappings_made;

static __always_inline void mapping_note_made(void)
{
	__sync_fetch_and_add(&mappings_made, 1);
}

/*
 * The area at an address if it maps a data file, or NULL. Most faults are on the same plain memory
 * as the thread's last, and are spared the search.
 */
static __always_inline struct vm_area_struct *area_of_data(struct thread *thread, uint64_t address)
{
	struct plain_memory *plain = &thread->plain;
	uint64_t made = *(volatile uint64_t *)&mappings_made;
	struct vm_area_struct *area;

	if (plain->mappings_made == made && address >= plain->start && address < plain->end)
		return NULL;
	area = (void *)kernel_find_area(address);
	if (!area || area_holds_data((uint64_t)area))
		return area;
	*plain = (struct plain_memory){ BPF_CORE_READ(area, vm_start), BPF_CORE_READ(area, vm_end),
					made };
	return NULL;
}

/* Gives the record the area's file, and the offset in it of the page at an address. */
static __always_inline bool area_describe(struct thread *thread, struct record *record,
					  struct vm_area_struct *area, uint64_t address,
					  enum scratch scratch)
{
	struct opened opened = opened_file(BPF_CORE_READ(area, vm_file));
	uint64_t page = (address - BPF_CORE_READ(area, vm_start)) / settings.paths.page_bytes;

	record->offset = (BPF_CORE_READ(area, vm_pgoff) + page) * settings.paths.page_bytes;
	return file_name(thread, record, &opened, scratch, false) == NAMING_DONE;
}

static __always_inline bool advice_populates(uint32_t advice)
{
	return advice == MADV_POPULATE_READ || advice == MADV_POPULATE_WRITE;
}

/* Advice that spans several mappings is recorded for the first. */
static __always_inline bool madvise_enter(struct thread *thread)
{
	struct call_state *call = &thread->call;
	uint64_t address = call->arguments[0], length = call->arguments[1], room;
	uint32_t advice = call->arguments[2]; /* up to ADVICE_DONT_NEED, the kernel's values */
	struct vm_area_struct *area;

	if (advice_populates(advice))
		advice = ADVICE_WILL_NEED;
	area = advice <= ADVICE_DONT_NEED && length ? area_of_data(thread, address) : NULL;
	if (!area)
		return false;
	room = BPF_CORE_READ(area, vm_end) - address;
	record_range(&call->record, EVENT_ADVISE, advice | ADVICE_ON_MAPPING, 0,
		     length < room ? length : room);
	return area_describe(thread, &call->record, area, address, SCRATCH_SYS_ENTER);
}

/*
 * A call that populates a mapping takes no faults, so one that takes no time follows it and stands
 * for its pages. This sends the call and leaves the fault in its place.
 */
static __always_inline void populate_exit(struct thread *thread, uint64_t address, bool writes)
{
	struct vm_area_struct *area = area_of_data(thread, address);
	struct record *record = &thread->call.record;
	uint64_t size_bytes = area ? file_size_bytes(BPF_CORE_READ(area, vm_file)) : 0;
	uint64_t bytes = size_bytes - record->offset;

	if (size_bytes <= record->offset)
		return;
	thread_record(thread, record);
	record->result = bytes < record->length ? bytes : record->length;
	record->start_ns = 0;
	record_range(record, EVENT_FAULT, writes ? FAULT_WRITE : 0, record->offset, 0);
}

static __always_inline void mapping_exit(struct thread *thread)
{
	struct call_state *call = &thread->call;
	int64_t result = call->record.result;
	bool maps = call->call == CALL_MMAP;

	if (result < 0)
		return;
	call->record.result = 0; /* an address is not for the trace */
	if (maps)
		mapping_note_made();
	if (maps ? call->record.flags & MAP_FOR_POPULATING : advice_populates(call->arguments[2]))
		populate_exit(thread, maps ? result : call->arguments[0],
			      !maps && call->arguments[2] == MADV_POPULATE_WRITE);
}
