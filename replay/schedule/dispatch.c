/* Passes finished tasks to the pipeline, and its new ones to the loops. */
#include "dispatch.h"

#define NO_LOOP UINT32_MAX

static void dispatch_wake(const struct dispatch *dispatch, uint32_t loop, uint32_t awake)
{
	struct engine *engine = dispatch->desks[loop].engine;

	if (loop != awake && dispatch->loops > 1)
		engine->calls->wake(engine);
}

static void dispatch_wake_first(void *context)
{
	struct engine *engine = ((struct dispatch *)context)->desks[0].engine;

	if (!engine->calls->virtual_time)
		engine->calls->wake(engine);
}

/* Under the lock. */
static void dispatch_deliver(struct dispatch *dispatch, uint32_t awake)
{
	int64_t end_ns = pipeline_epoch_end_ns(dispatch->pipeline);
	struct barrier barrier;
	struct task task;

	if (!dispatch->parted && pipeline_next_barrier(dispatch->pipeline, &barrier)) {
		dispatch->asking = true;
		team_reduce_begin(dispatch->team, &barrier, sizeof(barrier), barrier_merge,
				  dispatch_wake_first, dispatch);
	}
	while (pipeline_next_task(dispatch->pipeline, &task)) {
		uint16_t *loop = &dispatch->lane_loops[task.lane];
		struct desk *desk;

		if (!*loop)
			*loop = dispatch->lanes_given++ % dispatch->loops + 1;
		desk = &dispatch->desks[*loop - 1];
		desk->inbox.tasks.items[desk->inbox.tasks.count++] = task;
		if (!atomic_exchange(&desk->has_mail, true))
			dispatch_wake(dispatch, *loop - 1, awake);
	}
	dispatch->steps_ended = pipeline_steps_ended(dispatch->pipeline);
	if (end_ns < 0)
		return;
	/* The last steps' compute is waited out too: the drive had that rest in the job. */
	dispatch->end_ns = min(moment_sum(dispatch->epoch_ns, end_ns), (int64_t)dispatch->end_ns);
	for (uint32_t i = 0; i < dispatch->loops; i++)
		dispatch_wake(dispatch, i, awake);
}

void dispatch_begin_epoch(struct dispatch *dispatch, int64_t now_ns, int64_t most_ns)
{
	dispatch->epoch_ns = now_ns;
	dispatch->end_ns = moment_sum(now_ns, most_ns);
	dispatch->parted = false;
	dispatch->offset_ns = dispatch->team ? team_clock_offset_ns(dispatch->team) : 0;
	dispatch->drift_ns = 0;
	dispatch_deliver(dispatch, NO_LOOP);
}

int dispatch_finish_task(struct dispatch *dispatch, uint32_t loop, uint32_t lane,
			 const struct effort *effort, struct error *err)
{
	int rc;

	pthread_mutex_lock(&dispatch->lock);
	rc = pipeline_finish_task(dispatch->pipeline, lane, effort, err);
	dispatch_deliver(dispatch, loop);
	pthread_mutex_unlock(&dispatch->lock);
	return rc;
}

void dispatch_collect(struct dispatch *dispatch, uint32_t loop, struct task_list *mail)
{
	struct desk *desk = &dispatch->desks[loop];
	struct task_list empty = *mail;

	pthread_mutex_lock(&dispatch->lock);
	*mail = desk->inbox;
	desk->inbox = empty;
	desk->has_mail = false;
	pthread_mutex_unlock(&dispatch->lock);
}

static int dispatch_finish_barrier(struct dispatch *dispatch, bool *left, struct error *err)
{
	struct barrier barrier;
	int rc = team_reduce_end(dispatch->team, &barrier, sizeof(barrier), err);

	dispatch->asking = false;
	if (rc)
		return rc;
	if (!dispatch->desks[0].engine->calls->virtual_time)
		dispatch->drift_ns = dispatch->offset_ns - team_clock_offset_ns(dispatch->team);
	pthread_mutex_lock(&dispatch->lock);
	/* That host's time was up, and this one's soon will be. */
	*left = barrier.left;
	dispatch->parted |= barrier.left;
	rc = barrier.left ? 0 : pipeline_finish_barrier(dispatch->pipeline, &barrier, err);
	dispatch_deliver(dispatch, 0);
	pthread_mutex_unlock(&dispatch->lock);
	return rc;
}

int dispatch_hear(struct dispatch *dispatch, struct error *err)
{
	bool left;
	int rc = 0;

	while (!rc && dispatch->asking &&
	       (dispatch->desks[0].engine->calls->virtual_time || team_answered(dispatch->team)))
		rc = dispatch_finish_barrier(dispatch, &left, err);
	return rc;
}

/* An epoch ends with the first barrier that any host has left. */
int dispatch_leave(struct dispatch *dispatch, int rc, struct error *err)
{
	struct barrier leaving = { .left = true };
	bool left = dispatch->parted;

	if (!dispatch->team)
		return rc;
	if (!rc && stop_requested)
		rc = fail(err, EINTR, "it was stopped");
	dispatch->parted = true;
	if (dispatch->asking) {
		struct error later;
		int heard = dispatch_finish_barrier(dispatch, &left, rc ? &later : err);

		rc = rc ?: heard;
	}
	if (rc || left)
		return rc;
	return team_reduce(dispatch->team, &leaving, sizeof(leaving), barrier_merge, err);
}

void dispatch_halt(struct dispatch *dispatch)
{
	dispatch->halted = true;
	for (uint32_t i = 0; i < dispatch->loops; i++)
		dispatch_wake(dispatch, i, NO_LOOP);
}
