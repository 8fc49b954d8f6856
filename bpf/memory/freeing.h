/* Records the freeing of memory: for a large batch, it takes long enough to pass for compute. */
#pragma once

#include "../job/tasks.h"

#define UNMAP_LEAST_BYTES 65536
#define FREEING_LEAST_NS 50000
/* The count of a file's pages may go down by a batch at a time. */
#define LAST_PAGES 32

static __always_inline bool unmap_enter(struct call_state *call)
{
	call->record.kind = EVENT_UNMAP;
	call->record.length = call->arguments[1];
	return call->record.length >= UNMAP_LEAST_BYTES;
}

/*
 * The pages of unlinked shared memory go only after the munmap or close has left the kernel's
 * exit tracepoint, so the last of them end an event of its own. A folio begins as its page does.
 */
SEC("tp_btf/mm_filemap_delete_from_page_cache")
int BPF_PROG(on_page_deleted, void *page)
{
	struct thread *thread = thread_current();
	struct address_space *mapping;
	struct record record;

	if (!thread || thread->call.call != CALL_NONE ||
	    (thread->call.record.kind != EVENT_UNMAP && thread->call.record.kind != EVENT_CLOSE))
		return 0;
	mapping = BPF_CORE_READ((struct page *)page, mapping);
	if (BPF_CORE_READ(mapping, nrpages) > LAST_PAGES)
		return 0;
	thread->call.record.kind = 0; /* once */
	__builtin_memset(&record, 0, sizeof(record));
	record.kind = EVENT_UNMAP;
	record.start_ns = thread->call.record.start_ns;
	if (bpf_ktime_get_ns() - record.start_ns >= FREEING_LEAST_NS &&
	    !BPF_CORE_READ(mapping, host, i_nlink))
		thread_record(thread, &record);
	return 0;
}
