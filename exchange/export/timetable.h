/* A workload's operations in one sequence, by when they are due on a perfect drive. */
#pragma once

#include "base/heap.h"
#include "workload/workload.h"

/* A lane; or in a closed loop a rank, whose whole batch is due when its step begins. */
struct timetable_lane {
	struct cursor cursor;
	struct op op; /* its next */
	struct step step;
	int64_t due_ns;
	uint64_t next_step;
	uint32_t next_part;
	uint32_t depth; /* the most that it has had in flight */
	bool open;	/* its cursor is */
};

/* Zeroed, but for the workload, is before the start. */
struct timetable {
	const struct workload *workload;
	VECTOR(struct timetable_lane) lanes;
	struct heap due;
	uint64_t depth; /* of all lanes together, so far */
	uint64_t idle;	/* steps and parts since the last operation */
};

/* 1 with the next operation, or 0 at the end. */
int timetable_next(struct timetable *timetable, struct op *op, int64_t *due_ns, struct error *err);
void timetable_free(struct timetable *timetable);
