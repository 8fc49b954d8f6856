/* What DLIO would do with its settings, as a generator. */
#pragma once

#include "settings.h"
#include "workload/mlperf.h"

/* The first round whose DLIO can run them. */
enum mlperf dlio_first_round(const struct settings *settings);
/*
 * `ranks` is 0 for as many as the model's parallelism takes. What is not obeyed is added to the
 * settings' approximations, and the generator has those too.
 */
int dlio_translate(struct settings *settings, uint32_t ranks, enum mlperf round,
		   struct generator *generator, struct warnings *warnings, struct error *err);
