/*
 * A trainer's waits for its workers' GIL, found anew for another loader.
 *
 * A thread of a worker hands each tensor's shared memory over in a dialogue on a socket, and needs
 * the GIL for each reply. While the worker runs Python for a later batch, it gets that only once a
 * switch interval. So more prefetch brings waits that a capture did not have, and more cores take
 * away some that it had.
 *
 * They are found with a perfect drive and ample cores. Where those hold a worker back, the trainer
 * would wait for it anyway.
 */
#include <math.h>
#include <string.h>

#include "base/progress.h"
#include "wrapper.h"

/* Waits that may add less than this to the job's time are not worth a form of their own. */
#define SLIGHT_SHARE 0.01

/* Work with no call in it, for a switch interval or more. It is timed from its batch's start. */
struct hold {
	int64_t from_ns, to_ns;
};

struct built_batch {
	int64_t length_ns, step_ns; /* of building it; and of the trainer's time, without waits */
	size_t first_hold, end_hold;
	uint32_t worker;
	bool starts_epoch;
	int64_t start_ns;
	uint64_t next; /* the worker's next batch, once that is ordered; else 0 */
};

/* One rank's batches. */
struct loading {
	VECTOR(struct built_batch) batches;
	VECTOR(struct hold) holds;
	VECTOR(uint64_t) lasts; /* by worker: its last batch that was ordered, plus one */
	uint32_t lead;
	int64_t most_wait_ns; /* for one batch */
	double captured_wait_ns;
};

struct gil {
	struct wrapper wrapper;
	VECTOR(int64_t) waits_ns; /* by rank and step */
	bool waits_in[BOUNDS];
};

static void loading_free(struct loading *loading)
{
	vector_free(&loading->batches);
	vector_free(&loading->holds);
	vector_free(&loading->lasts);
}

static int64_t time_sum(int64_t ns, double more_ns)
{
	return (int64_t)fmin((double)ns + fmax(more_ns, 0), TRACE_MAX_NS);
}

static bool loading_add_think(struct loading *loading, struct built_batch *batch, int64_t think_ns,
			      struct think_shares shares, bool as_captured)
{
	double spared = as_captured ? 0 : shares.core_wait;
	struct hold hold = { batch->length_ns,
			     time_sum(batch->length_ns,
				      (double)think_ns *
					      (shares.work + shares.core_wait - spared)) };

	batch->length_ns = time_sum(batch->length_ns, (double)think_ns * (1 - spared));
	return hold.to_ns - hold.from_ns < GIL_SWITCH_NS || vector_push(&loading->holds, hold);
}

static int loading_add_part(struct loading *loading, struct built_batch *batch,
			    const struct workload *workload, struct cursor *cursor,
			    bool as_captured, struct error *err)
{
	struct op op;
	int rc;

	while ((rc = workload_next(workload, cursor, &op, err)) > 0) {
		if (!loading_add_think(loading, batch, op.think_ns, cursor->shares, as_captured))
			return fail_memory(err);
		if (as_captured)
			batch->length_ns = time_sum(batch->length_ns, (double)op.captured_ns);
	}
	if (!rc && !loading_add_think(loading, batch, cursor->tail_ns, cursor->shares, as_captured))
		return fail_memory(err);
	return rc;
}

/* Without a `scale`, all is as it was captured: the drive and the waits for cores too. */
static int loading_read(struct loading *loading, const struct workload *workload, uint32_t rank,
			const struct compute_scale *scale, struct error *err)
{
	const struct compute_scale pace = scale ? *scale : COMPUTE_AS_CAPTURED;
	struct workload_rank shape;
	double replies = 0;
	int rc = 0;

	workload_rank(workload, rank, &shape);
	loading->lead = max(shape.lead, 1U);
	if (!vector_cover(&loading->batches, workload->steps) ||
	    !vector_cover(&loading->lasts, max(shape.workers, 1U)))
		return fail_memory(err);
	for (uint64_t i = 0; i < workload->steps && !rc; i++) {
		struct built_batch *batch = &loading->batches.items[i];
		struct step step;

		rc = stop_requested ? fail(err, EINTR, "stopped before the replay began")
				    : workload_step(workload, rank, i, &step, err);
		if (rc)
			break;
		replies += step.dialogue.replies;
		loading->captured_wait_ns += (double)step.dialogue.gil_wait_ns;
		*batch = (struct built_batch){
			.step_ns = time_sum(max(step.host_ns - step.dialogue.gil_wait_ns, 0),
					    (double)step.tidy_ns +
						    (double)(pace.step_ns ?: step.compute_ns) /
							    pace.speedup),
			.first_hold = loading->holds.count,
			.worker = step.worker % loading->lasts.count,
			.starts_epoch = step.starts_epoch,
		};
		for (uint32_t part = 0; part < step.parts && !rc && shape.loader == LOADER_WORKERS;
		     part++) {
			struct part_place place;
			struct cursor cursor;

			rc = workload_place(workload, rank, &shape, i, part, &place, err);
			if (!rc && !place.reader && !place.loader && !place.worker && !place.lane)
				rc = workload_open(workload, rank, i, part, &cursor, err)
					     ?: loading_add_part(loading, batch, workload, &cursor,
								 !scale, err);
		}
		batch->end_hold = loading->holds.count;
	}
	loading->most_wait_ns =
		time_sum(0, round(replies / (double)workload->steps) * GIL_SWITCH_NS);
	return rc;
}

static int64_t batch_end_ns(const struct built_batch *batch)
{
	return time_sum(batch->start_ns, (double)batch->length_ns);
}

static void loading_order(struct loading *loading, uint64_t index, int64_t now_ns)
{
	struct built_batch *batches = loading->batches.items, *batch = &batches[index];
	uint64_t *last = &loading->lasts.items[batch->worker];

	batch->next = 0;
	batch->start_ns = *last ? max(now_ns, batch_end_ns(&batches[*last - 1])) : now_ns;
	if (*last)
		batches[*last - 1].next = index;
	*last = index + 1;
}

/* Whole switch intervals, as a capture shows them. The worker's next call lets the rest through. */
static int64_t loading_wait_ns(const struct loading *loading, uint64_t index, int64_t now_ns)
{
	const struct built_batch *batch = &loading->batches.items[index];

	while (batch->next && batch_end_ns(batch) <= now_ns)
		batch = &loading->batches.items[batch->next];
	now_ns -= batch->start_ns;
	for (size_t i = batch->first_hold; i < batch->end_hold; i++) {
		struct hold hold = loading->holds.items[i];

		if (hold.from_ns <= now_ns && now_ns < hold.to_ns)
			return min((hold.to_ns - now_ns) / GIL_SWITCH_NS * GIL_SWITCH_NS,
				   loading->most_wait_ns);
	}
	return 0;
}

struct outcome {
	double span_ns, wait_ns;
};

/* Adds a run in which work holds the GIL for that share of its time. `waits_ns` may be NULL. */
static void loading_run(struct loading *loading, double share, int64_t *waits_ns,
			struct outcome *outcome)
{
	const struct built_batch *batches = loading->batches.items;
	uint64_t ordered = 0;
	int64_t now_ns = 0;

	memset(loading->lasts.items, 0, loading->lasts.count * sizeof(*loading->lasts.items));
	for (uint64_t i = 0; i < loading->batches.count; i++) {
		int64_t wait_ns;

		while (ordered < min(i + loading->lead, loading->batches.count) &&
		       (ordered == i || !batches[ordered].starts_epoch))
			loading_order(loading, ordered++, now_ns);
		now_ns = max(now_ns, batch_end_ns(&batches[i]));
		wait_ns = (int64_t)(share * (double)loading_wait_ns(loading, i, now_ns));
		now_ns = time_sum(now_ns, (double)wait_ns);
		if (ordered < loading->batches.count && !batches[ordered].starts_epoch)
			loading_order(loading, ordered++, now_ns);
		now_ns = time_sum(now_ns, (double)batches[i].step_ns);
		outcome->wait_ns += (double)wait_ns;
		if (waits_ns)
			waits_ns[i] = wait_ns;
	}
	outcome->span_ns += (double)now_ns;
}

int gil_measure(struct gil_use *use, const struct workload *workload, struct error *err)
{
	struct outcome held = { 0 };
	double captured_ns = 0, batch_ns = 0;

	for (uint32_t rank = 0; rank < workload->ranks; rank++) {
		AUTO(loading_free) struct loading loading = { 0 };
		int rc = loading_read(&loading, workload, rank, NULL, err);

		if (rc)
			return rc;
		loading_run(&loading, 1, NULL, &held);
		captured_ns += loading.captured_wait_ns;
		batch_ns = fmax(batch_ns, (double)loading.most_wait_ns);
	}
	/* The capture tells only if the trainer came for batches while their workers were at work.
	 */
	*use = (struct gil_use){ batch_ns > 0, held.wait_ns >= batch_ns };
	use->share = use->known ? fmin(captured_ns / held.wait_ns, 1) : captured_ns > 0;
	return 0;
}

static int gil_step(const struct workload *workload, uint32_t rank, uint64_t index,
		    struct step *step)
{
	const struct gil *gil = (const struct gil *)workload;
	int64_t wait_ns = gil->waits_in[workload_form(workload)]
				  ? gil->waits_ns.items[rank * workload->steps + index]
				  : 0;
	int rc = wrapper_step(workload, rank, index, step);

	if (rc)
		return rc;
	step->host_ns = max(step->host_ns - step->dialogue.gil_wait_ns, 0) + wait_ns;
	step->dialogue.gil_wait_ns = wait_ns;
	return 0;
}

static void gil_close(struct workload *workload)
{
	vector_free(&((struct gil *)workload)->waits_ns);
	wrapper_close(workload);
}

static const struct workload_source gil_source = {
	.file = wrapper_file,
	.rank = wrapper_rank,
	.step = gil_step,
	.open = wrapper_open,
	.fill = wrapper_fill,
	.close = gil_close,
	.place = wrapper_place,
};

int gil_wrap(struct workload **workload, const struct gil_use *use,
	     const struct compute_scale *scale, struct error *err)
{
	const struct workload *inner = *workload;
	struct outcome released = { 0 }, held = { 0 };
	struct gil *gil;
	bool open;

	if (!use->hands_over)
		return 0;
	gil = wrapper_new(workload, sizeof(*gil), &gil_source);
	if (!gil || !vector_cover(&gil->waits_ns, inner->ranks * inner->steps))
		return fail_memory(err);
	for (uint32_t rank = 0; rank < inner->ranks; rank++) {
		AUTO(loading_free) struct loading loading = { 0 };
		int rc = loading_read(&loading, inner, rank, scale, err);

		if (rc)
			return rc;
		loading_run(&loading, 0, NULL, &released);
		loading_run(&loading, use->known ? use->share : 1,
			    &gil->waits_ns.items[rank * inner->steps], &held);
	}
	open = !use->known && held.span_ns > (1 + SLIGHT_SHARE) * released.span_ns;
	gil->waits_in[BOUND_USED] = use->share > 0;
	gil->waits_in[BOUND_LEAST] = open || use->share > 0;
	gil->waits_in[BOUND_GREATEST] = !open && use->share > 0;
	wrapper_assume(
		&gil->wrapper,
		(struct assumption){
			"gil_held_share",
			{ use->share, 1, 0 },
			"capture the job with that prefetch, to see if its workers hold the GIL",
			.settled = !open });
	return 0;
}
