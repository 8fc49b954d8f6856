/* Loads, configures and attaches the BPF programs. */
#include "tracer.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "../host/file_systems.h"
#include "../probes/watch.h"
#include "abi.h"
#include "base/arith.h"
#include "base/clock.h"
#include "base/units.h"
#include "paths.h"
#include "privilege.h"
#include "programs.skel.h"

/* A tenth of a second of one thread that does nothing but cached reads, and some to spare. */
#define RING_BYTES (16 * MIB)
#define CORES_PER_RING 4
#define EVENT_RINGS_MIN 2
#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define LOG_STATISTICS 4 /* of the verifier: its time, and the depth of each stack */
#define TRACEPOINT_SECTION "tp_btf/"

/* What a missing tracepoint costs. One that is not listed is needed. */
static const struct optional_probe {
	const char *prefix;
	const char *warning; /* NULL for none */
	bool makes_events;
} optional_probes[] = {
	{ "block_", "this kernel lacks block tracepoints, so block requests are missing", true },
	{ "writeback_dirty_", NULL, false }, /* each kernel has one of the two */
	{ "workqueue_", NULL, false },
	{ "irq_handler_", NULL, false },
	{ "softirq_", NULL, false },
	{ "hrtimer_", NULL, false },
	{ "io_uring_", NULL, true },
	{ "page_fault_", NULL, false },
	{ "rss_stat", NULL, false },
	{ "sched_switch", NULL, false },
	{ "signal_", NULL, false },
	{ "mm_filemap_delete_", NULL, false },
	{ "sched_waking",
	  "this kernel lacks sched_waking, so the trace cannot show which thread a wait was for, "
	  "and steps may not be found",
	  false },
};

/* NULL for a program of another type. */
static const char *probe_tracepoint(const struct bpf_program *program)
{
	const char *section = bpf_program__section_name(program);
	size_t length = strlen(TRACEPOINT_SECTION);

	return strncmp(section, TRACEPOINT_SECTION, length) == 0 ? section + length : NULL;
}

static const struct optional_probe *probe_optional(const struct bpf_program *program)
{
	const char *tracepoint = probe_tracepoint(program);

	for (size_t i = 0; tracepoint && i < COUNT_OF(optional_probes); i++) {
		const char *prefix = optional_probes[i].prefix;

		if (strncmp(tracepoint, prefix, strlen(prefix)) == 0)
			return &optional_probes[i];
	}
	return NULL;
}

/* One missing tracepoint would fail the whole object, so its program is left out. */
static int probe_select(struct bpf_program *program, const struct btf *kernel,
			struct warnings *warnings, struct error *err)
{
	const struct optional_probe *optional = probe_optional(program);
	const char *tracepoint = probe_tracepoint(program);
	char type[128];

	if (!tracepoint || !bpf_program__autoload(program))
		return 0;
	snprintf(type, sizeof(type), "btf_trace_%s", tracepoint);
	if (btf__find_by_name_kind(kernel, type, BTF_KIND_TYPEDEF) > 0)
		return 0;
	if (!optional)
		return fail(err, ENOTSUP,
			    "this kernel has no %s tracepoint; capture needs Linux 5.14 or later, "
			    "built with tracing",
			    tracepoint);
	if (optional->warning)
		warnings_add(warnings, "%s", optional->warning);
	bpf_program__set_autoload(program, false);
	return 0;
}

static int tracer_select(struct tracer *tracer, struct warnings *warnings, struct error *err)
{
	struct btf *kernel = btf__load_vmlinux_btf();
	struct bpf_program *program;
	int rc = 0;

	if (!kernel)
		return fail(err, ENOTSUP,
			    "cannot read the kernel's BTF from /sys/kernel/btf/vmlinux; capture "
			    "needs /sys mounted and a kernel built with CONFIG_DEBUG_INFO_BTF");
	bpf_object__for_each_program(program, tracer->programs->obj)
		if (!rc)
			rc = probe_select(program, kernel, warnings, err);
	paths_configure(tracer->programs, kernel);
	faults_select(tracer->programs, kernel, warnings);
	file_systems_find_btrfs((struct btrfs_layout *)&tracer->programs->rodata->settings.btrfs,
				kernel);
	btf__free(kernel);
	return rc;
}

static int tracer_refused(int rc, const char *what, struct error *err)
{
	if (rc == -EPERM)
		return fail(err, EPERM,
			    "no privilege to %s: %m. Capture needs CAP_BPF and CAP_PERFMON on the "
			    "host, with no seccomp filter or kernel lockdown in the way; run it as "
			    "root there, or in a privileged container",
			    what);
	return fail(err, -rc,
		    "cannot %s: %m. Capture needs Linux 5.14 or later; set TRAINTRACE_BPF_LOG=1 to "
		    "see the kernel's reason",
		    what);
}

/* Only in a time namespace, as a container that was moved or restored has, is it not 0. */
static int64_t clock_read_lead_ns(void)
{
	AUTO_FILE FILE *offsets = fopen("/proc/self/timens_offsets", "re");
	char line[128], *at;
	int64_t seconds;

	/* The first line is the monotonic clock's: its name, seconds and nanoseconds. */
	if (!offsets || !fgets(line, sizeof(line), offsets) || !(at = strchr(line, ' ')))
		return 0;
	seconds = strtoll(at, &at, 10);
	return seconds * NS_PER_S + strtoll(at, NULL, 10);
}

static int tracer_configure(struct tracer *tracer, struct error *err)
{
	struct bpf_settings *settings = (struct bpf_settings *)&tracer->programs->rodata->settings;
	struct stat namespace;

	tracer->clock_lead_ns = clock_read_lead_ns();
	settings->abi = native_abi;
	settings->event_rings = tracer->ring_count - 1;
	settings->pid_namespace = stat("/proc/self/ns/pid", &namespace) == 0
					  ? namespace.st_ino
					  : INITIAL_PID_NAMESPACE;
	if (getrandom(&settings->secret, sizeof(settings->secret), 0) < 0)
		return fail(err, errno, "cannot get random bytes: %m");
	return 0;
}

static int tracer_make_rings(struct tracer *tracer, uint64_t ring_bytes, struct error *err)
{
	long wanted = max(sysconf(_SC_NPROCESSORS_ONLN) / CORES_PER_RING, EVENT_RINGS_MIN);
	int rc = 0;

	tracer->ring_count = min(1 + wanted, RINGS_MAX);
	for (uint32_t i = 0; i < tracer->ring_count && !rc; i++)
		rc = ring_open(&tracer->rings[i], ring_bytes ? ring_bytes : RING_BYTES);
	if (!rc)
		rc = bpf_map__set_inner_map_fd(tracer->programs->maps.rings, tracer->rings[0].fd);
	return rc ? tracer_refused(rc, "make a BPF ring buffer", err) : 0;
}

/* Each update of a map of maps waits for all CPUs, so one batch is quicker where there is one. */
static int tracer_install_rings(struct tracer *tracer)
{
	int map = bpf_map__fd(tracer->programs->maps.rings);
	uint32_t indexes[RINGS_MAX], count = tracer->ring_count;
	int fds[RINGS_MAX];
	int rc = 0;

	for (uint32_t i = 0; i < count; i++) {
		indexes[i] = i;
		fds[i] = tracer->rings[i].fd;
	}
	if (bpf_map_update_batch(map, indexes, fds, &count, NULL) == 0)
		return 0;
	for (uint32_t i = 0; i < tracer->ring_count && !rc; i++)
		rc = bpf_map_update_elem(map, &indexes[i], &fds[i], BPF_ANY);
	return rc;
}

/* What only some captures need is not loaded for the others. */
static void tracer_configure_scope(struct tracer *tracer, const struct capture_options *options)
{
	struct programs *programs = tracer->programs;
	struct bpf_settings *settings = (struct bpf_settings *)&programs->rodata->settings;

	settings->tracer_pid = getpid();
	settings->filters_paths = options->path_count > 0;
	if (options->pid)
		settings->follows = FOLLOW_PROCESS;
	if (options->cgroup)
		settings->follows = FOLLOW_CGROUP;
	else
		bpf_program__set_autoload(programs->progs.on_cgroup_attach_task, false);
	if (settings->follows == FOLLOW_COMMAND && !settings->filters_paths)
		bpf_program__set_autoload(programs->progs.walk_tasks, false);
}

/* libbpf counts the verifier's log among its messages for debugging, and the rest are no help. */
__attribute__((format(printf, 2, 0))) static int tracer_log(enum libbpf_print_level level,
							    const char *format, va_list arguments)
{
	if (level == LIBBPF_DEBUG && !strstr(format, "LOAD LOG"))
		return 0;
	return vfprintf(stderr, format, arguments);
}

static int tracer_load(struct tracer *tracer, struct error *err)
{
	int rc = programs__load(tracer->programs);

	if (!rc)
		rc = tracer_install_rings(tracer);
	if (rc)
		return tracer_refused(rc, "load the BPF programs", err);
	tracer->tallies = &tracer->programs->bss->tallies;
	rc = programs__attach(tracer->programs);
	return rc ? tracer_refused(rc, "attach the BPF programs", err) : 0;
}

int tracer_open(struct tracer *tracer, const struct capture_options *options,
		struct warnings *warnings, struct error *err)
{
	bool logs = getenv("TRAINTRACE_BPF_LOG");
	LIBBPF_OPTS(bpf_object_open_opts, opening, .kernel_log_level = logs ? LOG_STATISTICS : 0);
	int rc = privilege_check(err);

	if (rc)
		return rc;
	libbpf_set_print(logs ? tracer_log : NULL);
	tracer->programs = programs__open_opts(&opening);
	if (!tracer->programs)
		return fail(err, errno, "cannot open the built-in BPF programs: %m");
	tracer_configure_scope(tracer, options);
	watch_select(tracer->programs, options, warnings);
	rc = tracer_select(tracer, warnings, err);
	if (!rc)
		rc = tracer_make_rings(tracer, options->ring_bytes, err);
	if (!rc)
		rc = tracer_configure(tracer, err);
	return rc ? rc : tracer_load(tracer, err);
}

/* There is a descriptor for each CPU's faults and, on old kernels, each process's uprobes. */
int tracer_start(struct tracer *tracer, struct error *err)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
	return faults_attach(&tracer->fault_events, tracer->programs, err);
}

/* A pidfd means the same task in every PID namespace. */
int tracer_enrol_command(struct tracer *tracer, pid_t pid, struct error *err)
{
	const struct thread thread = { .dormant = true, .is_command = true };
	AUTO_FD int pidfd = syscall(SYS_pidfd_open, pid, 0);

	if (pidfd < 0 || bpf_map_update_elem(bpf_map__fd(tracer->programs->maps.threads), &pidfd,
					     &thread, BPF_NOEXIST))
		return fail(err, errno, "cannot follow process %d: %m", pid);
	return 0;
}

bool tracer_see_faults(const struct tracer *tracer)
{
	return bpf_program__autoload(tracer->programs->progs.on_rss_stat);
}

void tracer_list(const struct tracer *tracer, json_object *list)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, tracer->programs->obj)
		if (bpf_program__autoload(program) && probe_tracepoint(program))
			json_set_text(list, NULL, probe_tracepoint(program));
	if (bpf_program__autoload(tracer->programs->progs.on_fault_end))
		json_set_text(list, NULL, "page_faults");
}

/* The kernel skips a program that is already running on the CPU, whoever's event it is. */
static uint64_t probe_misses(const struct bpf_program *program)
{
	const struct optional_probe *optional = probe_optional(program);
	struct bpf_prog_info info = { 0 };
	uint32_t bytes = sizeof(info);

	if (!bpf_program__autoload(program) || (optional && !optional->makes_events) ||
	    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &bytes))
		return 0;
	return info.recursion_misses;
}

uint64_t tracer_lost_events(const struct tracer *tracer)
{
	return __atomic_load_n(&tracer->tallies->lost_events, __ATOMIC_RELAXED);
}

uint64_t tracer_skipped_runs(const struct tracer *tracer)
{
	struct bpf_program *program;
	uint64_t skipped = 0;

	bpf_object__for_each_program(program, tracer->programs->obj)
		skipped += probe_misses(program);
	return skipped;
}

bool tracer_requests_in_flight(const struct tracer *tracer)
{
	uint64_t key;

	return bpf_map_get_next_key(bpf_map__fd(tracer->programs->maps.requests), NULL, &key) == 0;
}

bool tracer_take_request(struct tracer *tracer, struct record *record)
{
	int fd = bpf_map__fd(tracer->programs->maps.requests);
	uint64_t key;

	return !bpf_map_get_next_key(fd, NULL, &key) && !bpf_map_lookup_elem(fd, &key, record) &&
	       !bpf_map_delete_elem(fd, &key);
}

uint64_t tracer_count_pending(const struct tracer *tracer, int64_t before_ns)
{
	const struct bpf_map *map = tracer->programs->maps.pendings;
	int fd = bpf_map__fd(map);
	uint64_t key, count = 0;
	struct pending_request pending;

	/* If the last key has gone meanwhile, the walk begins again. */
	for (uint32_t i = 0; i < bpf_map__max_entries(map); i++) {
		if (bpf_map_get_next_key(fd, i ? &key : NULL, &key))
			break;
		count += !bpf_map_lookup_elem(fd, &key, &pending) &&
			 pending.record.start_ns + tracer->clock_lead_ns < before_ns;
	}
	return count;
}

/* The probe of signals makes no records, and is needed for as long as the job runs. */
void tracer_detach(struct tracer *tracer)
{
	struct bpf_link *signals = take_pointer(&tracer->programs->links.on_signal_generate);

	faults_detach(&tracer->fault_events);
	programs__detach(tracer->programs);
	tracer->programs->links.on_signal_generate = signals;
}

void tracer_close(struct tracer *tracer)
{
	faults_detach(&tracer->fault_events);
	programs__destroy(tracer->programs);
	for (uint32_t i = 0; i < tracer->ring_count; i++)
		ring_close(&tracer->rings[i]);
	*tracer = (struct tracer){ 0 };
}
