/*
 * A generator's checkpoints. Each is the model and the optimizer's state, and either is divided
 * evenly among its writers, a file each.
 */
#include "cursor.h"

enum shard_stage {
	STAGE_UNLINK,
	STAGE_OPEN,
	STAGE_DATA,
	STAGE_DROP,
	STAGE_SYNC,
	STAGE_CLOSE,
};

/* The files of one checkpoint are numbered by rank, with the model's before the optimizer's. */
static uint64_t shard_bytes(const struct synthetic *synthetic, uint32_t rank, bool optimizer)
{
	const struct generator *generator = &synthetic->generator;
	uint64_t bytes = optimizer ? generator->optimizer_bytes : generator->model_bytes;
	uint64_t writers = optimizer ? generator->optimizer_writers : generator->model_writers;

	writers = min(writers ?: UINT64_MAX, (uint64_t)synthetic->workload.ranks);
	return rank < writers ? bytes / writers + (rank < bytes % writers) : 0;
}

/* The ranks that have files. Those of a fixed data set are the same for any -n, where they can be.
 */
static uint64_t shards_ranks(const struct generator *generator)
{
	return generator->fixed_files && generator->model_writers && generator->optimizer_writers
		       ? max(generator->model_writers, generator->optimizer_writers)
		       : generator->ranks;
}

/* DLIO counts the steps between checkpoints anew in each epoch; a trace without a round does not.
 */
static uint64_t shards_period(const struct generator *generator)
{
	return generator->steps * (generator->mlperf ? 1 : generator->epochs);
}

uint64_t shards_count(const struct generator *generator)
{
	uint64_t first = generator->checkpoint_first_epoch;

	if (!generator_trains(generator))
		return generator->steps - generator->restores;
	if (!(generator->model_bytes + generator->optimizer_bytes))
		return 0;
	if (generator->checkpoint_steps)
		return generator->steps * generator->epochs / shards_period(generator) *
		       (shards_period(generator) / generator->checkpoint_steps);
	return first && first <= generator->epochs
		       ? (generator->epochs - first) / generator->checkpoint_epochs + 1
		       : 0;
}

/* In training, each checkpoint replaces the last, so that a long run needs room for only one. */
uint64_t shards_kept(const struct generator *generator)
{
	return generator_trains(generator) ? shards_count(generator) != 0
					   : max(shards_count(generator), generator->restores);
}

/* For all the ranks that have files, so that runs with fewer share a data set. */
uint32_t shards_files(const struct synthetic *synthetic)
{
	return 2 * shards_ranks(&synthetic->generator) * shards_kept(&synthetic->generator);
}

void shards_file(const struct synthetic *synthetic, uint32_t index, struct workload_file *file)
{
	const struct generator *generator = &synthetic->generator;
	uint64_t place = (index - generator->files) % (2 * shards_ranks(generator));
	bool written = shards_count(generator);
	/* Block requests make no file, so its room is laid out beforehand. */
	bool laid_out = synthetic->workload.level == LEVEL_BLOCK || !written;

	*file = (struct workload_file){
		.size_bytes = laid_out ? shard_bytes(synthetic, place / 2, place % 2) : 0,
		.folder = generator->folders +
			  (index - generator->files) / (2 * shards_ranks(generator)),
		.role = ROLE_CHECKPOINT,
		.existed = laid_out,
		.written = written,
	};
}

static bool shards_follow(const struct generator *generator, uint64_t step)
{
	uint64_t done = step % (generator->steps * generator->epochs) + 1;
	uint64_t epoch = done / generator->steps, first = generator->checkpoint_first_epoch;

	if (!generator_trains(generator))
		return true;
	if (generator->checkpoint_steps)
		return (step % shards_period(generator) + 1) % generator->checkpoint_steps == 0;
	return first && done % generator->steps == 0 && epoch >= first &&
	       (epoch - first) % generator->checkpoint_epochs == 0;
}

void shards_mark(const struct synthetic *synthetic, uint32_t rank, uint64_t index,
		 struct step *step)
{
	const struct generator *generator = &synthetic->generator;

	step->checkpoint = shards_follow(generator, index) &&
			   shard_bytes(synthetic, rank, false) + shard_bytes(synthetic, rank, true);
	step->restores = !generator_trains(generator) && index >= shards_count(generator);
}

/* With checkpoints alone, a step's batch drops the one before from the cache, and is not timed. */
void shards_open(const struct synthetic *synthetic, uint32_t rank, uint64_t step, uint32_t part,
		 struct cursor *cursor)
{
	const struct generator *generator = &synthetic->generator;
	bool alone = !generator_trains(generator), drops = part != PART_CHECKPOINT;
	uint64_t slot = (step - drops) % max(shards_kept(generator), 1UL), *at = cursor->state;

	at[AT_TASK] = drops					 ? TASK_DROP
		      : alone && step >= shards_count(generator) ? TASK_RESTORE
								 : TASK_SAVE;
	at[AT_FIRST] = generator->files + slot * 2 * shards_ranks(generator);
	at[AT_NEXT] = at[AT_FIRST] + 2ULL * rank;
	at[AT_END] = at[AT_NEXT] + (drops && !step ? 0 : 2);
	at[AT_STAGE] = STAGE_UNLINK;
	at[AT_OFFSET] = 0;
}

/* The next call on a file of `bytes`; of kind OP_THINK where the stage has none. */
static struct op shard_call(const struct generator *generator, uint64_t bytes, uint64_t *at)
{
	uint64_t length = min(bytes - at[AT_OFFSET], SYNTHETIC_OP_BYTES);
	bool saves = at[AT_TASK] == TASK_SAVE, direct = generator->checkpoint_direct;
	uint64_t last = round_down(at[AT_OFFSET] - 1, SYNTHETIC_OP_BYTES);

	switch (at[AT_STAGE]++) {
	case STAGE_UNLINK:
		return (struct op){ .kind = generator_trains(generator) ? EVENT_UNLINK : OP_THINK };
	case STAGE_OPEN:
		return (struct op){ .kind = EVENT_OPEN,
				    .flags = (saves ? OPEN_WRITE | OPEN_CREATE : OPEN_READ) |
					     (direct ? OPEN_DIRECT : 0) };
	case STAGE_DATA:
		if (at[AT_TASK] == TASK_DROP) {
			at[AT_STAGE] = STAGE_CLOSE;
			return (struct op){ .kind = EVENT_ADVISE, .flags = ADVICE_DONT_NEED };
		}
		at[AT_OFFSET] += length;
		return (struct op){ .offset = at[AT_OFFSET] - length,
				    .length = length,
				    .moved_bytes = length,
				    .flags = direct ? IO_DIRECT : 0,
				    .overlap = !saves && generator->checkpoint_streamed &&
							       at[AT_OFFSET] > length
						       ? RESTORE_READS_IN_FLIGHT - 1
						       : 0,
				    .kind = saves ? EVENT_WRITE : EVENT_READ };
	case STAGE_DROP:
		/* This starts the writeback of what was just written. */
		at[AT_STAGE] = at[AT_OFFSET] < bytes ? STAGE_DATA : STAGE_SYNC;
		return (struct op){ .offset = last,
				    .length = at[AT_OFFSET] - last,
				    .flags = ADVICE_DONT_NEED,
				    .kind = saves && generator->checkpoint_streamed && !direct
						    ? EVENT_ADVISE
						    : OP_THINK };
	case STAGE_SYNC:
		return (struct op){ .kind = saves && generator->synced ? EVENT_SYNC : OP_THINK };
	default:
		return (struct op){ .kind = EVENT_CLOSE };
	}
}

void shards_fill(const struct synthetic *synthetic, struct cursor *cursor)
{
	uint64_t *at = cursor->state;

	while (at[AT_NEXT] < at[AT_END] && cursor->count < CURSOR_OPS) {
		uint64_t place = at[AT_NEXT] - at[AT_FIRST];
		uint64_t bytes = shard_bytes(synthetic, place / 2, place % 2);
		struct op op = bytes ? shard_call(&synthetic->generator, bytes, at)
				     : (struct op){ .kind = OP_THINK };

		op.file = at[AT_NEXT];
		if (op.kind != OP_THINK)
			cursor->ops[cursor->count++] = op;
		if (!bytes || op.kind == EVENT_CLOSE) {
			at[AT_NEXT]++;
			at[AT_STAGE] = STAGE_UNLINK;
			at[AT_OFFSET] = 0;
		}
	}
}

uint64_t shards_transfers(const struct synthetic *synthetic)
{
	uint64_t count = 0;

	for (uint32_t i = 0; i < 2 * synthetic->workload.ranks; i++)
		count += divide_up(shard_bytes(synthetic, i / 2, i % 2), SYNTHETIC_OP_BYTES);
	return count;
}
