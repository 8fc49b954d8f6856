/* The second pass over a trace: sorts its file calls into the log's batches, and checkpoints. */
#pragma once

#include "recording.h"

int recording_start(struct recording *recording, struct error *err);
int recording_add(struct recording *recording, const struct trace_frame *frame, struct error *err);
int recording_finish(struct recording *recording, struct error *err);
void recording_free(struct recording *recording);
