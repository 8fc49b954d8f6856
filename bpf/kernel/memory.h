/* The kernel's types for mappings, and how each kernel finds a mapping and counts its pages. */
#pragma once

#include "types.h"

enum {
	VM_EXEC = 0x4,
	VM_SHARED = 0x8,
	VM_MAYSHARE = 0x80,
	VM_PFNMAP = 0x400,
	VM_IO = 0x4000,
	VM_HUGETLB = 0x400000,

	MM_FILEPAGES = 0,
	MM_ANONPAGES = 1,
	MM_SHMEMPAGES = 3,
	MM_COUNTERS = 4,
	TASK_RSS_EVENTS_THRESH = 64,

	MAPLE_NODE_MASK = 0xff,
	MAPLE_TYPE_SHIFT = 3,
	MAPLE_TYPE_MASK = 0xf,
	MAPLE_LEAF = 1,
	MAPLE_WITH_GAPS = 3,
	MAPLE_PIVOTS = 15,
	MAPLE_PIVOTS_WITH_GAPS = 9,
	MAPLE_LEVELS = 8,
	RB_LEVELS = 40,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct rb_node___memory {
	struct rb_node___memory *rb_right, *rb_left;
};

struct rb_root___memory {
	struct rb_node___memory *rb_node;
};

struct maple_tree {
	void *ma_root;
};

struct percpu_counter {
	int64_t count;
	int *counters;
};

struct mm_struct___memory {
	struct maple_tree mm_mt;       /* from 6.1 */
	struct rb_root___memory mm_rb; /* before */
	struct percpu_counter rss_stat[MM_COUNTERS];
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	void *vm_mm;
	struct file *vm_file;
	struct rb_node___memory vm_rb;
};

struct task_rss_stat {
	int events;
	int count[MM_COUNTERS];
};

struct task_struct___memory {
	struct mm_struct___memory *mm;
	struct task_rss_stat rss_stat; /* before 6.2 */
	int pagefault_disabled;
	unsigned int in_iowait : 1;
};

struct user_pt_regs {
	uint64_t pc;
};

struct bpf_perf_event_data___arm64 {
	struct user_pt_regs regs;
	uint64_t addr;
};

struct bpf_array {
	void *pptrs[1];
};

#pragma clang attribute pop

#define memory_of(task) ((struct task_struct___memory *)(task))

/* A node is its parent, its pivots, and one more slot than pivots. Returns the slot's content. */
__noinline uint64_t maple_descend(uint64_t entry, uint64_t address)
{
	bool has_gaps = (entry >> MAPLE_TYPE_SHIFT & MAPLE_TYPE_MASK) == MAPLE_WITH_GAPS;
	uint64_t *pivots_at = (uint64_t *)(entry & ~(uint64_t)MAPLE_NODE_MASK) + 1;
	uint64_t count = has_gaps ? MAPLE_PIVOTS_WITH_GAPS : MAPLE_PIVOTS;
	uint64_t pivots[MAPLE_PIVOTS], slot = 0, i = 0;

	bpf_probe_read_kernel(pivots, sizeof(pivots), pivots_at);
	while (i < count && pivots[i] < address)
		i++;
	bpf_probe_read_kernel(&slot, sizeof(slot), pivots_at + count + i);
	return slot;
}

static __always_inline uint64_t maple_find(struct mm_struct___memory *mm, uint64_t address)
{
	uint64_t entry = (uint64_t)BPF_CORE_READ(mm, mm_mt.ma_root);

	for (int level = 0; level < MAPLE_LEVELS && entry; level++) {
		bool is_leaf = (entry >> MAPLE_TYPE_SHIFT & MAPLE_TYPE_MASK) == MAPLE_LEAF;

		entry = maple_descend(entry, address);
		if (is_leaf)
			return entry;
	}
	return 0;
}

static __always_inline uint64_t rb_find(struct mm_struct___memory *mm, uint64_t address)
{
	struct rb_node___memory *node = BPF_CORE_READ(mm, mm_rb.rb_node);

	for (int level = 0; level < RB_LEVELS && node; level++) {
		struct vm_area_struct *area =
			(void *)node - bpf_core_field_offset(struct vm_area_struct, vm_rb);

		if (address < BPF_CORE_READ(area, vm_start))
			node = BPF_CORE_READ(node, rb_left);
		else if (address >= BPF_CORE_READ(area, vm_end))
			node = BPF_CORE_READ(node, rb_right);
		else
			return (uint64_t)area;
	}
	return 0;
}

/*
 * The current task's struct vm_area_struct at an address, or 0. It takes no lock, so the answer is
 * checked. bpf_find_vma() would give up whenever another thread maps or unmaps anything.
 */
__noinline uint64_t kernel_find_area(uint64_t address)
{
	struct mm_struct___memory *mm = BPF_CORE_READ(memory_of(bpf_get_current_task()), mm);
	struct vm_area_struct *area =
		(void *)(bpf_core_field_exists(mm->mm_mt) ? maple_find(mm, address)
							  : rb_find(mm, address));

	if (!area || BPF_CORE_READ(area, vm_mm) != mm || address < BPF_CORE_READ(area, vm_start) ||
	    address >= BPF_CORE_READ(area, vm_end))
		return 0;
	return (uint64_t)area;
}

static __always_inline bool kernel_counts_pages_by_thread(void)
{
	return bpf_core_field_exists(memory_of(0)->rss_stat);
}

/* Only where kernel_counts_pages_by_thread(). */
static __always_inline int kernel_thread_pages(struct task_struct *task, uint64_t member)
{
	int pages = 0;

	bpf_probe_read_kernel(&pages, sizeof(pages),
			      (int *)memory_of(task)->rss_stat.count + member % MM_COUNTERS);
	return pages;
}

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint64_t);
} landmark SEC(".maps");

/* The kernel does not tell where a CPU's own data is, but it is as far off as that of our map. */
static __always_inline void *kernel_this_cpu(void *pointer)
{
	uint32_t zero = 0;
	volatile uint64_t here = (uint64_t)bpf_map_lookup_elem(&landmark, &zero);
	struct bpf_array *array = (void *)&landmark;
	uint64_t numbers[2] = { here, (uint64_t)array }, base = 0;

	/* A copy, since the verifier allows no arithmetic on these two as pointers. */
	bpf_probe_read_kernel(numbers, sizeof(numbers), numbers);
	bpf_probe_read_kernel(&base, sizeof(base), &((struct bpf_array *)numbers[1])->pptrs[0]);
	return pointer + (numbers[0] - base);
}

/* A count of a process's pages. A CPU adds to its own share, and folds that in when it is large. */
struct page_count {
	int64_t folded;
	int share;
};

static __always_inline struct page_count kernel_process_pages(struct task_struct *task,
							      uint64_t member)
{
	struct mm_struct___memory *mm = BPF_CORE_READ(memory_of(task), mm);
	struct page_count pages = { 0 };
	struct percpu_counter *counter;

	if (!bpf_core_field_exists(mm->rss_stat[0].counters))
		return pages;
	counter = (void *)mm->rss_stat + member * bpf_core_type_size(struct percpu_counter);
	pages.folded = BPF_CORE_READ(counter, count);
	bpf_probe_read_kernel(&pages.share, sizeof(pages.share),
			      kernel_this_cpu(BPF_CORE_READ(counter, counters)));
	return pages;
}
