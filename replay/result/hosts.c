/* Sums the hosts' measurements, and keeps each one's figures. */
#include "hosts.h"

#include <math.h>
#include <sched.h>
#include <string.h>

#include "../host/reach.h"

struct epoch_end {
	int64_t ran_ns;
	struct load load;
};

struct host_sums {
	struct loop_counts counts;
	struct drive_counters drive;
	bool has_drive;
	uint64_t background_writes;
	double background_ns, stolen_share;
	int64_t denied_ns;
};

/* Of a result's keys, those that each host has too. */
static const char *const host_keys[] = {
	"utilization_pct",
	"sustained_utilization_pct",
	"stall_s",
	"samples_per_s",
	"ops",
	"requested_read_bytes",
	"read_bytes_per_s",
	"requested_write_bytes",
	"read_latency_s",
	"device_read_bytes",
	"queue_depth",
	"lateness_s",
	"stolen_cpu_pct",
	"denied_cpu_pct",
};

int hosts_check(const struct hosts *hosts, const struct workload *workload,
		const struct replay_settings *settings, struct error *err)
{
	uint32_t count = team_hosts(hosts->team);
	struct step step;
	char text[64];
	int rc;

	if (count > 1 && workload->pace != PACE_CLOSED)
		return fail(err, ENOTSUP,
			    "the %s pace has no ranks to spread over %u hosts; use --pace closed "
			    "with a trace that has steps, or use one host",
			    pace_names[workload->pace], count);
	if (count > workload->ranks && !settings->idle_hosts)
		return fail(err, ERANGE,
			    "there are more hosts (%u) than %s (%u); give -n %.0f or more, "
			    "or start fewer hosts",
			    count, group_ratio(workload->group) == 1 ? "accelerators" : "ranks",
			    workload->ranks,
			    ceil((double)count / (workload->group.ranks ?: 1)) *
				    group_size(workload->group));
	if (count == 1)
		return 0;
	rc = workload_step(workload, 0, 0, &step, err);
	if (rc)
		return rc;
	/* The fingerprint leaves times out. */
	snprintf(text, sizeof(text), "a first step of %.9g s",
		 (double)step.compute_ns / 1e9 / settings->compute.speedup);
	return team_check_same(hosts->team, text, "another trace", err);
}

static void epoch_end_merge(void *sum, const void *part)
{
	struct epoch_end *all = sum;
	const struct epoch_end *one = part;

	all->ran_ns = max(all->ran_ns, one->ran_ns);
	load_merge(&all->load, &one->load);
}

int hosts_end_epoch(struct team *team, int64_t *ran_ns, struct load *load, struct error *err)
{
	struct epoch_end end = { *ran_ns, *load };
	int rc = team_reduce(team, &end, sizeof(end), epoch_end_merge, err);

	*ran_ns = end.ran_ns;
	*load = end.load;
	return rc;
}

static void sums_merge(void *sum, const void *part)
{
	struct host_sums *all = sum;
	const struct host_sums *one = part;

	loop_counts_add(&all->counts, &one->counts);
	drive_counters_add(&all->drive, &one->drive, 1);
	all->has_drive &= one->has_drive;
	all->background_writes += one->background_writes;
	all->background_ns += one->background_ns;
	all->stolen_share = fmax(all->stolen_share, one->stolen_share);
	all->denied_ns = max(all->denied_ns, one->denied_ns);
}

/* Also makes the own reads those of all hosts that share this one's page cache. */
static int hosts_find_neighbours(struct hosts *hosts, struct measurement *own, struct error *err)
{
	uint64_t key = reach_machine_key(hosts->team);
	struct alike alike = { 0 };
	int rc = team_find_alike(hosts->team, key, (double)own->drive.own_read_bytes, &alike, err);

	hosts->machine_host = alike.first;
	own->drive.own_read_bytes = (uint64_t)alike.amount;
	rc = rc
		     ?: team_find_alike(hosts->team, target_drives_key(own->target, key), 0, &alike,
					err);
	hosts->counting_host = alike.first;
	return rc;
}

static void hosts_keep_own(struct hosts *hosts, struct measurement *own, double read_share)
{
	own->tally = own->own;
	own->tally.of_one_host = true;
	if (!own->cut_short)
		result_check_cache(own, read_share, &hosts->not_valid);
	own->has_drive &= hosts->counting_host == team_host(hosts->team);
	hosts->runs = hosts->runs ?: json_object_new_array();
	if (workload_form(own->workload) == BOUND_USED &&
	    (!own->cut_short || !json_length(hosts->runs)))
		result_write_figures(own, json_set_object(hosts->runs, NULL));
}

int hosts_add_run(struct hosts *hosts, struct measurement *measurement, struct error *err)
{
	AUTO_FREE struct measurement *own = hosts->team ? malloc(sizeof(*own)) : NULL;
	AUTO_FREE struct host_sums *sums = hosts->team ? malloc(sizeof(*sums)) : NULL;
	struct tally *tally = &measurement->tally;
	int rc;

	if (!own || !sums)
		return hosts->team ? fail_memory(err) : 0;
	*own = *measurement;
	rc = hosts_find_neighbours(hosts, own, err);
	*sums = (struct host_sums){ measurement->counts,    measurement->drive,
				    measurement->has_drive, tally->background_writes,
				    tally->background_ns,   measurement->stolen_share,
				    measurement->denied_ns };
	if (hosts->counting_host != team_host(hosts->team))
		sums->drive =
			(struct drive_counters){ .own_read_bytes = sums->drive.own_read_bytes,
						 .own_write_bytes = sums->drive.own_write_bytes };
	rc = rc ?: team_reduce(hosts->team, sums, sizeof(*sums), sums_merge, err);
	if (rc)
		return rc;
	hosts_keep_own(hosts, own,
		       (double)own->counts.read_bytes / fmax((double)sums->counts.read_bytes, 1));
	measurement->counts = sums->counts;
	measurement->drive = sums->drive;
	measurement->has_drive = sums->has_drive;
	measurement->stolen_share = sums->stolen_share;
	measurement->denied_ns = sums->denied_ns;
	tally->background_writes = sums->background_writes;
	tally->background_ns = sums->background_ns;
	return 0;
}

static void hosts_describe_own(const struct hosts *hosts, const struct measurement *last,
			       const struct preparation *preparation, json_object *own)
{
	AUTO_JSON json_object *mean = json_object_new_object();
	struct share share = target_share(last->target);
	cpu_set_t allowed;

	result_write_mean(hosts->runs, mean);
	json_set_count(own, "host", share.host);
	json_set_text(own, "name", team_name(hosts->team, share.host));
	json_set_count(own, "accelerators",
		       group_accelerators(last->workload->group,
					  share_ranks(share, last->workload->ranks)));
	for (size_t i = 0; i < COUNT_OF(host_keys); i++)
		json_set(own, host_keys[i], json_object_get(json_get(mean, host_keys[i])));
	json_set_count(own, "data_set_bytes", preparation->host_bytes);
	json_set_count(own, "storage_host",
		       target_kind(last->target) == TARGET_DEVICE ? hosts->counting_host
								  : preparation->storage_host);
	json_set_count(own, "counting_host", hosts->counting_host);
	result_write_host(own);
	if (hosts->machine_host != share.host)
		json_set(own, "memory_bytes", NULL);
	json_set_known(own, "cores",
		       sched_getaffinity(0, sizeof(allowed), &allowed) ? 0 : CPU_COUNT(&allowed));
	json_set_count(own, "loops", last->loops);
	json_set_text(own, "engine", last->engine);
	json_set(own, "target", target_describe(last->target));
}

int hosts_write(struct hosts *hosts, const struct measurement *last,
		const struct preparation *preparation, json_object *report,
		struct warnings *not_valid, struct warnings *warnings, struct error *err)
{
	static const char *const unsummed[] = { "min", "p50", "p90", "p99", "max" };
	AUTO_JSON json_object *own = json_object_new_object();
	json_object *list = NULL;
	int rc = 0;

	/* One host's cache can hide in the sum. Where the sum is not valid, that says enough. */
	if (not_valid->count)
		hosts->not_valid.count = 0;
	target_check_validity(last->target, &hosts->not_valid);
	warnings_append(warnings, target_warnings(last->target));
	if (hosts->team) {
		hosts_describe_own(hosts, last, preparation, own);
		rc = team_collect(hosts->team, own, &list, err)
			     ?: team_collect_warnings(hosts->team, &hosts->not_valid, err)
			     ?: team_collect_warnings(hosts->team, warnings, err);
	}
	json_set(report, "hosts", list);
	warnings_append(not_valid, &hosts->not_valid);
	/* No host sees the depth of them all at one moment. Means add up. */
	for (size_t i = 0; i < COUNT_OF(unsummed) && team_hosts(hosts->team) > 1; i++)
		json_set(json_get(report, "queue_depth"), unsummed[i], NULL);
	return rc;
}

/* Without the list, which would be sent as many times as it is long. */
int hosts_spread(const struct hosts *hosts, json_object *report, struct error *err)
{
	json_object *list = json_object_get(json_get(report, "hosts"));
	int rc;

	json_set(report, "hosts", NULL);
	rc = team_spread(hosts->team, report, err);
	json_set(report, "hosts", list);
	return rc;
}

void hosts_free(struct hosts *hosts)
{
	json_object_put(hosts->runs);
}
