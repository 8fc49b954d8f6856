/* Writing a trace in the formats of other tools. */
#pragma once

#include <stdio.h>

#include "analyze/analysis.h"
#include "base/progress.h"
#include "format/trace.h"

struct export_job {
	struct trace_reader *reader; /* at its first frame; left at its end, for its status */
	FILE *out;		     /* the caller flushes and closes it */
	const char *out_name;	     /* for messages */
	const struct progress *progress;
	const struct analysis *analysis; /* for an exporter that needs it */
};

struct exporter {
	const char *name;
	const char *summary;
	/* Fails with -EINTR when stop_requested is set. */
	int (*write)(const struct export_job *job, struct error *err);
	bool needs_analysis;
	unsigned
		iolog_version; /* in place of `write`: it is made from a workload, by iolog_write */
};

/* Ends with NULL. */
extern const struct exporter *const exporters[];

/* The name may be in any case. The error lists those that there are. */
int exporter_find(const struct exporter **exporter, const char *name, struct error *err);
