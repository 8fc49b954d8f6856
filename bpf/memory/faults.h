/*
 * Page faults on data files.
 *
 * No tracepoint marks a fault's end, but its last act is to count the pages that it mapped. It may
 * do so twice: for the cached pages around its own, and after the wait for that one. So a fault
 * stays open until its thread's next fault or call, and each rise in the count sends an event that
 * begins where the last one ended.
 *
 * Before Linux 6.2 that count has no tracepoint, and arm64 has none for a fault's start. There
 * perf's software events mark the end, or both.
 */
#pragma once

#include "../calls/mappings.h"
#include "../kernel/arm64.h"

#define FOLDS 1024
#define PAGE_TABLE_ENTRY_BYTES 8

/* Bits of x86's error code. */
enum {
	FAULT_CODE_PRESENT = 1 << 0,
	FAULT_CODE_WRITE = 1 << 1,
};

/* A process's folded count as last seen, so that no thread takes another's fold for its own. */
static struct fold {
	uint64_t counter;
	int64_t folded;
} folds[FOLDS];

static __always_inline struct fold *fault_fold(const struct thread *thread, uint64_t *counter)
{
	*counter = scramble(thread->process) + thread->fault.member;
	return &folds[*counter % FOLDS];
}

/* Notes the count before the fault adds to it, on the CPU where it will. */
static __always_inline void fault_rebase(struct thread *thread, struct task_struct *task)
{
	struct fault_state *fault = &thread->fault;
	struct page_count pages;
	struct fold *fold;
	uint64_t counter;

	if (kernel_counts_pages_by_thread()) {
		fault->share = kernel_thread_pages(task, fault->member);
		return;
	}
	pages = kernel_process_pages(task, fault->member);
	fault->share = pages.share;
	fault->folded = pages.folded;
	fold = fault_fold(thread, &counter);
	*fold = (struct fold){ counter, pages.folded };
}

/* The pages mapped since fault_rebase(). */
static __always_inline int64_t fault_pages(struct thread *thread, struct task_struct *task)
{
	struct fault_state *fault = &thread->fault;
	struct page_count pages;
	struct fold *fold;
	uint64_t counter;

	if (kernel_counts_pages_by_thread())
		return kernel_thread_pages(task, fault->member) - fault->share;
	pages = kernel_process_pages(task, fault->member);
	if (pages.share)
		return pages.share - fault->share;
	fold = fault_fold(thread, &counter);
	return pages.folded - (fold->counter == counter ? fold->folded : fault->folded) -
	       fault->share;
}

static __always_inline void fault_progress(struct thread *thread, struct task_struct *task,
					   int64_t pages)
{
	int64_t most_pages = settings.paths.page_bytes / PAGE_TABLE_ENTRY_BYTES;
	struct record *record = &thread->fault.record;

	fault_rebase(thread, task);
	if (pages <= 0)
		return;
	record->result = (pages < most_pages ? pages : most_pages) * settings.paths.page_bytes;
	record->end_ns = 0;
	thread_record(thread, record);
	record->start_ns = bpf_ktime_get_ns();
	record->flags &= ~FAULT_MAJOR;
}

/* One that waited and then found its page mapped by another thread ended when it last woke. */
static __always_inline void fault_close(struct thread *thread)
{
	struct record *record = &thread->fault.record;

	if (!record->kind)
		return;
	record->result = 0;
	if ((record->flags & FAULT_MAJOR) && thread->fault.registers)
		thread_record(thread, record);
	record->kind = 0;
}

static __always_inline int fault_begin(uint64_t address, uint64_t code, uint64_t registers,
				       enum scratch scratch)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);
	bool writes = code & FAULT_CODE_WRITE, shares;
	struct vm_area_struct *area;
	struct fault_state *fault;

	if (!thread || memory_of(task)->pagefault_disabled)
		return 0;
	fault_close(thread);
	area = area_of_data(thread, address);
	if (!area)
		return 0;
	fault = &thread->fault;
	fault->record = (struct record){ .start_ns = bpf_ktime_get_ns() };
	shares = BPF_CORE_READ(area, vm_flags) & VM_SHARED;
	if (((code & FAULT_CODE_PRESENT) && !(writes && shares)) ||
	    !area_describe(thread, &fault->record, area, address, scratch))
		return 0;
	fault->record.kind = EVENT_FAULT;
	/* To the file, a write to a private mapping is a read. */
	fault->record.flags = writes && shares ? FAULT_WRITE : 0;
	if (code & FAULT_CODE_PRESENT) { /* the first write to a page that is mapped already */
		thread_record(thread, &fault->record);
		fault->record.kind = 0;
		return 0;
	}
	fault->registers = registers;
	fault->member = MM_FILEPAGES;
	if (writes && !shares)
		fault->member = MM_ANONPAGES;
	else if (inode_is_tmpfs(BPF_CORE_READ(area, vm_file, f_inode)))
		fault->member = MM_SHMEMPAGES;
	fault_rebase(thread, task);
	return 0;
}

/* A call that is not recorded closes no fault, but shows in the thread's registers. */
static __always_inline struct thread *thread_in_fault(struct task_struct *task)
{
	struct thread *thread = thread_of(task);
	int call_number = -1;

	if (!thread || !thread->fault.record.kind)
		return NULL;
	if (thread->fault.registers)
		bpf_probe_read_kernel(&call_number, sizeof(call_number),
				      (void *)thread->fault.registers + settings.abi.number_offset);
	return call_number == -1 ? thread : NULL;
}

SEC("tp_btf/page_fault_user")
int BPF_PROG(on_page_fault_user, uint64_t address, uint64_t registers, uint64_t code)
{
	return fault_begin(address, code, registers, SCRATCH_USER_FAULT);
}

/* A call, such as a send, that is given a mapping for its buffer. */
SEC("tp_btf/page_fault_kernel")
int BPF_PROG(on_page_fault_kernel, uint64_t address, void *registers, uint64_t code)
{
	return (int64_t)address > 0 ? fault_begin(address, code, 0, SCRATCH_KERNEL_FAULT) : 0;
}

/* arm64 does not say whether the page is mapped already, which shows at the fault's end. */
SEC("perf_event")
int on_fault_start(struct bpf_perf_event_data___arm64 *event)
{
	uint64_t code_at = event->regs.pc;
	uint32_t word = 0;

	if (!thread_current())
		return 0;
	if ((int64_t)code_at < 0)
		bpf_probe_read_kernel(&word, sizeof(word), (const void *)code_at);
	else
		bpf_probe_read_user(&word, sizeof(word), (const void *)code_at);
	return fault_begin(event->addr, arm64_stores(word) ? FAULT_CODE_WRITE : 0, 0,
			   SCRATCH_USER_FAULT);
}

SEC("tp_btf/rss_stat")
int BPF_PROG(on_rss_stat, void *mm, int member)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_in_fault(task);

	if (!thread || thread->fault.member != member || mm != BPF_CORE_READ(memory_of(task), mm))
		return 0;
	if (!kernel_counts_pages_by_thread())
		fault_progress(thread, task, fault_pages(thread, task));
	else if (memory_of(task)->rss_stat.events > TASK_RSS_EVENTS_THRESH)
		thread->fault.share -= kernel_thread_pages(task, member); /* about to be zeroed */
	return 0;
}

/*
 * The release of mmap_lock would do as well, but up to Linux 6.1 its tracepoint makes every process
 * on the host take one lock. A fault that mapped nothing is an event if it waited or wrote.
 */
SEC("perf_event")
int on_fault_end(void *event)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_in_fault(task);
	struct record *record;

	if (!thread)
		return 0;
	record = &thread->fault.record;
	if (kernel_counts_pages_by_thread())
		fault_progress(thread, task, fault_pages(thread, task));
	if ((record->flags & FAULT_MAJOR) || ((record->flags & FAULT_WRITE) && !record->result)) {
		record->result = record->end_ns = 0;
		thread_record(thread, record);
	}
	record->kind = 0;
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_fault_switch, bool preempted, struct task_struct *previous,
	     struct task_struct *next)
{
	struct thread *thread = thread_in_fault(next);

	if (!thread)
		return 0;
	if (BPF_CORE_READ_BITFIELD_PROBED(memory_of(next), in_iowait)) {
		thread->fault.record.flags |= FAULT_MAJOR;
		thread->fault.record.end_ns = bpf_ktime_get_ns();
	}
	if (!kernel_counts_pages_by_thread())
		fault_rebase(thread, next);
	return 0;
}
