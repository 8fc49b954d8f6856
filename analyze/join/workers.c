/*
 * Gives each batch of a worker process to the step that took it. Its order went out when the batch
 * a prefetch before it was taken, which says when it was released.
 */
#include <math.h>

#include "base/heap.h"
#include "stages.h"

/* An order's pickle takes at most this much, and then at most 5 bytes for each sample's index. */
#define ORDER_FRAME_BYTES 40
#define ORDER_INDEX_BYTES 5
/* And at least this much, around a list. */
#define ORDER_LEAST_FRAME_BYTES 20
/* A take shows by the next order, which may wait for a turn of the interpreter's lock. */
#define TAKE_LATE_NS (6 * NS_PER_MS)

/* A rank's loaders. Those that it uses side by side have different slots. */
struct slots {
	VECTOR(uint64_t) ends;			    /* the step after the last that each has fed */
	uint64_t passes, batches, steps, fed_steps; /* of the first slot; fed: with a batch */
	uint64_t takes, misplaced;
	uint64_t first_step; /* that has a batch */
	bool prefetch_known, refilled;
};

struct worker_pairing {
	const struct census *census;
	const struct loaders *loaders;
	struct step_log *log;
	VECTOR(struct slots) ranks;

	/* Of the pass at hand. */
	const struct loader_pass *pass;
	struct logged_rank *rank;
	struct slots *slots;
	bool relayed;	       /* a thread takes the batches, and passes them on to the trainer */
	TABLE(uint64_t) steps; /* of each batch that was taken, or NO_STEP before the first */
	uint64_t first, last;  /* among those */
	uint32_t slot;
};

static void pairing_free(struct worker_pairing *pairing)
{
	for (size_t i = 0; i < pairing->ranks.count; i++)
		vector_free(&pairing->ranks.items[i].ends);
	vector_free(&pairing->ranks);
	table_free(&pairing->steps);
}

/* Its steps do not come from the loaders' own messages. */
static bool log_is_measured(const struct step_log *log)
{
	return log->shown.evaluation || log->shown.exactly;
}

static struct take pairing_take(const struct worker_pairing *pairing, uint64_t batch)
{
	return pass_take(pairing->loaders, pairing->pass, pairing->pass->early_takes + batch);
}

/* The step whose fetch is nearest to a take. Where several are as near, `next` comes first. */
static uint64_t rank_step_near(const struct logged_rank *rank, int64_t ns, uint64_t next)
{
	uint64_t place = max(log_asked_by(rank, ns), 0);

	if (place + 1 < rank->steps.count && table_get(&rank->steps, place + 1).asked_ns - ns <
						     ns - table_get(&rank->steps, place).taken_ns)
		return place + 1;
	while (place > next && table_get(&rank->steps, place - 1).taken_ns >= ns)
		place--;
	return place;
}

/* A batch that was at hand left no sign, and is taken to have come at the pace of the others. */
static void pairing_find_steps(struct worker_pairing *pairing)
{
	const struct logged_rank *rank = pairing->rank;
	int64_t from_ns = table_get(&rank->steps, 0).asked_ns - TAKE_LATE_NS;
	/* No batch goes to a step that began after its pass was over. */
	uint64_t last_step = pairing->relayed || !log_is_measured(pairing->log)
				     ? NO_STEP
				     : (uint64_t)max(log_taken_by(rank, pairing->pass->end_ns), 0);
	uint64_t next = 0, seen = 0, seen_step = 0, first_batch = 0;

	table_free(&pairing->steps);
	pairing->first = pairing->last = NO_STEP;
	for (uint64_t i = 0; i < pass_taken(pairing->pass); i++) {
		int64_t ns = pairing_take(pairing, i).taken_ns;
		double pace = seen > first_batch ? (double)(seen_step - pairing->first) /
							   (double)(seen - first_batch)
						 : 1;
		uint64_t step;

		if (pairing->first == NO_STEP &&
		    ((!pairing->relayed && !pairing->pass->began && ns < from_ns) ||
		     (i && ns == UNSEEN)))
			step = NO_STEP;
		else if (ns == UNSEEN)
			step = min(seen_step + llround((double)(i - seen) * pace),
				   max(last_step, seen_step));
		else if (pairing->relayed)
			step = max((uint64_t)(log_taken_by(rank, ns - 1) + 1), next);
		else
			step = rank_step_near(rank, ns, next);
		if (pairing->first != NO_STEP && step >= rank->steps.count)
			break;
		step = step >= rank->steps.count ? NO_STEP : max(step, seen_step);
		table_add(&pairing->steps, pairing->census->spill, step);
		if (step == NO_STEP)
			continue;
		if (pairing->first == NO_STEP) {
			pairing->first = step;
			first_batch = i;
		}
		if (ns != UNSEEN) {
			seen = i;
			seen_step = step;
		}
		pairing->last = step;
		next = step + 1;
	}
}

/* A pass trains if a whole step lies between two of its takes, or if each is in a step's fetch. */
static bool pairing_trains(const struct worker_pairing *pairing)
{
	int64_t first_ns = INT64_MAX, last_ns = 0;
	uint64_t before = NO_STEP;
	bool each = !pairing->relayed;
	int64_t next;

	if (pairing->first == NO_STEP)
		return false;
	for (uint64_t i = 0; i < pairing->steps.count; i++) {
		uint64_t place = table_get(&pairing->steps, i);
		int64_t ns = pairing_take(pairing, i).taken_ns;
		struct logged_step step;

		if (place == NO_STEP || ns == UNSEEN)
			continue;
		step = table_get(&pairing->rank->steps, place);
		each &= place != before && ns >= step.asked_ns &&
			ns <= step.taken_ns + TAKE_LATE_NS;
		before = place;
		first_ns = min(first_ns, ns);
		last_ns = ns;
	}
	next = log_taken_by(pairing->rank, first_ns) + 1;
	return each || (log_taken_by(pairing->rank, last_ns) > next &&
			!table_get(&pairing->rank->steps, next).end_unseen);
}

/* The pass's loader gets the first slot that is free by its first step. */
static bool pairing_take_slot(struct worker_pairing *pairing)
{
	struct slots *slots = pairing->slots;

	pairing->slot = 0;
	while (pairing->slot < slots->ends.count &&
	       slots->ends.items[pairing->slot] > pairing->first)
		pairing->slot++;
	if (pairing->slot >= LOG_MAX_WORKERS)
		pairing->slot = 0;
	if (!slots->ends.count)
		slots->first_step = pairing->pass->began ? 0 : pairing->first;
	if (!vector_cover(&slots->ends, (size_t)pairing->slot + 1))
		return false;
	slots->ends.items[pairing->slot] = pairing->last + 1;
	return true;
}

/* The rank's prefetch is that of its pass with the deepest that is known. */
static void pairing_shape(struct worker_pairing *pairing)
{
	const struct loader_pass *pass = pairing->pass;
	struct logged_rank *rank = pairing->rank;
	struct slots *slots = pairing->slots;
	struct step_log *log = pairing->log;
	uint32_t order_bytes = pass_batch(pairing->loaders, pass, 0).order_bytes;
	bool whole = pass->began && pass->drained && pairing->steps.count == pass->batches;

	rank->shape.loader = LOADER_WORKERS;
	rank->workers = rank->shape.workers = max(rank->shape.workers, pass->workers);
	rank->shape.more_loaders = max(rank->shape.more_loaders, pairing->slot);
	if (pass->uneven)
		warnings_add_coded(&log->not_valid, "out_of_order",
				   "the loader returned its batches out of order, which a replay "
				   "cannot reproduce");
	if (pairing->slot) {
		/* The shortest loader ends an epoch, and a longer one is left part of the way
		 * through. */
		log->whole_epoch &= whole;
		return;
	}
	if (!rank->prefetch || pass->prefetch_known > slots->prefetch_known ||
	    (pass->prefetch_known && pass->prefetch > rank->prefetch)) {
		rank->prefetch = pass->prefetch;
		slots->prefetch_known = pass->prefetch_known;
	}
	slots->refilled |= !pass->began || pass->refilled;
	slots->passes++;
	slots->steps += pairing->last + 1 - pairing->first;
	log->mid_epoch |= !pass->began;
	log->indexed |= pass->indexed;
	log->whole_epoch |= whole;
	if (!log->least_batch_size && order_bytes > ORDER_FRAME_BYTES)
		log->least_batch_size = (order_bytes - ORDER_FRAME_BYTES) / ORDER_INDEX_BYTES;
}

/* The loader starts on an epoch with its first order, which comes before the first fetch. */
static void pairing_start_epoch(struct worker_pairing *pairing)
{
	struct logged_rank *rank = pairing->rank;
	struct logged_step step, last = { 0 };

	if (!pairing->slot)
		log_start_epoch(pairing->log, rank, pairing->first);
	step = table_get(&rank->steps, pairing->first);
	if (!pairing->pass->began || !step.starts_epoch)
		return;
	step.asked_ns = min(pairing->pass->start_ns, pairing->slot ? step.asked_ns : step.taken_ns);
	if (pairing->first) {
		last = table_get(&rank->steps, pairing->first - 1);
		step.asked_ns = max(step.asked_ns, last.end_unseen ? last.taken_ns : last.ended_ns);
		last.ended_ns = min(last.ended_ns, step.asked_ns);
		table_set(&rank->steps, pairing->first - 1, last);
	}
	table_set(&rank->steps, pairing->first, step);
}

/* The batch's lead over the take that sent its order, were the loader so many batches ahead. */
static uint32_t pairing_lead(const struct worker_pairing *pairing, uint64_t batch, uint64_t ahead)
{
	uint64_t step = table_get(&pairing->steps, batch);
	uint64_t released = batch < ahead ? NO_STEP : table_get(&pairing->steps, batch - ahead);
	int64_t ns;

	if (released == NO_STEP)
		return min(table_get(&pairing->rank->steps, pairing->first).starts_epoch ||
					   !pairing->pass->began
				   ? max(step - pairing->first + 1,
					 min(ahead, pairing->last - pairing->first + 1))
				   : step - pairing->first,
			   (uint64_t)LOG_MAX_LEAD);
	ns = pairing_take(pairing, batch - ahead).taken_ns;
	if (pairing->relayed && ns != UNSEEN)
		return min((int64_t)step - min(log_asked_by(pairing->rank, ns), (int64_t)released),
			   LOG_MAX_LEAD);
	return min(step - min(released, step), (uint64_t)LOG_MAX_LEAD);
}

/*
 * Where the source saw no end of the step before, the call on the loader is that. Otherwise the
 * time from one to the other is the host's, unless it is out of the ordinary.
 */
static void pairing_set_asked(const struct worker_pairing *pairing, uint64_t place,
			      struct take take, int64_t *usual_ns)
{
	const struct shown *shown = &pairing->log->shown;
	struct logged_rank *rank = pairing->rank;
	struct logged_step step = table_get(&rank->steps, place), last;
	int64_t delay_ns = max(take.asked_ns - step.asked_ns, 0);

	if (step.starts_epoch || take.asked_ns == UNSEEN)
		return;
	last = table_get(&rank->steps, place - 1);
	take.asked_ns = max(min(take.asked_ns, step.taken_ns), last.taken_ns);
	if (!shown->ends)
		last.ended_ns = step.asked_ns = take.asked_ns;
	else if (log_is_measured(pairing->log) && delay_is_aside(delay_ns, *usual_ns))
		logged_set_aside(&last, step.asked_ns = take.asked_ns);
	*usual_ns = delay_ns;
	table_set(&rank->steps, place - 1, last);
	table_set(&rank->steps, place, step);
}

/* `opens` is whether it is its step's first batch of this pass. */
static void pairing_add_to_step(struct worker_pairing *pairing, const struct worker_batch *batch,
				struct take take, struct span *span, bool opens)
{
	struct logged_step step = table_get(&pairing->rank->steps, span->step);
	bool seen = take.taken_ns != UNSEEN && !pairing->relayed;

	pairing->slots->batches += !pairing->slot;
	if (opens && !pairing->slot) {
		pairing->slots->fed_steps++;
		step.worker = batch->worker;
		step.host_ns = pairing->relayed	   ? step.host_ns
			       : step.starts_epoch ? 0
						   : step.taken_ns - step.asked_ns;
	}
	/* A trainer that orders a batch and takes it in one fetch receives the others meanwhile. */
	if (seen && !pairing->slot && (step.starts_epoch || !span->lead[BOUND_USED]))
		step.host_ns = take.host_ns + step.taken_ns - take.taken_ns;
	else if (seen && !step.starts_epoch)
		step.host_ns -= take.taken_ns - take.asked_ns - take.host_ns;
	step.host_ns = max(step.host_ns, 0);
	if (seen)
		dialogue_add(&step.dialogue, take.dialogue);
	step.deliver_ns =
		pairing->slot ? max(step.deliver_ns, batch->deliver_ns) : batch->deliver_ns;
	step.stage_ns =
		pairing->slot ? max(step.stage_ns, take.stage_ns) : step.stage_ns + take.stage_ns;
	table_set(&pairing->rank->steps, span->step, step);
	span->turn = batch->worker;
	pairing->slots->takes += seen;
	pairing->slots->misplaced +=
		seen && (pairing->log->shown.ends ? take.taken_ns > step.taken_ns + TAKE_LATE_NS ||
							    take.taken_ns < step.asked_ns
						  : !opens);
}

/* A take may leave no sign, so each batch gets the mean of the time between those that do. */
static int64_t pairing_use_ns(const struct worker_pairing *pairing)
{
	uint64_t first = 0, last = 0;
	int64_t last_ns = UNSEEN, sum_ns = 0;

	for (uint64_t i = 0; i < pass_taken(pairing->pass); i++) {
		struct take take = pairing_take(pairing, i);

		if (take.taken_ns == UNSEEN)
			continue;
		if (last_ns == UNSEEN)
			first = i;
		else
			sum_ns += max(min(take.asked_ns == UNSEEN ? take.taken_ns
								  : take.asked_ns + take.host_ns,
					  take.taken_ns) -
					      last_ns,
				      0);
		last = i;
		last_ns = take.taken_ns;
	}
	return sum_ns / (int64_t)max(last - first, 1UL);
}

static void pairing_add_evaluated(struct worker_pairing *pairing, uint64_t index, int64_t use_ns,
				  struct span *span)
{
	struct logged_rank *rank = pairing->rank;
	struct worker_batch built = pass_batch(pairing->loaders, pairing->pass, index);
	struct evaluated_batch batch = {
		.number = rank->evaluated.count,
		.opened_ns = pairing->pass->began ? pairing->pass->start_ns : built.begun_ns,
		.start_ns = built.begun_ns - built.lead_in_ns,
		.built_ns = built.built_ns,
		.deliver_ns = built.deliver_ns,
		.worker = built.worker,
		.lead = max(pass_lead(pairing->pass), 1U),
		.first = !index,
	};

	if (index < pass_taken(pairing->pass)) {
		int64_t taken_ns = pairing_take(pairing, index).taken_ns;

		if (taken_ns == UNSEEN && index)
			taken_ns = table_get(&rank->evaluated, batch.number - 1).used_ns;
		batch.use_ns = use_ns;
		batch.used_ns = min(max(taken_ns, built.built_ns) + use_ns, TRACE_MAX_NS);
	}
	table_add(&rank->evaluated, pairing->census->spill, batch);
	span->evaluated = rank->evaluated.count;
}

static bool pairing_add_spans(struct worker_pairing *pairing, bool trains)
{
	const struct loader_pass *pass = pairing->pass;
	struct step_log *log = pairing->log;
	uint64_t before = NO_STEP;
	int64_t usual_ns = 0, use_ns = trains ? 0 : pairing_use_ns(pairing);

	for (uint64_t i = 0; i < pass->batches; i++) {
		struct worker_batch batch = pass_batch(pairing->loaders, pass, i);
		struct span span = { batch.begun_ns,   batch.built_ns,
				     NO_STEP,	       pairing->rank - log->ranks.items,
				     batch.lead_in_ns, .loader = pairing->slot };

		if (!trains)
			pairing_add_evaluated(pairing, i, use_ns, &span);
		else if (i < pairing->steps.count)
			span.step = table_get(&pairing->steps, i);
		if (span.step != NO_STEP) {
			span_set_lead(&span, pairing_lead(pairing, i, pass_lead(pass)));
			if (!pass->prefetch_known) {
				span.lead[BOUND_LEAST] = pairing_lead(
					pairing, i, (uint64_t)pass->least_prefetch * pass->workers);
				span.lead[BOUND_GREATEST] = pairing_lead(pairing, i, pass->batches);
			}
			if (span.step != before && !pairing->slot && !pairing->relayed)
				pairing_set_asked(pairing, span.step, pairing_take(pairing, i),
						  &usual_ns);
			pairing_add_to_step(pairing, &batch, pairing_take(pairing, i), &span,
					    span.step != before);
			before = span.step;
			log->listed_batches +=
				!pairing->slot && batch.order_bytes > ORDER_LEAST_FRAME_BYTES;
			log->listed_bytes +=
				pairing->slot ? 0
					      : batch.order_bytes -
							min(batch.order_bytes,
							    (uint32_t)ORDER_LEAST_FRAME_BYTES);
		}
		if (!log_add_span(log, pairing->census, batch.process, span))
			return false;
	}
	if (trains && !pass->prefetch_known)
		log_assume(log, (struct assumption){ "prefetch_batches",
						     { pass->prefetch, pass->least_prefetch,
						       max(divide_up(pass->batches, pass->workers),
							   pass->prefetch) },
						     PREFETCH_REMEDY });
	return true;
}

static bool pairing_add_pass(struct worker_pairing *pairing, const struct loader_pass *pass)
{
	struct step_log *log = pairing->log;
	size_t index = log_rank_of(log, pairing->census, pass->taker);
	bool trains;

	if (index == log->ranks.count)
		return true;
	pairing->pass = pass;
	pairing->rank = &log->ranks.items[index];
	pairing->slots = &pairing->ranks.items[index];
	pairing->relayed = pass->taker != pairing->rank->trainer;
	pairing_find_steps(pairing);
	trains = pairing_trains(pairing);
	if (trains && !pairing_take_slot(pairing))
		return false;
	/* A source that measures counts only those evaluations that the trainer read for. */
	log->evaluations += !trains && !index && pass->takes > 1 && log_is_measured(log) &&
			    !pairing->rank->evaluations.count;
	if (trains) {
		pairing_shape(pairing);
		pairing_start_epoch(pairing);
		log->compute_hidden |= pairing->relayed && !log->shown.ends;
	}
	return pairing_add_spans(pairing, trains);
}

/* Steps that took batches from before the trace are counted, and no more. */
static void rank_drop_first_steps(struct logged_rank *rank, uint64_t count, struct step_log *log)
{
	if (!count)
		return;
	for (uint64_t i = count; i < rank->steps.count; i++)
		table_set(&rank->steps, i - count, table_get(&rank->steps, i));
	rank->steps.count -= count;
	log->partial_steps += rank == log->ranks.items ? count : 0;
}

/* Whether it takes several batches at a time, and makes a step of each. A trace may cut a group. */
static bool slots_take_in_groups(const struct slots *slots, uint64_t steps)
{
	double group = (double)slots->batches / (double)slots->fed_steps;

	return round(group) > 1 && fabs((double)(slots->batches + slots->first_step) -
					(double)steps) <= (double)slots->passes + ceil(group);
}

static void pairing_finish(struct worker_pairing *pairing)
{
	struct step_log *log = pairing->log;

	for (size_t i = 0; i < log->ranks.count; i++) {
		struct logged_rank *rank = &log->ranks.items[i];
		const struct slots *slots = &pairing->ranks.items[i];
		double lead = (double)rank->prefetch * rank->workers * (double)slots->steps /
			      (double)slots->batches;

		if (!slots->batches)
			continue;
		rank->shape.lead = (uint32_t)fmin(fmax(round(lead), 1), LOG_MAX_LEAD);
		rank->rebatches = fabs((double)slots->batches - (double)slots->fed_steps) >
					  2 * (double)slots->passes ||
				  slots->steps > slots->fed_steps + slots->passes;
		rank->batch_a_step =
			!rank->rebatches || slots_take_in_groups(slots, rank->steps.count);
		/* An epoch that is all ordered at once shows only that the loader goes that far. */
		if (!slots->prefetch_known || !slots->refilled)
			rank->prefetch = 0;
		rank_drop_first_steps(rank, slots->first_step, log);
	}
	for (size_t id = 0; id < log->processes.count; id++) {
		struct process_spans *process = &log->processes.items[id];

		for (uint64_t i = 0; i < process->spans.count; i++) {
			struct span span = table_get(&process->spans, i);
			const struct logged_rank *rank = &log->ranks.items[span.rank];

			if (span.step == NO_STEP)
				continue;
			span.step -= min(pairing->ranks.items[span.rank].first_step, span.step);
			span.turn = (span.turn + rank->workers -
				     table_get(&rank->steps, span.step).worker) %
				    rank->workers;
			table_set(&process->spans, i, span);
		}
	}
}

int join_workers(const struct evidence *evidence, struct step_log *log, struct error *err)
{
	AUTO(pairing_free)
	struct worker_pairing pairing = { evidence->census, evidence->loaders, log };
	const struct loaders *loaders = evidence->loaders;
	AUTO(heap_free) struct heap passes = { 0 };
	bool ok = vector_cover(&pairing.ranks, log->ranks.count);
	size_t fed = 0, unfit = 0;

	for (size_t i = 0; i < loaders->passes.count && ok; i++)
		ok = heap_push(&passes, loaders->passes.items[i].start_ns, i);
	while (ok && heap_count(&passes))
		ok = pairing_add_pass(&pairing, &loaders->passes.items[heap_pop(&passes).value]);
	if (!ok)
		return fail_memory(err);
	for (size_t i = 0; i < log->ranks.count; i++) {
		const struct slots *slots = &pairing.ranks.items[i];

		fed += slots->batches > 0;
		unfit += !log->shown.evaluation && slots->misplaced > slots->takes / 4 + 2;
	}
	if (unfit) {
		warnings_add(evidence->warnings,
			     "the step marks were ignored, since the job takes batches inside the "
			     "marked steps; mark one step per batch");
		log_free(log);
		return 0;
	}
	for (size_t i = 0; fed && i < log->ranks.count; i++)
		if (!pairing.ranks.items[i].batches)
			log->ranks.items[i].shape = (struct workload_rank){ LOADER_TRAINER, 1 };
	if (fed)
		pairing_finish(&pairing);
	return fed > 0;
}
