/* A workload of another length: its first steps, or its steps again and again in a fresh order. */
#include "base/vector.h"
#include "wrapper.h"

#define REPEAT_MAX_COLD_BYTES (1ULL << 62)

struct repeat {
	struct wrapper wrapper;
	struct batch_order order;
};

static uint64_t repeat_batch(const struct repeat *repeat, uint32_t rank, uint64_t index)
{
	const struct workload *inner = repeat->wrapper.inner;

	return order_batch(&repeat->order, inner, rank, index % inner->steps, index / inner->steps);
}

static int repeat_step(const struct workload *workload, uint32_t rank, uint64_t index,
		       struct step *step)
{
	uint64_t at = index % wrapper_inner(workload)->steps;
	int rc = order_step(workload, rank, at,
			    repeat_batch((const struct repeat *)workload, rank, index), step);

	step->starts_epoch = !rc && (step->starts_epoch || !at);
	return rc;
}

static int repeat_open(const struct workload *workload, uint32_t rank, uint64_t step, uint32_t part,
		       struct cursor *cursor)
{
	uint64_t from = part_is_chained(part)
				? step % wrapper_inner(workload)->steps
				: repeat_batch((const struct repeat *)workload, rank, step);

	return wrapper_open(workload, rank, from, part, cursor);
}

static int repeat_place(const struct workload *workload, uint32_t rank, uint64_t step,
			uint32_t part, struct part_place *place)
{
	return wrapper_place(workload, rank,
			     repeat_batch((const struct repeat *)workload, rank, step), part,
			     place);
}

static void repeat_close(struct workload *workload)
{
	vector_free(&((struct repeat *)workload)->order.epochs);
	wrapper_close(workload);
}

static const struct workload_source repeat_source = {
	.file = wrapper_file,
	.rank = wrapper_rank,
	.step = repeat_step,
	.open = repeat_open,
	.fill = wrapper_fill,
	.close = repeat_close,
	.place = repeat_place,
};

/* Whole passes need what the trace does. A part of one is counted, since batches may share pages.
 */
static int repeat_count_cold(struct workload *workload, struct error *err)
{
	const struct workload *inner = wrapper_inner(workload);
	uint64_t passes = workload->steps / inner->steps;
	struct stream_survey rest;
	int rc = survey_take(&rest, workload, passes * inner->steps, workload->steps, err);

	if (__builtin_mul_overflow(passes, inner->cold_bytes, &workload->cold_bytes) ||
	    __builtin_add_overflow(workload->cold_bytes, min(rest.cold_bytes, inner->cold_bytes),
				   &workload->cold_bytes))
		return fail(err, EINVAL, "so many steps would read over 16 EiB; ask for fewer");
	return rc;
}

int repeat_wrap(struct workload **workload, const struct variation *variation,
		const struct stream_survey *survey, json_object *facts, struct error *err)
{
	const struct workload *inner = *workload;
	struct repeat *repeat = wrapper_new(workload, sizeof(*repeat), &repeat_source);
	uint64_t most_passes =
		min(VARY_MAX_STEPS / inner->steps, REPEAT_MAX_COLD_BYTES / (inner->cold_bytes + 1));
	uint64_t steps = variation->steps ?: max(most_passes, 1ULL) * inner->steps;
	bool shuffles = steps > inner->steps && inner->pace == PACE_CLOSED && !survey->keeps_order;
	int rc;

	if (!repeat)
		return fail_memory(err);
	repeat->order.seed = variation->seed;
	(*workload)->steps = steps;
	(*workload)->cycle_steps = (*workload)->pass_steps = inner->steps;
	json_set_count(facts, "trace_steps", inner->steps);
	json_set_bool(facts, "shuffled", shuffles);
	rc = shuffles ? order_find_epochs(&repeat->order, inner, err) : 0;
	return rc ?: repeat_count_cold(*workload, err);
}
