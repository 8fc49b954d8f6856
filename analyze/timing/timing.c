/* Begins the timing of a log's steps, and says what may have bent it. */
#include "timing.h"

#include <math.h>

#include "../scan/signs.h"
#include "../steps/source.h"
#include "base/units.h"

/* A step of so many times the usual length is suspect, if such steps add this share. */
#define LONG_STEP 4
#define LONG_LEAST_SHARE 0.1
#define MOST_QUEUED_SHARE 0.05

#define MARKS_REMEDY "capture the job with step marks (see docs/frameworks.md)"

static struct timed_step timed_step_of(const struct logged_step *step, const struct step_io *io)
{
	return (struct timed_step){
		.step = { .head_start_ns = step->head_start_ns,
			  .deliver_ns = step->deliver_ns,
			  .stage_ns = step->stage_ns,
			  .host_ns = step->host_ns,
			  .compute_ns = step->compute_ns,
			  .dialogue = step->dialogue,
			  .bytes = io->bytes,
			  .samples = io->samples,
			  .worker = io->worker,
			  .starts_epoch = step->starts_epoch,
			  .checkpoint = io->checkpoint.parts && io->checkpoint_blocks,
			  .background_checkpoint = io->checkpoint.parts && !io->checkpoint_blocks },
		.asked_ns = step->asked_ns,
		.taken_ns = step->taken_ns,
		.ended_ns = step->ended_ns,
		.aside_ns = step->aside_ns,
		.unsure_ns = step->unsure_ns,
		.reading_ns = io->amid_compute_ns,
		.end_unseen = step->end_unseen,
		.averaged = step->averaged,
		.saves = io->checkpoint.parts,
		.checkpoint_start_ns = io->checkpoint_start_ns,
		.checkpoint_end_ns = io->checkpoint_end_ns,
		.checkpoint_bytes = io->checkpoint_bytes,
	};
}

int timing_start(struct timing *timing, const struct recording *recording, struct error *err)
{
	const struct step_log *log = recording->log;

	*timing =
		(struct timing){ log, .steps = log->steps, .compute_hidden = log->compute_hidden };
	if (!vector_cover(&timing->ranks, log->ranks.count))
		return fail_memory(err);
	for (size_t r = 0; r < log->ranks.count; r++) {
		const struct logged_rank *logged = &log->ranks.items[r];
		struct timed_rank *rank = &timing->ranks.items[r];

		*rank = (struct timed_rank){ logged->trainer, logged->shape.loader };
		for (uint64_t i = 0; i < logged->steps.count; i++) {
			struct logged_step step = table_get(&logged->steps, i);
			struct step_io io = table_get(&recording->ranks.items[r].steps, i);

			table_add(&rank->steps, recording->census->spill,
				  timed_step_of(&step, &io));
		}
	}
	return 0;
}

static void timing_warn_of_long_steps(const struct timing *timing, struct warnings *warnings)
{
	struct histogram compute = { 0 };
	double usual_ns, excess_ns = 0;
	uint64_t count = 0;

	for (uint64_t i = 0; i < timing->steps; i++)
		histogram_add(&compute, timing_step(timing, 0, i).step.compute_ns);
	usual_ns = histogram_quantile(&compute, 0.5);
	for (uint64_t i = 0; i < timing->steps; i++) {
		struct step step = timing_step(timing, 0, i).step;

		if (step.starts_epoch || (double)step.compute_ns <= LONG_STEP * usual_ns)
			continue;
		excess_ns += (double)step.compute_ns - usual_ns;
		count++;
	}
	if (excess_ns > LONG_LEAST_SHARE * compute.sum)
		warnings_add(warnings,
			     "%.0f%% of the compute time comes from unusually long steps, %s in "
			     "all; if those are evaluation or compilation, give --step-time or add "
			     "step marks (see docs/frameworks.md)",
			     100 * excess_ns / compute.sum, units_count((double)count).text);
}

/* The share of its steps' time in which the first trainer waited for a core, unless it sleeps. */
static double trainer_queued_share(const struct timing *timing, const struct census *census)
{
	struct sign_walk walk = { &census->threads.items[timing->ranks.items[0].trainer] };
	struct timed_step first = timing_step(timing, 0, 0),
			  last = timing_step(timing, 0, timing->steps - 1);
	struct event sign, from = { 0 }, to = { 0 };

	if (timing_step(timing, 0, timing->steps / 2).is_sleep || timing->queued)
		return 0;
	while (sign_walk_next(&walk, 0, TRACE_MAX_NS, &sign) && to.start_ns < last.taken_ns) {
		if (sign.kind != EVENT_CPU)
			continue;
		from = sign.start_ns <= first.taken_ns || !from.start_ns ? sign : from;
		to = sign;
	}
	return ((double)to.length - (double)from.length) /
	       (double)max(to.start_ns - from.start_ns, 1);
}

double timing_unsure_s(const struct timing *timing)
{
	double sum_ns = 0;

	/* Before a GPU's first call, only decoding can be under way. */
	if (timing->queued && timing->on_gpu)
		return 0;
	for (size_t rank = 0; rank < timing->ranks.count; rank++)
		for (uint64_t i = 0; i < timing->steps; i++)
			sum_ns += (double)timing_step(timing, rank, i).unsure_ns;
	return sum_ns / 1e9 / (double)max(timing->steps * timing->ranks.count, 1UL);
}

void timing_warn(const struct timing *timing, const struct census *census,
		 struct warnings *warnings)
{
	double share, unsure_s = timing_unsure_s(timing);

	if (!timing->steps || timing->log->shown.exactly)
		return;
	if (unsure_s > 0)
		warnings_add(
			warnings,
			"the trainer works for %s a step between reading and zero_grad, which is "
			"taken for decoding; if it may be compute, " MARKS_REMEDY,
			units_time(unsure_s).text);
	share = trainer_queued_share(timing, census);
	if (share > MOST_QUEUED_SHARE)
		warnings_add(
			warnings,
			"the training loop waited for a free core %.0f%% of the time, which is "
			"counted as compute time; give --step-time if you know the real one",
			100 * share);
	if (!timing->compute_hidden && !timing->grouped)
		timing_warn_of_long_steps(timing, warnings);
}

void timing_assume(const struct timing *timing, struct assumptions *assumptions)
{
	struct assumption compute = { "step_compute_s",
				      .remedy =
					      "give --step-time, or capture again with nvidia-smi "
					      "on the PATH or on storage that keeps up" };
	struct assumption ahead = { "run_ahead_steps",
				    .remedy =
					    "capture on a drive that only sometimes keeps up, "
					    "which shows how far the host runs ahead of the GPU" };
	double decode_s = timing_unsure_s(timing);

	for (enum bound form = 0; form < BOUNDS; form++) {
		compute.values[form] = (double)timing->forms[form].compute_ns / 1e9;
		ahead.values[form] = timing->forms[form].run_ahead;
	}
	if (timing->compute_bounded)
		assumptions->list[assumptions->count++] = compute;
	else if (ahead.values[BOUND_LEAST] != ahead.values[BOUND_GREATEST])
		assumptions->list[assumptions->count++] = ahead;
	else if (decode_s > 0 && !timing->queued)
		assumptions->list[assumptions->count++] = (struct assumption){
			"trainer_decode_s", { decode_s, decode_s, 0 }, MARKS_REMEDY
		};
}

void timing_free(struct timing *timing)
{
	for (size_t i = 0; i < timing->ranks.count; i++)
		table_free(&timing->ranks.items[i].steps);
	vector_free(&timing->ranks);
}
