/* Joins the trainer's side of a step log to the loader's: who read for which step, and when. */
#pragma once

#include "../steps/source.h"

/* Completes and settles the log. It empties one whose steps do not fit the job's reads. */
int log_join(const struct evidence *evidence, struct step_log *log, struct error *err);
