/*
 * Linux's native asynchronous I/O, as libaio makes it.
 *
 * No tracepoint marks a completion, and the job may take them from the ring in its own memory with
 * no call. So that ring is read at each of the job's calls, and a request ends when it is first
 * seen there. No slot is used again without a call to submit.
 */
#pragma once

#include <linux/aio_abi.h>

#include "pending.h"

#define AIO_CONTEXTS 4096
#define AIO_BATCH 256
#define AIO_BATCHES 256

/* A context's id is the address of this. */
struct user_aio_ring {
	uint32_t id, slots, head, tail, unused[4];
	struct io_event events[1];
};

/* For each context, the slot of the first completion that has not been read. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, AIO_CONTEXTS);
	__type(key, uint64_t);
	__type(value, uint32_t);
} aio_cursors SEC(".maps");

static __always_inline uint64_t aio_context_key(const struct thread *thread)
{
	return scramble(thread->process) ^ thread->aio_context;
}

static __always_inline uint64_t aio_request_key(uint64_t context_key, uint64_t iocb, uint64_t data)
{
	return scramble(scramble(context_key) ^ iocb) ^ data;
}

static __always_inline bool aio_describe(struct record *record, const struct iocb *iocb,
					 struct file *file)
{
	uint16_t command = iocb->aio_lio_opcode;
	bool vectored = command == IOCB_CMD_PREADV || command == IOCB_CMD_PWRITEV;
	bool reads = command == IOCB_CMD_PREAD || command == IOCB_CMD_PREADV;

	if (command == IOCB_CMD_FSYNC || command == IOCB_CMD_FDSYNC) {
		record_range(record, EVENT_SYNC, command == IOCB_CMD_FDSYNC ? SYNC_DATA_ONLY : 0, 0,
			     0);
		return true;
	}
	record_range(record, reads ? EVENT_READ : EVENT_WRITE,
		     IO_AIO | pending_flags(file, iocb->aio_rw_flags), iocb->aio_offset,
		     vectored ? user_vector_bytes(iocb->aio_buf, iocb->aio_nbytes)
			      : iocb->aio_nbytes);
	return reads || vectored || command == IOCB_CMD_PWRITE;
}

/* Not on the stack, which naming a file needs most of. */
struct aio_scratch {
	struct pending_request pending;
	struct iocb iocb;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct aio_scratch);
} aio_scratches SEC(".maps");

static __always_inline void aio_submit(struct thread *thread, uint64_t address, uint64_t key)
{
	uint32_t zero = 0;
	struct aio_scratch *scratch = bpf_map_lookup_elem(&aio_scratches, &zero);
	struct record *record;
	struct opened opened;

	if (!scratch || bpf_probe_read_user(&scratch->iocb, sizeof(scratch->iocb), (void *)address))
		return;
	record = &scratch->pending.record;
	*record = (struct record){ .start_ns = thread->call.record.start_ns };
	opened = opened_file(file_of_descriptor(scratch->iocb.aio_fildes));
	if (!aio_describe(record, &scratch->iocb, opened.file) ||
	    file_name(thread, record, &opened, SCRATCH_SYS_ENTER, false) != NAMING_DONE)
		return;
	record->thread = thread_key(thread, bpf_get_current_task_btf());
	pending_add(key, &scratch->pending);
}

__noinline int aio_step_submit(uint64_t pointer_at, bool withdraws)
{
	uint64_t address = user_read(uint64_t, pointer_at), key;
	struct thread *thread = thread_current();

	if (!thread)
		return 0;
	key = aio_request_key(aio_context_key(thread), address,
			      user_field(struct iocb, address, aio_data));
	if (withdraws)
		bpf_map_delete_elem(&pendings, &key);
	else
		aio_submit(thread, address, key);
	return 0;
}

__noinline int aio_step_complete(uint64_t context_key, uint64_t event_at)
{
	struct pending_request pending;
	struct io_event event;

	if (bpf_probe_read_user(&event, sizeof(event), (void *)event_at) ||
	    !pending_take(aio_request_key(context_key, event.obj, event.data), &pending))
		return 0;
	pending.record.result = event.res;
	record_send(&pending.record);
	return 0;
}

__noinline int aio_complete_batch(uint64_t context_key, uint64_t events, int64_t count)
{
	for (int64_t i = 0; i < AIO_BATCH && i < count; i++)
		aio_step_complete(context_key, events + i * sizeof(struct io_event));
	return 0;
}

__noinline int aio_complete(uint64_t context_key, uint64_t events, int64_t count)
{
	for (int64_t i = 0; i < AIO_BATCHES * AIO_BATCH && i < count; i += AIO_BATCH)
		aio_complete_batch(context_key, events + i * sizeof(struct io_event), count - i);
	return 0;
}

__noinline int aio_submit_batch(uint64_t pointers, int64_t count, bool withdraws)
{
	for (int64_t i = 0; i < AIO_BATCH && i < count; i++)
		aio_step_submit(pointers + i * sizeof(uint64_t), withdraws);
	return 0;
}

__noinline int aio_submit_all(uint64_t pointers, int64_t count, bool withdraws)
{
	for (int64_t i = 0; i < AIO_BATCHES * AIO_BATCH && i < count; i += AIO_BATCH)
		aio_submit_batch(pointers + i * sizeof(uint64_t), count - i, withdraws);
	return 0;
}

__noinline int aio_read_ring(uint64_t context_key, uint64_t ring)
{
	uint64_t events = ring + __builtin_offsetof(struct user_aio_ring, events);
	uint32_t *cursor = bpf_map_lookup_elem(&aio_cursors, &context_key);
	uint32_t tail = 0, from;
	bool readable =
		!bpf_probe_read_user(&tail, sizeof(tail), &((struct user_aio_ring *)ring)->tail);

	if (!cursor) /* a ring that was never touched cannot be read, and is empty */
		return bpf_map_update_elem(&aio_cursors, &context_key, &tail, BPF_NOEXIST);
	from = *cursor;
	if (!readable || from == tail)
		return 0;
	if (from > tail) {
		aio_complete(context_key, events + from * sizeof(struct io_event),
			     (int64_t)user_field(struct user_aio_ring, ring, slots) - from);
		from = 0;
	}
	aio_complete(context_key, events + from * sizeof(struct io_event), tail - from);
	*cursor = tail;
	return 0;
}

/* Looks at the context that the thread last used. */
static __always_inline void aio_poll(struct thread *thread)
{
	if (thread->aio_context)
		aio_read_ring(aio_context_key(thread), thread->aio_context);
}

static __always_inline bool aio_enter(struct thread *thread)
{
	struct call_state *call = &thread->call;
	uint64_t key;

	thread->aio_context = call->arguments[0];
	key = aio_context_key(thread);
	aio_poll(thread);
	if (call->call == CALL_AIO_SUBMIT)
		aio_submit_all(call->arguments[2], call->arguments[1], false);
	if (call->call != CALL_AIO_DESTROY)
		return true;
	bpf_map_delete_elem(&aio_cursors, &key);
	thread->aio_context = 0;
	return false;
}

/* The far pages of a large ring may never be mapped, so what a call returns is read as well. */
static __always_inline void aio_exit(struct thread *thread)
{
	struct call_state *call = &thread->call;
	int64_t done = call->record.result > 0 ? call->record.result : 0;

	aio_poll(thread);
	if (call->call == CALL_AIO_SUBMIT)
		aio_submit_all(call->arguments[2] + done * sizeof(uint64_t),
			       (int64_t)call->arguments[1] - done, true);
	else
		aio_complete(aio_context_key(thread), call->arguments[3], done);
}
