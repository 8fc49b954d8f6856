/* A call as a log tells it: by descriptors, names and task numbers, before any is followed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "format/event.h"

/* A call's kind is an event's, or one of these, which only change what is known. */
enum call_kind {
	CALL_SEEK = EVENT_KINDS, /* to `offset` */
	CALL_DUP,		 /* as descriptor `result` */
	CALL_SET_FLAGS,		 /* IO_DIRECT and OPEN_APPEND */
	CALL_SET_ON_EXEC,
	CALL_CLOSE_RANGE, /* from `offset` to `length` */
	CALL_MAKE,	  /* descriptor `result`, with no path; a socket is like `fd` */
	CALL_CHDIR,
	CALL_CLONE,	 /* of task `offset` */
	CALL_WAKE,	 /* the futex at `offset` */
	CALL_CHECKPOINT, /* what the task writes during it is one */
};

enum call_trait {
	CALL_AT_POSITION = 1 << 0, /* `offset` counts from the descriptor's position */
	CALL_AT_END = 1 << 1,	   /* or from the file's end */
	CALL_SIZED = 1 << 2,	   /* `length` is the file's size */
	CALL_FOLDER = 1 << 3,
	CALL_SPECIAL = 1 << 4, /* neither a folder nor something stored */
	CALL_CLOSES_ON_EXEC = 1 << 5,
	CALL_SHARES_DESCRIPTORS = 1 << 6,
	CALL_SAME_PROCESS = 1 << 7, /* of a clone, or a futex */
	CALL_UNTIMED = 1 << 8,	    /* its duration is a bound at best */
	CALL_ROUGH = 1 << 9,	    /* its time is known to the second, or not at all */
	CALL_OTHER_END = 1 << 10,   /* of the pipe that was just made */
	CALL_NO_NUMBER = 1 << 11,   /* an open whose descriptor the log does not give */
};

/* What stands behind a descriptor. */
enum subject {
	SUBJECT_UNKNOWN,
	SUBJECT_FILE,
	SUBJECT_PIPE,
	SUBJECT_SOCKET,
	SUBJECT_NETWORK,
	SUBJECT_OTHER,
};

#define CALL_NO_FD (-1)

struct call {
	/* Calls take effect in the order of these two. The first lies within the call. */
	int64_t turn_ns;
	uint64_t place;		       /* its log's rank, above the number of its line */
	int64_t start_ns, duration_ns; /* on the log's own clock */
	uint64_t offset, length;
	int64_t result;
	uint64_t label; /* where the log says what `fd` is: a name, or a channel's inode */
	uint32_t task;
	uint32_t path; /* a name, which starts from `fd` or else the working folder; or 0 */
	int32_t fd;
	uint16_t flags; /* the event's */
	uint16_t traits;
	uint8_t kind;
	uint8_t subject; /* of the label */
};

#define CALL_LINE_BITS 40

/* For a stream, or a log that names files and no descriptors: one that stands for the name. */
static inline int32_t call_fd_of_name(uint64_t name)
{
	return -2 - (int32_t)name;
}

/* From the numbers of Linux on x86-64, since a log may come from another machine. */
static inline uint16_t call_open_flags(uint64_t flags)
{
	return ((flags & 3) != 1 ? OPEN_READ : 0) | (flags & 3 ? OPEN_WRITE : 0) |
	       (flags & 0100 ? OPEN_CREATE : 0) | (flags & 01000 ? OPEN_TRUNCATE : 0) |
	       (flags & 02000 ? OPEN_APPEND : 0) | (flags & 010000 ? OPEN_SYNCED : 0) |
	       (flags & 040000 ? OPEN_DIRECT : 0);
}
