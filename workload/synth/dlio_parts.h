/* The parts of dlio_translate(), which have a file each. */
#pragma once

#include "settings.h"
#include "workload/mlperf.h"

int dlio_loader(struct settings *settings, struct generator *generator, struct warnings *warnings,
		struct error *err);
int dlio_checkpoints(struct settings *settings, struct generator *generator, struct error *err);
