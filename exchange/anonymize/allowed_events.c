/* The fields and flags that each kind of event keeps. */
#include "allowed.h"
#include "base/arith.h"

enum event_field {
	LISTED = 1 << 0, /* with its times, its thread and any error */
	OBJECT = 1 << 1,
	OFFSET = 1 << 2,
	LENGTH = 1 << 3,
	RESULT = 1 << 4,

	CALL = LISTED | OBJECT,
	RANGE = CALL | OFFSET | LENGTH,
};

#define IO_FLAGS (IO_METHOD_MASK | IO_DIRECT | IO_SYNCED)
#define BLOCK_FLAGS (BLOCK_READAHEAD | BLOCK_METADATA | BLOCK_SYNC | BLOCK_FUA | BLOCK_PREFLUSH)
#define FRAMEWORK_FLAGS                                                                            \
	(FRAMEWORK_CALL_MASK | FRAMEWORK_WORKERS | FRAMEWORK_NESTED | FRAMEWORK_GRAD_ONLY |        \
	 FRAMEWORK_TENSORFLOW)
#define FALLOCATE_MODES 0x7f
#define WAITS 0x3
#define MARKS 0x7

static const struct allowed_event {
	uint16_t fields, flags;
} allowances[EVENT_KINDS] = {
	[EVENT_READ] = { RANGE | RESULT, IO_FLAGS },
	[EVENT_WRITE] = { RANGE | RESULT, IO_FLAGS },
	[EVENT_OPEN] = { CALL, OPEN_READ | OPEN_WRITE | OPEN_CREATE | OPEN_TRUNCATE | OPEN_DIRECT |
				       OPEN_SYNCED | OPEN_APPEND },
	[EVENT_CLOSE] = { CALL },
	[EVENT_STAT] = { CALL, STAT_OPEN_FILE },
	[EVENT_SYNC] = { RANGE, SYNC_DATA_ONLY | SYNC_RANGE | SYNC_FILE_SYSTEM },
	[EVENT_ADVISE] = { RANGE, ADVICE_MASK | ADVICE_ON_MAPPING },
	[EVENT_MAP] = { RANGE,
			MAP_FOR_WRITING | MAP_FOR_CODE | MAP_FOR_SHARING | MAP_FOR_POPULATING },
	[EVENT_FAULT] = { CALL | OFFSET | RESULT, FAULT_WRITE | FAULT_MAJOR },
	[EVENT_LIST] = { CALL | RESULT },
	[EVENT_RENAME] = { CALL },
	[EVENT_UNLINK] = { CALL },
	[EVENT_TRUNCATE] = { CALL | LENGTH },
	[EVENT_ALLOCATE] = { RANGE, FALLOCATE_MODES },
	[EVENT_BLOCK_READ] = { RANGE, BLOCK_FLAGS },
	[EVENT_BLOCK_WRITE] = { RANGE, BLOCK_FLAGS },
	[EVENT_BLOCK_FLUSH] = { CALL, BLOCK_FLAGS },
	[EVENT_BLOCK_TRIM] = { RANGE, BLOCK_FLAGS },
	[EVENT_RECEIVE] = { LISTED | OFFSET | LENGTH | RESULT, CHANNEL_SOCKET | CHANNEL_NETWORK },
	[EVENT_SEND] = { LISTED | OFFSET | LENGTH | RESULT, CHANNEL_SOCKET | CHANNEL_NETWORK },
	[EVENT_WAIT] = { RANGE | RESULT, WAITS },
	[EVENT_START] = { LISTED },
	[EVENT_EXEC] = { LISTED },
	[EVENT_EXIT] = { LISTED },
	[EVENT_CPU] = { LISTED | OFFSET | LENGTH },
	[EVENT_UNMAP] = { LISTED | LENGTH },
	[EVENT_MARK] = { LISTED | LENGTH, MARKS },
	[EVENT_ACCELERATOR] = { LISTED | LENGTH, ACCELERATOR_CALL_MASK | ACCELERATOR_QUEUED |
							 ACCELERATOR_ON_STREAM |
							 ACCELERATOR_ON_EVENT },
	[EVENT_FRAMEWORK] = { LISTED | OFFSET | LENGTH, FRAMEWORK_FLAGS },
	[EVENT_GPU] = { LISTED | OFFSET | LENGTH, GPU_SHARED | GPU_UNSUPPORTED },
};

bool allowed_event(const struct event *event, struct event *copy)
{
	struct allowed_event allowance = allowances[event->kind];

	*copy = (struct event){
		.start_ns = event->start_ns,
		.duration_ns = event->duration_ns,
		.offset = allowance.fields & OFFSET ? event->offset : 0,
		.length = allowance.fields & LENGTH ? event->length : 0,
		.result = allowance.fields & RESULT ? event->result : min(event->result, 0L),
		.thread = event->thread,
		.object = allowance.fields & OBJECT ? event->object : NO_ID,
		.kind = event->kind,
		.flags = event->flags & allowance.flags,
	};
	/* Its result is the child's pid. */
	if (copy->kind == EVENT_WAIT && copy->flags == WAIT_CHILD)
		copy->result = min(copy->result, 1L);
	return allowance.fields & LISTED;
}
