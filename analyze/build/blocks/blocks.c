/* Walks the steps of a recording, and gives each of their parts block requests. */
#include "blocks.h"

#include <math.h>

#include "base/arith.h"
#include "base/units.h"
#include "calls.h"

/* The same share as a replay may leave to its own cache. */
#define MOST_HIT_PCT 10

struct flight_slot {
	struct flight *flight;
};

struct translation {
	struct blocks *blocks;
	struct recording *recording;
	VECTOR(struct flight_slot) flights; /* by strand, while it has calls to come */
};

static void translation_free(struct translation *translation)
{
	for (size_t i = 0; i < translation->flights.count; i++)
		free(translation->flights.items[i].flight);
	vector_free(&translation->flights);
}

/* Nothing is in flight, or known to be cached, when an epoch begins. */
static struct flight *translation_flight(struct translation *translation, uint32_t strand,
					 const struct logged_step *record)
{
	struct flight **place = &translation->flights.items[strand].flight;

	if (*place && (*place)->epoch != record->epoch)
		free(take_pointer(place));
	if (!*place && !(*place = calloc(1, sizeof(**place))))
		return NULL;
	(*place)->output = &translation->blocks->output;
	(*place)->epoch = record->epoch;
	(*place)->step = record->index;
	return *place;
}

static bool translation_part(struct translation *translation, uint64_t place,
			     const struct logged_step *record)
{
	struct recording *recording = translation->recording;
	struct part part = table_get(&recording->parts, place);
	uint32_t id = part.strand;
	const struct strand *strand = &recording->strands.items[id];
	struct flight *flight = translation_flight(translation, id, record);
	uint64_t first_op = translation->blocks->output.strand->ops.count;
	uint64_t end = part.first_op + part.ops;

	if (!flight)
		return false;
	for (uint64_t i = part.first_op; i < end; i++) {
		struct op op = table_get(&strand->ops, i);

		call_translate(flight, &translation->blocks->requests, &op,
			       table_get(&strand->times, i));
	}
	flight_reap(flight, 0);
	flight->think_ns += part.tail_ns;
	flight_end_part(flight, first_op, &part);
	table_set(&recording->parts, place, part);
	if (end == strand->ops.count)
		free(take_pointer(&translation->flights.items[id].flight));
	return true;
}

static bool translation_step(struct translation *translation, size_t rank,
			     const struct logged_step *record)
{
	struct step_io io = recording_step(translation->recording, rank, record->index);

	for (uint32_t i = 0; i < io.parts[BOUND_USED]; i++)
		if (!translation_part(
			    translation,
			    recording_part(translation->recording, rank, BOUND_USED, &io, i),
			    record))
			return false;
	for (uint32_t i = 0; i < io.checkpoint.parts; i++)
		if (!translation_part(translation, io.checkpoint.first_part + i, record))
			return false;
	return true;
}

/* Without file calls, a request is taken to have waited for all that had ended before it. */
static void flight_add_burst(struct flight *flight, struct request_range range, int64_t from_ns)
{
	struct event request;

	while (request_range_take(&range, &request)) {
		while (flight->awaited < flight->issued &&
		       flight_fetch(flight, flight->awaited + 1)->end_ns <= request.start_ns) {
			from_ns = max(from_ns, flight_fetch(flight, flight->awaited + 1)->end_ns);
			flight_await(flight, flight->awaited + 1);
		}
		flight->think_ns = max(request.start_ns - from_ns, 0);
		from_ns = request.start_ns;
		flight_issue(flight, &request);
	}
	flight_await(flight, flight->issued);
}

/* A step of a trace that has block requests alone is one burst of them. */
static bool translation_burst(struct translation *translation, size_t rank,
			      struct logged_step *record)
{
	struct recording *recording = translation->recording;
	struct flight *flight = translation_flight(translation, 0, record);
	uint64_t first_op = translation->blocks->output.strand->ops.count;
	struct recorded_rank *recorded = &recording->ranks.items[rank];
	struct step_io io = recording_step(recording, rank, record->index);
	struct part part = { 0 };

	if (!flight)
		return false;
	flight_add_burst(flight,
			 requests_between(&translation->blocks->requests, NO_ID, record->asked_ns,
					  max(record->ended_ns, record->taken_ns + 1)),
			 record->asked_ns);
	flight->think_ns = max(record->taken_ns - max(flight_fetch(flight, flight->issued)->end_ns,
						      record->asked_ns),
			       0);
	flight_end_part(flight, first_op, &part);
	io.first_part[BOUND_USED] = recorded->order[BOUND_USED].count;
	io.parts[BOUND_USED] = 1;
	table_add(&recorded->order[BOUND_USED], recording->census->spill, recording->parts.count);
	table_add(&recording->parts, recording->census->spill, part);
	recording_set_step(recording, rank, record->index, &io);
	return true;
}

static bool translation_run(struct translation *translation)
{
	struct recording *recording = translation->recording;
	const struct step_log *log = recording->log;

	for (size_t rank = 0; rank < log->ranks.count; rank++) {
		for (uint64_t step = 0; step < log->steps; step++) {
			struct logged_step record = log_step(log, rank, step);

			if (!(recording->census->reads_files
				      ? translation_step(translation, rank, &record)
				      : translation_burst(translation, rank, &record)))
				return false;
		}
	}
	return !translation->blocks->output.out_of_memory;
}

static void blocks_warn(const struct blocks *blocks, const struct recording *recording,
			struct warnings *warnings)
{
	uint64_t written_bytes = 0;

	for (size_t rank = 0; rank < recording->log->ranks.count; rank++)
		for (uint64_t step = 0; step < recording->log->steps; step++)
			written_bytes += recording_step(recording, rank, step).checkpoint_bytes;
	if (written_bytes / 10 * 9 > blocks->output.written_bytes)
		warnings_add(warnings,
			     "of the checkpoints' %s, only %s reached the drive while the job was "
			     "writing them; later writeback is replayed only at --level file",
			     units_size((double)written_bytes).text,
			     units_size((double)blocks->output.written_bytes).text);
}

int blocks_translate(struct blocks *blocks, struct recording *recording, struct warnings *warnings,
		     struct error *err)
{
	AUTO(translation_free) struct translation translation = { blocks, recording };
	size_t strands = recording->strands.count;
	double needed_bytes = (double)recording->cold_bytes;

	if (!vector_cover(&translation.flights, strands) ||
	    !vector_cover(&recording->strands, strands + 1))
		return fail_memory(err);
	blocks->output = (struct block_output){ recording, &recording->strands.items[strands],
						&blocks->addresses };
	recording->largest_op_bytes = recording->fingerprint = recording->most_in_flight = 0;
	if (!translation_run(&translation) || !addresses_pack(&blocks->addresses))
		return fail_memory(err);
	for (size_t i = 0; i < strands; i++) {
		table_free(&recording->strands.items[i].ops);
		table_free(&recording->strands.items[i].times);
	}
	requests_free(&blocks->requests);
	blocks->hit_pct =
		needed_bytes > 0
			? 100 * fmax(1 - (double)blocks->output.read_bytes / needed_bytes, 0)
			: NAN;
	blocks_warn(blocks, recording, warnings);
	return spill_check(recording->census->spill, err);
}

void blocks_check_validity(const struct blocks *blocks, struct warnings *not_valid)
{
	if (blocks->hit_pct > MOST_HIT_PCT)
		warnings_add_coded(
			not_valid, "captured_from_cache",
			"%.0f%% of the job's reads did not reach a drive during the capture, so "
			"its block requests understate a run with a cold cache; use --level file",
			blocks->hit_pct);
}

void blocks_free(struct blocks *blocks)
{
	requests_free(&blocks->requests);
	addresses_free(&blocks->addresses);
}
