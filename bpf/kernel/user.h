/*
 * Reads the arguments that a call passes in memory: lengths and flags, never data. Do so at the
 * call's exit, when the kernel has already faulted them in.
 */
#pragma once

#include "types.h"

/* 0 if it cannot be read. */
#define user_read(type, address)                                                                   \
	({                                                                                         \
		type user_value = 0;                                                               \
		bpf_probe_read_user(&user_value, sizeof(user_value), (const void *)(address));     \
		user_value;                                                                        \
	})

struct user_iovec {
	uint64_t base, length;
};

struct user_msghdr {
	uint64_t name, name_length, vector, vector_count, control, control_length, flags;
};

struct user_mmsghdr {
	struct user_msghdr header;
	uint32_t moved_bytes;
};

#define user_field(type, address, field)                                                           \
	user_read(typeof(((type *)0)->field), (address) + __builtin_offsetof(type, field))

#define SUM_BATCH 32

__noinline uint64_t user_sum_batch(uint64_t at, uint64_t stride, uint64_t mask, int64_t count)
{
	uint64_t sum = 0;

	for (int64_t i = 0; i < SUM_BATCH && i < count; i++, at += stride)
		sum += user_read(uint64_t, at) & mask;
	return sum;
}

/* Of one field in each element of an array. The mask has the field's bits in the word at `at`. */
__noinline uint64_t user_sum(uint64_t at, uint64_t stride, uint64_t mask, int64_t count)
{
	uint64_t sum = 0;

	for (int64_t i = 0; i < UIO_MAXIOV && i < count; i += SUM_BATCH)
		sum += user_sum_batch(at + i * stride, stride, mask, count - i);
	return sum;
}

static __always_inline uint64_t user_vector_bytes(uint64_t vector, uint64_t count)
{
	return user_sum(vector + __builtin_offsetof(struct user_iovec, length),
			sizeof(struct user_iovec), ~0ULL, count);
}

static __always_inline uint64_t user_messages_bytes(uint64_t messages, uint64_t count)
{
	return user_sum(messages + __builtin_offsetof(struct user_mmsghdr, moved_bytes),
			sizeof(struct user_mmsghdr), ~0U, count);
}
