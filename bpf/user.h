/*
 * Reads the arguments that a call passes in memory: lengths and flags, never data. Do so at the
 * call's exit, when the kernel has already faulted them in.
 */
#pragma once

#include "kernel.h"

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

__noinline uint64_t user_vector_bytes(uint64_t vector, uint64_t count)
{
	uint64_t bytes = 0;

	for (uint64_t i = 0; i < UIO_MAXIOV && i < count; i++)
		bytes += user_field(struct user_iovec, vector + i * sizeof(struct user_iovec),
				    length);
	return bytes;
}

__noinline uint64_t user_messages_bytes(uint64_t messages, uint64_t count)
{
	uint64_t bytes = 0;

	for (uint64_t i = 0; i < UIO_MAXIOV && i < count; i++)
		bytes += user_field(struct user_mmsghdr, messages + i * sizeof(struct user_mmsghdr),
				    moved_bytes);
	return bytes;
}
