/* One run of a replay. */
#pragma once

#include "result/result.h"

/*
 * Runs the workload once in its chosen form, on a prepared target. Once an operation has been
 * issued, a failure is part of the measurement, with its text in `err`.
 */
int replay_measure(struct measurement *measurement, struct error *err);
