/* A source turns one kind of evidence into a step log, and does nothing else. */
#pragma once

#include "analyze/analysis.h"
#include "loaders.h"

#define STEPS_REMEDY                                                                               \
	"capture the job again with framework probes or step marks (see docs/frameworks.md)"

struct evidence {
	struct census *census;
	const struct analysis_options *options;
	struct warnings *warnings;   /* for what holds whichever source is chosen */
	struct trace_reader *reader; /* for a pass of a source's own */
	const struct loaders *loaders;
};

static inline int evidence_need_runs(const struct evidence *evidence, struct error *err)
{
	return census_need_runs(evidence->census, NULL, evidence->reader,
				evidence->options->progress, err);
}

struct source {
	const char *name; /* the report's step_source */
	/* Leaves the log without ranks if it finds nothing. */
	int (*find)(const struct evidence *evidence, struct step_log *log, struct error *err);
	bool logs_evaluation; /* among the steps, as it cannot tell the two apart */
};

/* These measure. */
extern const struct source source_spans, source_marks, source_framework, source_fetches;
/* These infer. */
extern const struct source source_takes, source_accelerator_calls, source_bursts, source_threads;
extern const struct source source_periodicity, source_user;
