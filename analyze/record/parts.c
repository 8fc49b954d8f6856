/* Makes parts of calls, counts what they read, and sorts them by step. */
#include "parts.h"

void strand_begin_part(struct recording *recording, struct strand *strand, struct span span)
{
	struct logged_step step =
		table_get(&recording->log->ranks.items[span.rank].steps, span.step);

	strand->replayed = step.index != NO_STEP;
	strand->span = span;
	strand->epoch = step.epoch;
	strand->part = (struct part){ .first_op = strand->ops.count,
				      .strand = strand - recording->strands.items,
				      .start_ns = span.start_ns,
				      .end_ns = span.start_ns,
				      .rank = span.rank };
	sequencer_restart(&strand->sequencer, span.start_ns - span.lead_in_ns);
	strand->bytes = strand->files = strand->fault_jumps = 0;
	strand->io_ns = 0;
}

bool strand_add_op(struct recording *recording, struct strand *strand, const struct event *event)
{
	struct op op;

	strand->io_ns +=
		max(event_end_ns(event) - max(event->start_ns, strand->sequencer.free_ns), 0);
	if (!sequencer_op(&strand->sequencer, event, &op))
		return false;
	recording->census->files.items[event->object].used = true;
	if (!strand->replayed)
		return true;
	if (op.kind == EVENT_READ || op.kind == EVENT_WRITE)
		recording->largest_op_bytes = max(recording->largest_op_bytes, op.length);
	recording->most_in_flight = max(recording->most_in_flight, op.overlap + 1U);
	if (!strand->part.ops++)
		strand->part.start_ns = event->start_ns - op.think_ns;
	strand->part.end_ns = event_end_ns(event);
	strand->part.think_ns += min(op.think_ns, TRACE_MAX_NS - strand->part.think_ns);
	strand->part.thread = event->thread;
	strand->part.io_ns = strand->io_ns;
	if (recording->keep_ops) {
		/* A sum, so that it does not matter how the threads' events were interleaved. */
		recording->fingerprint +=
			mix64(mix64(op.offset + op.kind) + op.moved_bytes + strand->span.step);
		table_add(&strand->ops, recording->census->spill, op);
	}
	if (recording->keep_times)
		table_add(
			&strand->times, recording->census->spill,
			(struct call_time){ event->start_ns, event_end_ns(event), event->thread });
	return true;
}

bool strand_add_op_after(struct recording *recording, struct strand *strand,
			 const struct event *event, int64_t think_ns)
{
	sequencer_restart(&strand->sequencer, event->start_ns - think_ns);
	return strand_add_op(recording, strand, event);
}

void recording_add_part(struct recording *recording, const struct part *part)
{
	struct recorded_rank *rank = &recording->ranks.items[part->rank];

	table_add(&recording->parts, recording->census->spill, *part);
	for (int form = 0; form < BOUNDS; form++) {
		struct step_io io = table_get(&rank->steps, part->step[form]);

		io.parts[form]++;
		table_set(&rank->steps, part->step[form], io);
	}
}

void strand_end_part(struct recording *recording, struct strand *strand, uint32_t lane)
{
	const struct span *span = &strand->span;
	const struct logged_rank *rank = &recording->log->ranks.items[span->rank];
	/* Beside a loader, the trainer's own reads are those of one more reader. */
	bool reader = span->amid_compute && rank->shape.loader != LOADER_TRAINER;

	for (int form = 0; form < BOUNDS; form++) {
		strand->part.step[form] = span->step;
		strand->part.place[form] =
			(struct part_place){ reader ? rank->readers[form] : span->turn,
					     span->loader, lane, span->lead[form], reader };
	}
	recording_add_part(recording, &strand->part);
}

void recording_count_visit(struct recording *recording, uint32_t id, uint32_t epoch, uint64_t bytes)
{
	struct file_facts *file = &recording->census->files.items[id];

	histogram_add(&recording->visit_bytes, bytes);
	recording->whole_visits += bytes >= file->size_bytes / 4 * 3;
	recording->lone_visits += file->visited_epoch != epoch + 1;
	file->visited_epoch = epoch + 1;
}

static void strand_end_visit(struct recording *recording, struct strand *strand,
			     const struct visit *visit)
{
	strand->bytes += visit->bytes;
	strand->files++;
	recording_count_visit(recording, visit->file, strand->epoch, visit->bytes);
}

/* A fault maps the pages around it, so the next of a stream comes within twice as many. */
static void strand_count_fault(struct strand *strand, const struct event *fault)
{
	const struct event *last = &strand->last_fault;

	strand->fault_jumps += fault->object != last->object ||
			       fault->offset - last->offset > 2 * (uint64_t)event_moved_bytes(last);
	strand->last_fault = *fault;
}

bool strand_count_call(struct recording *recording, struct strand *strand,
		       const struct event *event)
{
	uint64_t bytes = event_reads_file(event) ? event_moved_bytes(event) : 0;
	const struct visit *displaced;

	if (!bytes)
		return true;
	recording->census->files.items[event->object].sampled = true;
	recording->batch_bytes += bytes;
	recording->fault_bytes += event->kind == EVENT_FAULT ? bytes : 0;
	if (event->kind == EVENT_FAULT)
		strand_count_fault(strand, event);
	pieces_read(&strand->pieces, event->object, event->offset, bytes);
	displaced = visits_displaced(&strand->visits, event->object);
	if (displaced)
		strand_end_visit(recording, strand, displaced);
	if (event->kind == EVENT_FAULT && strand->replayed && !strand->epoch &&
	    !footprint_add(&recording->first_faults, event->object, event->offset, bytes))
		return false;
	return visits_read(&strand->visits, event->object, event->offset, bytes) &&
	       (!strand->replayed ||
		footprint_add(&recording->cold, (uint64_t)strand->epoch << 32 | event->object,
			      event->offset, bytes));
}

void strand_count_batch(struct recording *recording, struct strand *strand)
{
	const struct span *span = &strand->span;
	struct recorded_rank *rank = &recording->ranks.items[span->rank];
	struct step_io io = table_get(&rank->steps, span->step);

	while (strand->visits.count)
		strand_end_visit(recording, strand, &strand->visits.open[--strand->visits.count]);
	if (span->amid_compute) {
		io.amid_compute_ns += strand->io_ns;
	} else if (!span->loader) {
		io.io_ns += strand->io_ns + span->idle_ns;
		io.think_ns +=
			max(span->end_ns - span->start_ns - strand->io_ns - span->idle_ns, 0);
	}
	io.bytes += strand->bytes;
	io.fault_jumps += strand->fault_jumps;
	io.pieces[PIECE_FILE] += strand->files;
	pieces_count(&strand->pieces, io.pieces);
	table_set(&rank->steps, span->step, io);
}

bool call_is_for_batch(struct event *event, const struct census *census)
{
	const struct file_facts *file = &census->files.items[event->object];

	if (event->result >= 0)
		return file->role == ROLE_DATA || file->beside_data;
	if (!file->beside_data || (event->kind != EVENT_OPEN && event->kind != EVENT_STAT))
		return false;
	event->kind = EVENT_STAT;
	event->flags = 0;
	return true;
}

static void shape_add(struct workload_rank *shape, const struct part_place *place, bool first)
{
	uint32_t *readers = shape->loader == LOADER_SHARED ? &shape->workers : &shape->readers;

	if (place->reader)
		*readers = max(*readers, place->worker + 1);
	shape->max_parts = max(shape->max_parts, place->lane + 1);
	if (place->lead > shape->lead)
		shape->most_lead = max(shape->most_lead, place->lead);
	shape->keeps_order |=
		place->reader ? place->lead != 0 : !first && !place->loader && place->worker;
}

/* Leaves each step's first part at its end, for the parts to be filled in from the last. */
static void rank_make_room(struct recorded_rank *rank, enum bound form, struct spill *spill)
{
	for (uint64_t i = 0; i < rank->steps.count; i++) {
		struct step_io io = table_get(&rank->steps, i);

		for (uint32_t part = 0; part < io.parts[form]; part++)
			table_add(&rank->order[form], spill, 0);
		io.first_part[form] = rank->order[form].count;
		table_set(&rank->steps, i, io);
	}
}

void parts_sort(struct recording *recording)
{
	for (size_t r = 0; r < recording->ranks.count; r++) {
		const struct logged_rank *logged = &recording->log->ranks.items[r];
		struct recorded_rank *rank = &recording->ranks.items[r];

		for (int form = 0; form < BOUNDS; form++) {
			rank->shape[form] = logged->shape;
			rank->shape[form].max_parts = 1;
			rank->shape[form].keeps_order = logged->rebatches;
			rank_make_room(rank, form, recording->census->spill);
		}
	}
	for (uint64_t i = recording->parts.count; i--;) {
		struct part part = table_get(&recording->parts, i);
		struct recorded_rank *rank = &recording->ranks.items[part.rank];

		for (int form = 0; form < BOUNDS && part.step[form] != NO_STEP; form++) {
			struct step_io io = table_get(&rank->steps, part.step[form]);

			table_set(&rank->order[form], --io.first_part[form], i);
			table_set(&rank->steps, part.step[form], io);
			shape_add(&rank->shape[form], &part.place[form],
				  table_get(&recording->log->ranks.items[part.rank].steps,
					    part.step[form])
					  .starts_epoch);
		}
	}
}
