/*
 * Gathers the reads of a job's evaluations, and makes steps of them. A pass begins with a step that
 * reads nothing, and whose taking releases its first batches. Worker processes' batches are a step
 * each. What other threads read, such as the trainer, is one more, with a lane for each thread.
 */
#include "evaluation.h"

#include "../record/parts.h"
#include "blocks/calls.h"

#define MOST_LANES 64U

/* How many of the steps that all ranks have had their batches by then. */
static uint64_t steps_taken_by(const struct step_log *log, size_t rank, int64_t ns)
{
	return partition_point(i, 0, log->steps, log_step(log, rank, i).taken_ns <= ns);
}

int evaluation_start(struct evaluation *evaluation, const struct recording *training,
		     struct error *err)
{
	const struct step_log *log = training->log;

	if (!log->steps || !log->evaluations || !training->keep_ops)
		return 0;
	evaluation->training = training;
	evaluation->recording.census = training->census;
	if (!vector_cover(&evaluation->ranks, log->ranks.count))
		return fail_memory(err);
	for (size_t r = 0; r < log->ranks.count; r++) {
		struct held_out_batch batch = { .rank = r };

		evaluation->ranks.items[r].first_batch = evaluation->batches.count;
		for (uint64_t i = 0; i < log->ranks.items[r].evaluated.count; i++) {
			batch.times = table_get(&log->ranks.items[r].evaluated, i);
			if (batch.times.first)
				batch.after_steps = steps_taken_by(log, r, batch.times.built_ns);
			if (!vector_push(&evaluation->batches, batch))
				return fail_memory(err);
		}
	}
	return 0;
}

/* Before the first step, only the job's word tells an evaluation from its start-up. */
static bool rank_may_evaluate_at(const struct logged_rank *rank, int64_t ns)
{
	int64_t step = log_taken_by(rank, ns);

	return log_evaluates_at(rank, ns) ||
	       (step >= 0 && step == log_asked_by(rank, ns) && !log_trains_at(rank, ns));
}

/* The place plus one of the batch that a call was for; 0 if for none, or -1 without memory. */
static int64_t evaluation_find_batch(struct evaluation *evaluation, const struct event *call)
{
	const struct recording *training = evaluation->training;
	const struct step_log *log = training->log;
	uint32_t process = log_builder(training->log, training->census, call->thread);
	const struct process_spans *spans = &log->processes.items[process];
	int64_t at = log_find_span(log, process, call->start_ns, UINT64_MAX);
	struct held_out_batch batch = { .times.own = true };
	uint64_t *place;

	if (at >= 0) {
		struct span span = table_get(&spans->spans, at);

		return span.evaluated ? (int64_t)(evaluation->ranks.items[span.rank].first_batch +
						  span.evaluated)
				      : 0;
	}
	/* A worker between batches, or a reader that gets ahead with the training's data. */
	if ((spans->spans.count && !map_find(&training->trainers, process)) ||
	    (training->strands.items[call->thread].reads_ahead &&
	     training->census->files.items[call->object].used))
		return 0;
	batch.rank = log_rank_of(log, training->census, call->thread);
	if (batch.rank == log->ranks.count ||
	    !rank_may_evaluate_at(&log->ranks.items[batch.rank], call->start_ns))
		return 0;
	batch.after_steps = steps_taken_by(log, batch.rank, call->start_ns);
	batch.times.start_ns = call->start_ns;
	place = map_put(&evaluation->own_batches,
			batch.after_steps * log->ranks.count + batch.rank);
	if (!place || (!*place && !vector_push(&evaluation->batches, batch)))
		return -1;
	*place = *place ?: evaluation->batches.count;
	return (int64_t)*place;
}

static void batch_add_call(struct held_out_batch *batch, struct evaluation *evaluation,
			   const struct event *event)
{
	table_add(&evaluation->calls, evaluation->training->census->spill,
		  (struct held_out_call){ *event });
	if (batch->last_call) {
		struct held_out_call last = table_get(&evaluation->calls, batch->last_call - 1);

		last.next = evaluation->calls.count;
		table_set(&evaluation->calls, batch->last_call - 1, last);
	}
	batch->last_call = evaluation->calls.count;
	batch->first_call = batch->first_call ?: batch->last_call;
	batch->times.start_ns = min(batch->times.start_ns, event->start_ns);
	batch->times.built_ns = max(batch->times.built_ns, event_end_ns(event));
	batch->times.reads |= call_reads(event);
}

int evaluation_add(struct evaluation *evaluation, const struct trace_frame *frame,
		   struct error *err)
{
	for (size_t i = 0; evaluation->training && i < frame->event_count; i++) {
		const struct census *census = evaluation->training->census;
		struct event call = frame->events[i];
		int64_t place = event_is_file(&call) && call_is_for_batch(&call, census) &&
						!census->files.items[call.object].changed
					? evaluation_find_batch(evaluation, &call)
					: 0;

		if (place < 0)
			return fail_memory(err);
		if (place)
			batch_add_call(&evaluation->batches.items[place - 1], evaluation, &call);
	}
	return 0;
}

struct laned_call {
	struct event event;
	uint32_t lane;
	uint64_t place;
};

struct builder {
	struct evaluation *evaluation;
	struct census *census;
	struct requests *requests;
	struct flight *flight;
	struct block_output output;
	VECTOR(struct laned_call) calls; /* of the batch at hand */
};

static void builder_free(struct builder *builder)
{
	free(builder->flight);
	vector_free(&builder->calls);
}

static int compare_calls(const void *a, const void *b)
{
	const struct laned_call *left = a, *right = b;

	return ORDER(left->lane, right->lane)
		       ?: ORDER(left->event.start_ns, right->event.start_ns)
		       ?: ORDER(left->place, right->place);
}

/* A thread keeps its lane until it exits. */
static void builder_deal_lanes(struct builder *builder)
{
	uint32_t threads[MOST_LANES], lanes = 0;

	vector_sort(&builder->calls, compare_calls);
	for (size_t i = 0; i < builder->calls.count; i++) {
		struct laned_call *call = &builder->calls.items[i];
		uint32_t lane = 0, vacant = lanes;

		for (; lane < lanes && threads[lane] != call->event.thread; lane++)
			if (builder->census->threads.items[threads[lane]].last_ns <
			    call->event.start_ns)
				vacant = min(vacant, lane);
		if (lane == lanes)
			lane = vacant < MOST_LANES ? vacant : call->event.thread % MOST_LANES;
		threads[lane] = call->event.thread;
		lanes = max(lanes, lane + 1);
		call->lane = lane;
	}
	vector_sort(&builder->calls, compare_calls);
}

static bool builder_add_op(struct builder *builder, const struct event *event)
{
	struct recording *recording = &builder->evaluation->recording;
	struct strand *strand = &builder->evaluation->strand;
	struct op op;

	if (!sequencer_op(&strand->sequencer, event, &op))
		return false;
	if (builder->requests) {
		call_translate(
			builder->flight, builder->requests, &op,
			(struct call_time){ event->start_ns, event_end_ns(event), event->thread });
		return true;
	}
	builder->census->files.items[event->object].evaluated = true;
	recording->cold_bytes += op.moved_bytes;
	if (op.kind == EVENT_READ)
		recording->largest_op_bytes = max(recording->largest_op_bytes, op.length);
	recording->most_in_flight = max(recording->most_in_flight, op.overlap + 1U);
	table_add(&strand->ops, builder->census->spill, op);
	return true;
}

/* Makes a part of the next lane's calls, which may be none. */
static bool builder_add_part(struct builder *builder, size_t *at, uint32_t lane, int64_t from_ns,
			     int64_t tail_ns)
{
	struct strand *strand = &builder->evaluation->strand;
	struct part part = { strand->ops.count, .tail_ns = tail_ns };

	*builder->flight = (struct flight){ &builder->output };
	sequencer_restart(&strand->sequencer, from_ns);
	for (; *at < builder->calls.count && builder->calls.items[*at].lane == lane; ++*at)
		if (!builder_add_op(builder, &builder->calls.items[*at].event))
			return false;
	flight_await(builder->flight, builder->flight->issued);
	part.tail_ns += builder->flight->think_ns;
	part.ops = strand->ops.count - part.first_op;
	table_add(&builder->evaluation->recording.parts, builder->census->spill, part);
	return true;
}

static bool builder_add_batch(struct builder *builder, const struct held_out_batch *batch,
			      int64_t from_ns, uint32_t lead)
{
	struct evaluation *evaluation = builder->evaluation;
	struct held_out_rank *rank = &evaluation->ranks.items[batch->rank];
	struct held_out_step step = {
		.step = { .deliver_ns = batch->times.deliver_ns,
			  .compute_ns = batch->times.use_ns,
			  .worker = batch->times.own ? 0 : batch->times.worker + 1 },
		.first_part = evaluation->recording.parts.count,
		.lead = min(lead, (uint32_t)LOG_MAX_LEAD),
	};
	int64_t read_ns = from_ns;
	size_t at = 0;

	builder->calls.count = 0;
	for (uint64_t place = batch->first_call; place;) {
		struct held_out_call call = table_get(&evaluation->calls, place - 1);

		if (!vector_push(&builder->calls, (struct laned_call){ call.event, 0, place }))
			return false;
		read_ns = max(read_ns, event_end_ns(&call.event));
		place = call.next;
	}
	builder_deal_lanes(builder);
	do {
		if (!builder_add_part(builder, &at, step.step.parts++, from_ns,
				      max(batch->times.built_ns - read_ns, 0)))
			return false;
	} while (at < builder->calls.count);
	rank->shape.workers = max(rank->shape.workers, step.step.worker + 1);
	rank->shape.max_parts = max(rank->shape.max_parts, step.step.parts);
	rank->shape.lead = max(rank->shape.lead, step.lead);
	table_add(&rank->steps, builder->census->spill, step);
	return true;
}

static void builder_add_pause(struct builder *builder, size_t rank, int64_t ns, bool starts_epoch)
{
	table_add(&builder->evaluation->ranks.items[rank].steps, builder->census->spill,
		  (struct held_out_step){ { .host_ns = ns, .starts_epoch = starts_epoch } });
}

static int64_t batch_opened_ns(const struct held_out_batch *batch)
{
	return batch->times.first ? batch->times.opened_ns : batch->times.start_ns;
}

/* Adds one rank's batches of a pass. Gives the time that they took in the job, or -1. */
static int64_t builder_add_rank(struct builder *builder, const struct held_out_batch *batches,
				size_t count)
{
	const struct held_out_rank *rank = &builder->evaluation->ranks.items[batches->rank];
	int64_t start_ns = min(batch_opened_ns(batches), batch_opened_ns(&batches[count - 1]));
	uint64_t pass_step = rank->steps.count - 1, loader_step = pass_step;
	int64_t end_ns = start_ns;

	for (const struct held_out_batch *batch = batches; batch < batches + count; batch++) {
		const struct evaluated_batch *times = &batch->times;
		uint64_t lead;

		if (times->first) {
			loader_step = rank->steps.count;
			builder_add_pause(builder, batch->rank, max(times->opened_ns - end_ns, 0),
					  false);
		}
		lead = times->own ? rank->steps.count - pass_step
				  : min(rank->steps.count - loader_step, (uint64_t)times->lead);
		if (!builder_add_batch(builder, batch, times->own ? start_ns : times->start_ns,
				       min(lead, (uint64_t)LOG_MAX_LEAD)))
			return -1;
		end_ns = max(end_ns, max(times->built_ns, times->used_ns));
	}
	return end_ns - start_ns;
}

/* The time after a step, which is not the last, that the training's workload leaves out. */
static int64_t timing_left_out_ns(const struct timing *timing, uint64_t step)
{
	int64_t most_ns = 0, saving_ns = 0;

	for (size_t r = 0; r < timing->ranks.count; r++) {
		struct timed_step record = timing_step(timing, r, step);
		struct timed_step next = timing_step(timing, r, step + 1);
		int64_t from_ns = record.ended_ns - (record.end_unseen ? 0 : record.aside_ns);
		int64_t to_ns = next.step.starts_epoch ? record.ended_ns : next.asked_ns;

		most_ns = max(most_ns, to_ns - from_ns);
		if (record.step.checkpoint)
			saving_ns =
				max(saving_ns, min(record.checkpoint_end_ns, to_ns) -
						       max(record.checkpoint_start_ns, from_ns));
	}
	return max(most_ns - saving_ns, 0);
}

/* The sanity check has an epoch to itself, as a longer run does not repeat it. */
static bool pass_starts_epoch(const struct evaluation *evaluation, uint64_t after_steps)
{
	const struct step_log *log = evaluation->training->log;
	uint64_t before =
		evaluation->passes.count
			? evaluation->passes.items[evaluation->passes.count - 1].after_steps
			: 0;

	return !before ||
	       log_step(log, 0, before - 1).epoch != log_step(log, 0, after_steps - 1).epoch;
}

static bool builder_add_pass(struct builder *builder, const struct timing *timing,
			     uint64_t after_steps, const struct held_out_batch *batches,
			     size_t count)
{
	struct evaluation *evaluation = builder->evaluation;
	struct evaluation_pass pass = { after_steps, .reads = count };
	bool starts_epoch = pass_starts_epoch(evaluation, after_steps);
	int64_t captured_ns = 0;

	for (size_t r = 0; r < evaluation->ranks.count; r++)
		builder_add_pause(builder, r, 0, starts_epoch);
	for (size_t first = 0, end = 0; first < count; first = end) {
		int64_t ns;

		while (end < count && batches[end].rank == batches[first].rank)
			end++;
		ns = builder_add_rank(builder, batches + first, end - first);
		if (ns < 0)
			return false;
		captured_ns = max(captured_ns, ns);
	}
	for (size_t r = 0; r < evaluation->ranks.count; r++)
		pass.end_step = max(pass.end_step, evaluation->ranks.items[r].steps.count);
	for (size_t r = 0; r < evaluation->ranks.count; r++)
		while (evaluation->ranks.items[r].steps.count < pass.end_step)
			builder_add_pause(builder, r, 0, false);
	if (after_steps && after_steps < timing->steps) {
		int64_t rest_ns = timing_left_out_ns(timing, after_steps - 1) - captured_ns;

		pass.rest_ns = max(rest_ns, 0);
		pass.paused_ns = max(-rest_ns, 0);
	}
	return vector_push(&evaluation->passes, pass);
}

static int compare_batches(const void *a, const void *b)
{
	const struct held_out_batch *left = a, *right = b;

	return ORDER(left->after_steps, right->after_steps)
		       ?: ORDER(left->rank, right->rank)
		       ?: ORDER(left->times.own, right->times.own)
		       ?: ORDER(left->times.number, right->times.number);
}

static void evaluation_sort_batches(struct evaluation *evaluation)
{
	size_t kept = 0;

	for (size_t i = 0; i < evaluation->batches.count; i++)
		if (evaluation->batches.items[i].times.reads ||
		    !evaluation->batches.items[i].times.own)
			evaluation->batches.items[kept++] = evaluation->batches.items[i];
	evaluation->batches.count = kept;
	vector_sort(&evaluation->batches, compare_batches);
}

int evaluation_finish(struct evaluation *evaluation, const struct timing *timing,
		      struct requests *requests, struct error *err)
{
	AUTO(builder_free)
	struct builder builder = { evaluation, evaluation->recording.census, requests,
				   .output = { &evaluation->recording, &evaluation->strand,
					       &evaluation->addresses } };
	size_t end = 0;

	if (!evaluation->training)
		return 0;
	builder.flight = malloc(sizeof(*builder.flight));
	if (!builder.flight)
		return fail_memory(err);
	evaluation_sort_batches(evaluation);
	for (uint64_t steps = 0; steps <= timing->steps; steps++) {
		size_t first = end;

		while (end < evaluation->batches.count &&
		       evaluation->batches.items[end].after_steps == steps)
			end++;
		/* One that reads nothing still takes its time. */
		if (end == first && (!steps || steps == timing->steps ||
				     !timing_step(timing, 0, steps - 1).aside_ns))
			continue;
		if (!builder_add_pass(&builder, timing, steps,
				      end > first ? &evaluation->batches.items[first] : NULL,
				      end - first))
			return fail_memory(err);
	}
	table_free(&evaluation->calls);
	if (builder.output.out_of_memory || !addresses_pack(&evaluation->addresses))
		return fail_memory(err);
	return spill_check(builder.census->spill, err);
}

void evaluation_free(struct evaluation *evaluation)
{
	for (size_t i = 0; i < evaluation->ranks.count; i++)
		table_free(&evaluation->ranks.items[i].steps);
	vector_free(&evaluation->ranks);
	vector_free(&evaluation->batches);
	map_free(&evaluation->own_batches);
	table_free(&evaluation->calls);
	vector_free(&evaluation->passes);
	table_free(&evaluation->recording.parts);
	table_free(&evaluation->strand.ops);
	sequencer_free(&evaluation->strand.sequencer);
	addresses_free(&evaluation->addresses);
}
