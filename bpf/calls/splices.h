/* Calls that move data from one descriptor to another: sendfile, splice and copy_file_range. */
#pragma once

#include "files.h"

/* False if this side is not storage. Its offset is worked back from where the call left it. */
static __always_inline bool splice_describe(struct thread *thread, bool writes)
{
	const uint64_t *arguments = thread->call.arguments;
	struct record *record = &thread->call.record;
	uint64_t moved = record->result > 0 ? record->result : 0;
	uint64_t fd = writes ? arguments[2] : arguments[0], length = arguments[4];
	uint64_t offset_at = writes ? arguments[3] : arguments[1], end;
	struct opened opened;
	struct file *file;

	if (thread->call.call == CALL_SENDFILE) {
		fd = writes ? arguments[0] : arguments[1];
		offset_at = writes ? 0 : arguments[2];
		length = arguments[3];
	}
	file = file_of_descriptor(fd);
	opened = opened_file(file);
	end = offset_at ? user_read(uint64_t, offset_at) : BPF_CORE_READ(file, f_pos);
	record_range(record, writes ? EVENT_WRITE : EVENT_READ,
		     IO_SPLICE | transfer_flags(BPF_CORE_READ(file, f_flags)),
		     end > moved ? end - moved : 0, length);
	return file_name(thread, record, &opened, SCRATCH_SYS_EXIT, false) == NAMING_DONE;
}

/* Between two files the read takes all of the time, so that the call does not pass for two. */
static __always_inline bool splice_exit(struct thread *thread)
{
	if (splice_describe(thread, false)) {
		thread_record(thread, &thread->call.record);
		thread->call.record.start_ns = 0;
	}
	return splice_describe(thread, true);
}
