/* Replays on several hosts, in virtual time, against the same replay on one. */
#include <math.h>

#include "../../../replay/team/transport.h"
#include "../support/check.h"
#include "../support/fake_hosts.h"
#include "../support/script.h"
#include "base/arith.h"
#include "base/clock.h"

#define WORKERS(workers, lead) ((struct workload_rank){ LOADER_WORKERS, workers, 1, lead })
#define AUTO_HOSTS AUTO(fake_hosts_cleanup) struct fake_hosts *

struct job {
	struct script *script;
	const char *targets[FAKE_MOST_HOSTS]; /* the first stands for those that are NULL */
};

static int host_replays(struct fake_host *host)
{
	const struct job *job = host->context;
	AUTO(target_cleanup) struct target *target = NULL;
	AUTO_FREE struct script *own = malloc(sizeof(*own));

	/* Each host chooses its workload's forms for itself. */
	if (!own)
		return fail_memory(&host->err);
	*own = *job->script;
	own->workload.assumptions = own->workload.assumptions ? &own->assumptions : NULL;
	return target_open(&target, check_target(job->targets[team_host(host->team)] ?: *job->targets).text, &host->err)
		       ?: target_configure(target, &(struct target_options){ .team = host->team },
					   &host->err)
		       ?: replay_run(&own->workload, target, &own->settings,
				     host->report, &host->warnings, &host->err);
}

static json_object *host_figures(const struct fake_hosts *hosts, size_t index)
{
	return json_object_array_get_idx(json_get(hosts->of[0].report, "hosts"), index);
}

static void check_same_as_alone(struct script *script, uint32_t count, const char *target)
{
	static const char *const keys[] = {
		"utilization_pct",
		"sustained_utilization_pct",
		"overall_utilization_pct",
		"ceiling_pct",
		"stall_s.storage",
		"stall_s.loader",
		"stall_s.barrier",
		"stall_s.replayer",
		"duration_s",
		"samples_per_s",
		"device_read_bytes",
		"requested_write_bytes",
		"steps",
		"checkpoints.count",
		"queue_depth.mean",
		"utilization_range_pct.least",
		"utilization_range_pct.greatest",
	};
	AUTO_JSON json_object *alone = script_replay(script, target);
	AUTO_HOSTS hosts = fake_hosts_run(count, host_replays, &(struct job){ script, { target } });
	double ops = 0;

	for (uint32_t i = 0; i < count; i++) {
		CHECK_OK(hosts->of[i].rc, &hosts->of[i].err);
		ops += json_get_number(host_figures(hosts, i), "ops");
	}
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		double want = json_get_number(alone, keys[i]);

		check_near(json_get_number(hosts->of[0].report, keys[i]), want,
			   1e-7 * fmax(want, 1), keys[i], __FILE__, __LINE__);
	}
	CHECK_EQUAL(ops, json_get_number(alone, "ops"));
	CU_ASSERT_PTR_NULL(json_get(alone, "hosts"));
}

static struct script *random_script(uint64_t seed)
{
	struct workload_rank shape = { random_next(&seed) % 2 ? LOADER_WORKERS : LOADER_TRAINER, 1,
				       1 };
	struct script *script;

	if (shape.loader == LOADER_WORKERS)
		shape = WORKERS(2, 2 + random_next(&seed) % 3);
	shape.run_ahead = random_next(&seed) % 3;
	script = script_new(shape, SCRIPT_RANKS, 24, 0);
	script->settings.idle_hosts = true;
	if (shape.loader == LOADER_WORKERS)
		script_assume_lead(script, 1, 6);
	EACH_STEP(script, each) {
		uint64_t saves = random_next(&seed) % 16;

		each->step.compute_ns = (int64_t)(MS + random_next(&seed) % (9 * MS));
		each->step.starts_epoch = (each - &script->steps[0][0]) % SCRIPT_STEPS % 12 == 0;
		each->step.checkpoint = saves == 0;
		each->step.background_checkpoint = saves == 1;
		each->batch.tail_ns = (int64_t)(random_next(&seed) % (12 * MS));
		each->checkpoint = (struct script_part){ { script_read(MB, 25 * MS) }, 1 };
		each->checkpoint.ops[0].kind = EVENT_WRITE;
	}
	return script;
}

/* Latencies overlap, so there it makes no difference whether hosts have a drive each. */
static void any_job_takes_as_long_on_several_hosts_as_on_one(void)
{
	for (uint64_t seed = 0; seed < 18; seed++) {
		AUTO_FREE struct script *script = random_script(seed);

		check_same_as_alone(script, 2 + seed % 3, "sim:latency=7ms,per=host");
		if (seed < 3)
			check_same_as_alone(script, 2 + seed, "sim:bandwidth=200MB/s");
	}
}

static void one_slow_drive_holds_all_hosts_at_the_barrier(void)
{
	AUTO_FREE struct script *script = script_new(WORKERS(1, 2), 2, 11, 10 * MS);
	struct job job = { script, { "sim:per=host", "sim:per=host,bandwidth=40MB/s" } };
	AUTO_HOSTS hosts = fake_hosts_run(2, host_replays, &job);

	CHECK_KEY(hosts->of[0].report, "utilization_pct", 40);
	CHECK_KEY(host_figures(hosts, 0), "stall_s.barrier", 0.150);
	CHECK_KEY(host_figures(hosts, 0), "stall_s.storage", 0);
	CHECK_KEY(host_figures(hosts, 1), "stall_s.storage", 0.150);
	CHECK_KEY(host_figures(hosts, 1), "requested_read_bytes", 11 * MB);
}

static void hosts_end_together_whenever_the_time_is_up(void)
{
	for (int64_t ms = 30; ms < 330; ms += 23) {
		AUTO_FREE struct script *script = random_script(ms);
		struct job job = { script, { "sim:per=host", "sim:per=host,latency=9ms" } };
		AUTO_HOSTS hosts = NULL;

		script->settings.duration_ns = ms * MS / 2;
		script->settings.runs = 2;
		hosts = fake_hosts_run(3, host_replays, &job);
		CHECK_OK(hosts->of[0].rc, &hosts->of[0].err);
		CU_ASSERT_PTR_NULL(json_get(hosts->of[0].report, "error"));
		CHECK_KEY(hosts->of[0].report, "duration_s", (double)ms / 2000);
		CHECK_KEY(hosts->of[2].report, "steps",
			  json_get_number(hosts->of[0].report, "steps"));
	}
}

static void a_failure_in_the_run_ends_it_on_every_host(void)
{
	AUTO_FREE struct script *script = script_new(WORKERS(1, 2), 3, 20, 10 * MS);
	AUTO_HOSTS hosts = NULL;

	script->steps[1][9].step.worker = 7;
	hosts = fake_hosts_run(3, host_replays, &(struct job){ script, { "sim:per=host" } });
	for (size_t i = 0; i < 3; i++) {
		CHECK_OK(hosts->of[i].rc, &hosts->of[i].err);
		CHECK_CONTAINS(json_get_text(hosts->of[i].report, "error"),
			       "host 1 (node): a batch of rank 1");
		CU_ASSERT_FALSE(json_get_bool(hosts->of[i].report, "valid"));
	}
}

static int host_works_until_stopped(struct fake_host *host)
{
	if (team_host(host->team) == 2)
		return fail(&host->err, ENOSPC, "no room");
	while (!host->stop)
		usleep(1000);
	return fail(&host->err, EINTR, "it was stopped");
}

static void the_first_failure_stops_the_others_and_is_the_one_told(void)
{
	AUTO_HOSTS hosts = fake_hosts_run(3, host_works_until_stopped, NULL);

	for (size_t i = 0; i < 3; i++) {
		CHECK_EQUAL(hosts->of[i].rc, -ENOSPC);
		CU_ASSERT_STRING_EQUAL(hosts->of[i].err.message, "host 2 (node): no room");
		CHECK_EQUAL(hosts->of[i].stop, 0);
	}
}

static int host_falls_silent(struct fake_host *host)
{
	host->mute = team_host(host->team) == 1;
	return 0;
}

static void a_silent_host_is_named(void)
{
	AUTO_HOSTS hosts = fake_hosts_run_within(2 * NS_PER_S, 3, host_falls_silent, NULL);

	CHECK_CONTAINS(hosts->of[0].abandoned.message, "host 1 (node)");
	CHECK_CONTAINS(hosts->of[0].abandoned.message, "--host-timeout");
	for (size_t i = 0; i < 3; i++)
		CHECK_EQUAL(hosts->of[i].rc, -EHOSTDOWN);
}

static void a_clock_that_drifts_either_way_is_followed(void)
{
	for (int64_t ppm = -100; ppm <= 100; ppm += 200) {
		int64_t offset_ns = 0, true_ns = 0;
		uint64_t seed = 1;

		/* An hour of steps, whose letters take up to 2 ms. */
		for (int step = 0; step < 36000; step++) {
			true_ns += 100 * ppm;
			offset_ns = transport_follow_clock(
				offset_ns, true_ns - (int64_t)(random_next(&seed) % (2 * MS)),
				100 * MS);
		}
		CHECK_NEAR(offset_ns, true_ns, MS);
	}
}

static int host_not_valid(struct fake_host *host)
{
	if (team_host(host->team) == 2)
		warnings_add_coded(&host->warnings, "cache", "a cache served the reads");
	return team_collect_warnings(host->team, &host->warnings, &host->err);
}

static void a_reason_keeps_its_code_across_hosts(void)
{
	AUTO_HOSTS hosts = fake_hosts_run(3, host_not_valid, NULL);

	REQUIRE(hosts->of[0].warnings.count == 1);
	CU_ASSERT_STRING_EQUAL(hosts->of[0].warnings.code[0], "cache");
}

static void a_short_run_has_the_same_low_end_on_several_hosts(void)
{
	size_t lowered = 0;

	for (uint64_t steps = 5, seed = 1; steps < 20; steps++) {
		AUTO_FREE struct script *script =
			script_new(WORKERS(4, 8), SCRIPT_RANKS, steps, 10 * MS);
		AUTO_JSON json_object *alone = NULL;

		script_vary_batches(script, &seed);
		alone = script_replay(script, "sim:bandwidth=240MB/s");
		lowered += json_length(json_get(alone, "assumptions"));
		check_same_as_alone(script, 2, "sim:bandwidth=240MB/s");
	}
	CU_ASSERT(lowered > 0);
}

CU_TestInfo tests[] = {
	TEST(a_short_run_has_the_same_low_end_on_several_hosts),
	TEST(a_reason_keeps_its_code_across_hosts),
	TEST(any_job_takes_as_long_on_several_hosts_as_on_one),
	TEST(one_slow_drive_holds_all_hosts_at_the_barrier),
	TEST(hosts_end_together_whenever_the_time_is_up),
	TEST(a_failure_in_the_run_ends_it_on_every_host),
	TEST(the_first_failure_stops_the_others_and_is_the_one_told),
	TEST(a_silent_host_is_named),
	TEST(a_clock_that_drifts_either_way_is_followed),
	CU_TEST_INFO_NULL,
};
