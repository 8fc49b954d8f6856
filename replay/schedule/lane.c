/* When a lane's next operation is due, and where its time went. */
#include "lane.h"

int lane_start(struct lane *lane, const struct workload *workload, const struct task *task,
	       int64_t epoch_ns, struct error *err)
{
	lane->effort = (struct effort){ 0 };
	lane->clock_ns = lane->completed_ns = lane->floor_ns = moment_sum(epoch_ns, task->start_ns);
	lane->planned_ns = lane->clock_ns;
	lane->closed = workload->pace == PACE_CLOSED;
	lane->has_op = lane->ended = lane->thinking = lane->working = lane->idle = false;
	lane->work_left_ns = lane->cold_left_ns = lane->captured_io_ns = 0;
	lane->epoch_ns = epoch_ns;
	lane->rank = task->rank;
	lane->cores = task->cores;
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

/* The waits for other threads that a slower drive has overlapped. That I/O time cost nothing. */
static int64_t lane_skip_waits(struct lane *lane, int64_t waits_ns)
{
	int64_t ns = max(min(waits_ns, lane->effort.io_ns - lane->captured_io_ns), 0);

	lane->effort.io_ns -= ns;
	lane->effort.think_ns += ns;
	return ns;
}

/*
 * When the next operation is due, but for any work that has to wait for a core. One that is late
 * does not delay those after it.
 */
static int64_t lane_plan(struct lane *lane, const struct workload *workload)
{
	int64_t think_ns = lane->ended ? lane->cursor.tail_ns : lane->op.think_ns;
	struct think_shares shares = lane->cursor.shares;
	double captured_ns = (double)think_ns;

	lane->effort.network_ns += captured_ns * shares.network;
	if (workload->perfect_network)
		think_ns -= (int64_t)(captured_ns * shares.network);
	if (shares.work > 0) {
		int64_t work_ns = (int64_t)(captured_ns * shares.work);
		int64_t alone_ns =
			max(think_ns - (int64_t)(captured_ns * shares.contended), work_ns);
		double wait_ns = captured_ns * shares.core_wait;

		think_ns = max(think_ns - (int64_t)(wait_ns * workload->cpu.own_waits), work_ns);
		think_ns -= lane_skip_waits(lane, think_ns - alone_ns);
		lane->effort.captured_core_wait_ns += wait_ns;
		lane->effort.work_ns += work_ns;
		lane->work_left_ns = lane->work_ns = lane->cores ? work_ns : 0;
		think_ns -= lane->work_ns;
	}
	if (workload->pace != PACE_RECORDED || lane->ended)
		return moment_sum(lane->clock_ns, think_ns);
	lane->planned_ns = moment_sum(lane->planned_ns, think_ns);
	lane->effort.behind_ns = max(lane->effort.behind_ns, lane->clock_ns - lane->planned_ns);
	return lane->planned_ns;
}

/* False if the rest has to wait until the lane's clock has come, when others may want a core too.
 */
static bool lane_work(struct lane *lane, int64_t now_ns)
{
	struct effort *effort = &lane->effort;

	while (lane->work_left_ns) {
		struct turn turn = { 0, lane->turn_left_ns };
		int64_t ns;

		if (!turn.work_ns && lane->clock_ns > now_ns)
			return false;
		if (!turn.work_ns)
			turn = cores_take_turn(lane->cores, lane->clock_ns - lane->epoch_ns,
					       lane->work_ns);
		ns = min(turn.work_ns, lane->work_left_ns);
		lane->work_left_ns -= ns;
		lane->turn_left_ns = turn.work_ns - ns;
		effort->core_wait_ns = moment_sum(effort->core_wait_ns, turn.wait_ns);
		lane_spend(lane, &effort->think_ns,
			   moment_sum(lane->clock_ns, moment_sum(turn.wait_ns, ns)));
	}
	return true;
}

/* Work after a sleep that the job did not have takes up to twice as long. The drive caused that. */
static void lane_warm_up(struct lane *lane, const struct workload *workload)
{
	int64_t ns;

	if (lane->captured_warm && lane->completed_ns - lane->clock_ns > CPU_WARM_NS)
		lane->cold_left_ns = workload->cpu.cold_ns;
	lane_spend(lane, &lane->effort.io_ns, lane->completed_ns);
	ns = min(lane->cold_left_ns, lane->ended ? lane->cursor.tail_ns : lane->op.think_ns);
	lane->cold_left_ns -= ns;
	lane_spend(lane, &lane->effort.io_ns, moment_sum(lane->clock_ns, ns));
}

/* 1 once it has begun the think time before its next operation, or after its last. */
static int lane_begin_think(struct lane *lane, const struct workload *workload, struct error *err)
{
	if (!lane->has_op && !lane->ended) {
		int rc = workload_next(workload, &lane->cursor, &lane->op, err);

		if (rc < 0)
			return rc;
		lane->has_op = rc;
		lane->ended = !rc;
	}
	if (lane->in_flight > (lane->ended ? lane->cursor.tail_overlap : lane->op.overlap))
		return 0;
	lane_warm_up(lane, workload);
	lane_spend(lane, &lane->effort.late_ns, lane->floor_ns);
	lane_spend(lane, &lane->effort.think_ns, lane_plan(lane, workload));
	return 1;
}

static int lane_step(struct lane *lane, const struct workload *workload, int64_t now_ns,
		     struct error *err)
{
	int rc;

	if (lane->thinking)
		return LANE_DUE;
	if (lane->idle)
		return LANE_WAITS;
	if (!lane->working && (rc = lane_begin_think(lane, workload, err)) <= 0)
		return rc ?: LANE_WAITS;
	lane->working = !lane_work(lane, now_ns);
	if (lane->working)
		return LANE_WORKS;
	lane->thinking = !lane->ended;
	lane->idle = lane->ended;
	return lane->ended ? LANE_FINISHED : LANE_DUE;
}

int lane_advance(struct lane *lane, const struct workload *workload, int64_t now_ns,
		 struct error *err)
{
	int rc;

	while ((rc = lane_step(lane, workload, now_ns, err)) == LANE_DUE &&
	       lane->op.kind == OP_THINK)
		lane->has_op = lane->thinking = false;
	return rc;
}

void lane_issued(struct lane *lane)
{
	lane->has_op = lane->thinking = false;
	lane->in_flight++;
	lane->captured_io_ns = moment_sum(lane->captured_io_ns, max(lane->op.captured_ns, 0));
	lane->captured_warm = lane->op.captured_ns <= CPU_WARM_NS;
	lane->effort.read_bytes += op_reads(&lane->op) ? lane->op.moved_bytes : 0;
}

void lane_completed(struct lane *lane, int64_t due_ns, int64_t issued_ns, int64_t done_ns)
{
	/* Outside a closed loop, throughput is the figure, and it must be that of real time. */
	int64_t slack_ns = lane->closed ? LANE_SLACK_NS : 0;

	lane->in_flight--;
	lane->completed_ns = max(lane->completed_ns, moment_sum(due_ns, done_ns - issued_ns));
	lane->floor_ns = max(lane->floor_ns, min(done_ns, MOMENT_MAX_NS) - slack_ns);
}
