/* Serves a job's evaluations through the workload's cursor. */
#include <pthread.h>

#include "../record/file_list.h"
#include "evaluation.h"

enum evaluated_state {
	STATE_NEXT,
	STATE_END,
};

struct evaluated {
	struct workload workload;
	const struct evaluation *evaluation;
	double speedup;
	pthread_mutex_t lock; /* the tables share one cache */
	struct file_list list;
};

static const struct evaluation *evaluated_lock(const struct workload *workload)
{
	struct evaluated *evaluated = (struct evaluated *)workload;

	pthread_mutex_lock(&evaluated->lock);
	return evaluated->evaluation;
}

static int evaluated_unlock(const struct workload *workload)
{
	struct evaluated *evaluated = (struct evaluated *)workload;
	struct error ignored;
	int rc = spill_check(evaluated->evaluation->recording.census->spill, &ignored);

	pthread_mutex_unlock(&evaluated->lock);
	return rc;
}

static void evaluated_file(const struct workload *workload, uint32_t index,
			   struct workload_file *file)
{
	const struct evaluated *evaluated = (const struct evaluated *)workload;

	*file = workload->level == LEVEL_BLOCK ? evaluated->evaluation->addresses.files.items[index]
					       : evaluated->list.files.items[index];
}

static void evaluated_rank(const struct workload *workload, uint32_t index,
			   struct workload_rank *rank)
{
	*rank = ((const struct evaluated *)workload)->evaluation->ranks.items[index].shape;
	rank->loader = LOADER_WORKERS;
	rank->workers = max(rank->workers, 1U);
	rank->keeps_order = true;
}

static int evaluated_step(const struct workload *workload, uint32_t rank, uint64_t index,
			  struct step *step)
{
	const struct evaluation *evaluation = evaluated_lock(workload);

	*step = table_get(&evaluation->ranks.items[rank].steps, index).step;
	step->compute_ns = (int64_t)min((double)step->compute_ns /
						((const struct evaluated *)workload)->speedup,
					(double)TRACE_MAX_NS);
	return evaluated_unlock(workload);
}

static int evaluated_place(const struct workload *workload, uint32_t rank, uint64_t step,
			   uint32_t part, struct part_place *place)
{
	const struct evaluation *evaluation = evaluated_lock(workload);

	*place = (struct part_place){
		.lane = part, .lead = table_get(&evaluation->ranks.items[rank].steps, step).lead
	};
	return evaluated_unlock(workload);
}

static int evaluated_open(const struct workload *workload, uint32_t rank, uint64_t index,
			  uint32_t lane, struct cursor *cursor)
{
	const struct evaluation *evaluation = evaluated_lock(workload);
	struct held_out_step step = table_get(&evaluation->ranks.items[rank].steps, index);
	struct part part = { 0 };

	if (lane < step.step.parts)
		part = table_get(&evaluation->recording.parts, step.first_part + lane);
	cursor->tail_ns = part.tail_ns;
	cursor->state[STATE_NEXT] = part.first_op;
	cursor->state[STATE_END] = part.first_op + part.ops;
	return evaluated_unlock(workload);
}

static int evaluated_fill(const struct workload *workload, struct cursor *cursor)
{
	const struct evaluation *evaluation = evaluated_lock(workload);

	while (cursor->count < CURSOR_OPS && cursor->state[STATE_NEXT] < cursor->state[STATE_END]) {
		struct op *op = &cursor->ops[cursor->count++];

		*op = table_get(&evaluation->strand.ops, cursor->state[STATE_NEXT]);
		if (workload->level == LEVEL_FILE)
			op->file = ((const struct evaluated *)workload)->list.indexes[op->file];
		else if (op->kind != OP_THINK)
			addresses_place(&evaluation->addresses, op);
		cursor->state[STATE_NEXT]++;
	}
	return evaluated_unlock(workload);
}

static void evaluated_close(struct workload *workload)
{
	file_list_free(&((struct evaluated *)workload)->list);
	free(workload);
}

static const struct workload_source evaluated_source = {
	evaluated_file, evaluated_rank,	 evaluated_step,  evaluated_open,
	evaluated_fill, evaluated_close, evaluated_place,
};

int evaluation_open(struct workload **out, const struct evaluation *evaluation, double speedup,
		    struct error *err)
{
	const struct recording *recording = &evaluation->recording;
	AUTO(workload_cleanup) struct workload *workload = NULL;
	struct evaluated *evaluated;

	if (!evaluation->passes.count)
		return 0;
	evaluated = calloc(1, sizeof(*evaluated));
	if (!evaluated)
		return fail_memory(err);
	workload = &evaluated->workload;
	*workload = (struct workload){
		.source = &evaluated_source,
		.level = evaluation->training->keep_times ? LEVEL_BLOCK : LEVEL_FILE,
		.ranks = evaluation->ranks.count,
		.files = evaluation->addresses.files.count,
		.steps = evaluation->ranks.items[0].steps.count,
		.largest_op_bytes = recording->largest_op_bytes,
		.cold_bytes = recording->cold_bytes, /* at most, and no check rests on it */
		.page_bytes = recording->census->page_bytes,
		.most_in_flight = max(recording->most_in_flight, 1U),
		.evaluations = { evaluation->passes.items, evaluation->passes.count,
				 evaluation->training->log->steps },
	};
	evaluated->evaluation = evaluation;
	evaluated->speedup = speedup;
	if (pthread_mutex_init(&evaluated->lock, NULL) ||
	    (workload->level == LEVEL_FILE &&
	     !file_list_make(&evaluated->list, recording->census, workload)))
		return fail_memory(err);
	*out = take_pointer(&workload);
	return 0;
}
