/* Serves a plan and its recorded operations through the workload's cursor. */
#include "recorded.h"

#include <pthread.h>

#include "../record/file_list.h"
#include "../record/mapped.h"
#include "base/arith.h"

/* In an outline, a part is so many like reads at most. */
#define OUTLINE_OPS 8UL

enum recorded_state {
	STATE_STRAND,
	STATE_NEXT,
	STATE_END,
	STATE_THINK_NS,
	STATE_IO_NS,
};

struct recorded {
	struct workload workload;
	const struct recording *recording;
	const struct timing *timing;
	const struct blocks *blocks;
	struct assumptions assumptions;
	pthread_mutex_t *lock; /* the tables share one cache */
	struct file_list list;
};

static const struct recorded *recorded_of(const struct workload *workload)
{
	return (const struct recorded *)workload;
}

static int recorded_unlock(const struct recorded *recorded)
{
	struct error ignored;
	int rc = spill_check(recorded->recording->census->spill, &ignored);

	pthread_mutex_unlock(recorded->lock);
	return rc;
}

static void recorded_file(const struct workload *workload, uint32_t index,
			  struct workload_file *file)
{
	const struct recorded *recorded = recorded_of(workload);

	*file = recorded->blocks ? recorded->blocks->addresses.files.items[index]
				 : recorded->list.files.items[index];
}

static enum bound recorded_form(const struct recorded *recorded)
{
	return recorded->assumptions.chosen;
}

static void recorded_rank(const struct workload *workload, uint32_t index,
			  struct workload_rank *rank)
{
	const struct recorded *recorded = recorded_of(workload);

	*rank = recorded->recording->ranks.items[index].shape[recorded_form(recorded)];
	rank->run_ahead = recorded->timing->forms[recorded_form(recorded)].run_ahead;
}

static int recorded_step(const struct workload *workload, uint32_t rank, uint64_t index,
			 struct step *step)
{
	const struct recorded *recorded = recorded_of(workload);
	struct timed_step record;

	pthread_mutex_lock(recorded->lock);
	record = timing_step(recorded->timing, rank, index);
	*step = record.step;
	if (recorded_form(recorded) == BOUND_GREATEST && !recorded->timing->queued) {
		step->tidy_ns -= record.unsure_ns;
		step->compute_ns += record.unsure_ns;
	}
	if (recorded->timing->compute_bounded)
		step->compute_ns = recorded->timing->forms[recorded_form(recorded)].compute_ns;
	step->parts =
		recording_step(recorded->recording, rank, index).parts[recorded_form(recorded)];
	return recorded_unlock(recorded);
}

/* Under the lock. One that the step lacks is empty. */
static struct part recorded_part(const struct recorded *recorded, uint32_t rank, uint64_t step,
				 uint32_t index)
{
	const struct recording *recording = recorded->recording;
	struct step_io io = recording_step(recording, rank, step);
	enum bound form = recorded_form(recorded);

	if (index >= io.parts[form])
		return (struct part){ 0 };
	return table_get(&recording->parts, recording_part(recording, rank, form, &io, index));
}

/* Under the lock. Also tells the cursor what follows. A chain that the rank lacks is empty. */
static struct part recorded_link(const struct recorded *recorded, uint32_t rank, uint64_t step,
				 uint32_t index, struct cursor *cursor)
{
	const struct recording *recording = recorded->recording;
	bool restores = part_restores(index);
	struct chain chain = restores ? recording->ranks.items[rank].restore
				      : recording_step(recording, rank, step).checkpoint;
	uint32_t place = (restores ? PART_RESTORE : PART_CHECKPOINT) - index;
	struct part part;

	if (place >= chain.parts)
		return (struct part){ 0 };
	part = table_get(&recording->parts, chain.first_part + place);
	if (place + 1 < chain.parts) {
		cursor->next_part = index - 1;
		cursor->next_beside = table_get(&recording->parts, chain.first_part + place + 1)
					      .place[BOUND_USED]
					      .lane;
	}
	if (!restores && place + 1 == chain.parts)
		part.tail_ns += timing_step(recorded->timing, rank, step).checkpoint_work_ns;
	return part;
}

static int recorded_place(const struct workload *workload, uint32_t rank, uint64_t step,
			  uint32_t index, struct part_place *place)
{
	const struct recorded *recorded = recorded_of(workload);

	pthread_mutex_lock(recorded->lock);
	*place = recorded_part(recorded, rank, step, index).place[recorded_form(recorded)];
	return recorded_unlock(recorded);
}

static int recorded_open_part(const struct workload *workload, uint32_t rank, uint64_t step,
			      uint32_t index, struct cursor *cursor)
{
	const struct recorded *recorded = recorded_of(workload);
	struct part part;

	pthread_mutex_lock(recorded->lock);
	part = part_is_chained(index) ? recorded_link(recorded, rank, step, index, cursor)
				      : recorded_part(recorded, rank, step, index);
	cursor->tail_ns = part.tail_ns;
	cursor->tail_overlap = part.tail_overlap;
	cursor->shares = part.shares;
	cursor->shares.network = (float)part_network_share(&part);
	cursor->state[STATE_STRAND] = part.strand;
	cursor->state[STATE_NEXT] = part.first_op;
	cursor->state[STATE_END] = part.first_op + part.ops;
	cursor->state[STATE_THINK_NS] = part.think_ns;
	cursor->state[STATE_IO_NS] = part.io_ns;
	return recorded_unlock(recorded);
}

static int outline_fill(const struct workload *workload, struct cursor *cursor)
{
	uint64_t ops = min(cursor->state[STATE_END] - cursor->state[STATE_NEXT], OUTLINE_OPS);

	(void)workload;
	while (cursor->count < ops)
		cursor->ops[cursor->count++] =
			(struct op){ .think_ns = (int64_t)(cursor->state[STATE_THINK_NS] / ops),
				     .kind = EVENT_READ,
				     .captured_ns = (int64_t)(cursor->state[STATE_IO_NS] / ops) };
	cursor->state[STATE_NEXT] = cursor->state[STATE_END];
	return 0;
}

static int recorded_fill(const struct workload *workload, struct cursor *cursor)
{
	const struct recorded *recorded = recorded_of(workload);
	const struct strand *strand =
		&recorded->recording->strands.items[cursor->state[STATE_STRAND]];

	pthread_mutex_lock(recorded->lock);
	while (cursor->count < CURSOR_OPS && cursor->state[STATE_NEXT] < cursor->state[STATE_END]) {
		struct op *op = &cursor->ops[cursor->count++];

		*op = table_get(&strand->ops, cursor->state[STATE_NEXT]);
		if (op->replaces)
			op->offset = recorded->list.indexes[op->offset];
		if (!recorded->blocks)
			op->file = recorded->list.indexes[op->file];
		else if (op->kind != OP_THINK)
			addresses_place(&recorded->blocks->addresses, op);
		cursor->state[STATE_NEXT]++;
	}
	return recorded_unlock(recorded);
}

static void recorded_close(struct workload *workload)
{
	struct recorded *recorded = (struct recorded *)workload;

	file_list_free(&recorded->list);
	free(recorded->lock);
	free(recorded);
}

static const struct workload_source recorded_source = {
	recorded_file, recorded_rank,  recorded_step,  recorded_open_part,
	recorded_fill, recorded_close, recorded_place,
};

static const struct workload_source outline_source = {
	NULL,	      recorded_rank,  recorded_step,  recorded_open_part,
	outline_fill, recorded_close, recorded_place,
};

static void recorded_use_blocks(struct recorded *recorded, const struct blocks *blocks)
{
	recorded->blocks = blocks;
	recorded->workload.level = LEVEL_BLOCK;
	recorded->workload.files = blocks->addresses.files.count;
	recorded->workload.cold_bytes = blocks->output.read_bytes;
	recorded->workload.captured_hit_pct = blocks->hit_pct;
}

static int recorded_make(struct workload **out, const struct workload_source *source,
			 const struct recording *recording, const struct timing *timing,
			 const struct cpu_use *cpu, const struct blocks *blocks, struct error *err)
{
	struct recorded *recorded = calloc(1, sizeof(*recorded));
	AUTO(workload_cleanup) struct workload *workload = (struct workload *)recorded;

	if (!recorded)
		return fail_memory(err);
	*workload = (struct workload){
		.source = source,
		.ranks = recording->log->ranks.count,
		.steps = recording->log->steps,
		.largest_op_bytes = recording->largest_op_bytes,
		.most_in_flight = max(recording->most_in_flight, 1U),
		.cold_bytes = recording->cold_bytes,
		.chain_lanes = recording->chain_lanes,
		.restore_bytes = blocks ? 0 : recording->restored_bytes,
		.restores_alike =
			recording->ranks_restored_bytes / 3 * 2 > recording->restored_bytes,
		.cpu = *cpu,
		.prefetch_unseen = recording->log->prefetch_unseen && !timing->queued,
		.compute_hidden = timing->compute_hidden && !timing->compute_bounded,
		.fingerprint = recording->fingerprint,
		.unreplayed_share = (double)recording->stray_read_bytes /
				    (double)max(recording->batch_bytes, 1UL),
	};
	workload->unseen_share = mapped_unseen_share(recording);
	workload->unreplayed_share += workload->unseen_share;
	recorded->assumptions = recording->log->assumptions;
	timing_assume(timing, &recorded->assumptions);
	workload->assumptions = recorded->assumptions.count ? &recorded->assumptions : NULL;
	recorded->timing = timing;
	recorded->recording = recording;
	if (blocks)
		recorded_use_blocks(recorded, blocks);
	workload->step_bytes =
		(double)(blocks ? blocks->output.read_bytes : recording->batch_bytes) /
		(double)max(workload->steps * workload->ranks, 1UL);
	recorded->lock = malloc(sizeof(pthread_mutex_t));
	if (!recorded->lock || pthread_mutex_init(recorded->lock, NULL) ||
	    (!blocks && source->file &&
	     !file_list_make(&recorded->list, recording->census, workload)))
		return fail_memory(err);
	*out = take_pointer(&workload);
	return 0;
}

int recorded_open(struct workload **workload, const struct recording *recording,
		  const struct timing *timing, const struct cpu_use *cpu,
		  const struct blocks *blocks, struct error *err)
{
	return recorded_make(workload, &recorded_source, recording, timing, cpu, blocks, err);
}

int recorded_open_outline(struct workload **workload, const struct recording *recording,
			  const struct timing *timing, const struct cpu_use *cpu, struct error *err)
{
	return recorded_make(workload, &outline_source, recording, timing, cpu, NULL, err);
}
