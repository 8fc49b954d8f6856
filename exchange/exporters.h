/* The exporters, and what they share. */
#pragma once

#include "exchange/export.h"

extern const struct exporter exporter_jsonl;

/* For between frames: reports progress, and fails if the output did or the user said stop. */
int export_check(const struct export_job *job, const char *what, struct error *err);
