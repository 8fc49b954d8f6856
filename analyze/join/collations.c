/* Counts each step's samples by the tensors that were stacked to make its batch. */
#include "../scan/reads.h"
#include "../scan/signs.h"
#include "base/histogram.h"
#include "stages.h"

/* A batch has a stack for each of its fields. Threads that make more than so many stack samples. */
#define MOST_FIELDS 6
/* A trainer stacks its own batch within this share of a step. Later stacks are its model's. */
#define STACKING_SHARE (1.0 / 16)

/* Stacks of one length in a row. */
struct stacks {
	uint32_t length;
	uint64_t count;
	int64_t first_ns, last_ns;
};

/* A batch's stacks come together at the end. Any that are spread from the start on are samples'. */
static uint32_t stacks_batch_size(const struct stacks *stacks, int64_t from_ns)
{
	if (stacks->count > 2 &&
	    stacks->last_ns - stacks->first_ns > (stacks->first_ns - from_ns) / 2)
		return 0;
	return stacks->length;
}

/*
 * By the last stacks, since a sample may be stacked from its own parts first; or 0. Of several
 * fetches, as from loaders side by side, the first counts, unless their samples are stacked anew.
 */
static uint32_t walk_batch_size(struct sign_walk *walk, int64_t from_ns, int64_t to_ns)
{
	struct stacks last = { 0 };
	uint32_t first = 0, size;
	struct event sign;

	while (sign_walk_next(walk, from_ns, to_ns, &sign)) {
		int call = sign_framework_call(&sign);

		if (call == FRAMEWORK_FETCH && !(sign.flags & FRAMEWORK_NESTED)) {
			first = first ?: stacks_batch_size(&last, from_ns);
			last = (struct stacks){ 0 };
			from_ns = sign.start_ns;
		}
		if (call != FRAMEWORK_COLLATE)
			continue;
		if (!last.count || stack_length(&sign) != last.length)
			last = (struct stacks){ stack_length(&sign), 0, sign.start_ns };
		last.count++;
		last.last_ns = sign.start_ns;
	}
	size = stacks_batch_size(&last, from_ns);
	return first && (!size || size % first) ? first : size;
}

/* The first stack, if it comes before the trainer's next call on the framework; or 0. */
static uint32_t walk_next_stack(struct sign_walk walk, int64_t to_ns)
{
	struct event sign;

	while (sign_walk_next(&walk, 0, to_ns, &sign))
		if (sign.kind == EVENT_FRAMEWORK)
			return sign_framework_call(&sign) == FRAMEWORK_COLLATE ? stack_length(&sign)
									       : 0;
	return 0;
}

static void step_set_samples(struct logged_rank *rank, uint64_t place, uint32_t samples)
{
	struct logged_step step = table_get(&rank->steps, place);

	step.samples = step.samples ?: samples;
	table_set(&rank->steps, place, step);
}

/* Of a rank's loader threads and processes. */
struct stack_tally {
	struct histogram all;
	struct histogram restacks; /* that follow one of another length, with no read between */
	uint64_t after_reads;
};

static void stack_tally_add(struct stack_tally *tally, const struct census *census, uint32_t thread)
{
	struct sign_walk walk = { &census->threads.items[thread] };
	struct event sign, last = { 0 };

	while (sign_walk_next(&walk, last.start_ns, TRACE_MAX_NS, &sign)) {
		if (sign_framework_call(&sign) != FRAMEWORK_COLLATE)
			continue;
		histogram_add(&tally->all, stack_length(&sign));
		if (thread_reads_data(census, thread, last.start_ns, sign.start_ns))
			tally->after_reads++;
		else if (last.length && last.length != sign.length)
			histogram_add(&tally->restacks, stack_length(&sign));
		last = sign;
	}
}

/* The usual length, if it is that of a few stacks for nearly every step; else 0. */
static uint32_t lengths_batch_size(const struct histogram *lengths, uint64_t steps)
{
	if (lengths->weight < steps * 3 / 4 || lengths->weight > steps * MOST_FIELDS ||
	    histogram_quantile(lengths, 0.25) != histogram_quantile(lengths, 0.75))
		return 0;
	return histogram_quantile(lengths, 0.5);
}

/* Where its threads stack after most reads, they stack samples, and then maybe batches of those. */
static uint32_t rank_usual_stack(const struct step_log *log, size_t index,
				 const struct census *census)
{
	const struct logged_rank *rank = &log->ranks.items[index];
	struct stack_tally tally = { 0 };

	for (uint32_t id = 1; id < census->threads.count; id++)
		if (id != rank->trainer && census->threads.items[id].signs.count &&
		    log_rank_of(log, census, id) == index)
			stack_tally_add(&tally, census, id);
	return lengths_batch_size(tally.after_reads < 2 * rank->steps.count ? &tally.all
									    : &tally.restacks,
				  rank->steps.count);
}

/* Another loader's batch of the same length may be the same samples' labels, and no other can. */
static void step_add_samples(struct logged_rank *rank, uint64_t place, uint32_t samples)
{
	struct logged_step step = table_get(&rank->steps, place);

	if (step.samples && step.samples != samples)
		step.samples += min(samples, UINT32_MAX - step.samples);
	table_set(&rank->steps, place, step);
}

/* A worker's batch is a step's only where there is one for each step. */
static void log_count_workers_samples(struct step_log *log, const struct census *census,
				      bool first_loader)
{
	for (size_t id = 0; id < log->processes.count; id++) {
		const struct process_spans *process = &log->processes.items[id];
		struct sign_walk walk = { &census->threads.items[process->owner] };

		for (uint64_t i = 0; i < process->spans.count; i++) {
			struct span span = table_get(&process->spans, i);
			struct logged_rank *rank = &log->ranks.items[span.rank];

			if (span.step != NO_STEP && !span.loader == first_loader &&
			    rank->batch_a_step && process->owner != rank->trainer)
				(first_loader ? step_set_samples : step_add_samples)(
					rank, span.step,
					walk_batch_size(&walk, span.start_ns, span.end_ns));
		}
	}
}

static uint32_t step_own_samples(const struct logged_rank *rank, uint64_t place,
				 struct sign_walk *walk)
{
	struct logged_step step = table_get(&rank->steps, place);
	uint32_t samples = walk_batch_size(walk, step.asked_ns, step.taken_ns);
	double soon_ns = (double)(step.ended_ns - step.taken_ns) * STACKING_SHARE;

	if (samples || !rank->rebatches)
		return samples;
	return walk_next_stack(*walk, step.taken_ns + (int64_t)soon_ns);
}

static bool walk_has_fetch(struct sign_walk walk, int64_t from_ns, int64_t to_ns)
{
	struct event sign;

	while (sign_walk_next(&walk, from_ns, to_ns, &sign))
		if (sign_framework_call(&sign) == FRAMEWORK_FETCH)
			return true;
	return false;
}

/*
 * A fetch after an evaluation, or a DataLoader's at the edge of an epoch, may take in a forward
 * pass. Stacks that show only there prove nothing, unless most steps have them.
 */
static bool rank_stacks_own_batches(const struct logged_rank *rank, const struct census *census)
{
	struct sign_walk walk = { &census->threads.items[rank->trainer] };
	struct logged_step last = { 0 }, step;
	uint64_t stacking = 0;

	for (uint64_t i = 0; i < rank->steps.count; i++, last = step) {
		bool unclear;

		step = table_get(&rank->steps, i);
		sign_walk_seek(&walk, step.asked_ns - 1);
		/* A trainer that threads feed may turn to a DataLoader only to evaluate. */
		unclear = rank->shape.loader == LOADER_SHARED
				  ? walk_has_fetch(walk, step.asked_ns, step.taken_ns)
				  : step.starts_epoch || i + 1 == rank->steps.count ||
					    table_get(&rank->steps, i + 1).starts_epoch;
		if (!step_own_samples(rank, i, &walk))
			continue;
		if (!unclear && !last.aside_ns && !last.end_unseen)
			return true;
		stacking++;
	}
	return stacking > rank->steps.count / 2;
}

void join_collations(const struct census *census, struct step_log *log)
{
	if (!census->calls_framework)
		return;
	log_count_workers_samples(log, census, true);
	/* Marks count all of a step's samples. */
	if (!log->shown.exactly)
		log_count_workers_samples(log, census, false);
	for (size_t r = 0; r < log->ranks.count; r++) {
		struct logged_rank *rank = &log->ranks.items[r];
		struct sign_walk walk = { &census->threads.items[rank->trainer] };
		uint32_t usual =
			rank->shape.loader == LOADER_SHARED ? rank_usual_stack(log, r, census) : 0;
		bool stacks = !rank->batch_a_step && rank_stacks_own_batches(rank, census);

		for (uint64_t i = 0; i < rank->steps.count; i++)
			step_set_samples(rank, i,
					 usual
						 ?: stacks ? step_own_samples(rank, i, &walk)
							   : 0);
	}
}
