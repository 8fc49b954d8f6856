/* The workload of a recorded trace. */
#pragma once

#include "recording.h"

/* The recording must have kept its operations, and must outlast the workload. */
int recorded_open(struct workload **workload, const struct recording *recording, struct error *err);
