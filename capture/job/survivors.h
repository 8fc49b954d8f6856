/* The job's processes that outlive its first one, and whether they are at work. */
#pragma once

#include "../kernel/tracer.h"
#include "base/map.h"
#include "format/event.h"

/* Zeroed is before the first process has ended. Times are the trace's. */
struct survivors {
	bool followed;
	bool used_files;  /* enough to count as work */
	int64_t began_ns; /* when the first process ended */
	uint32_t count;	  /* at the last survey */
	pid_t example;
	int64_t surveyed_ns, survey_due_ns;
	struct map first_cpu_ns, last_cpu_ns; /* by process id */
	struct map furthest_bytes;	      /* of what was read of each file */
	int64_t worked_ns;		      /* when they were last known to work */
	int64_t cpu_ns;			      /* used since then */
	uint64_t moved_bytes;		      /* likewise */
	bool idle;			      /* for long enough to be given up */
};

/* Takes each event that is recorded. */
void survivors_note(struct survivors *survivors, const struct event *event);
/* Call it often once the first process has ended. False when all have ended, or are idle. */
bool survivors_work(struct survivors *survivors, const struct tracer *tracer, int64_t now_ns);
/* Says what became of them. */
void survivors_warn(const struct survivors *survivors, struct warnings *warnings);
void survivors_free(struct survivors *survivors);
