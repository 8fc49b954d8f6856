/* Says what kept the accelerators waiting: storage, the network, the loader's CPU or a rank. */
#include <math.h>
#include <stdarg.h>

#include "base/arith.h"
#include "base/units.h"
#include "report.h"

#define BUSY_ENOUGH_PCT 90
/* A cause is named if it explains this share of the accelerators' idle time. */
#define CAUSE_LEAST_SHARE 0.25

/* Sums over the steps of all ranks, but for each epoch's first. */
struct step_sums {
	double steps, period_ns, compute_ns, host_ns;
	double held_ns;	   /* for any rank's batch, which holds up all */
	double lag_ns;	   /* at the barrier, for a rank that had its batch */
	double io_ns;	   /* the batches' time in file calls */
	double network_ns; /* in waits for the network */
	double think_ns;   /* and in neither */
	VECTOR(double) lag_by_rank;
};

static void stalls_free(struct step_sums *stalls)
{
	vector_free(&stalls->lag_by_rank);
}

static void stalls_add_record(struct step_sums *stalls, const struct analysis *analysis,
			      size_t index, uint64_t place)
{
	const struct timed_rank *rank = &analysis->timing.ranks.items[index];
	struct timed_step record = table_get(&rank->steps, place);
	struct step_io io = table_get(&analysis->recording.ranks.items[index].steps, place);
	double network_ns = 0;

	/* A round's lanes wait side by side. */
	for (uint32_t i = 0; analysis->network.bytes && i < io.parts[BOUND_USED]; i++) {
		struct part part =
			table_get(&analysis->recording.parts,
				  recording_part(&analysis->recording, index, BOUND_USED, &io, i));

		network_ns += part.place[BOUND_USED].lane ? 0 : (double)part.network_ns;
	}
	stalls->steps++;
	stalls->period_ns += (double)max(
		record.ended_ns - table_get(&rank->steps, place - 1).ended_ns - record.aside_ns, 0);
	if (record.step.checkpoint && record.checkpoint_end_ns <= record.ended_ns)
		stalls->period_ns -=
			(double)(record.checkpoint_end_ns - record.checkpoint_start_ns);
	stalls->compute_ns += (double)record.step.compute_ns;
	stalls->host_ns += (double)(record.step.host_ns + record.step.tidy_ns);
	stalls->io_ns += (double)io.io_ns;
	stalls->network_ns += network_ns;
	stalls->think_ns += fmax((double)io.think_ns - network_ns, 0);
}

static void stalls_add_step(struct step_sums *stalls, const struct analysis *analysis,
			    uint64_t step)
{
	const struct timing *timing = &analysis->timing;
	int64_t longest_wait_ns = 0, least_barrier_ns = INT64_MAX;
	double lag_ns = 0;
	size_t last_rank = 0;

	for (size_t i = 0; i < timing->ranks.count; i++) {
		const struct timed_rank *rank = &timing->ranks.items[i];
		uint64_t place = table_get(&analysis->log.ranks.items[i].common, step);
		struct timed_step record = table_get(&rank->steps, place);

		if (record.step.starts_epoch || !place)
			return;
		stalls_add_record(stalls, analysis, i, place);
		longest_wait_ns = max(longest_wait_ns, timed_wait_ns(&record));
		lag_ns += (double)(record.barrier_ns + timed_wait_ns(&record));
		if (record.barrier_ns < least_barrier_ns) {
			least_barrier_ns = record.barrier_ns;
			last_rank = i;
		}
	}
	/* The last rank to arrive waits only as long as the meeting itself takes. */
	lag_ns = fmax(lag_ns - (double)timing->ranks.count *
				       (double)(least_barrier_ns + longest_wait_ns),
		      0);
	stalls->held_ns += (double)timing->ranks.count * (double)longest_wait_ns;
	stalls->lag_ns += lag_ns;
	stalls->lag_by_rank.items[last_rank] += lag_ns;
}

PRINTF_LIKE(3)
static void diagnosis_set(json_object *diagnosis, const char *bound_by, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	json_set_text(diagnosis, "bound_by", bound_by);
	json_set_text(diagnosis, "text", text);
}

/* The share of the waits for data that a change would end. */
static double gain_share(double gain, double held_pct)
{
	return 100 * (1 - 1 / gain) / held_pct;
}

/* What a network that took no time would gain. The model has no lanes for threads' waits. */
static double network_gain(const struct analysis *analysis, const struct step_sums *stalls,
			   double pct)
{
	double fetching_share = analysis->network.fetching_ns / stalls->period_ns;

	return fmax(analysis->gains.perfect_network, 1 / fmax(1 - fetching_share, pct / 100));
}

/* False unless that would end over half of the loss, and more of it than a perfect drive. */
static bool diagnose_network(const struct analysis *analysis, const struct step_sums *stalls,
			     double pct, double lost_pct, json_object *diagnosis)
{
	double gain = network_gain(analysis, stalls, pct), perfect_pct = fmin(pct * gain, 100);

	if (!analysis->network.bytes)
		return false;
	json_set_number(diagnosis, "perfect_network_pct", perfect_pct);
	if (!(gain_share(gain, lost_pct) > 0.5) || gain < analysis->gains.perfect_drive)
		return false;
	diagnosis_set(diagnosis, "network",
		      "Bound by the network: the job waited for data %.0f%% of the time, while its "
		      "loader waited for a server. A faster server, more requests at once or a "
		      "local copy of the data would help, up to %.0f%%.",
		      lost_pct, perfect_pct);
	return true;
}

static void diagnose_data_wait(const struct analysis *analysis, const struct step_sums *stalls,
			       double pct, double held_pct, json_object *diagnosis)
{
	const struct gains *gains = &analysis->gains;
	struct quantity io = units_time(stalls->io_ns / stalls->steps / 1e9);
	struct quantity think = units_time(stalls->think_ns / stalls->steps / 1e9);
	double perfect_pct = fmin(pct * fmax(gains->perfect_drive, 1), 100);
	/* Then a read is a copy, which is the CPU's work. */
	bool cached = data_traffic_amplification(&analysis->traffic.data) < 0.01;
	char advice[128] = "More workers or cheaper decoding would help";

	if (!(stalls->io_ns + stalls->network_ns) || analysis->traffic.file.reads.untimed ||
	    !(gains->perfect_drive > 0)) {
		diagnosis_set(diagnosis, NULL,
			      "The job waited for data %.0f%% of the time, but the trace has no "
			      "read latencies, so the cause is unknown.",
			      held_pct);
		return;
	}
	json_set_number(diagnosis, "perfect_drive_pct", cached ? pct : perfect_pct);
	json_set_number(diagnosis, "more_cores_pct", fmin(pct * fmax(gains->more_cores, 1), 100));
	if (gain_share(gains->more_cores, held_pct) > CAUSE_LEAST_SHARE)
		snprintf(advice, sizeof(advice), "More cores would give %.0f%%",
			 json_get_number(diagnosis, "more_cores_pct"));
	if (!cached && gain_share(gains->perfect_drive, held_pct) > 0.5)
		diagnosis_set(
			diagnosis, "storage",
			"Bound by storage: the job waited for data %.0f%% of the time. A batch "
			"took %s of I/O and %s of CPU work. Faster storage would help, up to "
			"%.0f%%.",
			held_pct, io.text, think.text, perfect_pct);
	else
		diagnosis_set(
			diagnosis, "loader_cpu",
			"Bound by the loader's CPU: the job waited for data %.0f%% of the time. "
			"A batch took %s of CPU work and %s of %s. A perfect drive would give "
			"%.0f%%. %s.",
			held_pct, think.text, io.text, cached ? "reads from the cache" : "I/O",
			cached ? pct : perfect_pct, advice);
}

static void diagnose_idleness(const struct analysis *analysis, const struct step_sums *stalls,
			      double idle_pct, json_object *diagnosis)
{
	/* An asynchronous accelerator works through part of its trainer's wait. */
	double held_pct = fmin(100 * stalls->held_ns / stalls->period_ns, idle_pct);
	double lag_pct = fmin(100 * stalls->lag_ns / stalls->period_ns, idle_pct);
	double host_pct = fmin(100 * stalls->host_ns / stalls->period_ns, idle_pct);
	double most_pct = fmax(held_pct, fmax(lag_pct, host_pct));
	size_t slowest = 0;

	for (size_t i = 1; i < stalls->lag_by_rank.count; i++)
		if (stalls->lag_by_rank.items[i] > stalls->lag_by_rank.items[slowest])
			slowest = i;
	/* A trainer's own wait on a socket may have passed for the work of receiving a batch. */
	if (held_pct + host_pct >= fmax(lag_pct, CAUSE_LEAST_SHARE * idle_pct) &&
	    diagnose_network(analysis, stalls, 100 - idle_pct, fmin(held_pct + host_pct, idle_pct),
			     diagnosis))
		return;
	if (most_pct < CAUSE_LEAST_SHARE * idle_pct)
		diagnosis_set(
			diagnosis, "none",
			"Not bound by data loading: the job waited for data %.0f%% of the time. "
			"The rest of the idle time is in the training loop or between ranks.",
			held_pct);
	else if (held_pct >= most_pct)
		diagnose_data_wait(analysis, stalls, 100 - idle_pct, held_pct, diagnosis);
	else if (lag_pct >= most_pct)
		diagnosis_set(diagnosis, "straggler",
			      "Bound by a straggler: the ranks spent %.0f%% of the time waiting "
			      "for a slower rank that already had its data, mostly rank %zu. "
			      "Faster storage would not help.",
			      lag_pct, slowest);
	else
		diagnosis_set(diagnosis, "loader_cpu",
			      "Bound by the loader's CPU: the trainer spent %.0f%% of the time "
			      "receiving batches that were ready. Faster storage would not help.",
			      host_pct);
}

bool diagnosis_needs_gains(double utilization_pct)
{
	return utilization_pct < BUSY_ENOUGH_PCT;
}

void diagnosis_write(const struct analysis *analysis, double utilization_pct,
		     json_object *diagnosis)
{
	AUTO(stalls_free) struct step_sums stalls = { 0 };
	const struct timing *timing = &analysis->timing;

	json_set(diagnosis, "perfect_drive_pct", NULL);
	json_set(diagnosis, "more_cores_pct", NULL);
	json_set(diagnosis, "perfect_network_pct", NULL);
	if (timing->ranks.count && vector_cover(&stalls.lag_by_rank, timing->ranks.count))
		for (uint64_t step = 0; step < timing->steps; step++)
			stalls_add_step(&stalls, analysis, step);
	if (stalls.period_ns <= 0)
		diagnosis_set(diagnosis, NULL, "The trace has %s steps to say what bounds the job.",
			      timing->steps ? "too few" : "no");
	else if (isnan(utilization_pct))
		diagnosis_set(diagnosis, NULL,
			      "The compute time per step could not be measured, so it is unknown "
			      "whether the accelerators waited for data. Give --step-time.");
	else if (utilization_pct >= BUSY_ENOUGH_PCT)
		diagnosis_set(diagnosis, "none",
			      "Not bound by data loading: storage and the loader kept up.");
	else
		diagnose_idleness(analysis, &stalls, 100 - utilization_pct, diagnosis);
}
