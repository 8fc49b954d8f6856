/* When a lane's next operation is due, and where its time went. */
#include "lane.h"

int lane_start(struct lane *lane, const struct workload *workload, const struct task *task,
	       int64_t epoch_ns, struct error *err)
{
	lane->effort = (struct effort){ 0 };
	lane->clock_ns = lane->completed_ns = lane->floor_ns = moment_sum(epoch_ns, task->start_ns);
	lane->has_op = lane->ended = lane->thinking = false;
	return workload_open(workload, task->rank, task->step, task->part, &lane->cursor, err);
}

/* Moves the clock on to `until_ns`, if that is later, and charges the time to an account. */
static void lane_spend(struct lane *lane, int64_t *account_ns, int64_t until_ns)
{
	if (until_ns <= lane->clock_ns)
		return;
	*account_ns += until_ns - lane->clock_ns;
	lane->clock_ns = until_ns;
}

int lane_advance(struct lane *lane, const struct workload *workload, struct error *err)
{
	if (lane->thinking)
		return LANE_DUE;
	if (!lane->has_op && !lane->ended) {
		int rc = workload_next(workload, &lane->cursor, &lane->op, err);

		if (rc < 0)
			return rc;
		lane->has_op = rc;
		lane->ended = !rc;
	}
	if (lane->in_flight > (lane->ended ? 0 : lane->op.overlap))
		return LANE_WAITS;
	lane_spend(lane, &lane->effort.io_ns, lane->completed_ns);
	lane_spend(lane, &lane->effort.late_ns, lane->floor_ns);
	lane_spend(
		lane, &lane->effort.think_ns,
		moment_sum(lane->clock_ns, lane->ended ? lane->cursor.tail_ns : lane->op.think_ns));
	lane->thinking = !lane->ended;
	return lane->ended ? LANE_FINISHED : LANE_DUE;
}

void lane_issued(struct lane *lane)
{
	lane->has_op = lane->thinking = false;
	lane->in_flight++;
}

void lane_completed(struct lane *lane, int64_t due_ns, int64_t issued_ns, int64_t done_ns)
{
	lane->in_flight--;
	lane->completed_ns = max(lane->completed_ns, moment_sum(due_ns, done_ns - issued_ns));
	lane->floor_ns = max(lane->floor_ns, min(done_ns, MOMENT_MAX_NS) - LANE_SLACK_NS);
}
