/* Reads the registers and parameters of a function, from a uprobe at its entry. */
#pragma once

#include "../job/notices.h"
#include "../kernel/user.h"

static __always_inline uint64_t uprobe_register_at(void *registers, uint32_t offset)
{
	uint64_t value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), registers + offset);
	return value;
}

static __always_inline uint64_t uprobe_stack(void *registers)
{
	return uprobe_register_at(registers, uprobe_settings.stack_offset);
}

/* Those on the stack lie above the return address. */
static __always_inline uint64_t uprobe_parameter(void *registers, uint64_t index)
{
	barrier_var(index);
	if (index < REGISTER_PARAMETERS)
		return uprobe_register_at(registers, uprobe_settings.parameter_offsets[index]);
	return user_read(uint64_t, uprobe_stack(registers) +
					   (1 + index - REGISTER_PARAMETERS) * sizeof(uint64_t));
}
