/* A workload whose loader has other workers, or another prefetch depth. */
#include <math.h>
#include <string.h>

#include "wrapper.h"

/* What PyTorch keeps ahead for each worker unless it is told otherwise. */
#define DEFAULT_PREFETCH 2
#define MOST_LEAD 65536U

/* The new loader, in one of the workload's forms. */
struct deal {
	uint32_t depth;		  /* the batches that its workers may have under way or ready */
	uint32_t lead, most_lead; /* in steps */
	/*
	 * For each rank, the turns before each step and before the end. Empty for a plain loader,
	 * which has one a step.
	 */
	VECTOR(uint64_t) turns;
};

struct other_loader {
	struct wrapper wrapper;
	enum loader loader;
	uint32_t workers;
	bool new_turns, new_prefetch;
	struct deal deals[BOUNDS];
};

static const struct other_loader *other_of(const struct workload *workload)
{
	return (const struct other_loader *)workload;
}

static const struct deal *deal_of(const struct workload *workload)
{
	return &other_of(workload)->deals[workload_form(workload)];
}

static const uint64_t *deal_turns(const struct workload *workload, uint32_t rank)
{
	return &deal_of(workload)->turns.items[rank * (workload->steps + 1)];
}

static void loader_rank(const struct workload *workload, uint32_t index, struct workload_rank *rank)
{
	const struct other_loader *other = other_of(workload);

	wrapper_rank(workload, index, rank);
	if (other->new_turns) {
		rank->loader = other->loader;
		rank->workers = other->workers;
	}
	/* Readers keep their leads unless they are given another. */
	if (!workload->source->place || other->new_prefetch || !rank_readers(rank))
		rank->most_lead = 0;
	else
		rank->most_lead = max(rank->most_lead, rank->lead);
	rank->most_lead = max(rank->most_lead, deal_of(workload)->most_lead);
	rank->lead = deal_of(workload)->lead;
}

static int loader_step(const struct workload *workload, uint32_t rank, uint64_t index,
		       struct step *step)
{
	const struct other_loader *other = other_of(workload);
	int rc = wrapper_step(workload, rank, index, step);

	if (rc)
		return rc;
	if (other->new_turns)
		step->worker =
			(workload->source->place ? deal_turns(workload, rank)[index] : index) %
			other->workers;
	return 0;
}

/* A batch is ordered in the step that takes the one `depth` turns before it. */
static uint32_t turn_lead(const uint64_t *turns, uint64_t step, uint64_t turn,
			  const struct deal *deal)
{
	uint64_t after;

	/* A shuffle may move it to where there is one. */
	if (turn < deal->depth)
		return max(min(step + 1, UINT32_MAX), deal->lead);
	after = partition_point(i, 1, step + 1, turns[i] <= turn - deal->depth);
	return min(step + 1 - after, UINT32_MAX);
}

static int loader_place(const struct workload *workload, uint32_t rank, uint64_t step,
			uint32_t part, struct part_place *place)
{
	const struct other_loader *other = other_of(workload);
	const struct deal *deal = deal_of(workload);
	const uint64_t *turns = deal_turns(workload, rank);
	int rc = wrapper_place(workload, rank, step, part, place);

	if (rc)
		return rc;
	if (place->reader || other->loader == LOADER_SHARED)
		place->lead = other->new_prefetch ? deal->lead : place->lead;
	else
		place->lead = turn_lead(turns, step, turns[step] + place->worker, deal);
	return 0;
}

static void loader_close(struct workload *workload)
{
	for (int form = 0; form < BOUNDS; form++)
		vector_free(&((struct other_loader *)workload)->deals[form].turns);
	wrapper_close(workload);
}

static const struct workload_source loader_source = {
	.file = wrapper_file,
	.rank = loader_rank,
	.step = loader_step,
	.open = wrapper_open,
	.fill = wrapper_fill,
	.close = loader_close,
	.place = loader_place,
};

static int deal_count_turns(struct deal *deal, const struct workload *inner, uint32_t rank,
			    struct error *err)
{
	struct workload_rank shape;
	uint64_t before = 0;
	int rc = 0;

	workload_rank(inner, rank, &shape);
	for (uint64_t i = 0; i < inner->steps && !rc; i++) {
		struct step step;
		uint64_t turns = 0;

		rc = vector_push(&deal->turns, before) ? workload_step(inner, rank, i, &step, err)
						       : fail_memory(err);
		for (uint32_t part = 0; !rc && part < step.parts; part++) {
			struct part_place place;

			rc = workload_place(inner, rank, &shape, i, part, &place, err);
			turns = place.reader ? turns : max(turns, place.worker + 1ULL);
		}
		before += turns;
	}
	return rc || vector_push(&deal->turns, before) ? rc : fail_memory(err);
}

/* Fills in the chosen form's deal, and gives its prefetch: for each worker, or for all readers. */
static int deal_make(struct other_loader *other, const struct variation *variation,
		     uint32_t *prefetch, struct error *err)
{
	const struct workload *inner = other->wrapper.inner;
	struct deal *deal = &other->deals[workload_form(inner)];
	struct workload_rank shape;
	double turns = 1; /* of a step, on average */
	int rc = 0;

	for (uint32_t rank = 0; inner->source->place && rank < inner->ranks && !rc; rank++)
		rc = deal_count_turns(deal, inner, rank, err);
	if (rc)
		return rc;
	if (deal->turns.count && deal->turns.items[inner->steps])
		turns = (double)deal->turns.items[inner->steps] / (double)inner->steps;
	workload_rank(inner, 0, &shape);
	*prefetch =
		variation->prefetch
			?: shape.loader == LOADER_SHARED ? shape.lead
		   : shape.loader == LOADER_WORKERS
			   ? (uint32_t)fmin(fmax(shape.lead * turns / shape.workers, 1), MOST_LEAD)
			   : DEFAULT_PREFETCH;
	if (other->loader == LOADER_WORKERS) {
		deal->depth = min((uint64_t)*prefetch * other->workers, MOST_LEAD);
		deal->lead = (uint32_t)fmin(ceil(deal->depth / turns), MOST_LEAD);
	} else if (other->loader == LOADER_SHARED || other->new_prefetch) {
		deal->lead = min(*prefetch, MOST_LEAD);
	}
	for (uint64_t i = 0; deal->depth && i < deal->turns.count; i++) {
		uint64_t step = i % (inner->steps + 1);

		deal->most_lead = max(deal->most_lead, turn_lead(&deal->turns.items[i - step], step,
								 deal->turns.items[i], deal));
	}
	return 0;
}

static void assumptions_settle(struct assumptions *assumptions, const char *quantity)
{
	for (size_t i = 0; assumptions && i < assumptions->count; i++)
		assumptions->list[i].settled |= !strcmp(assumptions->list[i].quantity, quantity);
}

int loader_wrap(struct workload **workload, const struct variation *variation,
		const struct stream_survey *survey, json_object *facts, struct error *err)
{
	double cores = (*workload)->cpu.cores / ((*workload)->cpu.ranks ?: variation->ranks ?: (*workload)->ranks);
	struct workload_rank shape;
	struct other_loader *other;
	struct assumptions *assumptions = (*workload)->assumptions;
	uint32_t captured, workers, prefetch = 0;
	bool readers;
	int rc = 0;

	workload_rank(*workload, 0, &shape);
	readers = rank_readers(&shape);
	captured = shape.loader == LOADER_TRAINER ? 0 : shape.workers;
	workers = variation->workers_given ? variation->workers : captured;
	if (workers != captured && (readers || survey->streamed))
		return fail(err, EINVAL,
			    "each of this job's workers streams its own files, so the trace cannot "
			    "show what another number would read; capture the job with %u workers",
			    workers);
	if (!workers && !readers && variation->prefetch)
		return fail(err, EINVAL,
			    "--prefetch needs loader workers, and this job has none; give "
			    "--workers too");
	other = wrapper_new(workload, sizeof(*other), &loader_source);
	if (!other)
		return fail_memory(err);
	(*workload)->prefetch_unseen &= !variation->workers_given;
	other->new_turns = workers != captured;
	other->new_prefetch = variation->prefetch;
	other->loader = !other->new_turns ? shape.loader
			: workers	  ? LOADER_WORKERS
					  : LOADER_TRAINER;
	other->workers = max(workers, 1U);
	json_set_count(facts, "workers", workers);
	if (other->new_prefetch)
		assumptions_settle(assumptions, "prefetch_batches");
	/* For all forms, since a later variation may open one; and last for the used one. */
	for (int form = assumptions ? BOUNDS - 1 : BOUND_USED; form >= BOUND_USED; form--) {
		if (assumptions)
			assumptions->chosen = form;
		rc = rc ?: deal_make(other, variation, &prefetch, err);
	}
	json_set_count(facts, "prefetch", workers ? prefetch : variation->prefetch);
	json_set_bool(facts, "cores_shared", cores > 0 && workers > cores);
	return rc;
}
