/* File calls that move no data: open, close, stat, sync, advice and mmap. */
#pragma once

#include "../block/owners.h"
#include "transfers.h"

/* For a call on a descriptor. False if that is not storage. */
static __always_inline bool file_describe(struct thread *thread, uint32_t fd, enum scratch scratch)
{
	struct opened opened = opened_file(file_of_descriptor(fd));

	return file_name(thread, &thread->call.record, &opened, scratch, true) == NAMING_DONE;
}

static __always_inline uint16_t map_flags(uint64_t protection, uint64_t flags)
{
	return (protection & PROT_WRITE ? MAP_FOR_WRITING : 0) |
	       (protection & PROT_EXEC ? MAP_FOR_CODE : 0) |
	       (flags & MAP_SHARED ? MAP_FOR_SHARING : 0) |
	       (flags & MAP_POPULATE ? MAP_FOR_POPULATING : 0);
}

static __always_inline void record_range(struct record *record, enum event_kind kind,
					 uint16_t flags, uint64_t offset, uint64_t length)
{
	record->kind = kind;
	record->flags = flags;
	record->offset = offset;
	record->length = length;
}

static __always_inline bool descriptor_enter(struct thread *thread)
{
	const uint64_t *arguments = thread->call.arguments;
	struct record *record = &thread->call.record;
	uint32_t fd = arguments[0];

	switch (thread->call.call) {
	case CALL_CLOSE:
		record->kind = EVENT_CLOSE;
		break;
	case CALL_FSTAT:
		record_range(record, EVENT_STAT, STAT_OPEN_FILE, 0, 0);
		break;
	case CALL_FSYNC:
		record->kind = EVENT_SYNC;
		break;
	case CALL_FDATASYNC:
		record_range(record, EVENT_SYNC, SYNC_DATA_ONLY, 0, 0);
		break;
	case CALL_SYNC_RANGE:
		record_range(record, EVENT_SYNC, SYNC_RANGE, arguments[1], arguments[2]);
		break;
	case CALL_SYNCFS:
		record_range(record, EVENT_SYNC, SYNC_FILE_SYSTEM, 0, 0);
		break;
	case CALL_SYNC:
		record_range(record, EVENT_SYNC, SYNC_FILE_SYSTEM, 0, 0);
		return true;
	case CALL_FADVISE: /* enum advice has the kernel's values */
		if ((uint32_t)arguments[3] > ADVICE_NO_REUSE)
			return false;
		record_range(record, EVENT_ADVISE, arguments[3], arguments[1], arguments[2]);
		break;
	case CALL_READAHEAD:
		record_range(record, EVENT_ADVISE, ADVICE_WILL_NEED, arguments[1], arguments[2]);
		break;
	case CALL_MMAP:
		if (arguments[3] & MAP_ANONYMOUS)
			return false;
		record_range(record, EVENT_MAP, map_flags(arguments[2], arguments[3]), arguments[5],
			     arguments[1]);
		fd = arguments[4];
		break;
	default:
		return false;
	}
	return file_describe(thread, fd, SCRATCH_SYS_ENTER);
}

/* A call by path that opens nothing has no file to ask, so the usual mount points must do. */
static __always_inline bool path_is_pseudo(uint64_t path)
{
	uint64_t start = 0; /* its first letter is the lowest byte */

	bpf_probe_read_user_str(&start, sizeof(start), (const void *)path);
	return (start & 0xffffffffffULL) == 0x2f7379732fULL ||	 /* "/sys/" */
	       (start & 0xffffffffffffULL) == 0x2f636f72702fULL; /* "/proc/" */
}

/* Nor can it be known to lie under the user's folders. */
static __always_inline bool path_is_kept(uint64_t path)
{
	return !settings.filters_paths && !path_is_pseudo(path);
}

static __always_inline uint16_t open_flags(uint32_t flags)
{
	uint32_t access = flags & O_ACCMODE;

	if (flags & O_PATH)
		return 0;
	return (access != O_WRONLY ? OPEN_READ : 0) | (access != O_RDONLY ? OPEN_WRITE : 0) |
	       (flags & O_CREAT ? OPEN_CREATE : 0) | (flags & O_TRUNC ? OPEN_TRUNCATE : 0) |
	       (flags & O_APPEND ? OPEN_APPEND : 0) | transfer_flags(flags);
}

static __always_inline bool open_exit(struct thread *thread, uint64_t path, uint32_t flags)
{
	struct record *record = &thread->call.record;
	int64_t fd = record->result;

	record_range(record, EVENT_OPEN, open_flags(flags), 0, 0);
	if (fd < 0)
		return path_is_kept(path);
	record->result = 0;
	return file_describe(thread, fd, SCRATCH_SYS_EXIT);
}

/* An empty path means the descriptor itself, which is how the C library makes fstat. */
static __always_inline bool stat_exit(struct thread *thread, int folder_fd, uint64_t path)
{
	struct record *record = &thread->call.record;

	record->kind = EVENT_STAT;
	if (folder_fd < 0 || record->result < 0 || user_read(char, path))
		return path_is_kept(path);
	record->flags = STAT_OPEN_FILE;
	return file_describe(thread, folder_fd, SCRATCH_SYS_EXIT);
}

static __always_inline bool path_exit(struct thread *thread)
{
	const uint64_t *arguments = thread->call.arguments;

	switch (thread->call.call) {
	case CALL_OPEN:
		return open_exit(thread, arguments[0], arguments[1]);
	case CALL_CREAT:
		return open_exit(thread, arguments[0], O_WRONLY | O_CREAT | O_TRUNC);
	case CALL_OPENAT:
		return open_exit(thread, arguments[1], arguments[2]);
	case CALL_OPENAT2: /* struct open_how begins with the flags */
		return open_exit(thread, arguments[1], user_read(uint64_t, arguments[2]));
	case CALL_STAT:
		return stat_exit(thread, -1, arguments[0]);
	default:
		return stat_exit(thread, arguments[0], arguments[1]);
	}
}
