/* The result of a replay, as data. */
#pragma once

#include "../engine/memory.h"
#include "../host/steal_time.h"
#include "../schedule/loop.h"

#define LONGER_EPOCHS "replay or capture more steps per epoch"

/* All that one run measured. */
struct measurement {
	const struct workload *workload;
	const struct replay_settings *settings;
	struct target *target;
	struct tally tally, own; /* of all ranks, and of this host's */
	struct loop_counts counts;
	const char *engine;
	uint32_t loops;
	bool has_drive;
	struct drive_counters drive; /* during the epochs */
	int64_t ran_ns;		     /* the same */
	struct core_times cores;     /* the same */
	double stolen_share;	     /* of those; over several hosts, the greatest */
	int64_t denied_ns;	     /* for which it got no CPU; over several hosts, the greatest */
	double restore_ns;	     /* before the run, where the workload has restore_bytes */
	struct memory_counts memory; /* under --memory */
	double cold_excess;    /* the drive's bytes in the first epoch, over its `first_bytes` */
	const char *cut_short; /* why, if it was */
};

/* Once all hosts' counts are in it: its steps are fed no faster than its best rate. */
void measurement_limit_rate(struct measurement *measurement);
/* What this process made the drives give, where that is counted. */
double measurement_own_bytes(const struct measurement *measurement);
/* What the drives moved for other programs; NAN where that cannot be told. */
double measurement_others_bytes(const struct measurement *measurement);
/* The share of the run for which at least so many reads and writes were in flight. */
double measurement_busy_share(const struct measurement *measurement, uint64_t depth);
/* The rate of reads while the target had the most to do; NAN or infinite if that is not known. */
double measurement_best_bytes_per_ns(const struct measurement *measurement);
void result_write_figures(const struct measurement *measurement, json_object *report);
/* Adds the reasons, if any, why something other than the drive made the figures, or bent them. */
void result_check_validity(const struct measurement *measurement, struct warnings *not_valid);
/* The part of it that looks for a cache, where this share of the job's reads was measured. */
void result_check_cache(const struct measurement *measurement, double share,
			struct warnings *not_valid);
/* The part that needs the report's figures, and the target's own keys. */
void result_check_left_out(json_object *report, struct warnings *not_valid);
/* Makes `report` the mean of a list of runs' figures, and adds their spread. */
void result_write_mean(json_object *runs, json_object *report);
/* Adds the verdict, the target, the host and the settings, once the figures are there. */
void result_write_context(const struct measurement *last, const struct warnings *not_valid,
			  json_object *report, struct warnings *warnings);
/* The kernel, cores and memory of this machine. */
void result_write_host(json_object *host);
