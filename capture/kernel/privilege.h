/* The right to load tracing programs, which is the tracer's and never the job's. */
#pragma once

#include "base/error.h"

/* Fails with a message that names the missing capabilities. */
int privilege_check(struct error *err);
/* For the job's process, before its exec. Root stays root. Returns 0, or -1 with errno. */
int privilege_drop(void);
