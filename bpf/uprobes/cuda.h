/* Records calls of the CUDA driver, NCCL and cuFile, from probes at their entries and returns. */
#pragma once

#include "cufile.h"
#include "parameters.h"

/* cuFile and NCCL call the driver in their turn. A power of two. */
#define CUDA_NESTING 4
#define CUDA_MEMORY_HOST 1
#define CUDA_MEMORY_UNIFIED 4
/* The sizes of ncclInt8 to ncclFloat8e5m2, a hexadecimal digit each, from the right. */
#define NCCL_TYPE_BYTES 0x112842884411ULL
#define NCCL_TYPES 12
#define CUDA_RESULT_MAX (1LL << 31)

/* CUDA_MEMCPY2D */
struct user_copy_2d {
	struct {
		uint64_t x, y;
		uint32_t memory_type;
		uint64_t host, device, array, pitch;
	} from, to;
	uint64_t width_bytes, height;
};

/* Calls that have yet to return. One of kind 0 is no event. */
struct cuda_calls {
	struct record records[CUDA_NESTING];
	uint64_t depth;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct cuda_calls);
} cuda_calls SEC(".maps");

static __always_inline void cuda_describe_2d(struct record *record, uint64_t copy)
{
	uint32_t from = user_field(struct user_copy_2d, copy, from.memory_type);
	uint32_t to = user_field(struct user_copy_2d, copy, to.memory_type);

	record->length = user_field(struct user_copy_2d, copy, width_bytes) *
			 user_field(struct user_copy_2d, copy, height);
	if (from == CUDA_MEMORY_UNIFIED || to == CUDA_MEMORY_UNIFIED ||
	    (from == CUDA_MEMORY_HOST) == (to == CUDA_MEMORY_HOST))
		return;
	record->flags &= ~ACCELERATOR_CALL_MASK;
	record->flags |= from == CUDA_MEMORY_HOST ? ACCELERATOR_COPY_IN : ACCELERATOR_COPY_OUT;
}

/* False for a call that is no event. */
static __always_inline bool cuda_describe(void *registers, struct thread *thread,
					  struct record *record)
{
	union cuda_cookie cookie = { .value = bpf_get_attach_cookie(registers) };
	uint64_t value = uprobe_parameter(registers, cookie.parameter);
	uint32_t type;

	record->kind = EVENT_ACCELERATOR;
	record->flags = cookie.flags;
	switch (cookie.shape) {
	case SHAPE_BYTES:
		record->length = value;
		return true;
	case SHAPE_BYTES_32:
		record->length = (uint32_t)value;
		return true;
	case SHAPE_COPY_2D:
		cuda_describe_2d(record, value);
		return true;
	case SHAPE_ELEMENTS:
		type = uprobe_parameter(registers, cookie.parameter + 1);
		if (type < NCCL_TYPES)
			record->length = value * (NCCL_TYPE_BYTES >> 4 * type & 0xf);
		return true;
	case SHAPE_FILE_READ:
	case SHAPE_FILE_WRITE:
		record->kind = cookie.shape == SHAPE_FILE_READ ? EVENT_READ : EVENT_WRITE;
		record->length = uprobe_parameter(registers, 2);
		record->offset = uprobe_parameter(registers, 3);
		return cufile_transfer(thread, record, value);
	case SHAPE_REGISTER:
		cufile_register(thread, uprobe_parameter(registers, 0),
				uprobe_parameter(registers, 1));
		return false;
	case SHAPE_DEREGISTER:
		cufile_deregister(value);
		return false;
	default:
		return true;
	}
}

static __always_inline void cuda_send(struct thread *thread, struct record *record)
{
	if (record->result > CUDA_RESULT_MAX)
		record->result = CUDA_RESULT_MAX;
	if (record->kind)
		thread_record(thread, record);
}

static __always_inline void cuda_hold(struct record *record)
{
	struct cuda_calls *calls = bpf_task_storage_get(&cuda_calls, bpf_get_current_task_btf(),
							NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	uint64_t depth = calls ? calls->depth++ : CUDA_NESTING;

	record->start_ns = bpf_ktime_get_ns();
	barrier_var(depth);
	if (calls && depth < CUDA_NESTING)
		calls->records[depth] = *record;
	else if (record->kind)
		count_lost();
}

SEC("uprobe")
int on_cuda_enter(void *registers)
{
	struct thread *thread = thread_current();
	struct record record;

	if (!thread)
		return 0;
	thread_key(thread, bpf_get_current_task_btf());
	__builtin_memset(&record, 0, sizeof(record));
	if (!cuda_describe(registers, thread, &record))
		record.kind = 0;
	if (uprobe_settings.returns)
		cuda_hold(&record);
	else
		cuda_send(thread, &record);
	return 0;
}

SEC("uretprobe")
int on_cuda_return(void *registers)
{
	struct cuda_calls *calls =
		bpf_task_storage_get(&cuda_calls, bpf_get_current_task_btf(), NULL, 0);
	int64_t result = uprobe_register_at(registers, uprobe_settings.result_offset);
	struct thread *thread = thread_current();
	struct record record;
	uint64_t depth;

	if (!thread || !calls || !calls->depth)
		return 0;
	depth = --calls->depth;
	barrier_var(depth);
	if (depth >= CUDA_NESTING)
		return 0;
	record = calls->records[depth];
	if (record.kind == EVENT_ACCELERATOR) {
		record.result = (int)result ? -EIO : 0;
	} else if (record.kind) {
		record.result = result < 0 ? -EIO : result;
		cufile_claim(thread, NULL);
	}
	cuda_send(thread, &record);
	return 0;
}
