/* The exporters, and what they share. */
#pragma once

#include "exchange/export.h"

extern const struct exporter exporter_jsonl, exporter_csv, exporter_perfetto;

/* For between frames: reports progress, and fails if the output did or the user said stop. */
int export_check(const struct export_job *job, const char *what, struct error *err);
/* Hands over every frame, with events in the order of their ends. False is out of memory. */
int export_frames(const struct export_job *job,
		  bool (*take)(void *context, const struct trace_frame *frame), void *context,
		  struct error *err);
