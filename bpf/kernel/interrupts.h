/*
 * Tells whether a CPU is serving an interrupt, when the current task is only a bystander.
 * The kernel's own count is out of reach unless it was built with all its symbols.
 */
#pragma once

#include "types.h"

enum interrupt {
	INTERRUPT_HARD,
	INTERRUPT_SOFT,
	INTERRUPT_TIMER
};

/* Flags and not a depth, so that a missed exit is put right by the next one. */
union interrupt_flags {
	uint8_t serving[4];
	uint32_t any;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, union interrupt_flags);
} interrupts SEC(".maps");

static __always_inline union interrupt_flags *interrupt_flags(void)
{
	uint32_t zero = 0;

	return bpf_map_lookup_elem(&interrupts, &zero);
}

static __always_inline bool in_interrupt(void)
{
	union interrupt_flags *flags = interrupt_flags();

	return flags && flags->any;
}

#define INTERRUPT_PROBE(tracepoint, interrupt, value)                                              \
	SEC("tp_btf/" #tracepoint)                                                                 \
	int on_##tracepoint(void *context)                                                         \
	{                                                                                          \
		union interrupt_flags *flags = interrupt_flags();                                  \
                                                                                                   \
		if (flags)                                                                         \
			flags->serving[interrupt] = (value);                                       \
		return 0;                                                                          \
	}

INTERRUPT_PROBE(irq_handler_exit, INTERRUPT_HARD, 0)
INTERRUPT_PROBE(irq_handler_entry, INTERRUPT_HARD, 1)
INTERRUPT_PROBE(softirq_exit, INTERRUPT_SOFT, 0)
INTERRUPT_PROBE(softirq_entry, INTERRUPT_SOFT, 1)
INTERRUPT_PROBE(hrtimer_expire_exit, INTERRUPT_TIMER, 0)
INTERRUPT_PROBE(hrtimer_expire_entry, INTERRUPT_TIMER, 1)
