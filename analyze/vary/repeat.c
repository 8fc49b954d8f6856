/* A workload of another length: its first steps, or its steps again and again in a fresh order. */
#include "base/vector.h"
#include "wrapper.h"

#define SHUFFLE_ROUNDS 6
#define REPEAT_MAX_COLD_BYTES (1ULL << 62)

struct repeat {
	struct wrapper wrapper;
	uint64_t seed;
	VECTOR(uint64_t)
	epochs; /* where each of a pass begins, then its end; empty keeps the order */
};

/* A seeded permutation of the numbers below `count`: a Feistel network, run until it lands there.
 */
static uint64_t shuffle(uint64_t index, uint64_t count, uint64_t key)
{
	unsigned half = (65 - __builtin_clzll(count | 8)) / 2;
	uint64_t mask = (1ULL << half) - 1;

	do {
		for (int round = 0; round < SHUFFLE_ROUNDS; round++) {
			uint64_t low = index & mask;

			index = low << half |
				((index >> half ^ mix64(mix64(key + round) + low)) & mask);
		}
	} while (index >= count);
	return index;
}

/*
 * The inner step whose batch is read at this one. Each worker's first batch holds its start-up,
 * and an epoch's last may be short, so those stay.
 */
static uint64_t repeat_batch(const struct repeat *repeat, uint32_t rank, uint64_t index)
{
	const struct workload *inner = repeat->wrapper.inner;
	uint64_t pass = index / inner->steps, at = index % inner->steps, first, last;
	size_t low = 0, high = repeat->epochs.count;
	struct workload_rank shape;

	if (!pass || !high)
		return at;
	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		*(repeat->epochs.items[middle] <= at ? &low : &high) = middle;
	}
	workload_rank(inner, rank, &shape);
	first = repeat->epochs.items[low] + (shape.loader == LOADER_WORKERS ? shape.workers : 1);
	last = repeat->epochs.items[high] - 1;
	if (at < first || at >= last)
		return at;
	return first + shuffle(at - first, last - first,
			       mix64(mix64(mix64(repeat->seed + pass) + rank) + first));
}

/* Only the batch moves: the worker's turn, the trainer's times and checkpoints stay. */
static int repeat_step(const struct workload *workload, uint32_t rank, uint64_t index,
		       struct step *step)
{
	uint64_t at = index % wrapper_inner(workload)->steps;
	uint64_t from = repeat_batch((const struct repeat *)workload, rank, index);
	struct step batch;
	int rc = wrapper_step(workload, rank, at, step)
			 ?: wrapper_step(workload, rank, from, &batch);

	if (rc)
		return rc;
	step->starts_epoch |= !at;
	step->bytes = batch.bytes;
	step->samples = batch.samples;
	step->parts = batch.parts;
	return 0;
}

static int repeat_open(const struct workload *workload, uint32_t rank, uint64_t step, uint32_t part,
		       struct cursor *cursor)
{
	uint64_t from = part == PART_CHECKPOINT
				? step % wrapper_inner(workload)->steps
				: repeat_batch((const struct repeat *)workload, rank, step);

	return wrapper_open(workload, rank, from, part, cursor);
}

static void repeat_close(struct workload *workload)
{
	vector_free(&((struct repeat *)workload)->epochs);
	wrapper_close(workload);
}

static const struct workload_source repeat_source = {
	.file = wrapper_file,
	.rank = wrapper_rank,
	.step = repeat_step,
	.open = repeat_open,
	.fill = wrapper_fill,
	.close = repeat_close,
};

static int repeat_find_epochs(struct repeat *repeat, struct error *err)
{
	const struct workload *inner = repeat->wrapper.inner;

	for (uint64_t i = 0; i < inner->steps; i++) {
		struct step step;
		int rc = workload_step(inner, 0, i, &step, err);

		if (rc)
			return rc;
		if ((!i || step.starts_epoch) && !vector_push(&repeat->epochs, i))
			return fail_memory(err);
	}
	return vector_push(&repeat->epochs, inner->steps) ? 0 : fail_memory(err);
}

/* Whole passes need what the trace does. A part of one is counted, since batches may share pages.
 */
static int repeat_count_cold(struct workload *workload, struct error *err)
{
	const struct workload *inner = wrapper_inner(workload);
	uint64_t passes = workload->steps / inner->steps;
	struct survey rest;
	int rc = survey_take(&rest, workload, passes * inner->steps, workload->steps, err);

	if (__builtin_mul_overflow(passes, inner->cold_bytes, &workload->cold_bytes) ||
	    __builtin_add_overflow(workload->cold_bytes, min(rest.cold_bytes, inner->cold_bytes),
				   &workload->cold_bytes))
		return fail(err, EINVAL, "so many steps would read over 16 EiB; ask for fewer");
	return rc;
}

int repeat_wrap(struct workload **workload, const struct variation *variation,
		const struct survey *survey, json_object *facts, struct error *err)
{
	const struct workload *inner = *workload;
	struct repeat *repeat = wrapper_new(workload, sizeof(*repeat), &repeat_source);
	uint64_t most_passes =
		min(VARY_MAX_STEPS / inner->steps, REPEAT_MAX_COLD_BYTES / (inner->cold_bytes + 1));
	uint64_t steps = variation->steps ?: max(most_passes, 1ULL) * inner->steps;
	bool shuffles = steps > inner->steps && inner->pace == PACE_CLOSED && !survey->streamed;
	int rc;

	if (!repeat)
		return fail_memory(err);
	repeat->seed = variation->seed;
	(*workload)->steps = steps;
	json_set_count(facts, "trace_steps", inner->steps);
	json_set_bool(facts, "shuffled", shuffles);
	rc = shuffles ? repeat_find_epochs(repeat, err) : 0;
	return rc ?: repeat_count_cold(*workload, err);
}
