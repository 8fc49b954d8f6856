/* Copying a trace under another header. */
#pragma once

#include "base/progress.h"
#include "format/trace.h"

/* Writes all the reader's frames, from the first. The writer is left to be finished. */
int copy_frames(struct trace_reader *reader, struct trace_writer *writer,
		const struct progress *progress, struct error *err);
/* Ends a copy. That of a trace which was cut short must not pass for whole, so it gets no end. */
int copy_finish(struct trace_writer *writer, bool complete, struct error *err);
