/* Recognizes the step marks that include/traintrace.h and include/traintrace.py send. */
#pragma once

#include "../job/tasks.h"

/* A mark is pread(MARK_DESCRIPTOR, any, 0, samples << 8 | mark). Jobs rely on this for good. */
#define MARK_DESCRIPTOR (-0x7474726d)
#define MARK_BITS 8

static __always_inline bool mark_is(uint32_t call, uint64_t descriptor)
{
	return (int)descriptor == MARK_DESCRIPTOR && call == CALL_PREAD;
}

/* A mark that this version does not know is left out. */
static __always_inline void mark_send(struct thread *thread, uint64_t value)
{
	struct record *record = &thread->call.record;

	record->kind = EVENT_MARK;
	record->start_ns = 0;
	record->flags = value & ((1 << MARK_BITS) - 1);
	record->length = value >> MARK_BITS;
	if (record->flags <= MARK_EPOCH)
		thread_record(thread, record);
}
