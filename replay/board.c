/* Passes finished tasks to the pipeline, and its new ones to the loops. */
#include "board.h"

#define NO_LOOP UINT32_MAX

static void board_wake(const struct board *board, uint32_t loop, uint32_t awake)
{
	struct engine *engine = board->desks[loop].engine;

	if (loop != awake && board->loops > 1)
		engine->calls->wake(engine);
}

static void board_wake_first(void *context)
{
	struct engine *engine = ((struct board *)context)->desks[0].engine;

	if (!engine->calls->virtual_time)
		engine->calls->wake(engine);
}

/* Under the lock. */
static void board_deliver(struct board *board, uint32_t awake)
{
	int64_t end_ns = pipeline_epoch_end_ns(board->pipeline);
	struct meeting meeting;
	struct task task;

	if (!board->parted && pipeline_next_meeting(board->pipeline, &meeting)) {
		board->asking = true;
		team_reduce_begin(board->team, &meeting, sizeof(meeting), meeting_merge,
				  board_wake_first, board);
	}
	while (pipeline_next_task(board->pipeline, &task)) {
		uint16_t *loop = &board->lane_loops[task.lane];
		struct desk *desk;

		if (!*loop)
			*loop = board->lanes_given++ % board->loops + 1;
		desk = &board->desks[*loop - 1];
		desk->inbox.tasks.items[desk->inbox.tasks.count++] = task;
		if (!atomic_exchange(&desk->has_mail, true))
			board_wake(board, *loop - 1, awake);
	}
	board->steps_ended = pipeline_steps_ended(board->pipeline);
	if (end_ns < 0)
		return;
	/* The last steps' compute is waited out too: the drive had that rest in the job. */
	board->end_ns = min(moment_sum(board->epoch_ns, end_ns), (int64_t)board->end_ns);
	for (uint32_t i = 0; i < board->loops; i++)
		board_wake(board, i, awake);
}

void board_begin_epoch(struct board *board, int64_t now_ns, int64_t most_ns)
{
	board->epoch_ns = now_ns;
	board->end_ns = moment_sum(now_ns, most_ns);
	board->parted = false;
	board->offset_ns = board->team ? team_clock_offset_ns(board->team) : 0;
	board->drift_ns = 0;
	board_deliver(board, NO_LOOP);
}

int board_finish_task(struct board *board, uint32_t loop, uint32_t lane,
		      const struct effort *effort, struct error *err)
{
	int rc;

	pthread_mutex_lock(&board->lock);
	rc = pipeline_finish_task(board->pipeline, lane, effort, err);
	board_deliver(board, loop);
	pthread_mutex_unlock(&board->lock);
	return rc;
}

void board_collect(struct board *board, uint32_t loop, struct task_list *mail)
{
	struct desk *desk = &board->desks[loop];
	struct task_list empty = *mail;

	pthread_mutex_lock(&board->lock);
	*mail = desk->inbox;
	desk->inbox = empty;
	desk->has_mail = false;
	pthread_mutex_unlock(&board->lock);
}

static int board_finish_meeting(struct board *board, bool *left, struct error *err)
{
	struct meeting meeting;
	int rc = team_reduce_end(board->team, &meeting, sizeof(meeting), err);

	board->asking = false;
	if (rc)
		return rc;
	if (!board->desks[0].engine->calls->virtual_time)
		board->drift_ns = board->offset_ns - team_clock_offset_ns(board->team);
	pthread_mutex_lock(&board->lock);
	/* That host's time was up, and this one's soon will be. */
	*left = meeting.left;
	board->parted |= meeting.left;
	rc = meeting.left ? 0 : pipeline_finish_meeting(board->pipeline, &meeting, err);
	board_deliver(board, 0);
	pthread_mutex_unlock(&board->lock);
	return rc;
}

int board_hear(struct board *board, struct error *err)
{
	bool left;
	int rc = 0;

	while (!rc && board->asking &&
	       (board->desks[0].engine->calls->virtual_time || team_answered(board->team)))
		rc = board_finish_meeting(board, &left, err);
	return rc;
}

/* An epoch ends with the first meeting that any host has left. */
int board_leave(struct board *board, int rc, struct error *err)
{
	struct meeting leaving = { .left = true };
	bool left = board->parted;

	if (!board->team)
		return rc;
	if (!rc && stop_requested)
		rc = fail(err, EINTR, "it was stopped");
	board->parted = true;
	if (board->asking) {
		struct error later;
		int heard = board_finish_meeting(board, &left, rc ? &later : err);

		rc = rc ?: heard;
	}
	if (rc || left)
		return rc;
	return team_reduce(board->team, &leaving, sizeof(leaving), meeting_merge, err);
}

void board_halt(struct board *board)
{
	board->halted = true;
	for (uint32_t i = 0; i < board->loops; i++)
		board_wake(board, i, NO_LOOP);
}
