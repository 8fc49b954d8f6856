/* Runs the model of the queue, to find the compute times that fit what was seen. */
#include "queue.h"

#include <math.h>

/* The counters give whole percents. */
#define COUNTER_ROUNDING 0.005
/* Of their busy time: no less can move utilization by 3 points. */
#define COUNTER_SLACK 0.03

static int64_t record_begun_ns(const struct timed_step *record)
{
	return min(record->taken_ns + record->step.tidy_ns + record->reading_ns, record->ended_ns);
}

void queue_fill(struct queue *queue)
{
	const struct timing *timing = queue->timing;

	for (uint64_t i = 0; i < timing->steps; i++) {
		struct joint_times joint = { .plain = true };
		double ready_ns = 0; /* when it would have begun with no wait */

		for (size_t r = 0; r < timing->ranks.count; r++) {
			struct timed_step record = timing_step(timing, r, i);
			int64_t begun_ns = record_begun_ns(&record);

			joint.begun_ns = fmax(joint.begun_ns, (double)begun_ns);
			joint.ended_ns = fmax(joint.ended_ns, (double)record.ended_ns);
			joint.drained_ns = fmax(joint.drained_ns, (double)record.drained_ns);
			ready_ns = fmax(ready_ns, (double)(begun_ns - timed_wait_ns(&record) -
							   record.reading_ns));
			joint.first = record.step.starts_epoch;
			joint.finished |= record.finished;
			joint.awaits_event |= record.awaits_event;
			joint.plain &= !record.end_unseen && !record.averaged && !record.saves &&
				       !record.aside_ns;
		}
		joint.wait_ns = joint.begun_ns - ready_ns;
		queue->last_ns =
			fmax(queue->last_ns, fmax(joint.ended_ns, (double)queue->census->last_ns));
		table_add(&queue->steps, queue->census->spill, joint);
	}
}

void queue_unfinish(struct queue *queue)
{
	for (uint64_t i = 0; i < queue->steps.count; i++) {
		struct joint_times step = table_get(&queue->steps, i);

		step.finished = false;
		table_set(&queue->steps, i, step);
	}
}

void queue_free(struct queue *queue)
{
	table_free(&queue->steps);
}

/* Each gives a figure that grows with the compute time, and is 0 where that fits. */
typedef double misfit_of(const struct queue *queue, double compute_ns, const void *context);

/* Infinite if no compute time is long enough. */
static double queue_solve(const struct queue *queue, misfit_of *misfit, const void *context)
{
	double low_ns = 0, high_ns = queue->last_ns + 1;

	if (misfit(queue, high_ns, context) < 0)
		return INFINITY;
	while (high_ns - low_ns > 1 + high_ns / 4096) {
		double middle_ns = low_ns ? (low_ns + high_ns) / 2 : high_ns / 16;

		*(misfit(queue, middle_ns, context) < 0 ? &low_ns : &high_ns) = middle_ns;
	}
	return low_ns ? (low_ns + high_ns) / 2 : 0;
}

/* The most by which a step would be done later than it is known to have been. */
static double misfit_deadlines(const struct queue *queue, double compute_ns, const void *context)
{
	uint64_t last = queue->steps.count - 1;
	double done_ns = 0, late_ns = -1;

	(void)context;
	for (uint64_t i = 0; i <= last; i++) {
		struct joint_times step = table_get(&queue->steps, i);

		if (step.drained_ns && i)
			late_ns = fmax(late_ns, done_ns - step.drained_ns);
		done_ns = fmax(done_ns, step.begun_ns) + compute_ns;
		if (!i)
			late_ns = fmax(late_ns, done_ns - queue->last_ns);
		if (i + QUEUE_MOST_STEPS + 1 == last)
			late_ns = fmax(late_ns, done_ns - table_get(&queue->steps, last).begun_ns);
	}
	return late_ns;
}

/*
 * How many more of the steps that synchronized would be done after their trainers went on than
 * before. With a true context, only the finished ones. Negative if there are too few.
 */
static double misfit_drains(const struct queue *queue, double compute_ns, const void *context)
{
	bool only_finished = *(const bool *)context, known = false;
	double done_ns = 0, late = 0;
	uint64_t count = 0;

	for (uint64_t i = 0; i < queue->steps.count; i++) {
		struct joint_times step = table_get(&queue->steps, i);
		bool counts = only_finished ? step.finished : joint_drains(&step);

		done_ns = fmax(done_ns, step.begun_ns) + compute_ns;
		if (counts && known && step.plain && !step.first) {
			late += done_ns > step.ended_ns ? 1 : -1;
			count++;
		}
		known = step.plain &&
			(known || counts || (step.first && joint_starts_empty(queue, i)));
		done_ns = counts || !step.plain ? step.ended_ns : fmax(done_ns, step.ended_ns);
	}
	return count < LEAST_SAMPLES ? -1 : late;
}

struct bounds queue_host_bounds(const struct queue *queue)
{
	double drains_ns = queue_solve(queue, misfit_drains, &(bool){ false });
	double finished_ns = queue_solve(queue, misfit_drains, &(bool){ true });

	return (struct bounds){ isfinite(finished_ns) ? finished_ns
				: isfinite(drains_ns) ? drains_ns
						      : 0,
				fmin(queue_solve(queue, misfit_deadlines, NULL), finished_ns) };
}

/* Plain steps in a row, and the time within them that the counters tell of. */
struct window {
	uint64_t first, end;
	double from_ns, to_ns;
};

struct counted {
	TABLE(struct window) windows;
	double busy_ns; /* in all of them, as a mean over the ranks */
};

/* A GPU that waits for a peer is busy, so a rank's is from when it has its own batch. */
static double misfit_counters(const struct queue *queue, double compute_ns, const void *context)
{
	const struct counted *counted = context;
	const struct timing *timing = queue->timing;
	double busy_ns = 0;

	for (uint64_t w = 0; w < counted->windows.count; w++) {
		struct window window = table_get(&counted->windows, w);
		double done_ns = 0;

		for (uint64_t i = window.first - 1; i < window.end; i++) {
			struct joint_times step = table_get(&queue->steps, i);
			double free_ns = fmax(done_ns, window.from_ns);

			done_ns = fmax(fmax(done_ns, step.begun_ns) + compute_ns,
				       i < window.first ? step.ended_ns : 0);
			for (size_t r = 0; r < timing->ranks.count; r++) {
				struct timed_step record = timing_step(timing, r, i);

				busy_ns += fmax(
					fmin(done_ns, window.to_ns) -
						fmax((double)record_begun_ns(&record), free_ns),
					0);
			}
		}
	}
	return busy_ns / (double)timing->ranks.count - counted->busy_ns;
}

/* The ranks' mean, or NAN unless each has its counter. Trims the window to what they cover. */
static double window_share(struct window *window, const struct queue *queue)
{
	const struct census *census = queue->census;
	const struct timing *timing = queue->timing;
	int64_t from_ns = (int64_t)window->from_ns, to_ns = (int64_t)window->to_ns;
	double share = 0;

	for (size_t r = 0; r < timing->ranks.count; r++) {
		struct gpu_busy busy = gpus_busy_for(
			&census->gpus, census_process(census, timing->ranks.items[r].trainer),
			from_ns, to_ns);

		share += busy.gap ? NAN : busy.share / (double)timing->ranks.count;
		window->from_ns = (double)(to_ns - busy.covered_ns - busy.period_ns);
		window->to_ns = (double)(to_ns - busy.period_ns);
	}
	return share;
}

struct bounds queue_counter_bounds(const struct queue *queue, double *surely_ns)
{
	struct bounds bounds = { 0, INFINITY };
	double error_ns = 0, edges = 0;
	struct counted counted = { 0 };

	/* Ranks that share a GPU are in each other's way. */
	if (queue->census->gpus.list.count < queue->timing->ranks.count)
		return bounds;
	for (uint64_t first = 1, end; first < queue->steps.count; first = end + 1) {
		struct window window = { first,
					 .from_ns = table_get(&queue->steps, first - 1).ended_ns };
		double share, span_ns;

		for (end = first; end < queue->steps.count; end++) {
			struct joint_times step = table_get(&queue->steps, end);

			if (step.first || !step.plain)
				break;
			window.to_ns = step.ended_ns;
		}
		window.end = end;
		span_ns = window.to_ns - window.from_ns;
		if (end - first < LEAST_SAMPLES || isnan(share = window_share(&window, queue)))
			continue;
		table_add(&counted.windows, queue->census->spill, window);
		counted.busy_ns += share * (window.to_ns - window.from_ns);
		error_ns += COUNTER_ROUNDING * (window.to_ns - window.from_ns);
		/* Its ends fall anywhere in a step, and those errors are independent. */
		edges = hypot(edges, share * (1 - share) * span_ns / (double)(end - first));
	}
	if (counted.windows.count) {
		double least_ns = counted.busy_ns - error_ns - edges;

		counted.busy_ns = least_ns * (1 - COUNTER_SLACK);
		*surely_ns = queue_solve(queue, misfit_counters, &counted);
		counted.busy_ns = least_ns;
		bounds.least_ns = queue_solve(queue, misfit_counters, &counted);
		counted.busy_ns += 2 * (error_ns + edges);
		bounds.greatest_ns = queue_solve(queue, misfit_counters, &counted);
	}
	table_free(&counted.windows);
	return isfinite(bounds.least_ns) ? bounds : (struct bounds){ 0, INFINITY };
}
