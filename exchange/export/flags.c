/* The table of each kind's flags. */
#include "flags.h"

#include "format/trace.h"

/* The name applies when the flags, under the mask, have the value. A mask of 0 ends a list. */
struct flag {
	uint16_t mask, value;
	const char *name;
};

#define BIT(bit, name)                                                                             \
	{                                                                                          \
		(bit), (bit), (name)                                                               \
	}
#define ONLY(value, name)                                                                          \
	{                                                                                          \
		UINT16_MAX, (value), (name)                                                        \
	}

static const struct flag io_flags[] = {
	{ IO_METHOD_MASK, IO_POSITIONED, "positioned" },
	{ IO_METHOD_MASK, IO_VECTORED, "vectored" },
	{ IO_METHOD_MASK, IO_URING, "io_uring" },
	{ IO_METHOD_MASK, IO_AIO, "aio" },
	{ IO_METHOD_MASK, IO_SPLICE, "splice" },
	{ IO_METHOD_MASK, IO_CUFILE, "cufile" },
	BIT(IO_DIRECT, "direct"),
	BIT(IO_SYNCED, "synced"),
	{ 0 },
};
static const struct flag open_flags[] = {
	BIT(OPEN_READ, "read"),	    BIT(OPEN_WRITE, "write"),
	BIT(OPEN_CREATE, "create"), BIT(OPEN_TRUNCATE, "truncate"),
	BIT(OPEN_DIRECT, "direct"), BIT(OPEN_SYNCED, "synced"),
	BIT(OPEN_APPEND, "append"), { 0 },
};
static const struct flag stat_flags[] = { BIT(STAT_OPEN_FILE, "open_file"), { 0 } };
static const struct flag sync_flags[] = {
	BIT(SYNC_DATA_ONLY, "data_only"),
	BIT(SYNC_RANGE, "range"),
	BIT(SYNC_FILE_SYSTEM, "file_system"),
	{ 0 },
};
static const struct flag advice_flags[] = {
	{ ADVICE_MASK, ADVICE_NORMAL, "normal" },
	{ ADVICE_MASK, ADVICE_RANDOM, "random" },
	{ ADVICE_MASK, ADVICE_SEQUENTIAL, "sequential" },
	{ ADVICE_MASK, ADVICE_WILL_NEED, "will_need" },
	{ ADVICE_MASK, ADVICE_DONT_NEED, "dont_need" },
	{ ADVICE_MASK, ADVICE_NO_REUSE, "no_reuse" },
	BIT(ADVICE_ON_MAPPING, "on_mapping"),
	{ 0 },
};
static const struct flag map_flags[] = {
	BIT(MAP_FOR_WRITING, "writing"),
	BIT(MAP_FOR_CODE, "code"),
	BIT(MAP_FOR_SHARING, "sharing"),
	BIT(MAP_FOR_POPULATING, "populating"),
	{ 0 },
};
static const struct flag fault_flags[] = { BIT(FAULT_WRITE, "write"),
					   BIT(FAULT_MAJOR, "major"),
					   { 0 } };
static const struct flag block_flags[] = {
	BIT(BLOCK_READAHEAD, "readahead"), BIT(BLOCK_METADATA, "metadata"),
	BIT(BLOCK_SYNC, "sync"),	   BIT(BLOCK_FUA, "fua"),
	BIT(BLOCK_PREFLUSH, "preflush"),   { 0 },
};
static const struct flag channel_flags[] = {
	{ CHANNEL_SOCKET, 0, "pipe" },
	BIT(CHANNEL_SOCKET, "socket"),
	BIT(CHANNEL_NETWORK, "network"),
	{ 0 },
};
static const struct flag wait_flags[] = {
	ONLY(WAIT_POLL, "poll"),
	ONLY(WAIT_FUTEX, "futex"),
	ONLY(WAIT_SLEEP, "sleep"),
	ONLY(WAIT_CHILD, "child"),
	{ 0 },
};
static const struct flag mark_flags[] = {
	ONLY(MARK_STEP_BEGIN, "step_begin"), ONLY(MARK_STEP_END, "step_end"),
	ONLY(MARK_EPOCH, "epoch"),	     ONLY(MARK_COMPUTE, "compute"),
	ONLY(MARK_FETCH, "fetch"),	     ONLY(MARK_SAMPLE, "sample"),
	ONLY(MARK_EVALUATION, "evaluation"), { 0 },
};
static const struct flag accelerator_flags[] = {
	{ ACCELERATOR_CALL_MASK, ACCELERATOR_COPY_IN, "copy_in" },
	{ ACCELERATOR_CALL_MASK, ACCELERATOR_COPY_OUT, "copy_out" },
	{ ACCELERATOR_CALL_MASK, ACCELERATOR_COPY, "copy" },
	{ ACCELERATOR_CALL_MASK, ACCELERATOR_SYNCHRONIZE, "synchronize" },
	{ ACCELERATOR_CALL_MASK, ACCELERATOR_COLLECTIVE, "collective" },
	{ ACCELERATOR_CALL_MASK, ACCELERATOR_LAUNCH, "launch" },
	BIT(ACCELERATOR_QUEUED, "queued"),
	BIT(ACCELERATOR_ON_STREAM, "stream"),
	BIT(ACCELERATOR_ON_EVENT, "event"),
	{ 0 },
};
static const struct flag framework_flags[] = {
	BIT(FRAMEWORK_WORKERS, "workers"),
	BIT(FRAMEWORK_NESTED, "nested"),
	BIT(FRAMEWORK_GRAD_ONLY, "grad_only"),
	BIT(FRAMEWORK_TENSORFLOW, "tensorflow"),
	{ 0 },
};
static const struct flag gpu_flags[] = { BIT(GPU_SHARED, "shared"),
					 BIT(GPU_UNSUPPORTED, "unsupported"),
					 { 0 } };

static const struct flag *const flags_of_kind[EVENT_KINDS] = {
	[EVENT_READ] = io_flags,
	[EVENT_WRITE] = io_flags,
	[EVENT_OPEN] = open_flags,
	[EVENT_STAT] = stat_flags,
	[EVENT_SYNC] = sync_flags,
	[EVENT_ADVISE] = advice_flags,
	[EVENT_MAP] = map_flags,
	[EVENT_FAULT] = fault_flags,
	[EVENT_BLOCK_READ] = block_flags,
	[EVENT_BLOCK_WRITE] = block_flags,
	[EVENT_BLOCK_FLUSH] = block_flags,
	[EVENT_BLOCK_TRIM] = block_flags,
	[EVENT_RECEIVE] = channel_flags,
	[EVENT_SEND] = channel_flags,
	[EVENT_WAIT] = wait_flags,
	[EVENT_MARK] = mark_flags,
	[EVENT_ACCELERATOR] = accelerator_flags,
	[EVENT_FRAMEWORK] = framework_flags,
	[EVENT_GPU] = gpu_flags,
};

size_t flags_name(const struct event *event, const char *names[FLAG_NAMES_MAX])
{
	unsigned call = event->flags & FRAMEWORK_CALL_MASK;
	size_t count = 0;

	if (event->kind == EVENT_FRAMEWORK && call <= FRAMEWORK_PROBED)
		names[count++] = framework_call_names[call];
	for (const struct flag *flag = flags_of_kind[event->kind]; flag && flag->mask; flag++)
		if ((event->flags & flag->mask) == flag->value)
			names[count++] = flag->name;
	return count;
}
