/* Starts the event loops, runs them side by side, and sums up what they did. */
#include "event_loops.h"

#include <math.h>
#include <string.h>

#include "../engine/engines.h"
#include "../host/cpu_watch.h"

/* By default; one loop copies some gigabytes a second from the page cache. */
#define LOOPS_USUAL_MOST_LOOPS 32
/* A loop that starts a long readahead holds up its other lanes, where a job's would preempt it. */
#define LOOPS_USUAL_LEAST_LOOPS 4U
#define NULL_LANES_A_LOOP 8192

struct loop_thread {
	struct event_loops *event_loops;
	struct loop *loop;
	pthread_t thread;
	int rc;
	struct error err;
};

struct event_loops {
	struct dispatch dispatch;
	struct loop_thread *members;
	struct shared_fds shared;
	const struct replay_settings *settings;
};

static uint32_t event_loops_size(const struct pipeline *pipeline, const struct target *target,
				 uint32_t wanted)
{
	/* Each rank has a lane for checkpoints, which seldom works beside the others. */
	uint32_t lanes = max(pipeline_lanes(pipeline) - pipeline_ranks(pipeline), 1U);
	uint32_t loops = (uint32_t)fmin(ceil(cpu_cores_allowed()), LOOPS_USUAL_MOST_LOOPS);

	if (target_kind(target) == TARGET_SIM)
		return 1;
	if (wanted)
		return min(wanted, lanes);
	if (target_kind(target) == TARGET_NULL)
		return min(loops, divide_up(lanes, NULL_LANES_A_LOOP));
	return min(max(loops, LOOPS_USUAL_LEAST_LOOPS), lanes);
}

int event_loops_open(struct event_loops **out, struct pipeline *pipeline,
		     const struct workload *workload, struct target *target,
		     const struct replay_settings *settings, struct error *err)
{
	AUTO(event_loops_cleanup) struct event_loops *event_loops = calloc(1, sizeof(*event_loops));
	uint32_t loops = max(event_loops_size(pipeline, target, settings->loops), 1U);
	struct engine_setup setup = { .workload = workload,
				      .lanes = pipeline_lanes(pipeline),
				      .engine = settings->engine,
				      .direct = settings->cache == CACHE_DIRECT,
				      .warm = settings->cache == CACHE_WARM,
				      .loops = loops };
	struct dispatch *dispatch;
	int rc = 0;

	if (!event_loops)
		return fail_memory(err);
	dispatch = &event_loops->dispatch;
	event_loops->shared = SHARED_FDS_EMPTY;
	setup.shared = &event_loops->shared;
	event_loops->settings = settings;
	event_loops->members = calloc(loops, sizeof(*event_loops->members));
	dispatch->pipeline = pipeline;
	dispatch->share = target_share(target);
	dispatch->team = share_is_part(dispatch->share) ? target_team(target) : NULL;
	dispatch->desks = aligned_alloc(_Alignof(struct desk), loops * sizeof(*dispatch->desks));
	dispatch->lane_loops = calloc(setup.lanes, sizeof(*dispatch->lane_loops));
	if (!event_loops->members || !dispatch->desks || !dispatch->lane_loops ||
	    pthread_mutex_init(&dispatch->lock, NULL))
		return fail_memory(err);
	memset(dispatch->desks, 0, loops * sizeof(*dispatch->desks));
	dispatch->loops = loops;
	for (uint32_t i = 0; i < loops && !rc; i++) {
		event_loops->members[i].event_loops = event_loops;
		rc = loop_open(&event_loops->members[i].loop, dispatch, i, target, setup, err);
	}
	if (!rc)
		*out = take_pointer(&event_loops);
	return rc;
}

static void *member_run(void *context)
{
	struct loop_thread *member = context;
	struct event_loops *event_loops = member->event_loops;
	bool sharp = false;

	engine_sharpen_timers(&sharp);
	member->rc = loop_run_epoch(member->loop,
				    member == event_loops->members ? event_loops->settings : NULL,
				    &member->err);
	return NULL;
}

int event_loops_run_epoch(struct event_loops *event_loops, int64_t most_ns, int64_t *ran_ns,
			  struct error *err)
{
	struct dispatch *dispatch = &event_loops->dispatch;
	struct engine *clock = dispatch->desks[0].engine;
	sigset_t stops = stop_signals(), before;
	uint32_t started = 1;
	int rc = 0;

	dispatch_begin_epoch(dispatch, clock->calls->now_ns(clock), most_ns);
	/* Signals go to the first loop, which halts the others. */
	pthread_sigmask(SIG_BLOCK, &stops, &before);
	while (started < dispatch->loops &&
	       !(rc = pthread_create(&event_loops->members[started].thread, NULL, member_run,
				     &event_loops->members[started])))
		started++;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (rc) {
		rc = fail(err, rc, "cannot start an event loop: %m; give a smaller --loops");
		dispatch_halt(dispatch);
	}
	member_run(event_loops->members);
	for (uint32_t i = 0; i < started; i++) {
		if (i)
			pthread_join(event_loops->members[i].thread, NULL);
		if (!rc && event_loops->members[i].rc) {
			rc = event_loops->members[i].rc;
			*err = event_loops->members[i].err;
		}
	}
	shared_fds_free(&event_loops->shared);
	*ran_ns += min(clock->calls->now_ns(clock), (int64_t)dispatch->end_ns) - dispatch->epoch_ns;
	return dispatch_leave(dispatch, rc, err);
}

void event_loops_counts(const struct event_loops *event_loops, struct loop_counts *sum)
{
	int64_t all_cpu_ns = 0;

	*sum = (struct loop_counts){ 0 };
	for (uint32_t i = 0; i < event_loops->dispatch.loops; i++) {
		const struct loop_counts *counts = loop_counts(event_loops->members[i].loop);

		loop_counts_add(sum, counts);
		all_cpu_ns += counts->cpu_ns;
	}
	sum->cpu_ns = max(sum->cpu_ns, (int64_t)((double)all_cpu_ns / cpu_cores_allowed()));
}

uint32_t event_loops_count(const struct event_loops *event_loops)
{
	return event_loops->dispatch.loops;
}

const char *event_loops_engine_name(const struct event_loops *event_loops)
{
	return event_loops->dispatch.desks[0].engine->calls->name;
}

void event_loops_close(struct event_loops *event_loops)
{
	if (!event_loops)
		return;
	for (uint32_t i = 0; i < event_loops->dispatch.loops; i++) {
		loop_close(event_loops->members[i].loop);
		vector_free(&event_loops->dispatch.desks[i].inbox.tasks);
	}
	free(event_loops->members);
	free(event_loops->dispatch.desks);
	free(event_loops->dispatch.lane_loops);
	free(event_loops);
}
