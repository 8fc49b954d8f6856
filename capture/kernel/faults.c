/*
 * A fault's start is a tracepoint on x86-64, and its end a rise in the process's count of pages
 * from Linux 6.2. Where a kernel lacks either, perf's software events stand in.
 */
#include "faults.h"

#include <bpf/btf.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "bpf/record.h"
#include "programs.skel.h"

/* The tracepoint's error code is understood for x86-64 only, and instructions for arm64. */
#ifdef __aarch64__
#define IS_ARM64 true
#else
#define IS_ARM64 false
#endif

static int event_open(enum perf_sw_ids counter, int cpu)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(attributes),
					      .config = counter,
					      .sample_period = 1,
					      .sample_type = PERF_SAMPLE_ADDR };

	return syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* Debian's and Ubuntu's kernels give them only with CAP_SYS_ADMIN. */
static bool events_allowed(void)
{
	AUTO_FD int event = event_open(PERF_COUNT_SW_PAGE_FAULTS, sched_getcpu());

	return event >= 0;
}

static bool kernel_has(const struct btf *kernel, const char *name, uint32_t kind)
{
	return btf__find_by_name_kind(kernel, name, kind) > 0;
}

void faults_select(struct programs *programs, const struct btf *kernel, struct warnings *warnings)
{
	/* Before Linux 6.2 a process counts its pages in one place, and mostly each thread too. */
	bool by_thread = kernel_has(kernel, "task_rss_stat", BTF_KIND_STRUCT);
	bool traced =
		!IS_ARM64 && kernel_has(kernel, "btf_trace_page_fault_user", BTF_KIND_TYPEDEF);
	bool needs_events = by_thread || IS_ARM64;
	bool shown = (traced || IS_ARM64) &&
		     kernel_has(kernel, "btf_trace_rss_stat", BTF_KIND_TYPEDEF) &&
		     (by_thread || !kernel_has(kernel, "mm_rss_stat", BTF_KIND_STRUCT));
	bool works = shown && (!needs_events || events_allowed());

	if (!works)
		warnings_add(warnings,
			     "this kernel %s, so reads through mmap are missing from the file "
			     "events and are counted as CPU time",
			     shown ? "refuses perf's events for page faults, which may need "
				     "CAP_SYS_ADMIN"
				   : "does not show page faults");
	bpf_program__set_autoload(programs->progs.on_page_fault_user, works && traced);
	bpf_program__set_autoload(programs->progs.on_page_fault_kernel, works && traced);
	bpf_program__set_autoload(programs->progs.on_fault_start, works && IS_ARM64);
	bpf_program__set_autoload(programs->progs.on_fault_end, works && needs_events);
	bpf_program__set_autoload(programs->progs.on_rss_stat, works);
	bpf_program__set_autoload(programs->progs.on_fault_switch, works);
}

/* A CPU that is offline has no events. */
static int events_attach(fault_events *events, enum perf_sw_ids counter,
			 const struct bpf_program *program, struct error *err)
{
	int cpus = bpf_program__autoload(program) ? libbpf_num_possible_cpus() : 0;

	if (cpus < 0)
		return fail(err, -cpus, "cannot list the CPUs in /sys/devices/system/cpu: %m");
	for (int cpu = 0; cpu < cpus; cpu++) {
		AUTO_FD int event = event_open(counter, cpu);

		if (event < 0 && errno == ENODEV)
			continue;
		if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)))
			return fail(err, errno, "cannot follow page faults on CPU %d: %m", cpu);
		if (!vector_push(events, event))
			return fail_memory(err);
		take_fd(&event);
	}
	return 0;
}

/* Ends first, so that no fault is begun whose end would not be seen. */
int faults_attach(fault_events *events, const struct programs *programs, struct error *err)
{
	const struct bpf_program *end = programs->progs.on_fault_end;

	return events_attach(events, PERF_COUNT_SW_PAGE_FAULTS_MIN, end, err) ?:
		       events_attach(events, PERF_COUNT_SW_PAGE_FAULTS_MAJ, end, err) ?:
		       events_attach(events, PERF_COUNT_SW_PAGE_FAULTS,
				     programs->progs.on_fault_start, err);
}

void faults_detach(fault_events *events)
{
	while (events->count)
		close(events->items[--events->count]);
	vector_free(events);
}
