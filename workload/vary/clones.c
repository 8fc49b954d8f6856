/* A workload with more ranks, or fewer: copies of the trace's, with their own files and order. */
#include <math.h>

#include "base/units.h"
#include "wrapper.h"

/* A rank takes over the chains of so many missing ones at most. */
#define MOST_CHAINS ((1U << 29) / CHAIN_MOST_PARTS)
#define DIRECT_BYTES (4 * KIB)

struct clones {
	struct wrapper wrapper;
	struct batch_order order;
	uint32_t folders; /* of one copy */
};

static const struct clones *clones_of(const struct workload *workload)
{
	return (const struct clones *)workload;
}

static void clones_file(const struct workload *workload, uint32_t index, struct workload_file *file)
{
	uint32_t files = wrapper_inner(workload)->files;

	wrapper_file(workload, index % files, file);
	file->folder += index / files * clones_of(workload)->folders;
	/* Only the trace's own ranks restore. */
	if (index >= files && file->role == ROLE_CHECKPOINT && file->type == FILE_REGULAR &&
	    !file->written)
		file->size_bytes = 0;
}

static void clones_rank(const struct workload *workload, uint32_t index, struct workload_rank *rank)
{
	wrapper_rank(workload, index % wrapper_inner(workload)->ranks, rank);
}

static uint64_t clones_batch(const struct workload *workload, uint32_t rank, uint64_t step)
{
	const struct workload *inner = wrapper_inner(workload);

	return order_batch(&clones_of(workload)->order, inner, rank % inner->ranks, step,
			   rank / inner->ranks);
}

static bool inner_saves(const struct workload *workload, uint64_t rank, uint64_t index,
			struct step *step)
{
	/* A step that cannot be read back fails where its batch is asked for. */
	return !wrapper_step(workload, rank, index, step) &&
	       (step->checkpoint || step->background_checkpoint);
}

/* Among how many ranks the shard of one of the trace's is spread. A lone writer stays so. */
static uint32_t clones_slices(const struct workload *workload, uint32_t rank, uint64_t index)
{
	uint32_t ranks = wrapper_inner(workload)->ranks, writers = 0;
	struct step step;

	for (uint32_t i = 0; i < ranks && writers < 2 && workload->ranks > ranks; i++)
		writers += inner_saves(workload, i, index, &step);
	return writers < 2 ? 1 : divide_up(workload->ranks - rank % ranks, ranks);
}

/* The model is as large for any number of ranks, and so are its checkpoints. */
static int clones_step(const struct workload *workload, uint32_t rank, uint64_t index,
		       struct step *step)
{
	uint32_t ranks = wrapper_inner(workload)->ranks;
	int rc = order_step(workload, rank % ranks, index, clones_batch(workload, rank, index),
			    step);
	struct step other;

	if (!rc && (step->checkpoint || step->background_checkpoint)) {
		uint32_t slices = clones_slices(workload, rank, index);

		step->snapshot_ns /= slices;
		if (rank / ranks >= slices)
			step->checkpoint = step->background_checkpoint = false;
	}
	for (uint64_t i = (uint64_t)rank + workload->ranks; !rc && i < ranks; i += workload->ranks)
		if (inner_saves(workload, i, index, &other)) {
			step->checkpoint |= other.checkpoint;
			step->background_checkpoint = !step->checkpoint;
			step->snapshot_ns =
				min(step->snapshot_ns + other.snapshot_ns, TRACE_MAX_NS);
		}
	return rc;
}

/* With fewer ranks than the trace, each goes on from its own chain to those of missing ranks. */
static int clones_open_chain(const struct workload *workload, uint32_t rank, uint64_t step,
			     uint32_t part, struct cursor *cursor)
{
	const struct workload *inner = wrapper_inner(workload);
	bool restores = part_restores(part);
	uint32_t first = restores ? PART_RESTORE : PART_CHECKPOINT;
	uint32_t chain = (first - part) / CHAIN_MOST_PARTS, shift = chain * CHAIN_MOST_PARTS;
	uint64_t from = rank + (uint64_t)chain * workload->ranks;
	int rc;

	cursor->clone.slice = rank / inner->ranks;
	cursor->clone.slices = restores ? rank < inner->ranks : clones_slices(workload, rank, step);
	rc = wrapper_open(workload, from % inner->ranks, step, part + shift, cursor);
	cursor->tail_ns = cursor->clone.slices ? cursor->tail_ns / cursor->clone.slices : 0;
	if (cursor->next_part)
		cursor->next_part -= shift;
	else if (from + workload->ranks < inner->ranks && chain + 1 < MOST_CHAINS &&
		 !(restores && inner->restores_alike))
		cursor->next_part = first - shift - CHAIN_MOST_PARTS;
	return rc;
}

static int clones_open(const struct workload *workload, uint32_t rank, uint64_t step, uint32_t part,
		       struct cursor *cursor)
{
	const struct workload *inner = wrapper_inner(workload);

	cursor->clone.first_file = rank / inner->ranks * inner->files;
	cursor->clone.slices = 1;
	return part_is_chained(part)
		       ? clones_open_chain(workload, rank, step, part, cursor)
		       : wrapper_open(workload, rank % inner->ranks,
				      clones_batch(workload, rank, step), part, cursor);
}

/* Over all slices, these add up to the bytes exactly. */
static uint64_t slice_bytes(const struct cursor *cursor, uint64_t bytes, uint64_t unit_bytes)
{
	return (bytes / unit_bytes + cursor->clone.slice) / cursor->clone.slices * unit_bytes;
}

static void op_slice(struct op *op, const struct cursor *cursor)
{
	bool writes = op->kind == EVENT_WRITE || op->kind == EVENT_BLOCK_WRITE;
	bool aligned = op->kind == EVENT_BLOCK_WRITE || (writes && (op->flags & IO_DIRECT));
	uint64_t unit_bytes = aligned ? DIRECT_BYTES : 1, length = op->length;
	uint64_t end =
		slice_bytes(cursor, op->offset + (writes ? op->moved_bytes : length), unit_bytes);

	op->think_ns /= cursor->clone.slices;
	if (!writes && op->kind != EVENT_TRUNCATE && op->kind != EVENT_ALLOCATE)
		return;
	op->offset = slice_bytes(cursor, op->offset, unit_bytes);
	op->length = end - op->offset;
	op->moved_bytes = writes ? op->length : 0;
	if (length && !op->length)
		op->kind = OP_THINK;
}

static int clones_fill(const struct workload *workload, struct cursor *cursor)
{
	int rc = cursor->clone.slices ? wrapper_fill(workload, cursor) : 0;

	for (struct op *op = cursor->ops; op < cursor->ops + cursor->count; op++) {
		op->file += cursor->clone.first_file;
		op->offset += op->replaces ? cursor->clone.first_file : 0;
		if (cursor->clone.slices > 1)
			op_slice(op, cursor);
	}
	return rc;
}

static int clones_place(const struct workload *workload, uint32_t rank, uint64_t step,
			uint32_t part, struct part_place *place)
{
	return wrapper_place(workload, rank % wrapper_inner(workload)->ranks,
			     clones_batch(workload, rank, step), part, place);
}

static void clones_close(struct workload *workload)
{
	vector_free(&((struct clones *)workload)->order.epochs);
	wrapper_close(workload);
}

static const struct workload_source clones_source = {
	.file = clones_file,
	.rank = clones_rank,
	.step = clones_step,
	.open = clones_open,
	.fill = clones_fill,
	.close = clones_close,
	.place = clones_place,
};

/*
 * One rank exchanges no gradients. On cores that ranks share, that may take next to nothing, or a
 * thread of each that polls.
 */
static void clones_assume_exchange(struct clones *clones, const struct variation *variation)
{
	struct workload *workload = &clones->wrapper.workload;
	struct cpu_use *cpu = &workload->cpu;
	struct workload_rank shape;
	bool open;

	workload_rank(workload, 0, &shape);
	open = clones->wrapper.inner->ranks == 1 && workload->ranks > 1 && variation->cores > 0 &&
	       workload->ranks * ((double)rank_lanes(&shape) * cpu->loader_load +
				  cpu->trainer_cores + 1) >
		       variation->cores;
	cpu->exchange_cores = open;
	wrapper_assume(&clones->wrapper, (struct assumption){ "exchange_cores",
							      { 0, 1, 0 },
							      "capture two ranks or more",
							      .settled = !open });
}

int clones_wrap(struct workload **workload, const struct variation *variation,
		struct stream_survey *survey, json_object *facts, struct error *err)
{
	const struct workload *inner = *workload;
	uint64_t copies =
		divide_up(max(variation->ranks, variation->ranks_with_files), inner->ranks);
	double share = (double)variation->ranks / inner->ranks;
	struct clones *clones;

	if (copies * inner->files >= UINT32_MAX || (double)inner->cold_bytes * share >= 0x1p62)
		return fail(err, EINVAL,
			    "%u ranks would have over 4 billion files or 4 EiB, the limit",
			    variation->ranks);
	clones = wrapper_new(workload, sizeof(*clones), &clones_source);
	if (!clones)
		return fail_memory(err);
	for (uint32_t i = 0; i < inner->files; i++) {
		struct workload_file file;

		workload_file(inner, i, &file);
		clones->folders = max(clones->folders, file.folder + 1);
	}
	clones->order.seed = mix64(variation->seed + 1);
	(*workload)->ranks = variation->ranks;
	(*workload)->files = copies * inner->files;
	(*workload)->cold_bytes = (uint64_t)((double)inner->cold_bytes * share);
	survey->cold_bytes = (*workload)->cold_bytes;
	survey->streams = (uint64_t)ceil((double)survey->streams * share);
	clones_assume_exchange(clones, variation);
	json_set_count(facts, "trace_ranks", inner->ranks);
	json_set_bool(facts, "clones_shuffled", !survey->keeps_order);
	return survey->keeps_order ? 0 : order_find_epochs(&clones->order, inner, err);
}
