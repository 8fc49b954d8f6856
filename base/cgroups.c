/* Finds a process's cgroups, and reads their limits. */
#include "base/cgroups.h"

#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/mountinfo.h"

/* Version 1 writes "no limit" as a number near 2^63. */
#define MEMORY_UNLIMITED_BYTES 0x1p62

double cgroup_number(const char *folder, const char *name, int index)
{
	char path[PATH_MAX], word[32] = "";

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	AUTO_FILE FILE *file = fopen(path, "re");

	for (int i = 0; i <= index; i++)
		if (!file || fscanf(file, "%31s", word) != 1)
			return 0;
	return strtod(word, NULL);
}

static void limit_tighten(double *limit, double amount, double unit)
{
	if (amount > 0 && amount < MEMORY_UNLIMITED_BYTES && unit > 0)
		*limit = fmin(*limit, amount / unit);
}

static void cgroup_limit_cpu(struct cgroup_limits *limits, const char *folder, double quota_us,
			     double period_us)
{
	char path[PATH_MAX], key[64], word[32];

	if (quota_us <= 0)
		return;
	limit_tighten(&limits->cores, quota_us, period_us);
	snprintf(path, sizeof(path), "%s/cpu.stat", folder);
	AUTO_FILE FILE *file = fopen(path, "re");

	while (file && fscanf(file, "%63s %31s", key, word) == 2) {
		if (!strcmp(key, "nr_throttled"))
			limits->throttled_periods_ns += strtod(word, NULL) * period_us * 1e3;
		else if (!strcmp(key, "throttled_usec"))
			limits->throttled_ns += strtod(word, NULL) * 1e3;
		else if (!strcmp(key, "throttled_time"))
			limits->throttled_ns += strtod(word, NULL);
	}
}

/* The file has a line for each disk that has a limit, with the rate after `key`. */
static void cgroup_limit_reads(struct cgroup_limits *limits, const char *folder, const char *name,
			       const char *key)
{
	char path[PATH_MAX], line[256], start[64];
	size_t length = snprintf(start, sizeof(start), "%.32s %s", limits->disk, key);

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	AUTO_FILE FILE *file = fopen(path, "re");

	while (file && fgets(line, sizeof(line), file))
		if (!strncmp(line, start, length))
			limit_tighten(&limits->read_bytes_per_s, strtod(line + length, NULL), 1);
}

void cgroup_limit_by_folder(struct cgroup_limits *limits, const char *folder)
{
	AUTO_FREE char *at = realpath(folder, NULL);

	/* In version 1, this limit does not pass to the cgroups below. */
	if (limits->disk)
		cgroup_limit_reads(limits, folder, "blkio.throttle.read_bps_device", "");
	for (char *slash; at && (slash = strrchr(at, '/')); *slash = '\0') {
		cgroup_limit_cpu(limits, at, cgroup_number(at, "cpu.max", 0),
				 cgroup_number(at, "cpu.max", 1));
		cgroup_limit_cpu(limits, at, cgroup_number(at, "cpu.cfs_quota_us", 0),
				 cgroup_number(at, "cpu.cfs_period_us", 0));
		limit_tighten(&limits->memory_bytes, cgroup_number(at, "memory.max", 0), 1);
		limit_tighten(&limits->memory_bytes, cgroup_number(at, "memory.limit_in_bytes", 0),
			      1);
		if (limits->disk)
			cgroup_limit_reads(limits, at, "io.max", "rbps=");
	}
}

/* Version 2 has no controllers in its line; those of version 1 are among the mount's options. */
static bool mount_serves(const struct mountinfo *mount, const char *controllers)
{
	const char *options = mount->super_options;

	if (!*controllers)
		return !strcmp(mount->type, "cgroup2");
	for (const char *found = options; (found = strstr(found, controllers)); found++)
		if (found > options && found[-1] == ',' && strchr(",", found[strlen(controllers)]))
			return !strcmp(mount->type, "cgroup");
	return false;
}

/* A container's mount may show only its own part of the hierarchy, from `root` down. */
static void cgroup_limit_by_name(struct cgroup_limits *limits, const char *controllers,
				 const char *name)
{
	AUTO(mountinfo_close) struct mountinfo mount = { 0 };
	char folder[PATH_MAX];

	while (mountinfo_next(&mount)) {
		size_t shared = strcmp(mount.root, "/") == 0 ? 0 : strlen(mount.root);

		if (!mount_serves(&mount, controllers) || strncmp(name, mount.root, shared) != 0 ||
		    !strchr("/", name[shared]))
			continue;
		snprintf(folder, sizeof(folder), "%s%s", mount.point, name + shared);
		cgroup_limit_by_folder(limits, folder);
	}
}

void cgroup_limit_by_process(struct cgroup_limits *limits, pid_t pid)
{
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/cgroup", pid);
	AUTO_FILE FILE *list = fopen(pid ? path : "/proc/self/cgroup", "re");

	while (list && getline(&line, &capacity, list) > 0) {
		char *name = line;
		const char *controllers;

		line[strcspn(line, "\n")] = '\0';
		strsep(&name, ":");
		controllers = strsep(&name, ":");
		if (name)
			cgroup_limit_by_name(limits, controllers, name);
	}
}
