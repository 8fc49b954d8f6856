/* Turns requests, think times and waits into operations. */
#include "flight.h"

#include "base/arith.h"

static void flight_add(struct flight *flight, struct op op)
{
	struct block_output *output = flight->output;

	op.think_ns = flight->think_ns;
	op.overlap = flight->issued - flight->awaited;
	table_add(&output->strand->ops, output->recording->census->spill, op);
	output->recording->most_in_flight = max(output->recording->most_in_flight, op.overlap + 1U);
	flight->think_ns = 0;
}

void flight_await(struct flight *flight, uint64_t number)
{
	if (number <= flight->awaited)
		return;
	/* An operation waits first and thinks then, so thinking before a wait takes its own. */
	if (flight->think_ns)
		flight_add(flight, (struct op){ .kind = OP_THINK });
	flight->awaited = number;
}

static void flight_count(struct flight *flight, const struct op *op)
{
	struct block_output *output = flight->output;
	struct recording *recording = output->recording;
	bool reads = op->kind == EVENT_BLOCK_READ;

	*(reads ? &output->read_bytes : &output->written_bytes) += op->length;
	recording->largest_op_bytes = max(recording->largest_op_bytes, op->length);
	recording->fingerprint += mix64(mix64(op->length + op->kind) + flight->step);
	output->out_of_memory |=
		!addresses_add(output->addresses, op->file, op->offset, op->length, !reads);
}

void flight_issue(struct flight *flight, const struct event *request)
{
	uint64_t length = request->kind == EVENT_BLOCK_FLUSH ? 0 : request->length;
	struct op op = {
		.offset = request->offset,
		.length = length,
		.moved_bytes = length,
		.file = request->object,
		.flags = request->flags,
		.kind = request->kind,
	};

	if (flight->issued >= FLIGHT_MEMORY)
		flight_await(flight, flight->issued - FLIGHT_MEMORY + 1);
	flight_add(flight, op);
	flight_count(flight, &op);
	*flight_fetch(flight, ++flight->issued) =
		(struct block_fetch){ .start_ns = request->start_ns,
				      .end_ns = event_end_ns(request) };
}

void flight_defer(struct flight *flight)
{
	flight_reap(flight, FLIGHT_MEMORY - 1);
	flight->last_requests[flight->calls++ % FLIGHT_MEMORY] = flight->issued;
}

void flight_reap(struct flight *flight, uint32_t overlap)
{
	while (flight->calls - flight->reaped > overlap)
		flight_await(flight, flight->last_requests[flight->reaped++ % FLIGHT_MEMORY]);
}

void flight_end_part(struct flight *flight, uint64_t first_op, struct part *part)
{
	const struct block_output *output = flight->output;

	part->strand = output->strand - output->recording->strands.items;
	part->first_op = first_op;
	part->ops = output->strand->ops.count - first_op;
	part->tail_ns = flight->think_ns;
	part->tail_overlap = flight->issued - flight->awaited;
	flight->think_ns = 0;
}
