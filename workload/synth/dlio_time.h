/* DLIO's ways of giving a time. */
#pragma once

#include "settings.h"

/* The keys of a time, from `key` on, as a shape with its mean and deviation. */
int dlio_time(const struct settings *settings, enum key key, uint64_t *shape, double *mean_s,
	      double *deviation_s, struct error *err);
