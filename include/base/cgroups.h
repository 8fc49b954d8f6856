/* The limits that cgroups, of version 1 or 2, set on a job. */
#pragma once

#include <sys/types.h>

/* The tightest of a cgroup's and those above it. INFINITY for none. */
struct cgroup_limits {
	double cores, memory_bytes;
	/* Of all the quotas so far: how long they held cores, and the periods in which they did. */
	double throttled_ns, throttled_periods_ns;
	const char *disk; /* as MAJOR:MINOR, if the limit on reading it is wanted */
	double read_bytes_per_s;
};

/* The number in a cgroup's file, counted from 0. It is 0 where there is none, or it is "max". */
double cgroup_number(const char *folder, const char *name, int index);
/* Each tightens `limits`. */
void cgroup_limit_by_folder(struct cgroup_limits *limits, const char *folder);
void cgroup_limit_by_process(struct cgroup_limits *limits, pid_t pid);
