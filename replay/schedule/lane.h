/* A lane: one loader thread of the job, as a state machine that works through a task. */
#pragma once

#include "pipeline.h"

/*
 * A lane keeps its own clock, which moves by think times and by the drive's latencies, and not by
 * how late the loop woke. It catches up at the next think time or rest. Falling further behind
 * than this would spare the drive its load, so the excess is charged, to the replayer.
 */
#define LANE_SLACK_NS (5 * 1000 * 1000)

struct lane {
	struct effort effort;
	int64_t clock_ns;
	int64_t completed_ns; /* the latest completion, by the lane's clock */
	int64_t floor_ns;     /* the clock may be no further back than this */
	int64_t planned_ns;   /* the last operation's time, at the recorded pace */
	uint32_t rank, in_flight;
	bool closed; /* its pace */
	bool has_op, ended;
	bool idle;     /* its task is finished, though readahead may still be in flight */
	bool thinking; /* the clock stands at the next operation's due time */
	bool working;  /* in a think time, with `work_left_ns` of `work_ns` to do */
	int64_t work_ns, work_left_ns;
	int64_t turn_left_ns;	/* of work that it may do before it takes another turn on a core */
	bool captured_warm;	/* its last operation did not sleep in the job */
	int64_t cold_left_ns;	/* of the work that a sleep has made slower */
	int64_t captured_io_ns; /* of its task so far */
	int64_t epoch_ns;
	struct cores *cores;
	struct op op;
	struct cursor cursor;
	bool foreign; /* another host counts its operations */
};

enum lane_state {
	LANE_WAITS,    /* for a completion */
	LANE_DUE,      /* `op` is to be issued at `clock_ns`; then call lane_issued */
	LANE_WORKS,    /* it wants a core at `clock_ns`; advance it again then */
	LANE_FINISHED, /* `effort` is whole */
};

int lane_start(struct lane *lane, const struct workload *workload, const struct task *task,
	       int64_t epoch_ns, struct error *err);
/* Returns an enum lane_state, or a negative errno. */
int lane_advance(struct lane *lane, const struct workload *workload, int64_t now_ns,
		 struct error *err);
void lane_issued(struct lane *lane);
/* An operation that was due at `due_ns` really ran from `issued_ns` to `done_ns`. */
void lane_completed(struct lane *lane, int64_t due_ns, int64_t issued_ns, int64_t done_ns);
