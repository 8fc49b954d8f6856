/* Records the calls of background readers: a part for each stretch of a chain that has one place.
 */
#include "parts.h"

struct assembly {
	struct recording *recording;
	const struct logged_rank *rank;
	uint32_t index;
	struct strand *lanes; /* the readers of the form that is used */
	struct map reading;   /* an open file, to the bytes read of it */
	uint64_t user;	      /* the step that the lanes' visits are for */
};

static void assembly_free(struct assembly *assembly)
{
	map_free(&assembly->reading);
}

/* Takes from a read's bytes those that its lane has read for this batch already. */
static bool assembly_drop_repeats(struct assembly *assembly, const struct reader_call *call,
				  uint64_t *bytes)
{
	struct visits *visits = &assembly->lanes[call->reader[BOUND_USED]].visits;
	uint64_t before;

	for (uint32_t i = 0;
	     call->user != assembly->user && i < assembly->rank->readers[BOUND_USED]; i++)
		assembly->lanes[i].visits.count = 0;
	assembly->user = call->user;
	before = visits_bytes(visits, call->event.object);
	if (!visits_read(visits, call->event.object, call->event.offset, *bytes))
		return false;
	*bytes = visits_bytes(visits, call->event.object) - before;
	return true;
}

/* Bytes and files count for the step that uses them, which a shuffle buffer makes a later one. */
static bool assembly_count(struct assembly *assembly, const struct reader_call *call)
{
	struct recording *recording = assembly->recording;
	struct recorded_rank *rank = &recording->ranks.items[assembly->index];
	const struct event *event = &call->event;
	struct file_facts *file = &recording->census->files.items[event->object];
	uint64_t *so_far = map_put(&assembly->reading, event->object);
	uint64_t bytes = call_reads(event) ? event_moved_bytes(event) : 0, visited = 0;
	uint32_t readers = assembly->rank->readers[BOUND_USED];
	struct logged_step step;
	struct step_io io;

	if (!so_far)
		return false;
	*so_far += bytes;
	file->role = ROLE_DATA;
	file->sampled |= bytes > 0;
	recording->batch_bytes += bytes;
	if (event->kind == EVENT_CLOSE) {
		visited = min(*so_far, max(file->size_bytes, file->extent_bytes));
		map_remove(&assembly->reading, event->object);
	}
	if (call->user == NO_STEP)
		return true;
	step = table_get(&assembly->rank->steps, call->user);
	if (visited)
		recording_count_visit(recording, event->object, step.epoch, visited);
	if (bytes && !assembly_drop_repeats(assembly, call, &bytes))
		return false;
	io = table_get(&rank->steps, call->user);
	io.bytes += bytes;
	io.pieces[PIECE_FILE] += visited != 0;
	if (assembly->rank->shape.loader == LOADER_SHARED) {
		io.io_ns += event->duration_ns / readers;
		io.think_ns += call->work_ns / readers;
	}
	table_set(&rank->steps, call->user, io);
	return !call_reads(event) || step.index == NO_STEP ||
	       footprint_add(&recording->cold, (uint64_t)step.epoch << 32 | event->object,
			     event->offset, event_moved_bytes(event));
}

static bool calls_share_place(const struct reader_call *one, const struct reader_call *other)
{
	return !memcmp(one->step, other->step, sizeof(one->step)) &&
	       !memcmp(one->lead, other->lead, sizeof(one->lead));
}

/* Marks the open that the strand has just added. */
static void strand_pass_on(const struct recording *recording, struct strand *strand)
{
	struct op op;

	if (!recording->keep_ops || !strand->replayed)
		return;
	op = table_get(&strand->ops, strand->ops.count - 1);
	op.passed_on = true;
	table_set(&strand->ops, strand->ops.count - 1, op);
}

/* Adds the part that begins with a call. */
static bool assembly_add_part(struct assembly *assembly, struct reader_call call)
{
	struct strand *lane = &assembly->lanes[call.reader[BOUND_USED]];
	struct part *part = &lane->part;

	strand_begin_part(assembly->recording, lane,
			  (struct span){ .step = call.step[BOUND_USED], .rank = assembly->index });
	for (int form = 0; form < BOUNDS; form++) {
		part->step[form] = call.step[form];
		part->place[form] = (struct part_place){ call.reader[form], .lead = call.lead[form],
							 .reader = true };
	}
	for (;;) {
		struct reader_call next = table_get(&assembly->rank->calls, call.next);

		if (!strand_add_op_after(assembly->recording, lane, &call.event, part->tail_ns))
			return false;
		if (call.early && call.event.kind == EVENT_OPEN)
			strand_pass_on(assembly->recording, lane);
		part->tail_ns = call.work_ns;
		if (!call.next || !calls_share_place(&call, &next))
			break;
		call = next;
	}
	recording_add_part(assembly->recording, part);
	return true;
}

static bool rank_record(struct recording *recording, uint32_t index)
{
	const struct logged_rank *rank = &recording->log->ranks.items[index];
	AUTO(assembly_free) struct assembly assembly = { recording, rank, index };
	AUTO(map_free)
	struct map followers = { 0 }; /* calls that are in the part of the one before */
	size_t first = recording->strands.count;

	if (!vector_cover(&recording->strands, first + rank->readers[BOUND_USED]))
		return false;
	assembly.lanes = &recording->strands.items[first];
	for (uint64_t i = 0; i < rank->calls.count; i++) {
		struct reader_call call = table_get(&rank->calls, i),
				   next = table_get(&rank->calls, call.next);
		bool follows = map_find(&followers, i);

		recording->strands.items[call.event.thread].reads_ahead = true;
		map_remove(&followers, i);
		if (call.step[BOUND_USED] == NO_STEP)
			continue;
		if (!assembly_count(&assembly, &call) ||
		    (!follows && !assembly_add_part(&assembly, call)) ||
		    (call.next && calls_share_place(&call, &next) &&
		     !map_put(&followers, call.next)))
			return false;
	}
	return true;
}

bool readers_record(struct recording *recording)
{
	for (size_t i = 0; i < recording->ranks.count; i++)
		if (!rank_record(recording, i))
			return false;
	return true;
}
