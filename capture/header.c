/* Describes the job, the host and the probes for a trace's header. */
#include "header.h"

#include <math.h>
#include <sched.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/cgroups.h"

/* The most that a kernel can be built for. */
#define CORES_MAX 8192

static int process_cores(pid_t pid)
{
	cpu_set_t sets[CORES_MAX / CPU_SETSIZE];

	return sched_getaffinity(pid, sizeof(sets), sets) ? 0 : CPU_COUNT_S(sizeof(sets), sets);
}

/* A command inherits this process's limits, and a pid of 0 stands for this process. */
static void header_describe_limits(json_object *host, const struct scope *scope)
{
	struct cgroup_limits limits = { INFINITY, INFINITY };
	bool has_process = scope->pid || !scope->options->cgroup;

	if (scope->options->cgroup)
		cgroup_limit_by_folder(&limits, scope->options->cgroup);
	if (has_process)
		cgroup_limit_by_process(&limits, scope->pid);
	json_set_known(host, "job_cores", has_process ? process_cores(scope->pid) : 0);
	json_set_number(host, "cpu_quota", limits.cores);
	json_set_known(host, "memory_limit_bytes",
		       isfinite(limits.memory_bytes) ? (uint64_t)limits.memory_bytes : 0);
}

static void header_describe_host(json_object *host, const struct scope *scope)
{
	struct utsname system;

	if (uname(&system) == 0) {
		json_set_text(host, "name", system.nodename);
		json_set_text(host, "kernel", system.release);
		json_set_text(host, "architecture", system.machine);
	}
	json_set_count(host, "cores", sysconf(_SC_NPROCESSORS_ONLN));
	json_set_count(host, "memory_bytes", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
	json_set_count(host, "page_bytes", sysconf(_SC_PAGESIZE));
	header_describe_limits(host, scope);
}

/* Never its arguments, which may hold secrets. */
static void header_name_command(json_object *header, const struct scope *scope)
{
	char path[64], name[THREAD_NAME_BYTES];

	if (scope->options->command)
		json_set_text(header, "command", basename(scope->options->command[0]));
	if (!scope->options->pid)
		return;
	snprintf(path, sizeof(path), "/proc/%d/comm", scope->pid);
	AUTO_FILE FILE *file = fopen(path, "re");

	if (file && fscanf(file, "%15[^\n]", name) == 1)
		json_set_text(header, "command", name);
}

static void header_describe_capture(json_object *capture, const struct capture_options *options,
				    const struct tracer *tracer)
{
	json_object *paths = json_set_list(capture, "paths");

	for (size_t i = 0; i < options->path_count; i++) {
		AUTO_FREE char *resolved = realpath(options->paths[i], NULL);

		json_set_text(paths, NULL, resolved ? resolved : options->paths[i]);
	}
	json_set_bool(capture, "attached", !options->command);
	json_set_bool(capture, "faults_unseen", !tracer_see_faults(tracer));
	tracer_list(tracer, json_set_list(capture, "probes"));
}

json_object *header_describe(const struct scope *scope, const struct tracer *tracer)
{
	const struct capture_options *options = scope->options;
	json_object *header = json_object_new_object();

	json_set_text(header, "program", "traintrace " TRAINTRACE_VERSION);
	json_set_text(header, "source", "capture");
	header_name_command(header, scope);
	if (options->accelerator)
		json_set_text(header, "accelerator", options->accelerator);
	header_describe_host(json_set_object(header, "host"), scope);
	header_describe_capture(json_set_object(header, "capture"), options, tracer);
	return header;
}
