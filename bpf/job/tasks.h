/* Decides which tasks belong to the job, and records their lives and their time on a CPU. */
#pragma once

#include "scope.h"

#define CPU_PERIOD_NS 10000000

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

static __always_inline struct thread *thread_enrolled(struct task_struct *task)
{
	return bpf_task_storage_get(&threads, task, NULL, 0);
}

/* NULL for a task that is not being recorded. */
static __always_inline struct thread *thread_of(struct task_struct *task)
{
	struct thread *thread = thread_enrolled(task);

	return thread && !thread->dormant ? thread : NULL;
}

static __always_inline struct thread *thread_current(void)
{
	return thread_of(bpf_get_current_task_btf());
}

/* The id is in the low bits, so threads made one after another take turns at the rings. */
static __always_inline uint64_t task_key(struct task_struct *task)
{
	return task->start_time << PID_BITS | task->pid;
}

/* The number that the tracer's namespace has for a struct pid, or 0. */
__noinline int pid_seen_by_tracer(uint64_t address)
{
	struct pid *pid = (struct pid *)address;
	uint32_t deepest = BPF_CORE_READ(pid, level);

	for (uint32_t level = 0; level <= MAX_PID_NS_LEVEL && level <= deepest; level++) {
		struct upid *upid =
			(void *)pid->numbers + (uint64_t)level * bpf_core_type_size(struct upid);

		if (BPF_CORE_READ(upid, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

static __noinline bool thread_define(struct thread *thread, struct task_struct *task)
{
	struct thread_definition definition;

	if (!thread->key)
		thread->key = task_key(task);
	if (!thread->process)
		thread->process = task_key(task->group_leader);
	__builtin_memset(&definition, 0, sizeof(definition));
	definition.kind = DEFINITION_THREAD;
	definition.key = thread->key;
	definition.process = thread->process;
	definition.parent = thread->parent;
	definition.tid = pid_seen_by_tracer((uint64_t)BPF_CORE_READ(task, thread_pid));
	definition.pid =
		pid_seen_by_tracer((uint64_t)BPF_CORE_READ(task, group_leader, thread_pid));
	definition.host_pid = task->tgid;
	BPF_CORE_READ_STR_INTO(&definition.name, task, comm);
	thread->defined = definition_send(&definition, sizeof(definition));
	return thread->defined;
}

/* The key to put in a record, or 0 while the thread's definition cannot be sent. */
static __always_inline uint64_t thread_key(struct thread *thread, struct task_struct *task)
{
	return thread->defined || thread_define(thread, task) ? thread->key : 0;
}

static __noinline int64_t thread_send(struct thread *thread, struct task_struct *task,
				      struct record *record)
{
	record->thread = thread_key(thread, task);
	if (record->thread)
		return record_send(record);
	count_lost();
	return 0;
}

static __noinline void thread_send_moment(struct thread *thread, struct task_struct *task,
					  enum event_kind kind)
{
	struct record record;

	__builtin_memset(&record, 0, sizeof(record));
	record.kind = kind;
	if (kind == EVENT_CPU) {
		record.offset = task->se.sum_exec_runtime;
		record.length = kernel_run_delay_ns(task);
	}
	thread_send(thread, task, &record);
}

/* Sends an event of the current thread, and its time on a CPU when that is due. */
static __always_inline void thread_record(struct thread *thread, struct record *record)
{
	struct task_struct *task = bpf_get_current_task_btf();
	int64_t now_ns = thread_send(thread, task, record);

	if (now_ns > thread->cpu_due_ns) {
		thread->cpu_due_ns = now_ns + CPU_PERIOD_NS;
		thread_send_moment(thread, task, EVENT_CPU);
	}
}

/* The tracer and its helpers may be in the job's cgroup, or its descendants, but are never the
 * job's. */
static __always_inline bool task_may_join(struct task_struct *task)
{
	if (scope.helper_group &&
	    pid_seen_by_tracer((uint64_t)BPF_CORE_READ(task, signal, pids[PIDTYPE_PGID])) ==
		    (int)scope.helper_group)
		return false;
	return !(BPF_CORE_READ(task, flags) & PF_KTHREAD) &&
	       pid_seen_by_tracer((uint64_t)BPF_CORE_READ(task, group_leader, thread_pid)) !=
		       (int)settings.tracer_pid;
}

/* Makes the task the job's, with this state or a zeroed one. NULL, and counted, if it cannot. */
static __always_inline struct thread *thread_enrol(struct task_struct *task, struct thread *state)
{
	struct thread *thread =
		bpf_task_storage_get(&threads, task, state, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!thread) /* another CPU may have been enrolling it too */
		thread = thread_enrolled(task);
	if (!thread) {
		__sync_fetch_and_add(&tallies.lost_threads, 1);
		count_lost();
	}
	return thread;
}

/* Unlike sched_process_fork, this also sees the threads that io_uring makes. */
SEC("tp_btf/task_newtask")
int BPF_PROG(on_task_newtask, struct task_struct *task, uint64_t clone_flags)
{
	struct thread *parent = thread_current();
	struct thread *thread;

	if (!parent &&
	    !(settings.follows == FOLLOW_CGROUP && scope_holds_task(task) && task_may_join(task)))
		return 0;
	thread = thread_enrol(task, NULL);
	if (!thread)
		return 0;
	if (parent)
		thread->parent = thread_key(parent, bpf_get_current_task_btf());
	if (parent && (clone_flags & CLONE_THREAD))
		thread->process = parent->process;
	thread_send_moment(thread, task, EVENT_START);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_sched_process_exec, struct task_struct *task)
{
	struct thread *thread = thread_enrolled(task);

	if (!thread)
		return 0;
	thread->defined = false; /* it has a new name */
	thread->aio_context = 0; /* and new memory */
	thread->plain.end = 0;
	if (thread->dormant) {
		thread->dormant = false;
		thread_send_moment(thread, task, EVENT_START);
	}
	thread_send_moment(thread, task, EVENT_EXEC);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_sched_process_exit, struct task_struct *task)
{
	struct thread *thread = thread_of(task);

	if (!thread)
		return 0;
	thread_define(thread, task); /* threads name themselves after they start */
	thread_send_moment(thread, task, EVENT_CPU);
	thread_send_moment(thread, task, EVENT_EXIT);
	return 0;
}

/* Lets the tracer tell a signal for it alone from one for its whole process group. */
SEC("tp_btf/signal_generate")
int BPF_PROG(on_signal_generate, int number, void *info, struct task_struct *task)
{
	struct thread *thread = thread_enrolled(task);
	uint64_t index = number;

	barrier_var(index);
	if (index < SIGNAL_NUMBERS && thread && thread->is_command)
		tallies.signalled_ns[index] = bpf_ktime_get_ns();
	return 0;
}
