/* Writes the events of the call that is being played. */
#include "player.h"

#include "base/clock.h"

int player_write(struct player *player, struct event event, struct error *err)
{
	const struct call *call = &player->call;
	struct life *life = player->life;

	event.thread = life->thread;
	event.start_ns = call->start_ns;
	if (event.kind < EVENT_START || event.kind > EVENT_EXIT)
		event.duration_ns = call->duration_ns;
	if ((call->traits & CALL_UNTIMED) && event_is_file(&event))
		event.duration_ns = 0;
	/* A log's rounding can leave a thread's call ending before its last. */
	event.start_ns = max(event.start_ns,
			     life->end_ns - (call->traits & CALL_ROUGH ? 0 : event.duration_ns));
	life->end_ns = event_end_ns(&event);
	if (life->end_ns > TRACE_MAX_NS)
		return input_over_limit(player->input, "the time since the first call",
					TRACE_MAX_NS / NS_PER_S, " seconds", err);
	return input_event(player->input, &event, err);
}

struct wake *player_wake_slot(struct player *player, uint64_t key)
{
	return &player->wakes[mix64(key) % PLAYER_WAKES];
}

void player_wake(struct player *player, uint64_t key)
{
	*player_wake_slot(player, key) =
		(struct wake){ key, player->call.start_ns, player->life->thread };
}
