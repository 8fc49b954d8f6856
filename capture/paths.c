/* Fits the probes of io_uring and of page faults to the running kernel. */
#include "paths.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <unistd.h>

#include "programs.skel.h"

/* NULL if the kernel has no such tracepoint. Its first parameter is not passed to programs. */
static const struct btf_type *tracepoint_prototype(const struct btf *kernel, const char *type_name)
{
	int id = btf__find_by_name_kind(kernel, type_name, BTF_KIND_TYPEDEF);

	if (id <= 0)
		return NULL;
	return btf__type_by_id(kernel,
			       btf__type_by_id(kernel, btf__resolve_type(kernel, id))->type);
}

static bool argument_is_pointer(const struct btf *kernel, const struct btf_type *prototype,
				int index)
{
	return prototype && index + 1 < btf_vlen(prototype) &&
	       btf_is_ptr(btf__type_by_id(kernel, btf_params(prototype)[index + 1].type));
}

static void uring_configure(struct path_settings *settings, const struct btf *kernel)
{
	const struct btf_type *submit =
		tracepoint_prototype(kernel, "btf_trace_io_uring_submit_sqe");
	const struct btf_type *complete =
		tracepoint_prototype(kernel, "btf_trace_io_uring_complete");

	/* The oldest form has the ring before the request. */
	settings->uring_request_argument = argument_is_pointer(kernel, submit, 1);
	if (argument_is_pointer(kernel, complete, 2))
		settings->uring_completion = URING_COMPLETION_BY_ENTRY;
	else if (argument_is_pointer(kernel, complete, 1))
		settings->uring_completion = URING_COMPLETION_BY_REQUEST;
	else
		settings->uring_completion = URING_COMPLETION_BY_TAG;
}

static bool kernel_has_struct(const struct btf *kernel, const char *name)
{
	return btf__find_by_name_kind(kernel, name, BTF_KIND_STRUCT) > 0;
}

static void faults_configure(struct programs *programs, const struct btf *kernel,
			     struct warnings *warnings)
{
	/* Before Linux 6.2 a process counts its pages in one place, and mostly each thread too. */
	bool by_thread = kernel_has_struct(kernel, "task_rss_stat");
	bool countable =
		by_thread ? tracepoint_prototype(kernel, "btf_trace_mmap_lock_released") != NULL
			  : !kernel_has_struct(kernel, "mm_rss_stat");

	if (!by_thread)
		bpf_program__set_autoload(programs->progs.on_mmap_lock_released, false);
#ifndef __x86_64__
	countable = false; /* only x86's error code is understood */
#endif
	if (countable && tracepoint_prototype(kernel, "btf_trace_page_fault_user") &&
	    tracepoint_prototype(kernel, "btf_trace_rss_stat"))
		return;
	warnings_add(warnings, "this kernel does not show page faults, so reads through mmap are "
			       "missing from the file events and pass for time on a CPU");
	bpf_program__set_autoload(programs->progs.on_page_fault_user, false);
	bpf_program__set_autoload(programs->progs.on_page_fault_kernel, false);
	bpf_program__set_autoload(programs->progs.on_rss_stat, false);
	bpf_program__set_autoload(programs->progs.on_mmap_lock_released, false);
	bpf_program__set_autoload(programs->progs.on_fault_switch, false);
}

void paths_configure(struct programs *programs, const struct btf *kernel, struct warnings *warnings)
{
	struct path_settings *settings = (struct path_settings *)&programs->rodata->settings.paths;

	settings->page_bytes = sysconf(_SC_PAGESIZE);
	uring_configure(settings, kernel);
	faults_configure(programs, kernel, warnings);
}
