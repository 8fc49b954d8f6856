/* The read and write families, on files and on channels. */
#pragma once

#include "channels.h"

static __always_inline bool transfer_is_vectored(enum syscall_kind call)
{
	return call != CALL_READ && call != CALL_PREAD && call != CALL_WRITE && call != CALL_PWRITE;
}

static __always_inline bool transfer_is_positioned(const struct call_state *call)
{
	switch (call->call) {
	case CALL_READ:
	case CALL_READV:
	case CALL_WRITE:
	case CALL_WRITEV:
		return false;
	default:
		return (int64_t)call->arguments[3] != -1;
	}
}

/* IO_DIRECT and IO_SYNCED, which are also OPEN_DIRECT and OPEN_SYNCED. */
static __always_inline uint16_t transfer_flags(uint32_t open_flags)
{
	return (open_flags & settings.abi.o_direct ? IO_DIRECT : 0) |
	       (open_flags & O_DSYNC ? IO_SYNCED : 0);
}

static __always_inline bool transfer_enter(struct thread *thread, bool writes)
{
	struct call_state *call = &thread->call;
	struct opened opened = opened_file(file_of_descriptor(call->arguments[0]));

	if (channel_describe(&call->record, &opened, writes))
		return true;
	call->file = (uint64_t)opened.file;
	call->record.kind = writes ? EVENT_WRITE : EVENT_READ;
	return file_name(thread, &call->record, &opened, SCRATCH_SYS_ENTER, false) == NAMING_DONE;
}

/* Offsets are worked back from where the call ended: only then is an append's place known. */
static __always_inline void transfer_locate(struct call_state *call)
{
	struct record *record = &call->record;
	struct file *file = (struct file *)call->file;
	uint32_t open_flags = BPF_CORE_READ(file, f_flags);
	uint32_t call_flags = call->call == CALL_PWRITEV2 ? call->arguments[5] : 0;
	uint64_t moved = record->result > 0 ? record->result : 0;
	bool appends = record->kind == EVENT_WRITE && !(call_flags & RWF_NOAPPEND) &&
		       ((open_flags & O_APPEND) || (call_flags & RWF_APPEND));
	uint64_t end;

	record->flags = transfer_flags(open_flags);
	if (call_flags & (RWF_DSYNC | RWF_SYNC))
		record->flags |= IO_SYNCED;
	if (!transfer_is_positioned(call))
		end = BPF_CORE_READ(file, f_pos);
	else if (appends)
		end = file_size_bytes(file);
	else
		end = call->arguments[3] + moved;
	record->offset = end > moved ? end - moved : 0;
}

static __always_inline void transfer_exit(struct call_state *call)
{
	struct record *record = &call->record;
	bool vectored = transfer_is_vectored(call->call);

	record->length = vectored ? user_vector_bytes(call->arguments[1], call->arguments[2])
				  : call->arguments[2];
	if (!call->file)
		return;
	transfer_locate(call);
	if (vectored)
		record->flags |= IO_VECTORED;
	else if (transfer_is_positioned(call))
		record->flags |= IO_POSITIONED;
}
