/*
 * Linux's two lists, as in mm/vmscan.c and mm/workingset.c. A page comes to the inactive list, and
 * leaves memory from its end. It becomes active if it is read again there, or if it comes back so
 * soon that it would have stayed with the active pages' room.
 */
#include "memory.h"

#include <math.h>

#include "base/arith.h"
#include "base/map.h"
#include "base/progress.h"
#include "base/units.h"
#include "base/vector.h"
#include "engines.h"
#include "replay/replay.h"

/* Pages are taken together in units, so that a data set has about this many, or one a file. */
#define USUAL_UNITS (1U << 20)
#define MOST_UNITS (1U << 25)

enum list {
	LIST_INACTIVE,
	LIST_ACTIVE,
	LISTS,
	LIST_NONE = LISTS,
};

struct memory_unit {
	uint32_t file, number;
	uint32_t newer, older; /* in a ring through its list's head */
	uint64_t bytes;
	uint64_t read_to; /* where the last read of it ended */
	double left_at;	  /* by the memory's `age`; 0 if it never had to */
	uint32_t epoch;	  /* that last came to it */
	uint8_t list;
	bool held; /* when that epoch first did */
};

struct memory {
	const struct workload *workload;
	double bytes, list_bytes[LISTS];
	double age;	/* the bytes that have left, or become active */
	bool refaulted; /* since a page last had to leave */
	double credit;	/* the active bytes that are due to become inactive */
	uint64_t unit_bytes;
	struct map places;		  /* of units */
	VECTOR(struct memory_unit) units; /* the first are the lists' heads */
	uint32_t epoch;
	struct memory_counts counts;
};

int replay_check_memory(const struct workload *workload, uint32_t hosts, struct error *err)
{
	if (!workload_trains(workload) || workload->level != LEVEL_FILE)
		return fail(err, EINVAL,
			    "--memory needs --pace closed and --level file, on a folder or a sim: "
			    "target");
	return hosts > 1 ? fail(err, EINVAL, "--memory works only in a replay on one host") : 0;
}

int memory_open(struct memory **out, const struct workload *workload, uint64_t bytes,
		struct error *err)
{
	AUTO(memory_cleanup) struct memory *memory = calloc(1, sizeof(*memory));
	double data_bytes = fmin(workload_data_bytes(workload), (double)workload->cold_bytes);

	if (!memory || !vector_cover(&memory->units, LISTS))
		return fail_memory(err);
	memory->workload = workload;
	memory->bytes = (double)bytes;
	memory->unit_bytes = getpagesize();
	while ((double)memory->unit_bytes * USUAL_UNITS < data_bytes) {
		memory->unit_bytes *= 2;
		memory->counts.coarse = true;
	}
	for (uint32_t list = 0; list < LISTS; list++)
		memory->units.items[list].newer = memory->units.items[list].older = list;
	*out = take_pointer(&memory);
	return 0;
}

static void unit_move(struct memory *memory, uint32_t index, enum list list)
{
	struct memory_unit *units = memory->units.items, *unit = &units[index];

	if (unit->list != LIST_NONE) {
		units[unit->newer].older = unit->older;
		units[unit->older].newer = unit->newer;
		memory->list_bytes[unit->list] -= (double)unit->bytes;
	}
	unit->list = list;
	if (list == LIST_NONE)
		return;
	unit->newer = list;
	unit->older = units[list].older;
	units[unit->older].newer = units[list].older = index;
	memory->list_bytes[list] += (double)unit->bytes;
	memory->age += list == LIST_ACTIVE ? (double)unit->bytes : 0;
}

/* The active list gives way only if it is too long, or while pages that left come back to it. */
static bool memory_ages_active(const struct memory *memory)
{
	double ratio = fmax(floor(sqrt(10 * floor(memory->bytes / GIB))), 1);

	return memory->refaulted ||
	       memory->list_bytes[LIST_INACTIVE] * ratio < memory->list_bytes[LIST_ACTIVE];
}

/* Both lists are scanned in proportion to their lengths. */
static void memory_reclaim(struct memory *memory)
{
	struct memory_unit *units = memory->units.items;
	const double *bytes = memory->list_bytes;

	while (bytes[LIST_INACTIVE] + bytes[LIST_ACTIVE] > memory->bytes) {
		uint32_t active = units[LIST_ACTIVE].newer, last = units[LIST_INACTIVE].newer;

		if (active >= LISTS && (memory->credit > 0 || last < LISTS)) {
			memory->credit -= (double)units[active].bytes;
			unit_move(memory, active, LIST_INACTIVE);
			continue;
		}
		if (memory_ages_active(memory))
			memory->credit += (double)units[last].bytes * bytes[LIST_ACTIVE] /
					  bytes[LIST_INACTIVE];
		memory->refaulted = false;
		memory->age += (double)units[last].bytes;
		units[last].left_at = memory->age;
		unit_move(memory, last, LIST_NONE);
	}
}

static void memory_count(struct memory *memory, struct memory_unit *unit, bool counts)
{
	double bytes = counts ? (double)unit->bytes : 0;

	if (unit->epoch == memory->epoch) {
		memory->counts.again_bytes += unit->list == LIST_NONE ? bytes : 0;
		return;
	}
	unit->epoch = memory->epoch;
	unit->read_to = 0;
	memory->counts.first_bytes += bytes;
	memory->counts.held_bytes += unit->held ? bytes : 0;
}

/* To read on in a unit is no second use of it. */
static void memory_use(struct memory *memory, uint32_t index, const struct workload_file *file,
		       uint64_t start, uint64_t end)
{
	struct memory_unit *unit = &memory->units.items[index];

	/* A replay puts back the files that it changes, so none of those can be held. */
	if (unit->epoch != memory->epoch)
		unit->held = unit->list != LIST_NONE && file->existed && !file->written;
	memory_count(memory, unit, file->role == ROLE_DATA && file->existed);
	if (unit->list == LIST_NONE) {
		bool soon = unit->left_at &&
			    memory->age - unit->left_at <= memory->list_bytes[LIST_ACTIVE];

		memory->refaulted |= soon;
		unit_move(memory, index, soon ? LIST_ACTIVE : LIST_INACTIVE);
		memory_reclaim(memory);
	} else if (unit->list == LIST_INACTIVE && (!unit->read_to || start < unit->read_to) &&
		   !file->written) {
		unit_move(memory, index, LIST_ACTIVE);
	}
	unit->read_to = end;
}

static int memory_touch(struct memory *memory, const struct op *op, struct error *err)
{
	uint64_t size = memory->unit_bytes, end = op->offset + op->moved_bytes;
	struct workload_file file;

	workload_file(memory->workload, op->file, &file);
	end = file.written ? end : min(end, file.size_bytes);
	for (uint64_t at = op->offset; at < end && at / size <= UINT32_MAX;
	     at = round_down(at, size) + size) {
		uint64_t *place = map_put(&memory->places, (uint64_t)op->file << 32 | at / size);
		uint64_t rest = max(file.size_bytes, end) - round_down(at, size);
		struct memory_unit unit = { op->file, at / size, .list = LIST_NONE,
					    .bytes = round_up(min(rest, size),
							      (uint64_t)getpagesize()) };

		if (memory->units.count >= MOST_UNITS)
			return fail(err, E2BIG,
				    "--memory follows up to %u files or scattered reads; give a "
				    "smaller -n, with its share of the memory",
				    MOST_UNITS);
		if (!place || (!*place && !vector_push(&memory->units, unit)))
			return fail_memory(err);
		*place = *place ?: memory->units.count - 1;
		memory_use(memory, *place, &file, at, end);
	}
	return 0;
}

/* The job's own POSIX_FADV_DONTNEED. Only whole units go. */
static void memory_drop(struct memory *memory, const struct op *op)
{
	uint64_t size = memory->unit_bytes, end;
	struct workload_file file;

	workload_file(memory->workload, op->file, &file);
	end = op->length && op->length < file.size_bytes - min(op->offset, file.size_bytes)
		      ? (op->offset + op->length) / size
		      : divide_up(file.size_bytes, size);
	for (uint64_t number = divide_up(op->offset, size); number < min(end, (uint64_t)MOST_UNITS);
	     number++) {
		const uint64_t *place =
			map_find(&memory->places, (uint64_t)op->file << 32 | number);

		if (place)
			unit_move(memory, *place, LIST_NONE);
	}
}

static int memory_follow(struct memory *memory, const struct op *op, struct error *err)
{
	if (op->kind == OP_THINK || op->file >= memory->workload->files)
		return 0;
	if (op->kind == EVENT_ADVISE && (op->flags & ADVICE_MASK) == ADVICE_DONT_NEED &&
	    !(op->flags & ADVICE_ON_MAPPING))
		memory_drop(memory, op);
	if (op->kind == EVENT_FAULT ||
	    ((op->kind == EVENT_READ || op->kind == EVENT_WRITE) && !op_is_direct(op)))
		return memory_touch(memory, op, err);
	return 0;
}

/* With all that follow it in a chain. */
static int memory_plan_part(struct memory *memory, uint32_t rank, uint32_t part, struct error *err)
{
	struct cursor cursor;
	struct op op;
	int rc;

	do {
		rc = workload_open(memory->workload, rank, memory->counts.steps, part, &cursor,
				   err);
		while (!rc && (rc = workload_next(memory->workload, &cursor, &op, err)) > 0)
			rc = memory_follow(memory, &op, err);
	} while (!rc && (part = cursor.next_part));
	return rc;
}

static int memory_plan_step(struct memory *memory, uint32_t rank, struct error *err)
{
	struct step step;
	int rc = workload_step(memory->workload, rank, memory->counts.steps, &step, err);

	for (uint32_t part = 0; !rc && part < step.parts; part++)
		rc = memory_plan_part(memory, rank, part, err);
	if (!rc && (step.checkpoint || step.background_checkpoint))
		rc = memory_plan_part(memory, rank, PART_CHECKPOINT, err);
	return rc;
}

int memory_plan_epoch(struct memory *memory, struct error *err)
{
	const struct workload *workload = memory->workload;
	struct step next = { 0 };
	int rc = 0;

	memory->epoch++;
	while (!rc && !next.starts_epoch && memory->counts.steps < workload->steps) {
		for (uint32_t rank = 0; rank < workload->ranks && !rc; rank++)
			rc = stop_requested ? fail(err, EINTR, "it was stopped")
					    : memory_plan_step(memory, rank, err);
		if (!rc && ++memory->counts.steps < workload->steps)
			rc = workload_step(workload, 0, memory->counts.steps, &next, err);
	}
	return rc;
}

bool memory_next_held(const struct memory *memory, size_t *position, struct held_run *run)
{
	*run = (struct held_run){ 0 };
	for (; *position < memory->units.count; ++*position) {
		const struct memory_unit *unit = &memory->units.items[*position];
		uint64_t offset = unit->number * memory->unit_bytes;

		if (!unit->held || unit->epoch != memory->epoch)
			continue;
		if (!run->bytes)
			*run = (struct held_run){ unit->file, offset };
		if (unit->file != run->file || offset != run->offset + run->bytes)
			break;
		run->bytes += unit->bytes;
	}
	return run->bytes;
}

struct memory_counts memory_counts(const struct memory *memory)
{
	return memory->counts;
}

void memory_close(struct memory *memory)
{
	if (!memory)
		return;
	map_free(&memory->places);
	vector_free(&memory->units);
	free(memory);
}
