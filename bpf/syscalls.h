/*
 * Hands each system call of the job to its topic. A topic's entry function says whether the call
 * may be an event and begins its record; the exit function completes it, and may still drop it.
 */
#pragma once

#include "async/aio.h"
#include "calls/changes.h"
#include "calls/files.h"
#include "calls/marks.h"
#include "calls/splices.h"
#include "calls/waits.h"
#include "memory/faults.h"
#include "memory/freeing.h"
#include "uprobes/cufile.h"

/*
 * A chain of calls has 512 bytes of stack in all. These two take many, so they are kept out of the
 * long chain that handles a batch of asynchronous requests.
 */
static __noinline bool call_enter(struct thread *thread)
{
	switch (thread->call.call) {
	case CALL_READ ... CALL_PWRITEV2:
		if (mark_is(thread->call.call, thread->call.arguments[0])) {
			mark_send(thread, thread->call.arguments[3]);
			return false;
		}
		return transfer_enter(thread, thread->call.call >= CALL_WRITE);
	case CALL_OPEN ... CALL_STATAT:
		owner_note_lookup(thread);
		return true;
	case CALL_CLOSE ... CALL_MMAP:
		if (thread->call.call == CALL_MMAP)
			notice_mapping(thread->call.arguments[2], thread->call.arguments[3],
				       thread->call.arguments[4]);
		/* Now as well, since the exit of a call whose event is lost is not looked at. */
		if (thread->call.call == CALL_MMAP && !(thread->call.arguments[3] & MAP_ANONYMOUS))
			mapping_note_made();
		if (!descriptor_enter(thread))
			return false;
		if (thread->call.call == CALL_CLOSE)
			written_note_close(thread);
		return true;
	case CALL_RECVFROM ... CALL_SENDMMSG:
		return socket_enter(&thread->call, thread->call.call >= CALL_SENDTO);
	case CALL_POLL ... CALL_WAIT_CHILD:
		return wait_enter(thread);
	case CALL_LIST ... CALL_UNLINK:
		return change_enter(thread);
	case CALL_SENDFILE ... CALL_SPLICE:
	case CALL_MREMAP:
		return true;
	case CALL_MADVISE:
		return madvise_enter(thread);
	case CALL_MUNMAP:
		return unmap_enter(&thread->call);
	default:
		return false;
	}
}

static __noinline bool call_exit(struct thread *thread)
{
	switch (thread->call.call) {
	case CALL_READ ... CALL_PWRITEV2:
		transfer_exit(&thread->call);
		return !socket_polled_in_vain(&thread->call) &&
		       !cufile_covers(&thread->call.record);
	case CALL_OPEN ... CALL_STATAT:
		return path_exit(thread);
	case CALL_MMAP:
	case CALL_MADVISE:
		mapping_exit(thread);
		return true;
	case CALL_MREMAP:
		mapping_note_made();
		return false;
	case CALL_TRUNCATE ... CALL_UNLINK:
		return change_by_path_exit(thread);
	case CALL_SENDFILE ... CALL_SPLICE:
		return splice_exit(thread);
	case CALL_RECVFROM ... CALL_SENDMMSG:
		socket_exit(&thread->call);
		return !socket_polled_in_vain(&thread->call);
	case CALL_POLL ... CALL_WAIT_CHILD:
		return wait_exit(thread);
	default:
		return true;
	}
}

static __always_inline bool call_is_aio(enum syscall_kind call)
{
	return call >= CALL_AIO_SUBMIT && call <= CALL_AIO_DESTROY;
}

/* The offsets are constants to the verifier, so these are plain loads. */
#define register_at(type, registers, offset) (*(const type *)((const char *)(registers) + (offset)))

SEC("tp_btf/sys_enter")
int BPF_PROG(on_sys_enter, struct pt_regs *registers, unsigned long number)
{
	struct task_struct *task;
	struct call_state *call;
	struct thread *thread;
	uint8_t kind;

	barrier_var(number);
	if (number >= SYSCALL_NUMBERS)
		return 0;
	kind = settings.abi.calls[number];
	if (kind == CALL_NONE)
		return 0;
	task = bpf_get_current_task_btf();
	thread = thread_of(task);
	if (!thread)
		return 0;
	call = &thread->call;
	call->call = CALL_NONE;
	if (kernel_in_compat_call(task, settings.abi.compat_status, settings.abi.compat_flags)) {
		__sync_fetch_and_add(&tallies.compat_calls, 1);
		return 0;
	}
	fault_close(thread);
	aio_poll(thread);
	/* The probes' own time falls inside the call, where it does not pass for think time. */
	call->record = (struct record){ .start_ns = bpf_ktime_get_ns() };
#pragma unroll
	for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
		call->arguments[i] =
			register_at(uint64_t, registers, settings.abi.argument_offsets[i]);
	call->file = 0;
	call->number = number;
	call->call = kind;
	if (!(call_is_aio(kind) ? aio_enter(thread) : call_enter(thread)))
		call->call = CALL_NONE;
	return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_sys_exit, struct pt_regs *registers, long result)
{
	struct thread *thread = thread_current();
	struct call_state *call;

	if (!thread || thread->call.call == CALL_NONE)
		return 0;
	call = &thread->call;
	/* Another number means that its own exit was missed, which the kernel has counted. */
	if (call->number == register_at(uint32_t, registers, settings.abi.number_offset)) {
		bool interrupted = result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK;

		call->record.result = interrupted ? -EINTR : result;
		if (call_is_aio(call->call))
			aio_exit(thread);
		else if (call_exit(thread))
			thread_record(thread, &call->record);
	}
	call->call = CALL_NONE;
	return 0;
}
