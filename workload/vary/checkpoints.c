/* A workload with checkpoints that its capture missed. */
#include "base/units.h"
#include "wrapper.h"

#define FILE_WRITE_BYTES (16 * MIB)
/* At block level there is no writeback to split the writes and keep several in flight. */
#define BLOCK_WRITE_BYTES MIB
#define BLOCK_WRITES_IN_FLIGHT 8U
/* It ends the chain of the trace's own checkpoint, if the step has one. */
#define PART_ADDED (PART_RESTORE + 1)

enum checkpoint_stage {
	STAGE_INNER,
	STAGE_OPENING,
	STAGE_WRITING,
	STAGE_DONE,
};

struct checkpoints {
	struct wrapper wrapper;
	uint64_t units, unit_bytes; /* of all shards together */
	uint64_t every_steps;
	bool background;
};

static const struct checkpoints *checkpoints_of(const struct workload *workload)
{
	return (const struct checkpoints *)workload;
}

/* A rank with a shard has a file, after the inner workload's. */
static bool checkpoint_follows(const struct workload *workload, uint32_t rank, uint64_t step)
{
	return rank < workload->added_files &&
	       (step + 1) % checkpoints_of(workload)->every_steps == 0;
}

static uint64_t shard_bytes(const struct workload *workload, uint32_t rank)
{
	const struct checkpoints *added = checkpoints_of(workload);

	return (added->units + rank) / workload->added_files * added->unit_bytes;
}

static void checkpoints_file(const struct workload *workload, uint32_t index,
			     struct workload_file *file)
{
	uint32_t first = wrapper_inner(workload)->files;
	bool blocks = workload->level == LEVEL_BLOCK;

	if (index < first)
		wrapper_file(workload, index, file);
	else
		*file = (struct workload_file){
			.size_bytes = blocks ? shard_bytes(workload, index - first) : 0,
			.role = ROLE_CHECKPOINT,
			.type = blocks ? FILE_DEVICE : FILE_REGULAR,
			.existed = blocks,
			.written = true,
		};
}

static int checkpoints_step(const struct workload *workload, uint32_t rank, uint64_t index,
			    struct step *step)
{
	int rc = wrapper_step(workload, rank, index, step);

	if (!rc && checkpoint_follows(workload, rank, index)) {
		step->checkpoint |= !checkpoints_of(workload)->background;
		step->background_checkpoint = !step->checkpoint;
	}
	return rc;
}

static int checkpoints_open(const struct workload *workload, uint32_t rank, uint64_t index,
			    uint32_t part, struct cursor *cursor)
{
	struct step step;
	int rc;

	cursor->added.stage = STAGE_INNER;
	if (part < PART_ADDED || !checkpoint_follows(workload, rank, index))
		return wrapper_open(workload, rank, index, part, cursor);
	rc = wrapper_step(workload, rank, index, &step);
	if (!rc && part != PART_ADDED && (step.checkpoint || step.background_checkpoint)) {
		rc = wrapper_open(workload, rank, index, part, cursor);
		cursor->next_part = cursor->next_part ?: PART_ADDED;
		return rc;
	}
	cursor->tail_ns = 0;
	cursor->added.offset = 0;
	cursor->added.end = shard_bytes(workload, rank);
	cursor->added.file = wrapper_inner(workload)->files + rank;
	cursor->added.stage = STAGE_OPENING;
	return rc;
}

static void checkpoint_add(struct cursor *cursor, struct op op)
{
	op.file = cursor->added.file;
	cursor->ops[cursor->count++] = op;
}

static void checkpoint_write(const struct workload *workload, struct cursor *cursor)
{
	bool blocks = workload->level == LEVEL_BLOCK;
	uint64_t left = cursor->added.end - cursor->added.offset;
	uint64_t length = min(left, blocks ? BLOCK_WRITE_BYTES : FILE_WRITE_BYTES);

	checkpoint_add(cursor, (struct op){
				       .kind = blocks ? EVENT_BLOCK_WRITE : EVENT_WRITE,
				       .offset = cursor->added.offset,
				       .length = length,
				       .moved_bytes = length,
				       .overlap = blocks ? BLOCK_WRITES_IN_FLIGHT - 1 : 0,
			       });
	cursor->added.offset += length;
	if (length < left)
		return;
	checkpoint_add(cursor, (struct op){ .kind = blocks ? EVENT_BLOCK_FLUSH : EVENT_SYNC });
	if (!blocks)
		checkpoint_add(cursor, (struct op){ .kind = EVENT_CLOSE });
	cursor->added.stage = STAGE_DONE;
}

static int checkpoints_fill(const struct workload *workload, struct cursor *cursor)
{
	if (cursor->added.stage == STAGE_INNER)
		return wrapper_fill(workload, cursor);
	/* The one before makes way, so that a long run needs room for only one. */
	if (cursor->added.stage == STAGE_OPENING && workload->level == LEVEL_FILE) {
		checkpoint_add(cursor, (struct op){ .kind = EVENT_UNLINK });
		checkpoint_add(cursor, (struct op){ .kind = EVENT_OPEN,
						    .flags = OPEN_WRITE | OPEN_CREATE });
	}
	if (cursor->added.stage != STAGE_DONE) {
		cursor->added.stage = STAGE_WRITING;
		checkpoint_write(workload, cursor);
	}
	return 0;
}

static const struct workload_source checkpoints_source = {
	.file = checkpoints_file,
	.rank = wrapper_rank,
	.step = checkpoints_step,
	.open = checkpoints_open,
	.fill = checkpoints_fill,
	.close = wrapper_close,
	.place = wrapper_place,
};

int checkpoints_wrap(struct workload **out, const struct variation *variation, uint64_t every_steps,
		     struct error *err)
{
	struct checkpoints *added = wrapper_new(out, sizeof(*added), &checkpoints_source);
	struct workload *workload = *out;
	bool blocks = workload->level == LEVEL_BLOCK;
	uint64_t bytes = variation->checkpoint_bytes, most_bytes;

	if (!added)
		return fail_memory(err);
	added->unit_bytes = blocks ? 4 * KIB : 1;
	added->units = divide_up(bytes, added->unit_bytes);
	added->every_steps = every_steps;
	added->background = variation->checkpoint_background;
	workload->added_files =
		variation->checkpoint_sharded ? min(workload->ranks, added->units) : 1;
	if (__builtin_add_overflow(workload->files, workload->added_files, &workload->files))
		return fail(err, EINVAL, "the workload would have over 4 billion files, the limit");
	most_bytes = shard_bytes(workload, workload->added_files - 1);
	if (!blocks && every_steps <= workload->steps)
		workload->largest_made_bytes = max(workload->largest_made_bytes, bytes);
	workload->largest_op_bytes =
		max(workload->largest_op_bytes,
		    min(most_bytes, blocks ? BLOCK_WRITE_BYTES : FILE_WRITE_BYTES));
	workload->most_in_flight =
		max(workload->most_in_flight, blocks ? BLOCK_WRITES_IN_FLIGHT : 1);
	workload->fingerprint = mix64(mix64(workload->fingerprint + bytes) + every_steps) +
				2ULL * variation->checkpoint_sharded + added->background;
	return 0;
}
