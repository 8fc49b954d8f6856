/* The result of a replay, as data. */
#pragma once

#include "loop.h"

/* All that a run measured. */
struct measurement {
	const struct workload *workload;
	const struct replay_settings *settings;
	struct target *target;
	struct preparation preparation;
	struct tally tally;
	const struct loop_counts *counts;
	const char *engine;
	bool has_drive;
	struct drive_counters drive; /* during the epochs */
	int64_t wall_ns, cpu_ns;     /* of the event loop */
	bool interrupted;
};

void result_write(const struct measurement *measurement, json_object *report,
		  struct warnings *warnings);
