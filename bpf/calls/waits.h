/* Calls that wait, and who ended the wait. */
#pragma once

#include "../job/names.h"
#include "../kernel/interrupts.h"
#include "../kernel/user.h"

enum {
	FUTEX_WAIT = 0,
	FUTEX_LOCK_PI = 6,
	FUTEX_WAIT_BITSET = 9,
	FUTEX_WAIT_REQUEUE_PI = 11,
	FUTEX_LOCK_PI2 = 13,
	FUTEX_COMMAND_MASK = 0x7f,
	FUTEX_PRIVATE = 0x80,
};

static __always_inline bool futex_waits(uint32_t operation)
{
	uint32_t command = operation & FUTEX_COMMAND_MASK;

	return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
	       command == FUTEX_LOCK_PI2 || command == FUTEX_WAIT_REQUEUE_PI;
}

/* Forked processes share addresses but not private futexes. Half the bits: it cannot be undone. */
static __always_inline uint64_t futex_number(const struct thread *thread, uint64_t address,
					     bool private)
{
	return scramble(scramble(address ^ settings.secret) ^ (private ? thread->process : 0)) >>
	       32;
}

static __always_inline bool wait_enter(struct thread *thread)
{
	const uint64_t *arguments = thread->call.arguments;
	struct record *record = &thread->call.record;

	switch (thread->call.call) {
	case CALL_POLL:
		record->flags = (uint32_t)arguments[1] ? WAIT_POLL : WAIT_SLEEP;
		break;
	case CALL_SELECT:
		record->flags = (int)arguments[0] && (arguments[1] | arguments[2] | arguments[3])
					? WAIT_POLL
					: WAIT_SLEEP;
		break;
	case CALL_FUTEX:
		if (!futex_waits(arguments[1]))
			return false;
		record->flags = WAIT_FUTEX;
		record->offset = futex_number(thread, arguments[0], arguments[1] & FUTEX_PRIVATE);
		break;
	case CALL_FUTEX_WAIT:
		record->flags = WAIT_FUTEX;
		record->offset = futex_number(thread, arguments[0], true);
		break;
	case CALL_SLEEP:
		record->flags = WAIT_SLEEP;
		break;
	case CALL_RESTART:
		record->flags = thread->last_wait;
		break;
	case CALL_WAIT_CHILD:
		record->flags = WAIT_CHILD;
		break;
	default:
		record->flags = WAIT_POLL;
	}
	record->kind = EVENT_WAIT;
	thread->last_wait = record->flags;
	thread->woken_ns = 0;
	thread->waker = 0;
	return true;
}

static __always_inline bool wait_exit(struct thread *thread)
{
	struct call_state *call = &thread->call;
	struct record *record = &call->record;

	if (thread->woken_ns > record->start_ns) {
		record->length = thread->woken_ns - record->start_ns;
		record->object = thread->waker;
	} else if (record->flags == WAIT_FUTEX) {
		return false;
	}
	if (call->call == CALL_POLL && record->flags == WAIT_POLL && record->result != -EFAULT) {
		/* struct pollfd begins with the descriptor. */
		struct file *file = file_of_descriptor(user_read(int, call->arguments[0]));

		record->offset = file ? BPF_CORE_READ(file, f_inode, i_ino) : 0;
	}
	return true;
}

/* The last wake counts. One from an uninterruptible sleep is of a lock or a fault on the way. */
SEC("tp_btf/sched_waking")
int BPF_PROG(on_sched_waking, struct task_struct *task)
{
	struct thread *thread = thread_of(task);
	struct thread *waker;

	if (!thread || !thread->call.call || thread->call.record.kind != EVENT_WAIT ||
	    !(task->__state & TASK_INTERRUPTIBLE))
		return 0;
	waker = in_interrupt() ? NULL : thread_current();
	thread->waker = waker && waker->defined && waker->key != thread->key ? waker->key : 0;
	thread->woken_ns = bpf_ktime_get_ns();
	return 0;
}
