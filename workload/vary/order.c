/* Fresh orders of a workload's batches. */
#include "wrapper.h"

#define SHUFFLE_ROUNDS 6

/* A Feistel network, run until it fits. */
uint64_t order_shuffle(uint64_t index, uint64_t count, uint64_t key)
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

int order_find_epochs(struct batch_order *order, const struct workload *workload, struct error *err)
{
	for (uint64_t i = 0; i < workload->steps; i++) {
		struct step step;
		int rc = workload_step(workload, 0, i, &step, err);

		if (rc)
			return rc;
		if ((!i || step.starts_epoch) && !vector_push(&order->epochs, i))
			return fail_memory(err);
	}
	return vector_push(&order->epochs, workload->steps) ? 0 : fail_memory(err);
}

/* Each worker's first batch holds its start-up, and an epoch's last may be short, so those stay. */
uint64_t order_batch(const struct batch_order *order, const struct workload *workload,
		     uint32_t rank, uint64_t at, uint64_t variant)
{
	struct workload_rank shape;
	uint64_t next, first, last;

	if (!variant || !order->epochs.count)
		return at;
	next = partition_point(i, 1, order->epochs.count, order->epochs.items[i] <= at);
	workload_rank(workload, rank, &shape);
	first = order->epochs.items[next - 1] +
		(shape.loader == LOADER_WORKERS ? shape.workers : 1);
	last = order->epochs.items[next] - 1;
	if (at < first || at >= last)
		return at;
	return first + order_shuffle(at - first, last - first,
				     mix64(mix64(mix64(order->seed + variant) + rank) + first));
}

int order_step(const struct workload *wrapper, uint32_t rank, uint64_t at, uint64_t from,
	       struct step *step)
{
	struct step batch;
	int rc = wrapper_step(wrapper, rank, at, step);

	if (rc || from == at || (rc = wrapper_step(wrapper, rank, from, &batch)))
		return rc;
	step->bytes = batch.bytes;
	step->samples = batch.samples;
	step->parts = batch.parts;
	return 0;
}
