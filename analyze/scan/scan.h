/* One pass over a trace. */
#pragma once

#include "base/progress.h"
#include "format/trace.h"

struct scan {
	const char *what; /* for the progress report */
	bool in_order;	  /* of the events' ends, across threads; it is slower */
	int (*take)(void *context, const struct trace_frame *frame, struct error *err);
	void *context;
	/* If set, a later pass that is not in order takes only these frames, counted from 0. */
	bool (*wants_frame)(void *context, uint64_t number);
};

/*
 * Hands the frames to `take`, from the first. A requested stop is an error. Another thread may be
 * in the reader and in `wants_frame` meanwhile, so `take` must use neither the reader nor its
 * header.
 */
int scan_trace(struct trace_reader *reader, const struct scan *scan,
	       const struct progress *progress, struct error *err);
