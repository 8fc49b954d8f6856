/* Runs a workload once on a prepared target, one epoch at a time. */
#include "measure.h"

#include "host/cpu_watch.h"
#include "result/hosts.h"
#include "schedule/event_loops.h"

static int replay_set_cache(struct measurement *measurement, struct memory *memory,
			    struct error *err)
{
	int rc = measurement->settings->cache == CACHE_WARM
			 ? 0
			 : target_evict(measurement->target, err);

	if (rc || !memory)
		return rc;
	if (measurement->memory.first_bytes > 0 && !measurement->cold_excess)
		measurement->cold_excess =
			measurement_own_bytes(measurement) / measurement->memory.first_bytes;
	rc = memory_plan_epoch(memory, err) ?: target_hold(measurement->target, memory, err);
	measurement->memory = memory_counts(memory);
	return rc;
}

/*
 * Emptying the cache is no part of the job, so it happens while the clocks stand still. Hosts may
 * share a drive, so they wait for each other on both sides of each look at its counters.
 */
static int replay_epoch(struct measurement *measurement, struct pipeline *pipeline,
			struct event_loops *event_loops, struct memory *memory, int64_t most_ns,
			struct error *err)
{
	struct team *team = target_team(measurement->target);
	bool watched = target_kind(measurement->target) != TARGET_SIM;
	struct drive_counters before, after;
	struct cpu_watch watch;
	struct load load;
	int64_t earlier_ns = measurement->ran_ns;
	int rc = team_agree(team, replay_set_cache(measurement, memory, err), err);

	if (rc)
		return rc;
	measurement->has_drive = target_counters(measurement->target, &before);
	if (watched) {
		core_times_add_now(&measurement->cores, -1);
		rc = cpu_watch_start(&watch, err);
		watched = !rc;
	}
	rc = team_agree(team, rc, err)
		     ?: event_loops_run_epoch(event_loops, most_ns, &measurement->ran_ns, err);
	if (watched) {
		measurement->denied_ns += cpu_watch_stop(&watch);
		core_times_add_now(&measurement->cores, 1);
	}
	load = pipeline_load(pipeline);
	rc = rc ?: hosts_end_epoch(team, &measurement->ran_ns, &load, err);
	pipeline_cut_save(pipeline, measurement->ran_ns - earlier_ns);
	pipeline_end_epoch(pipeline, &load);
	/* A drive that has vanished counts no more. */
	if (target_counters(measurement->target, &after) == measurement->has_drive) {
		drive_counters_add(&measurement->drive, &after, 1);
		drive_counters_add(&measurement->drive, &before, -1);
	}
	return team_agree(team, rc, err);
}

int replay_measure(struct measurement *measurement, struct error *err)
{
	const struct replay_settings *settings = measurement->settings;
	const struct workload *workload = measurement->workload;
	int64_t duration_ns = settings->duration_ns ? settings->duration_ns : MOMENT_MAX_NS;
	AUTO(pipeline_cleanup) struct pipeline *pipeline = NULL;
	AUTO(event_loops_cleanup) struct event_loops *event_loops = NULL;
	AUTO(memory_cleanup) struct memory *memory = NULL;
	struct team *team = target_team(measurement->target);
	int rc = pipeline_open(&pipeline, workload, &settings->compute,
			       target_share(measurement->target), &measurement->tally,
			       &measurement->own, err);

	if (!rc && settings->memory_bytes)
		rc = memory_open(&memory, workload, settings->memory_bytes, err);
	if (!rc)
		rc = event_loops_open(&event_loops, pipeline, workload, measurement->target,
				      settings, err);
	rc = team_agree(team, rc, err);
	if (rc)
		return rc;
	while (!rc && !stop_requested && measurement->ran_ns < duration_ns &&
	       (rc = pipeline_begin_epoch(pipeline, err)) > 0) {
		rc = replay_epoch(measurement, pipeline, event_loops, memory,
				  duration_ns - measurement->ran_ns, err);
		if (!rc && !stop_requested && settings->duration_ns && !measurement->ran_ns)
			rc = fail(err, ERANGE,
				  "the trace replays in no time on this target, so --duration "
				  "would never end");
	}
	if (!rc && stop_requested && pipeline_steps_ended(pipeline) < workload->steps)
		rc = fail(err, EINTR, "it was stopped");
	rc = team_agree(team, rc, err);
	team_resume(team);
	measurement->cut_short = rc ? err->message : NULL;
	measurement->stolen_share =
		core_times_stolen_share(measurement->cores, measurement->ran_ns);
	measurement->engine = event_loops_engine_name(event_loops);
	measurement->loops = event_loops_count(event_loops);
	event_loops_counts(event_loops, &measurement->counts);
	return 0;
}
