/* Merges the lanes or ranks of a workload by time. */
#include "timetable.h"

#include "base/arith.h"

#define TIMETABLE_MAX_IDLE (1U << 26)

static void lane_wait(struct timetable_lane *lane, int64_t ns)
{
	lane->due_ns = min(lane->due_ns + min(ns, TRACE_MAX_NS), TRACE_MAX_NS);
}

/* Opens the rank's next part, or moves it to its next step. 0 at its end. */
static int timetable_move_rank(struct timetable *timetable, uint32_t rank, struct error *err)
{
	const struct workload *workload = timetable->workload;
	struct timetable_lane *lane = &timetable->lanes.items[rank];
	struct step *step = &lane->step;
	uint32_t part;

	if (lane->open && lane->cursor.next_part)
		return workload_open(workload, rank, lane->next_step - 1, lane->cursor.next_part,
				     &lane->cursor, err)
			       ?: 1;
	part = lane->next_part++;
	if (part == step->parts)
		lane_wait(lane, step->host_ns + step->tidy_ns + step->compute_ns);
	lane->open = part < step->parts ||
		     (part == step->parts && (step->checkpoint || step->background_checkpoint));
	if (lane->open)
		return workload_open(workload, rank, lane->next_step - 1,
				     part < step->parts ? part : PART_CHECKPOINT, &lane->cursor,
				     err)
			       ?: 1;
	lane->next_part = 0;
	if (lane->next_step == workload->steps)
		return 0;
	return workload_step(workload, rank, lane->next_step++, step, err) ?: 1;
}

/* Finds a lane's next operation, and gives it a place among those due. */
static int timetable_advance(struct timetable *timetable, uint32_t index, struct error *err)
{
	struct timetable_lane *lane = &timetable->lanes.items[index];
	bool closed = timetable->workload->pace == PACE_CLOSED;
	int rc = 0;

	while (!lane->open ||
	       !(rc = workload_next(timetable->workload, &lane->cursor, &lane->op, err))) {
		rc = closed ? timetable_move_rank(timetable, index, err) : 0;
		if (rc <= 0)
			return rc;
		if (++timetable->idle > TIMETABLE_MAX_IDLE)
			return fail(err, E2BIG, "over %u steps in a row have no I/O, the limit",
				    TIMETABLE_MAX_IDLE);
	}
	if (rc < 0)
		return rc;
	timetable->idle = 0;
	if (!closed) {
		uint32_t depth = max(lane->depth, lane->op.overlap + 1U);

		lane_wait(lane, lane->op.think_ns);
		timetable->depth += depth - lane->depth;
		lane->depth = depth;
	}
	return heap_push(&timetable->due, lane->due_ns, index) ? 0 : fail_memory(err);
}

static int timetable_start(struct timetable *timetable, struct error *err)
{
	const struct workload *workload = timetable->workload;
	bool closed = workload->pace == PACE_CLOSED;
	struct workload_rank rank;
	int rc = 0;

	workload_rank(workload, 0, &rank);
	if (!vector_cover(&timetable->lanes, closed ? workload->ranks : rank.workers))
		return fail_memory(err);
	for (uint32_t i = 0; i < timetable->lanes.count && !rc; i++) {
		struct timetable_lane *lane = &timetable->lanes.items[i];

		lane->open = !closed;
		if (closed) {
			workload_rank(workload, i, &rank);
			timetable->depth += (rank_turn_takers(&rank) + rank_readers(&rank)) *
					    workload->most_in_flight;
		} else {
			rc = workload_open(workload, 0, 0, i, &lane->cursor, err);
		}
		rc = rc ?: timetable_advance(timetable, i, err);
	}
	return rc;
}

int timetable_next(struct timetable *timetable, struct op *op, int64_t *due_ns, struct error *err)
{
	int rc = timetable->lanes.count ? 0 : timetable_start(timetable, err);
	struct heap_item first;

	if (rc || !heap_count(&timetable->due))
		return rc;
	first = heap_pop(&timetable->due);
	*op = timetable->lanes.items[first.value].op;
	*due_ns = first.key;
	return timetable_advance(timetable, first.value, err) ?: 1;
}

void timetable_free(struct timetable *timetable)
{
	vector_free(&timetable->lanes);
	heap_free(&timetable->due);
}
