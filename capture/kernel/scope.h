/* What a capture covers besides a command: a running process or a cgroup, and chosen folders. */
#pragma once

#include "tracer.h"

/* Zeroed is closed. */
struct scope {
	const struct capture_options *options;
	struct tracer *tracer;
	pid_t pid;	    /* the process, or one in the cgroup; 0 if there is none */
	pid_t helper_group; /* of processes that it leaves out; set it before scope_apply */
	int pidfd, cgroup_fd;
	int folder_fds[FOLDERS_MAX];
	uint32_t folder_count;
	uint64_t arrivals; /* in the cgroup, as of the last walk */
};

/* Finds all that the options name. Close it also after a failure. */
int scope_open(struct scope *scope, const struct capture_options *options, struct error *err);
/* Tells the probes, which from then on record the tasks that are running already. */
int scope_apply(struct scope *scope, struct tracer *tracer, struct error *err);
/* Adopts the threads of processes that have moved into the cgroup. */
int scope_refresh(struct scope *scope, struct error *err);
/* The process has ended, or the cgroup was removed. */
bool scope_ended(const struct scope *scope);
void scope_close(struct scope *scope);
