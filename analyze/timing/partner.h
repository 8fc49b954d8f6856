/* Jobs that show no accelerator: the thread, if any, that runs their steps. */
#pragma once

#include "timing.h"

/*
 * The time a step of a thread to which the trainer hands its steps, and which often had none to
 * do; or 0. That is the real trainer behind a prefetching thread, or an emulated accelerator.
 */
int64_t partner_compute_ns(const struct timing *timing, const struct census *census);
/* How long the thread that a trainer waits for usually waits for other ranks, a step. */
int64_t partner_exchange_ns(const struct timing *timing, const struct census *census);
/* Whether the first rank spends its steps on a core, and so waits for no thread that runs them. */
bool trainer_computes_itself(const struct timing *timing, const struct census *census);
/* Whether inferred steps look queued, though no thread could run them. */
bool queue_is_unexplained(const struct timing *timing, const struct census *census);
