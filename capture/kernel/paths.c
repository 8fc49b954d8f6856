/* Fits the probes to the running kernel's io_uring and page size. */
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

void paths_configure(struct programs *programs, const struct btf *kernel)
{
	struct path_settings *settings = (struct path_settings *)&programs->rodata->settings.paths;

	settings->page_bytes = sysconf(_SC_PAGESIZE);
	uring_configure(settings, kernel);
}
