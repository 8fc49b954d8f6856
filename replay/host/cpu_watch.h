/* The time for which this process wanted a CPU and got none, whatever kept it waiting. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>

#include "base/cgroups.h"
#include "base/error.h"

#define CODE_DENIED "denied_cpu"
#define CODE_BUSY "replayer_cpu"
#define DENIED_CAUSES "a pause, a CPU quota or a busy host"

struct cpu_watch {
	pthread_t thread;
	sem_t stop;
	double cores;
	int64_t woke_ns, denied_ns;
	struct cgroup_limits before;
};

/* The cores that this process may keep busy, by its affinity and its quota. It may be under 1. */
double cpu_cores_allowed(void);
/* The watch must stay in place until it is stopped. */
int cpu_watch_start(struct cpu_watch *watch, struct error *err);
/* Gives the time that was denied since the start. */
int64_t cpu_watch_stop(struct cpu_watch *watch);
