/* Judges whether the drive is what made a run's figures. */
#include <math.h>
#include <string.h>

#include "../engine/sim/model.h"
#include "../host/cpu_watch.h"
#include "../host/reach.h"
#include "base/units.h"
#include "replay/team.h"
#include "result.h"

/* Above these, the replayer did: the points that it cost, and a loop's share of a core. */
#define MOST_REPLAYER_POINTS 2.0
#define MOST_LOOP_CPU_SHARE 0.9
/* Without a utilization to cost points: its lateness, beside the time that the transfers took. */
#define MOST_LATE_SHARE 0.25
/* Folded into room for fewer windows of readahead, random reads drop one another's. */
#define LEAST_FOLDED_WINDOWS 128
#define MOST_FOLDED_EXCESS 1.1
/* Every run on a drive with a burst gains a little from it. */
#define MOST_BURST_EXCESS 1.25

/* The codes that blame this host. */
#define CODE_LATE "replayer_late"

#define RAN_LATE "the replayer issued I/O late"
#define CPU_LIMITS "this host's CPU may be the limit"

/* Of these cold bytes, what --memory held. The two are counted apart, so the first's errors go too.
 */
static double held_bytes(const struct measurement *measurement, double cold_bytes)
{
	const struct memory_counts *memory = &measurement->memory;

	if (!(memory->held_bytes > 0))
		return 0;
	return memory->held_bytes * fmax(cold_bytes / memory->first_bytes, 1);
}

/* The least that storage gives if each epoch starts uncached, for this share of the job's reads. */
static double needed_bytes(const struct measurement *measurement, double share)
{
	const struct workload *workload = measurement->workload;
	const struct loop_counts *counts = &measurement->counts;
	double steps = (double)measurement->tally.all.steps;
	double bytes = share * (double)workload->cold_bytes * steps / (double)workload->steps;
	double direct_bytes = (double)counts->direct_read_bytes;
	double direct_share = direct_bytes / fmax((double)counts->read_bytes, 1);

	/* Of an open loop's first pass, nothing says how much was read twice. */
	if (workload->pace != PACE_CLOSED && !steps && workload->cold_bytes)
		bytes = fmin((double)counts->read_bytes / 2,
			     (double)workload->cold_bytes / (double)workload->steps);
	/* The workload counts whole pages, and a direct read takes only its sectors. */
	return fmax((1 - direct_share) * bytes - held_bytes(measurement, bytes), 0) +
	       fmin(direct_share * bytes, direct_bytes);
}

void result_check_cache(const struct measurement *measurement, double share,
			struct warnings *not_valid)
{
	const struct target *target = measurement->target;
	const struct tally *tally = &measurement->tally;
	double epochs = fmax((double)(tally->all.steps - tally->counted.steps), 1);
	struct run_reads reads = {
		.needed_bytes = needed_bytes(measurement, share),
		.direct_bytes = (double)measurement->counts.direct_read_bytes,
		.pass_bytes =
			needed_bytes(measurement, 1) / epochs / team_hosts(target_team(target)),
		.memory_bytes = reach_memory_bytes(),
		.has_drive = measurement->has_drive,
		/* A checkpoint that is read back was written after the eviction. */
		.evicted = measurement->settings->cache != CACHE_WARM && target_evicted(target) &&
			   !measurement->workload->lone_checkpoint_bytes,
	};
	struct reach reach = target_reach(target);
	bool modelled = target_kind(target) == TARGET_SIM;
	double stored_bytes = modelled ? (double)measurement->drive.read_bytes
				       : reach_stored_bytes(reach, &measurement->drive, reads);
	/* What is needed is an estimate, but pages that were seen to stay are no error of it. */
	double least_share =
		target_stayed_cached(target) ? 1 - BALANCE_POINTS / 100 : REACH_LEAST_SHARE;

	/* A model's cache is empty whenever it is asked to be. */
	if ((modelled && measurement->settings->cache != CACHE_WARM &&
	     !measurement->settings->memory_bytes) ||
	    target_kind(target) == TARGET_NULL)
		return;
	if (target_in_memory(target))
		warnings_add_coded(not_valid, "in_memory",
				   "the target is in memory, so no drive was tested");
	else if (isnan(stored_bytes))
		warnings_add_coded(
			not_valid, CODE_UNCOUNTED,
			"the target has no drive counters, so the page cache may have served the "
			"reads; use %sa data set so large that each host reads over %s per epoch",
			reach.direct_leaves ? "--cache direct, or " : "",
			units_size(REACH_MEMORY_FACTOR * reads.memory_bytes).text);
	else if (stored_bytes < least_share * reads.needed_bytes)
		warnings_add_coded(not_valid, "cache",
				   "a cache served the reads: only %s of %s came from the drive",
				   units_size(stored_bytes).text,
				   units_size(reads.needed_bytes).text);
}

static double judged_pct(const struct measurement *measurement, enum timeline timeline)
{
	return measurement->settings->metric == METRIC_MLPERF
		       ? tally_mlperf_pct(&measurement->tally, timeline)
		       : tally_sustained_pct(&measurement->tally, timeline);
}

static void check_host(const struct measurement *measurement, struct warnings *not_valid)
{
	double punctual_pct = judged_pct(measurement, TIMELINE_PUNCTUAL);
	double late_points = punctual_pct - judged_pct(measurement, TIMELINE_REAL);
	double storage_points = judged_pct(measurement, TIMELINE_PERFECT) - punctual_pct;
	double cpu_share = (double)measurement->counts.cpu_ns / (double)measurement->ran_ns;

	if (measurement->workload->lone_checkpoint_bytes && measurement->has_drive &&
	    measurement->counts.lateness_ns.sum > MOST_LATE_SHARE * measurement->counts.transfer_ns)
		warnings_add_coded(not_valid, CODE_LATE, RAN_LATE "; use an idle or faster host");
	if (!measurement->workload->lone_checkpoint_bytes && late_points > MOST_REPLAYER_POINTS)
		warnings_add_coded(
			not_valid, CODE_LATE,
			RAN_LATE
			", which cost %.1f points of utilization; use an idle or faster host",
			late_points);
	if (target_kind(measurement->target) != TARGET_SIM && cpu_share > MOST_LOOP_CPU_SHARE &&
	    (storage_points > MOST_REPLAYER_POINTS || !workload_trains(measurement->workload)))
		warnings_add_coded(not_valid, CODE_BUSY,
				   "a replay thread was busy for %.0f%% of the run, so " CPU_LIMITS
				   ", and not the drive",
				   100 * min(cpu_share, 1.0));
}

/*
 * The most that it cost if this share of the time was not the drive's doing: all of it held the run
 * up, but by no more than storage seemed to. Without steps, the points are those of throughput.
 */
static double lost_points(const struct measurement *measurement, double share)
{
	double pct = judged_pct(measurement, TIMELINE_PUNCTUAL);

	share = fmin(share, 1);
	if (!workload_trains(measurement->workload))
		return 100 * share;
	return fmin(pct / (1 - share), judged_pct(measurement, TIMELINE_PERFECT)) - pct;
}

/* Reads that are in flight meanwhile look slow. At worst, it all fell in the steps that count. */
static void check_denial(const struct measurement *measurement, struct warnings *not_valid)
{
	const struct tally *tally = &measurement->tally;
	double denied_ns = (double)measurement->denied_ns;
	double judged_ns = measurement->settings->metric == METRIC_MLPERF
				   ? tally->counted.span_ns[TIMELINE_REAL]
				   : tally->steady_span_ns;
	double points;

	if (!workload_trains(measurement->workload))
		judged_ns = (double)measurement->ran_ns;
	points = lost_points(measurement, denied_ns / judged_ns);
	if (denied_ns > 0 && points > BALANCE_POINTS)
		warnings_add_coded(
			not_valid, CODE_DENIED,
			DENIED_CAUSES
			" kept the replayer off the CPU for %s, which can cost up to %.0f "
			"percentage points; run again on an idle host, with no CPU quota",
			units_time(denied_ns / 1e9).text, points);
}

/* Others are taken to have had the drive for their share of its bytes, or of its requests. */
static void check_others(const struct measurement *measurement, struct warnings *not_valid)
{
	const struct drive_counters *drive = &measurement->drive;
	double bytes = measurement_others_bytes(measurement);
	double all_bytes = (double)drive->disk_read_bytes + (double)drive->disk_write_bytes;
	double points;

	if (!(bytes > 0))
		return;
	points = lost_points(
		measurement,
		fmax(bytes / all_bytes, target_others_request_share(measurement->target, drive)));
	if (points > BALANCE_POINTS)
		warnings_add_coded(not_valid, CODE_OTHER_IO,
				   "other programs caused %s of the drive's %s of I/O, which can "
				   "cost up to %.0f percentage points; " OTHER_IO_REMEDY,
				   units_size(bytes).text, units_size(all_bytes).text, points);
}

/* A completion that waits for a core looks like a slow drive. */
static void check_steal_time(const struct measurement *measurement, struct warnings *not_valid)
{
	double share = measurement->stolen_share, points = lost_points(measurement, share);

	if (points > BALANCE_POINTS)
		warnings_add_coded(not_valid, CODE_STOLEN,
				   "the hypervisor took %.0f%% of the CPU time, which can cost up "
				   "to %.0f percentage points, so " CPU_LIMITS "; " STOLEN_REMEDY,
				   100 * share, points);
}

/* The drive is taken to have spent its time on the excess by its share of the bytes. */
static void check_fold(const struct measurement *measurement, struct warnings *not_valid)
{
	double room_bytes = (double)measurement->workload->wrap_room_bytes;
	double readahead_bytes = room_bytes ? target_readahead_bytes(measurement->target) : 0;
	double excess =
		(double)measurement->drive.read_bytes / (double)measurement->counts.read_bytes;

	if (room_bytes < LEAST_FOLDED_WINDOWS * readahead_bytes && excess > MOST_FOLDED_EXCESS &&
	    lost_points(measurement, 1 - 1 / excess) > BALANCE_POINTS)
		warnings_add_coded(not_valid, "small_fold",
				   "the drive read %.1f times the bytes requested, probably "
				   "because the folded data set is too small for a readahead of "
				   "%s; give a --dataset-size %.0f times as large",
				   excess, units_size(readahead_bytes).text,
				   ceil(LEAST_FOLDED_WINDOWS * readahead_bytes / room_bytes));
}

/*
 * Only an epoch's first read of a page is made to hit or miss. And a host that is short of memory
 * drops what it was given to hold, so that the drive gives more than in a cold epoch, less that.
 */
static void check_memory(const struct measurement *measurement, struct warnings *not_valid)
{
	const struct memory_counts *memory = &measurement->memory;
	const struct workload *workload = measurement->workload;
	double cold_bytes =
		(double)workload->cold_bytes * (double)memory->steps / (double)workload->steps;
	double own_bytes = measurement_own_bytes(measurement);
	double due_bytes = memory->first_bytes - memory->held_bytes;
	double most_bytes =
		fmax(measurement->cold_excess, 1) * memory->first_bytes - memory->held_bytes;

	if (100 * memory->again_bytes > BALANCE_POINTS * due_bytes)
		warnings_add_coded(
			not_valid, "memory_rereads",
			"with so little memory the job would read %s twice within an epoch, which "
			"a replay does not reproduce; give a larger --memory",
			units_size(memory->again_bytes).text);
	else if (memory->coarse && REACH_LEAST_SHARE * memory->first_bytes > cold_bytes)
		warnings_add_coded(not_valid, "memory_rereads",
				   "the reads are too scattered over too much data for --memory to "
				   "track which are repeated; replay fewer steps or accelerators");
	if (memory->held_bytes > 0 && REACH_LEAST_SHARE * own_bytes > most_bytes &&
	    lost_points(measurement, 1 - most_bytes / own_bytes) > BALANCE_POINTS)
		warnings_add_coded(not_valid, "memory_short",
				   "this host evicted pages that --memory should have kept cached: "
				   "the drive read %s, and at most %s was expected; use a host "
				   "with more free memory, or sim:",
				   units_size(own_bytes).text, units_size(most_bytes).text);
}

static void check_untimed(const struct measurement *measurement, struct warnings *not_valid)
{
	const struct tally *tally = &measurement->tally;
	enum metric metric = measurement->settings->metric;
	double share = balance_timed_share(&tally->balance, metric);

	if (tally->balance.due_bytes > 0 && !measurement->counts.read_depth.weight)
		warnings_add_coded(not_valid, "untimed_reads",
				   "all batches were prefetched before the timed steps, so the "
				   "drive was not tested; " LONGER_EPOCHS);
	else if (share < BALANCE_LEAST_SHARE && tally_was_spared(tally, metric))
		warnings_add_coded(not_valid, "untimed_reads",
				   "only %.0f%% of the timed steps' reads happened during them, "
				   "and the rest were prefetched earlier; counting all, "
				   "utilization would be about %.1f%%; " LONGER_EPOCHS,
				   100 * share, tally_fair_pct(tally, metric));
}

/* A step that never ended is in no figure, and beside a checkpoint it may be most of the run. */
static void check_cut(const struct measurement *measurement, struct warnings *not_valid)
{
	const struct tally *tally = &measurement->tally;
	double starved_ns = tally->cut_starved_ns;
	double share = starved_ns / (tally->counted.span_ns[TIMELINE_REAL] + starved_ns);

	if (share * tally_pct(tally, measurement->settings->metric) > BALANCE_POINTS)
		warnings_add_coded(not_valid, "too_few_steps",
				   "the run ended while a step had waited %s for its reads, during "
				   "a checkpoint; give a longer --duration",
				   units_time(starved_ns / 1e9).text);
}

static void check_spared(const struct measurement *measurement, struct warnings *not_valid)
{
	const struct tally *tally = &measurement->tally;
	double spared_ns = tally_spared_ns(tally),
	       pct = tally_pct(tally, measurement->settings->metric);
	double points = pct * spared_ns / (tally->counted.span_ns[TIMELINE_REAL] + spared_ns);

	if (points > BALANCE_POINTS)
		warnings_add_coded(not_valid, "untimed_writes",
				   "checkpoints in the background outlasted their epochs, and "
				   "competing with the next epochs' reads they may bring "
				   "utilization down to %.1f%%; " LONGER_EPOCHS,
				   pct - points);
}

/* More reads take more of the workers' time, and more of the drive's, which may have none to spare.
 */
static void check_unreplayed(const struct measurement *measurement, struct warnings *not_valid)
{
	const struct tally *tally = &measurement->tally;
	enum metric metric = measurement->settings->metric;
	double share = measurement->workload->unreplayed_share, pct = tally_pct(tally, metric);
	double span_ns = tally->balance.span_ns[metric];
	double drive_ns = measurement_busy_share(measurement, 1) * (double)measurement->ran_ns *
			  (double)tally->counted.steps / (double)tally->all.steps;
	double least_pct = pct * span_ns /
			   fmax(tally->balance.unreplayed_span_ns[metric],
				(1 + share) * fmin(drive_ns, span_ns));

	if (!(pct - least_pct > BALANCE_POINTS))
		return;
	if (measurement->workload->unseen_share > share / 2)
		warnings_add_coded(not_valid, "mapped_pages",
				   "the job had mapped part of its data before the capture began, "
				   "which may hide %.0f%% more reads and could bring utilization "
				   "down to %.1f%%; capture the job from its start",
				   100 * share, least_pct);
	else
		warnings_add_coded(
			not_valid, "unreplayed_reads",
			"the job read %.0f%% more data than its batches hold; those reads are not "
			"replayed, and could bring utilization down to %.1f%%; name the data set "
			"with --path, or add step marks (see docs/frameworks.md)",
			100 * share, least_pct);
}

/* How long a model would take for the run's reads, or its writes, at the rates that it keeps up. */
static double steady_ns(const struct measurement *measurement, const struct sim_model *model,
			bool writes)
{
	const struct drive_counters *drive = &measurement->drive;
	double bytes = (double)(writes ? drive->write_bytes : drive->read_bytes);
	double ops = (double)(writes ? drive->write_ops : drive->read_ops);
	uint64_t rate = writes ? model->write_bytes_per_s : model->read_bytes_per_s;

	return 1e9 *
	       fmax(rate ? bytes / (double)rate : 0,
		    model->ops_per_s ? ops / (double)model->ops_per_s : 0) /
	       target_model_drives(measurement->target);
}

/* Those above what the steady rates can feed, as far as one burst can account for them. */
static double burst_points(const struct measurement *measurement, const struct sim_model *model)
{
	const struct tally *tally = &measurement->tally;
	double pct = tally_greatest_pct(tally, measurement->settings->metric);
	double fed_pct =
		100 * tally->all.compute_ns[TIMELINE_REAL] / steady_ns(measurement, model, false);
	double burst_ns = (double)model->bursts[0].ns;

	return fmin(pct - fed_pct,
		    pct * burst_ns / (tally->counted.span_ns[TIMELINE_REAL] + burst_ns));
}

static void check_burst(const struct measurement *measurement, struct warnings *not_valid)
{
	const struct sim_model *model = target_model(measurement->target);

	for (int writes = 0; model && writes < 2; writes++) {
		if (model->bursts[writes].ns > 0 &&
		    (steady_ns(measurement, model, writes) >
			     MOST_BURST_EXCESS * (double)measurement->ran_ns ||
		     (!writes && burst_points(measurement, model) > BALANCE_POINTS)))
			warnings_add_coded(
				not_valid, "burst",
				"the run was short enough to gain from the drive's burst "
				"allowance, and %s faster than the drive can sustain; "
				"lengthen it with --duration",
				writes ? "wrote" : "read");
	}
}

void result_check_validity(const struct measurement *measurement, struct warnings *not_valid)
{
	if (measurement->cut_short) {
		warnings_add_coded(not_valid, "ended_early", "the run ended early: %s",
				   measurement->cut_short);
		return;
	}
	if (workload_trains(measurement->workload) &&
	    measurement->tally.counted.steps + 1 < REPLAY_MIN_STEPS)
		warnings_add_coded(not_valid, "too_few_steps",
				   "the run had too few steps; give a longer --duration");
	else
		check_cut(measurement, not_valid);
	/* Another form may be one that the job never had. */
	if (workload_trains(measurement->workload) &&
	    workload_form(measurement->workload) == BOUND_USED) {
		check_unreplayed(measurement, not_valid);
		check_untimed(measurement, not_valid);
		check_spared(measurement, not_valid);
	}
	result_check_cache(measurement, 1, not_valid);
	check_memory(measurement, not_valid);
	check_others(measurement, not_valid);
	check_denial(measurement, not_valid);
	check_host(measurement, not_valid);
	check_steal_time(measurement, not_valid);
	check_fold(measurement, not_valid);
	check_burst(measurement, not_valid);
}

bool replay_blames_host(json_object *report)
{
	json_object *codes = json_get(report, "not_valid_codes");

	for (size_t i = 0; i < json_length(codes); i++) {
		const char *code = json_get_text(json_object_array_get_idx(codes, i), "");

		if (strcmp(code, CODE_LATE) != 0 && strcmp(code, CODE_BUSY) != 0 &&
		    strcmp(code, CODE_STOLEN) != 0 && strcmp(code, CODE_DENIED) != 0)
			return false;
	}
	return json_length(codes);
}
