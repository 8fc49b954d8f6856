/* Reads a workload through, to find its streams and the bytes that it needs from the drive. */
#include "base/footprint.h"
#include "base/progress.h"
#include "base/units.h"
#include "base/vector.h"
#include "wrapper.h"

/* A reader that skips no more than this is still served by readahead. */
#define STREAM_GAP_BYTES (64 * KIB)
/* Random reads land behind one another now and then. Below this share of batches, that is all. */
#define STREAMED_ONE_IN 4
#define SURVEY_MAX_TRAILS (1U << 18)

/* The last read of a file, by one worker or by any. */
struct last_read {
	uint64_t start, end, step;
};

struct survey_walk {
	const struct workload *workload;
	uint64_t first, step, epoch;
	uint64_t batches, streamed_batches;
	bool streamed; /* this batch */
	bool keeps_order;
	struct map places; /* of trails, plus one */
	VECTOR(struct last_read) trails;
	VECTOR(int32_t) changes; /* in the count of streams, by step */
	struct footprint cold;
};

static void walk_free(struct survey_walk *walk)
{
	map_free(&walk->places);
	vector_free(&walk->trails);
	vector_free(&walk->changes);
	footprint_free(&walk->cold);
}

/* 1 if the read carries on from the trail of an earlier step. */
static int walk_follow(struct survey_walk *walk, uint64_t key, const struct op *op, bool counts)
{
	uint64_t *place = map_put(&walk->places, key);
	struct last_read last;

	if (!place ||
	    (!*place && !vector_push(&walk->trails, (struct last_read){ .step = UINT64_MAX })))
		return -ENOMEM;
	*place = *place ?: walk->trails.count;
	last = walk->trails.items[*place - 1];
	walk->trails.items[*place - 1] =
		(struct last_read){ op->offset, op->offset + op->moved_bytes, walk->step };
	if (last.step >= walk->step || op->offset <= last.start ||
	    op->offset > last.end + STREAM_GAP_BYTES)
		return 0;
	walk->streamed = true;
	walk->changes.items[last.step - walk->first] += counts;
	walk->changes.items[walk->step - walk->first] -= counts;
	return 1;
}

static bool walk_read(struct survey_walk *walk, uint64_t worker, const struct op *op)
{
	struct workload_file file;
	int rc;

	workload_file(walk->workload, op->file, &file);
	if (!file.existed)
		return true;
	rc = walk_follow(walk, (worker + 1) << 32 | op->file, op, true);
	return rc >= 0 && walk_follow(walk, op->file, op, !rc) >= 0 &&
	       (file.role != ROLE_DATA || footprint_add(&walk->cold, walk->epoch << 32 | op->file,
							op->offset, op->moved_bytes));
}

/* Tells apart the lanes of all ranks, in 31 bits. */
static uint32_t lane_key(uint32_t rank, const struct workload_rank *shape, const struct step *step,
			 const struct part_place *place)
{
	uint32_t worker =
		place->reader || !shape->workers ? UINT32_MAX : place_turn(place, shape, step);
	uint64_t lane = place->reader ? place->worker : (uint64_t)place->loader << 32 | place->lane;

	return mix64(mix64((uint64_t)rank << 32 | worker) + lane) >> 33;
}

static int walk_batch(struct survey_walk *walk, uint32_t rank, struct error *err)
{
	struct workload_rank shape;
	struct cursor cursor;
	struct step step;
	struct op op;
	int rc = workload_step(walk->workload, rank, walk->step, &step, err);

	if (rc)
		return rc;
	walk->epoch += step.starts_epoch && !rank;
	if ((step.starts_epoch && !rank) || walk->trails.count > SURVEY_MAX_TRAILS) {
		map_free(&walk->places);
		walk->trails.count = 0;
	}
	walk->streamed = false;
	workload_rank(walk->workload, rank, &shape);
	walk->keeps_order |= shape.keeps_order;
	for (uint32_t part = 0; part < step.parts && !rc; part++) {
		struct part_place place;
		uint32_t worker;

		rc = workload_place(walk->workload, rank, &shape, walk->step, part, &place, err);
		worker = lane_key(rank, &shape, &step, &place);
		rc = rc ?: workload_open(walk->workload, rank, walk->step, part, &cursor, err);
		while (!rc && (rc = workload_next(walk->workload, &cursor, &op, err)) > 0)
			rc = !op_reads(&op) || !op.moved_bytes || walk_read(walk, worker, &op)
				     ? 0
				     : fail_memory(err);
	}
	walk->batches += step.parts != 0;
	walk->streamed_batches += walk->streamed;
	return rc;
}

int survey_take(struct stream_survey *survey, const struct workload *workload, uint64_t first,
		uint64_t end, struct error *err)
{
	AUTO(walk_free) struct survey_walk walk = { workload, first };
	int64_t streams = 0;
	int rc = vector_cover(&walk.changes, end - first) ? 0 : fail_memory(err);

	for (walk.step = first; walk.step < end && !rc; walk.step++)
		for (uint32_t rank = 0; rank < workload->ranks && !rc; rank++)
			rc = stop_requested ? fail(err, EINTR, "stopped before the replay began")
					    : walk_batch(&walk, rank, err);
	*survey = (struct stream_survey){
		.streamed = walk.streamed_batches * STREAMED_ONE_IN >= walk.batches,
		.cold_bytes = footprint_bytes(&walk.cold),
	};
	survey->keeps_order = survey->streamed || walk.keeps_order;
	for (size_t i = 0; i < walk.changes.count; i++) {
		streams += walk.changes.items[i];
		survey->streams = max(survey->streams, (uint64_t)streams);
	}
	return rc;
}
