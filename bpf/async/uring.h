/* io_uring's requests on files, each from its submission to its completion. */
#pragma once

#include "pending.h"

/* The kernel's IORING_OP_ numbers, which older headers lack. */
enum uring_operation {
	URING_READV = 1,
	URING_WRITEV = 2,
	URING_FSYNC = 3,
	URING_READ_FIXED = 4,
	URING_WRITE_FIXED = 5,
	URING_SYNC_RANGE = 8,
	URING_FALLOCATE = 17,
	URING_OPENAT = 18,
	URING_CLOSE = 19,
	URING_READ = 22,
	URING_WRITE = 23,
	URING_FADVISE = 24,
	URING_OPENAT2 = 28,
	URING_READV_FIXED = 60,
	URING_WRITEV_FIXED = 61,
};

enum {
	URING_FIXED_FILE = 1 << 0,
	URING_SKIP_SUCCESS = 1 << 6,
	URING_FSYNC_DATASYNC = 1 << 0,
	URING_THREAD = 0x10, /* PF_IO_WORKER */
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct io_cqe {
	int fd;
};

/* It begins with one of the structures below, by its operation. */
struct io_kiocb {
	struct file *file;
	uint8_t opcode;
	uint64_t flags;
	struct io_cqe cqe;  /* from 5.19 */
	uint64_t user_data; /* before */
	int fd;		    /* in 5.18 */
	void *ctx;
};

struct kiocb___uring {
	int64_t ki_pos;
};

struct io_rw {
	struct kiocb___uring kiocb;
	uint64_t addr, len;
	uint32_t flags;
};

struct io_sync {
	int64_t len, off;
	int flags, mode;
};

struct io_fadvise {
	uint64_t offset, len;
	uint32_t advice;
};

struct open_how___uring {
	uint64_t flags;
};

struct io_open {
	uint32_t file_slot;
	struct open_how___uring how;
};

struct io_close {
	int fd;
	uint32_t file_slot;
};

#pragma clang attribute pop

/* Reads a field in the width that this kernel gives it; 0 where it has none. */
#define uring_field(type, request, field)                                                          \
	({                                                                                         \
		struct type *uring_part = (struct type *)(request);                                \
		bpf_core_field_exists(uring_part->field)                                           \
			? BPF_CORE_READ_BITFIELD_PROBED(uring_part, field)                         \
			: 0;                                                                       \
	})

/* The tracepoints' prototypes vary, so the tracer tells where each argument is. */
static __always_inline uint64_t uring_argument(const uint64_t *context, uint32_t index)
{
	uint64_t value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), context + index);
	return value;
}

/* Where a completion does not name its request, the job's own tag must do. */
static __always_inline uint64_t uring_key(uint64_t ring, uint64_t request_or_tag)
{
	return scramble(ring) ^ request_or_tag;
}

static __always_inline void uring_describe_transfer(struct pending_request *pending, void *request,
						    enum event_kind kind, bool vectored)
{
	uint64_t offset = uring_field(io_rw, request, kiocb.ki_pos);
	uint64_t length = uring_field(io_rw, request, len);

	if (vectored)
		length = user_vector_bytes(uring_field(io_rw, request, addr), length);
	record_range(&pending->record, kind, IO_URING, offset, length);
	pending->awaits_offset = (int64_t)offset == -1;
}

/* False for an operation that is not recorded. */
static __always_inline bool uring_describe(struct pending_request *pending, void *request,
					   uint8_t opcode)
{
	struct record *record = &pending->record;

	switch (opcode) {
	case URING_READ:
	case URING_READ_FIXED:
	case URING_READV:
	case URING_READV_FIXED:
		uring_describe_transfer(pending, request, EVENT_READ,
					opcode == URING_READV || opcode == URING_READV_FIXED);
		return true;
	case URING_WRITE:
	case URING_WRITE_FIXED:
	case URING_WRITEV:
	case URING_WRITEV_FIXED:
		uring_describe_transfer(pending, request, EVENT_WRITE,
					opcode == URING_WRITEV || opcode == URING_WRITEV_FIXED);
		return true;
	case URING_FSYNC:
		record->kind = EVENT_SYNC;
		if (uring_field(io_sync, request, flags) & URING_FSYNC_DATASYNC)
			record->flags = SYNC_DATA_ONLY;
		return true;
	case URING_SYNC_RANGE:
	case URING_FALLOCATE:
		record_range(record, EVENT_SYNC, SYNC_RANGE, uring_field(io_sync, request, off),
			     uring_field(io_sync, request, len));
		if (opcode == URING_FALLOCATE) {
			record->kind = EVENT_ALLOCATE;
			record->flags = uring_field(io_sync, request, mode);
		}
		return true;
	case URING_FADVISE:
		record_range(record, EVENT_ADVISE, uring_field(io_fadvise, request, advice),
			     uring_field(io_fadvise, request, offset),
			     uring_field(io_fadvise, request, len));
		return record->flags <= ADVICE_NO_REUSE;
	case URING_OPENAT:
	case URING_OPENAT2:
		record_range(record, EVENT_OPEN,
			     open_flags(uring_field(io_open, request, how.flags)), 0, 0);
		return true;
	case URING_CLOSE:
		record->kind = EVENT_CLOSE;
		return !uring_field(io_close, request, file_slot);
	default:
		return false;
	}
}

/* NULL for a registered file on newer kernels, which look it up when the request starts. */
static __always_inline struct file *uring_file(struct io_kiocb *request, uint8_t opcode)
{
	struct file *file = BPF_CORE_READ(request, file);

	if (opcode == URING_CLOSE)
		return file_of_descriptor(uring_field(io_close, request, fd));
	if (file || (uring_field(io_kiocb, request, flags) & URING_FIXED_FILE))
		return file;
	return file_of_descriptor(uring_field(io_kiocb, request, cqe.fd) |
				  uring_field(io_kiocb, request, fd));
}

static __always_inline bool uring_name(struct thread *thread, struct pending_request *pending,
				       struct file *file, enum scratch scratch)
{
	struct record *record = &pending->record;
	struct opened opened = opened_file(file);
	bool writes = record->kind == EVENT_WRITE;

	if (writes || record->kind == EVENT_READ) {
		uint32_t flags = uring_field(io_rw, pending->request, flags);

		record->flags |= pending_flags(file, flags);
		if (writes && ((BPF_CORE_READ(file, f_flags) & O_APPEND) || (flags & RWF_APPEND)))
			pending->awaits_offset = true;
	}
	return file_name(thread, record, &opened, scratch,
			 record->kind == EVENT_OPEN || record->kind == EVENT_CLOSE) == NAMING_DONE;
}

/* A ring's polling thread submits for the thread that made the ring. */
static __always_inline uint64_t uring_submitter(struct thread *thread, struct task_struct *task)
{
	uint64_t key = thread_key(thread, task);

	return task->flags & URING_THREAD && thread->parent ? thread->parent : key;
}

static __always_inline int uring_submit(const uint64_t *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);
	struct io_kiocb *request;
	struct pending_request pending;
	struct file *file;
	uint8_t opcode;

	if (!thread)
		return 0;
	__builtin_memset(&pending, 0, sizeof(pending));
	pending.record.start_ns = bpf_ktime_get_ns();
	pending.request = uring_argument(context, settings.paths.uring_request_argument);
	request = (void *)pending.request;
	opcode = BPF_CORE_READ(request, opcode);
	if (!uring_describe(&pending, request, opcode))
		return 0;
	file = pending.record.kind == EVENT_OPEN ? NULL : uring_file(request, opcode);
	pending.awaits_file = !file;
	if (file && !uring_name(thread, &pending, file, SCRATCH_URING_SUBMIT))
		return 0;
	/* Such a request's success is posted nowhere. Without a thread, it counts as lost. */
	if (!(uring_field(io_kiocb, request, flags) & URING_SKIP_SUCCESS))
		pending.record.thread = uring_submitter(thread, task);
	pending_add(uring_key((uint64_t)BPF_CORE_READ(request, ctx),
			      settings.paths.uring_completion == URING_COMPLETION_BY_TAG
				      ? uring_field(io_kiocb, request, user_data)
				      : pending.request),
		    &pending);
	return 0;
}

SEC("tp_btf/io_uring_submit_req")
int on_io_uring_submit_req(const uint64_t *context)
{
	return uring_submit(context);
}

SEC("tp_btf/io_uring_submit_sqe")
int on_io_uring_submit_sqe(const uint64_t *context)
{
	return uring_submit(context);
}

/* Requests that get here complete in one of the job's threads. False to drop the record. */
static __always_inline bool uring_name_late(struct pending_request *pending)
{
	struct io_kiocb *request = (void *)pending->request;
	struct file *file = BPF_CORE_READ(request, file);
	struct thread *thread = thread_current();
	struct record *record = &pending->record;

	if (record->kind == EVENT_OPEN) {
		if (record->result < 0)
			return true;
		file = file_of_descriptor(record->result);
		record->result = 0;
		if (uring_field(io_open, pending->request, file_slot))
			return true;
	}
	if (!thread && file)
		count_lost();
	return thread && uring_name(thread, pending, file, SCRATCH_URING_COMPLETE);
}

static __always_inline int uring_result(const uint64_t *context)
{
	int result = 0;

	switch (settings.paths.uring_completion) {
	case URING_COMPLETION_BY_TAG: /* ring, tag, result */
		return uring_argument(context, 2);
	case URING_COMPLETION_BY_REQUEST: /* ring, request, tag, result */
		return uring_argument(context, 3);
	default: /* ring, request, and a struct io_uring_cqe: tag, result */
		bpf_probe_read_kernel(&result, sizeof(result),
				      (uint64_t *)uring_argument(context, 2) + 1);
		return result;
	}
}

SEC("tp_btf/io_uring_complete")
int on_io_uring_complete(const uint64_t *context)
{
	struct pending_request pending;
	struct record *record = &pending.record;

	if (!pending_take(uring_key(uring_argument(context, 0), uring_argument(context, 1)),
			  &pending))
		return 0;
	record->result = uring_result(context);
	if (pending.awaits_file && !uring_name_late(&pending))
		return 0;
	if (pending.awaits_offset) {
		int64_t end = uring_field(io_rw, pending.request, kiocb.ki_pos);
		int64_t moved = record->result > 0 ? record->result : 0;

		record->offset = end > moved ? end - moved : 0;
	}
	record_send(record);
	return 0;
}
