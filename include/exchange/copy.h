/* Copying a trace under another header. */
#pragma once

#include "base/progress.h"
#include "format/trace.h"

/* Writes all the reader's frames, from the first. The writer is left to be finished. */
int copy_frames(struct trace_reader *reader, struct trace_writer *writer,
		const struct progress *progress, struct error *err);
