/* The job's processes. */
#pragma once

#include <sys/types.h>

struct programs;

/* Calls `visit` with each of the job's processes that /proc lists. */
void processes_visit(const struct programs *programs,
		     void (*visit)(void *context, pid_t pid, int pidfd), void *context);
