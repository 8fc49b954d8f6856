/* blktrace writes a file for each CPU, NAME.blktrace.N, and only all of them are the recording. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "exchange/import.h"

/* Zeroed is empty. */
struct paths {
	VECTOR(char *) list;
	struct map seen; /* the per-CPU files among them, by identity */
	bool lacks_cpu;
};

/* The job's paths, with each per-CPU file, or the NAME that they share, made into all of them. */
int cpu_files_gather(struct paths *paths, const struct import_job *job, struct warnings *warnings,
		     struct warnings *notes, struct error *err);
bool cpu_files_named(const char *path);
void paths_free(struct paths *paths);
