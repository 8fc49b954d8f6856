/* Tells evaluation from training, where no probe has measured that. */
#pragma once

#include "../steps/source.h"

/* Takes the steps that evaluate out of a log that is not yet joined, and sets their time aside. */
int evaluation_set_aside(const struct evidence *evidence, struct step_log *log, struct error *err);
/* Whether the job may have a loader's workers only to evaluate, by how much others read. */
bool evaluation_may_use_workers(const struct evidence *evidence);
/* Whether a whole log evaluates the training of another. If that is unsure, its replay is not
 * valid. */
bool evaluation_fills(struct step_log *log, const struct step_log *other);
