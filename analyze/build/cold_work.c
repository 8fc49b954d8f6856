/*
 * On a drive that keeps up, a loader sleeps before each batch and hardly within one. So a batch's
 * first sample shows work after a sleep, and its last the same work without.
 */
#include "cold_work.h"

#include <math.h>

#define LEAST_SAMPLES 3

static struct op part_op(const struct recording *recording, const struct part *part, uint64_t place)
{
	return table_get(&recording->strands.items[part->strand].ops, part->first_op + place);
}

/* The calls of one sample, if all the part's samples make the same; else 0. */
static uint64_t part_sample_calls(const struct recording *recording, const struct part *part)
{
	const struct recorded_rank *rank = &recording->ranks.items[part->rank];
	uint64_t samples = 0, calls;

	for (uint64_t i = 0; i < part->ops; i++)
		samples += part_op(recording, part, i).kind == EVENT_OPEN;
	if (samples < LEAST_SAMPLES)
		samples = table_get(&rank->steps, part->step[BOUND_USED]).samples;
	if (samples < LEAST_SAMPLES || part->ops % samples)
		return 0;
	calls = part->ops / samples;
	for (uint64_t i = calls; i < part->ops; i++)
		if (part_op(recording, part, i).kind != part_op(recording, part, i - calls).kind)
			return 0;
	return calls;
}

static void losses_add(struct histogram *losses, double loss_ns)
{
	histogram_add(losses, (uint64_t)fmin(fmax(loss_ns, 0), TRACE_MAX_NS));
}

/* A worker's part is a batch. The think time before its first call holds the order too. */
static void losses_add_batch(struct histogram *losses, const struct recording *recording,
			     const struct part *part)
{
	uint64_t calls = part_sample_calls(recording, part);
	double loss_ns = 0;

	for (uint64_t call = 1; call <= calls; call++)
		loss_ns += (double)(part_op(recording, part, call).think_ns -
				    part_op(recording, part, part->ops - call).think_ns);
	if (calls)
		losses_add(losses, loss_ns);
}

/* A reader's last part, which is a sample. */
struct last_sample {
	int64_t end_ns, work_ns;
	uint64_t ops;
	bool after_sleep;
};

static void losses_add_sample(struct histogram *losses, struct last_sample *last,
			      const struct part *part)
{
	struct last_sample next = { part->end_ns + part->tail_ns, part->think_ns + part->tail_ns,
				    part->ops, part->start_ns - last->end_ns > CPU_WARM_NS };

	if (last->after_sleep && !next.after_sleep && last->ops == next.ops)
		losses_add(losses, (double)(last->work_ns - next.work_ns));
	*last = next;
}

bool cold_work_measure(int64_t *cold_ns, const struct recording *recording)
{
	AUTO_FREE struct last_sample *last =
		calloc(recording->census->threads.count + 1, sizeof(*last));
	struct histogram losses = { 0 };

	for (uint64_t i = 0; last && recording->keep_ops && i < recording->parts.count; i++) {
		struct part part = table_get(&recording->parts, i);

		if (part.step[BOUND_USED] != NO_STEP && part.place[BOUND_USED].reader)
			losses_add_sample(&losses, &last[part.thread], &part);
		else if (part.step[BOUND_USED] != NO_STEP)
			losses_add_batch(&losses, recording, &part);
	}
	/* The median, if it is two standard errors of its rank above 0: uneven samples are not. */
	if (losses.weight > 4 && histogram_quantile(&losses, 0.5 - 1 / sqrt((double)losses.weight)))
		*cold_ns = (int64_t)histogram_quantile(&losses, 0.5);
	return last;
}
