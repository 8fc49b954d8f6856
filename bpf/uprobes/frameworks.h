/* Records calls of PyTorch and tf.data, from probes at their entries. No text leaves the kernel. */
#pragma once

#include "parameters.h"

#define RANGE_NAME_BYTES 64
#define MULTI_PROCESSING 0x4d756c746950726fULL /* "MultiPro" */
/* From Engine::execute's roots to its accumulate_grad. */
#define ROOTS_TO_ACCUMULATE 4
#define NEAR_STACK_BYTES 4096
/* A thread's stacks of one length are recorded up to this many times in a period. */
#define COLLATIONS_MAX 128
#define COLLATION_PERIOD_NS 100000000
#define LENGTH_CLASSES 64

/* A thread's open ranges have two bits each, the innermost lowest. */
enum range {
	RANGE_OTHER,
	RANGE_FETCH,
	RANGE_OPTIMIZER,

	RANGE_BITS = 2,
};

#define EVERY_RANGE 0x5555555555555555ULL

/* What stays as it is for as long as a backward pass runs. */
struct backward_pass {
	uint64_t stack;	     /* the stack pointer at its entry */
	uint64_t roots;	     /* the address of its vector of them */
	uint64_t first_root; /* that vector's storage */
	uint64_t first_node; /* the first word there */
};

struct framework_thread {
	uint64_t ranges;
	struct backward_pass outermost;
	uint64_t iterator; /* that it is fetching from, or 0 */
	int64_t collations_reset_ns;
	uint8_t collations[LENGTH_CLASSES];
	uint8_t runs_engine;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct framework_thread);
} framework_threads SEC(".maps");

#define text_starts_with(text, literal) text_matches(text, literal, sizeof(literal) - 1)

static __always_inline bool text_matches(const char *text, const char *prefix, int length)
{
	uint8_t difference = 0;

#pragma unroll
	for (int i = 0; i < length; i++)
		difference |= text[i] ^ prefix[i];
	return !difference;
}

static __always_inline bool range_names_workers(const char name[RANGE_NAME_BYTES])
{
	uint64_t window = 0;

	for (int i = 0; i < RANGE_NAME_BYTES && window != MULTI_PROCESSING; i++)
		window = window << 8 | (uint8_t)name[i];
	return window == MULTI_PROCESSING;
}

static __always_inline uint16_t range_nesting(const struct framework_thread *state,
					      enum range range)
{
	return state->ranges & EVERY_RANGE * range ? FRAMEWORK_NESTED : 0;
}

/* Both of libstdc++'s kinds of string begin with the address of their text. */
static __always_inline bool range_enter(struct framework_thread *state, struct record *record,
					uint64_t string, bool sees_ends)
{
	char name[RANGE_NAME_BYTES] = {};
	enum range range = RANGE_OTHER;
	bool known = true;

	bpf_probe_read_user_str(name, sizeof(name), (const void *)user_read(uint64_t, string));
	if (text_starts_with(name, "enumerate(DataLoader)#")) {
		range = RANGE_FETCH;
		record->flags =
			FRAMEWORK_FETCH | (range_names_workers(name) ? FRAMEWORK_WORKERS : 0);
	} else if (text_starts_with(name, "Optimizer.step#")) {
		range = RANGE_OPTIMIZER;
		record->flags = FRAMEWORK_OPTIMIZER;
	} else if (text_starts_with(name, "Optimizer.zero_grad#")) {
		record->flags = FRAMEWORK_ZERO_GRAD;
	} else if (text_starts_with(name, "DistributedDataParallel.forward")) {
		record->flags = FRAMEWORK_FORWARD;
	} else {
		known = false;
	}
	record->flags |= range_nesting(state, range);
	if (sees_ends)
		state->ranges = state->ranges << RANGE_BITS | range;
	return known;
}

/* One that was entered before the probes came finds no bits, and so is no event. */
static __always_inline bool range_exit(struct framework_thread *state, struct record *record)
{
	enum range range = state->ranges & ((1 << RANGE_BITS) - 1);

	state->ranges >>= RANGE_BITS;
	record->flags = range == RANGE_FETCH ? FRAMEWORK_FETCH_END : FRAMEWORK_OPTIMIZER_END;
	record->flags |= range_nesting(state, range);
	return range != RANGE_OTHER;
}

static __always_inline struct backward_pass backward_read(uint64_t stack, uint64_t roots)
{
	uint64_t first_root = user_read(uint64_t, roots);

	return (struct backward_pass){ stack, roots, first_root, user_read(uint64_t, first_root) };
}

/*
 * No return is probed, so the earlier pass must show that it still runs: it is higher on the stack,
 * and its roots are intact, both in its caller's frame and on the heap.
 */
static __always_inline bool backward_encloses(const struct backward_pass *earlier,
					      const struct backward_pass *pass)
{
	struct backward_pass now = backward_read(earlier->stack, earlier->roots);

	return pass->stack < earlier->stack && pass->first_root != earlier->first_root &&
	       now.first_root == earlier->first_root && now.first_node == earlier->first_node;
}

/*
 * The engine's own threads run nothing but parts of a pass. One that started before the probes
 * came is known by its name.
 */
static __always_inline bool backward_is_nested(struct framework_thread *state, uint64_t stack,
					       uint64_t roots)
{
	struct backward_pass pass = backward_read(stack, roots);
	char name[THREAD_NAME_BYTES];

	bpf_get_current_comm(name, sizeof(name));
	if (state->runs_engine || text_starts_with(name, "pt_autograd") ||
	    backward_encloses(&state->outermost, &pass))
		return true;
	state->outermost = pass;
	return false;
}

/*
 * Models and transforms stack tensors too, some without pause. Lengths have separate allowances, so
 * that those do not crowd out the batches.
 */
static __always_inline bool collation_is_allowed(struct framework_thread *state, uint64_t length)
{
	const uint64_t exact = LENGTH_CLASSES / 2;
	uint64_t class = length < exact ? length : exact + length % (exact - 1);
	int64_t now_ns = bpf_ktime_get_ns();

	if (now_ns >= state->collations_reset_ns) {
		state->collations_reset_ns = now_ns + COLLATION_PERIOD_NS;
		__builtin_memset(state->collations, 0, sizeof(state->collations));
	}
	barrier_var(class);
	class %= LENGTH_CLASSES;
	if (state->collations[class] < COLLATIONS_MAX) {
		state->collations[class]++;
		return true;
	}
	__sync_fetch_and_add(&uprobe_tallies.skipped_collations, 1);
	return false;
}

/*
 * clang returns a Status in a register. For GCC the first parameter is a place for it, which unlike
 * an iterator is in a caller's frame.
 */
static __always_inline uint64_t iterator_key(void *registers)
{
	uint64_t address = uprobe_parameter(registers, 0);

	if (address - uprobe_stack(registers) < NEAR_STACK_BYTES)
		address = uprobe_parameter(registers, 1);
	return scramble(address ^ scramble(process_key()) ^ settings.secret);
}

/* False for a call that is no event. */
static __always_inline bool framework_describe(void *registers, struct framework_thread *state,
					       struct record *record)
{
	union framework_cookie cookie = { .value = bpf_get_attach_cookie(registers) };
	uint64_t value = uprobe_parameter(registers, cookie.parameter);

	record->flags = cookie.flags;
	switch (cookie.shape) {
	case FRAMEWORK_SHAPE_LIST:
		record->length = value;
		return collation_is_allowed(state, value);
	case FRAMEWORK_SHAPE_ENTER:
		return range_enter(state, record, value, cookie.sees_ends);
	case FRAMEWORK_SHAPE_EXIT:
		return range_exit(state, record);
	case FRAMEWORK_SHAPE_BACKWARD:
		if (!(uint8_t)uprobe_parameter(registers, cookie.parameter + ROOTS_TO_ACCUMULATE))
			record->flags |= FRAMEWORK_GRAD_ONLY;
		if (backward_is_nested(state, uprobe_stack(registers), value))
			record->flags |= FRAMEWORK_NESTED;
		return true;
	case FRAMEWORK_SHAPE_ENGINE:
		state->runs_engine = true;
		return false;
	case FRAMEWORK_SHAPE_ITERATOR:
		record->offset = iterator_key(registers);
		if ((cookie.flags & FRAMEWORK_CALL_MASK) == FRAMEWORK_FETCH)
			state->iterator = record->offset;
		return true;
	case FRAMEWORK_SHAPE_FETCHED:
		record->offset = state->iterator;
		state->iterator = 0;
		return record->offset;
	default:
		return true;
	}
}

SEC("uprobe")
int on_framework_enter(void *registers)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);
	struct framework_thread *state;
	struct record record;

	if (!thread)
		return 0;
	state = bpf_task_storage_get(&framework_threads, task, NULL,
				     BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!state) {
		count_lost();
		return 0;
	}
	__builtin_memset(&record, 0, sizeof(record));
	record.kind = EVENT_FRAMEWORK;
	if (framework_describe(registers, state, &record))
		thread_send(thread, task, &record);
	return 0;
}

/*
 * Attached to nothing. The tracer runs it with a thread's key and an event's flags, so that the
 * event takes its place among the thread's own.
 */
SEC("raw_tp")
int announce_probes(const uint64_t *arguments)
{
	struct record record;

	__builtin_memset(&record, 0, sizeof(record));
	record.kind = EVENT_FRAMEWORK;
	record.thread = arguments[0];
	record.flags = arguments[1];
	record_send(&record);
	return 0;
}
