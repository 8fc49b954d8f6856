/* Calls that list a folder, or change a file's name or size. */
#pragma once

#include "mappings.h"

static __always_inline bool change_enter(struct thread *thread)
{
	const uint64_t *arguments = thread->call.arguments;
	struct record *record = &thread->call.record;

	switch (thread->call.call) {
	case CALL_LIST:
		record->kind = EVENT_LIST;
		break;
	case CALL_FTRUNCATE:
		record_range(record, EVENT_TRUNCATE, 0, 0, arguments[1]);
		break;
	case CALL_FALLOCATE:
		record_range(record, EVENT_ALLOCATE, arguments[1], arguments[2], arguments[3]);
		break;
	case CALL_TRUNCATE:
		record_range(record, EVENT_TRUNCATE, 0, 0, arguments[1]);
		return true;
	default:
		record->kind = thread->call.call == CALL_RENAME ? EVENT_RENAME : EVENT_UNLINK;
		return true;
	}
	if (record->kind != EVENT_LIST)
		shared_memory_note(file_of_descriptor(arguments[0]));
	return file_describe(thread, arguments[0], SCRATCH_SYS_ENTER);
}
