/* Tries each thing that capture needs. No process is traced. */
#include "capture/checkup.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/arith.h"
#include "base/units.h"
#include "kernel/privilege.h"
#include "kernel/tracer.h"
#include "probes/table.h"
#include "probes/uprobes.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define LOCKDOWN_PATH "/sys/kernel/security/lockdown"
#define UPROBE_TYPE_PATH "/sys/bus/event_source/devices/uprobe/type"
#define LINE_BYTES 128

/* A group is there if a probe whose name starts so was loaded. */
static const struct probe_group {
	const char *prefix;
	struct check check;
} probe_groups[] = {
	{ "block_rq_",
	  { "block", "block requests", "use a kernel built with CONFIG_BLOCK and tracing" } },
	{ "sched_waking",
	  { "wakers", "which thread woke each waiting thread",
	    "use a kernel that has the sched_waking tracepoint" } },
	{ "page_fault",
	  { "faults", "reads through mmap",
	    "run capture with sudo, on a kernel built with CONFIG_PERF_EVENTS and tracing" } },
	{ "io_uring_complete",
	  { "io_uring_calls", "a job's I/O through io_uring",
	    "nothing, unless the job needs a kernel built with CONFIG_IO_URING" } },
	{ "cgroup_attach_task",
	  { "cgroup", "capturing a cgroup", "use a kernel built with CONFIG_CGROUPS" } },
};

void checkup_add(json_object *checks, enum verdict verdict, const struct check *check)
{
	json_object *entry = json_set_object(checks, NULL);

	json_set_text(entry, "name", check->name);
	json_set(entry, "ok",
		 verdict == VERDICT_UNTRIED ? NULL
					    : json_object_new_boolean(verdict == VERDICT_WORKS));
	json_set_text(entry, "detail", check->detail);
	json_set_text(entry, "fix", verdict == VERDICT_FAILS ? check->fix : NULL);
}

static bool read_line(const char *path, char line[LINE_BYTES])
{
	AUTO_FILE FILE *file = fopen(path, "re");

	return file && fgets(line, LINE_BYTES, file);
}

static bool check_privilege(json_object *checks)
{
	struct error err;
	bool held = privilege_check(&err) == 0;

	checkup_add(checks, verdict_of(held),
		    &(struct check){ "privilege",
				     held ? "this process may load tracing programs"
					  : "this process lacks CAP_BPF or CAP_PERFMON",
				     "run capture, and this command, with sudo" });
	return held;
}

static bool check_btf(json_object *checks)
{
	bool readable = access(BTF_PATH, R_OK) == 0;

	checkup_add(
		checks, verdict_of(readable),
		&(struct check){ "btf",
				 readable ? "the kernel's BTF type information is in " BTF_PATH
					  : "cannot read " BTF_PATH,
				 "mount /sys, and use a kernel built with CONFIG_DEBUG_INFO_BTF" });
	return readable;
}

/* At the level of integrity, programs may still read the kernel's memory. */
static void check_lockdown(json_object *checks)
{
	struct check check = { "lockdown", "no kernel lockdown prevents tracing",
			       "boot with lockdown=integrity, or with none" };
	char line[LINE_BYTES];
	bool bars = read_line(LOCKDOWN_PATH, line) && strstr(line, "[confidentiality]");

	if (bars)
		check.detail = "the kernel is locked down for confidentiality";
	checkup_add(checks, verdict_of(!bars), &check);
}

static bool group_loaded(const struct probe_group *group, json_object *loaded)
{
	for (size_t i = 0; i < json_length(loaded); i++) {
		const char *name = json_object_get_string(json_object_array_get_idx(loaded, i));

		if (strncmp(name, group->prefix, strlen(group->prefix)) == 0)
			return true;
	}
	return false;
}

/* The options choose every program. As they are never applied, no task is enrolled. */
static bool check_probes(json_object *checks, bool may_try, struct warnings *warnings)
{
	const struct capture_options options = { .cgroup = "",
						 .path_count = 1,
						 .ring_bytes = 4 * KIB };
	struct check check = { "probes", "loading the BPF programs",
			       "run as root on the host, on Linux 5.14 or later" };
	AUTO_JSON json_object *loaded = json_object_new_array();
	AUTO(tracer_close) struct tracer tracer = { 0 };
	struct error err;
	bool works = may_try && tracer_open(&tracer, &options, warnings, &err) == 0;

	if (works)
		tracer_list(&tracer, loaded);
	else if (may_try)
		check.detail = err.message;
	checkup_add(checks, may_try ? verdict_of(works) : VERDICT_UNTRIED, &check);
	for (size_t i = 0; i < COUNT_OF(probe_groups); i++)
		checkup_add(checks,
			    works ? verdict_of(group_loaded(&probe_groups[i], loaded))
				  : VERDICT_UNTRIED,
			    &probe_groups[i].check);
	return works;
}

/* On a file that nothing maps, so that no code is changed. Returns 0 or a negative errno. */
static int uprobe_try(uint32_t type)
{
	AUTO_FD int file = memfd_create("uprobe", MFD_CLOEXEC);
	char path[64];
	struct perf_event_attr attributes = { .type = type,
					      .size = sizeof(attributes),
					      .disabled = true,
					      .config1 = (uintptr_t)path };

	if (file < 0 || ftruncate(file, sysconf(_SC_PAGESIZE)) < 0)
		return -errno;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	AUTO_FD int event =
		syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return event < 0 ? -errno : 0;
}

static bool check_uprobes(json_object *checks)
{
	struct check check = { "uprobes", "probes in the job's libraries, such as CUDA's",
			       "use a kernel built with CONFIG_UPROBE_EVENTS" };
	char line[LINE_BYTES];
	int rc = read_line(UPROBE_TYPE_PATH, line) ? uprobe_try(strtoul(line, NULL, 10)) : -ENOENT;

	if (rc == -EACCES || rc == -EPERM)
		check.fix = "run capture with sudo: uprobes need CAP_SYS_ADMIN";
	checkup_add(checks, verdict_of(!rc), &check);
	return !rc;
}

static void check_frameworks(json_object *checks, bool may_try)
{
	enum uprobe_support support = may_try ? uprobes_support() : UPROBES_NONE;

	checkup_add(
		checks, may_try ? verdict_of(support != UPROBES_NONE) : VERDICT_UNTRIED,
		&(struct check){ "frameworks",
				 "PyTorch's steps, fetches, batches and saves; tf.data's fetches",
				 "use Linux 5.15 or later" });
	checkup_add(checks, support ? verdict_of(support == UPROBES_MULTI) : VERDICT_UNTRIED,
		    &(struct check){ "multi_uprobes", "probing each new DataLoader worker at once",
				     "use Linux 6.10 or later, or persistent workers, if "
				     "their first batches must be seen" });
}

static void calls_print(FILE *out, const char *title, json_object *calls)
{
	for (size_t i = 0; i < json_length(calls); i++)
		fprintf(out, "%s%s", i ? ", " : title,
			json_object_get_string(json_object_array_get_idx(calls, i)));
}

void checkup_library(json_object *checks, const char *path)
{
	struct check check = { "library", NULL,
			       "name the job's libtorch_cpu.so or libtensorflow_cc.so.2" };
	AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	const char *fault = fd < 0 ? strerror(errno) : "it is neither PyTorch nor TensorFlow";
	AUTO_JSON json_object *entry = json_object_new_object();
	Elf *elf = symbols_open(fd);
	struct probe_set set = { 0 };
	char detail[256] = "";
	FILE *out;

	if (elf)
		framework_table.find(elf, basename(path), NULL, &set);
	if (set.listed && (out = fmemopen(detail, sizeof(detail), "w"))) {
		framework_table.describe_library(NULL, entry, &set);
		fputs(json_get_text(entry, "framework") ?: "", out);
		calls_print(out, " has ", json_get(entry, "found"));
		calls_print(out, "; it lacks ", json_get(entry, "missing"));
		fclose(out);
		check.fix = "use PyTorch 2 or TensorFlow with its symbols, or analysis will infer "
			    "what is missing";
	}
	check.detail = set.listed ? detail : fault;
	checkup_add(checks, verdict_of(set.listed && !json_length(json_get(entry, "missing"))),
		    &check);
	vector_free(&set.probes);
	elf_end(elf);
}

bool checkup_capture(json_object *checks, struct warnings *warnings)
{
	bool privileged = check_privilege(checks);
	bool has_types = check_btf(checks);
	bool works;

	check_lockdown(checks);
	works = check_probes(checks, privileged && has_types, warnings);
	check_frameworks(checks, check_uprobes(checks) && works);
	return works;
}
