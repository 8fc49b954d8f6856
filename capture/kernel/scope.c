/* Opens the process, cgroup and folders that the user named, and hands them to the probes. */
#include "scope.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/cgroups.h"
#include "programs.skel.h"

_Static_assert(FOLDERS_MAX >= 2 * CAPTURE_PATHS_MAX, "a path may name a folder under each root");

static bool process_ended(int pidfd)
{
	return poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) > 0;
}

static int scope_open_process(struct scope *scope, pid_t pid, struct error *err)
{
	scope->pid = pid;
	scope->pidfd = syscall(SYS_pidfd_open, pid, 0);
	if (scope->pidfd < 0 && (errno == EINVAL || errno == ENOENT))
		return fail(err, EINVAL, "%d is a thread; give --pid the id of its process", pid);
	if (scope->pidfd < 0)
		return fail(err, errno,
			    "cannot follow process %d: %m; give its id as ps shows it here", pid);
	if (process_ended(scope->pidfd))
		return fail(err, ESRCH, "process %d has ended already", pid);
	if (pid == getpid())
		return fail(err, EINVAL, "process %d is this capture; give --pid the job's", pid);
	return 0;
}

/* Any process in the cgroup or below it but this one, or 0. */
static pid_t cgroup_any_process(const char *path)
{
	FTS *tree = fts_open((char *[]){ (char *)path, NULL },
			     FTS_COMFOLLOW | FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	pid_t pid = 0;

	if (!tree)
		return 0;
	for (FTSENT *entry; !pid && (entry = fts_read(tree));) {
		if (entry->fts_info == FTS_D)
			pid = cgroup_number(entry->fts_path, "cgroup.procs", 0);
		if (pid == getpid())
			pid = 0;
	}
	fts_close(tree);
	return pid;
}

static int scope_open_cgroup(struct scope *scope, const char *path, struct error *err)
{
	struct statfs system;

	scope->cgroup_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (scope->cgroup_fd < 0 || fstatfs(scope->cgroup_fd, &system) < 0)
		return fail(err, errno,
			    "cannot open cgroup %s: %m; name its folder under /sys/fs/cgroup",
			    path);
	if (system.f_type != CGROUP2_SUPER_MAGIC && system.f_type != CGROUP_SUPER_MAGIC)
		return fail(err, EINVAL, "%s is not a cgroup; name its folder under /sys/fs/cgroup",
			    path);
	scope->pid = cgroup_any_process(path);
	return 0;
}

/* As the process would, with links kept inside its root. */
static int folder_open_as(pid_t pid, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT };
	char root_path[64];

	snprintf(root_path, sizeof(root_path), "/proc/%d/root", pid);
	AUTO_FD int root = open(root_path, O_PATH | O_CLOEXEC);

	return root < 0 ? -1 : syscall(SYS_openat2, root, path, &how, sizeof(how));
}

static int scope_open_folder(struct scope *scope, const char *path, struct error *err)
{
	int theirs = scope->pid && path[0] == '/' ? folder_open_as(scope->pid, path) : -1;
	int ours = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (ours < 0 && theirs < 0)
		return fail(err, errno, "cannot open %s: %m; --path takes a folder that exists",
			    path);
	if (ours >= 0)
		scope->folder_fds[scope->folder_count++] = ours;
	if (theirs >= 0)
		scope->folder_fds[scope->folder_count++] = theirs;
	return 0;
}

int scope_open(struct scope *scope, const struct capture_options *options, struct error *err)
{
	int rc = 0;

	*scope = (struct scope){ .options = options, .pidfd = -1, .cgroup_fd = -1 };
	if (options->pid)
		rc = scope_open_process(scope, options->pid, err);
	else if (options->cgroup)
		rc = scope_open_cgroup(scope, options->cgroup, err);
	for (size_t i = 0; i < options->path_count && !rc; i++)
		rc = scope_open_folder(scope, options->paths[i], err);
	return rc;
}

/* The walk prints nothing. The kernel breaks a long one off with EAGAIN, to be gone on with. */
static int scope_walk_once(const struct scope *scope, struct error *err)
{
	AUTO_FD int walk = bpf_iter_create(bpf_link__fd(scope->tracer->programs->links.walk_tasks));
	ssize_t rc = -1;
	char byte;

	while (walk >= 0 && (rc = read(walk, &byte, sizeof(byte))) < 0 && errno == EAGAIN)
		continue;
	return rc < 0 ? fail(err, errno, "cannot list the running tasks: %m") : 0;
}

static int scope_walk(const struct scope *scope, bool parents_first, struct error *err)
{
	volatile struct scope_state *state = &scope->tracer->programs->bss->scope;
	uint64_t before;
	int rc;

	state->parents_first = parents_first;
	do {
		before = state->adopted;
		rc = scope_walk_once(scope, err);
	} while (!rc && state->adopted != before);
	return rc;
}

/* The second walk takes those whose parent is in the cgroup but outside this PID namespace. */
static int scope_adopt(const struct scope *scope, struct error *err)
{
	int rc = scope_walk(scope, true, err);

	return rc || !scope->options->cgroup ? rc : scope_walk(scope, false, err);
}

int scope_apply(struct scope *scope, struct tracer *tracer, struct error *err)
{
	struct scope_state *state = &tracer->programs->bss->scope;

	scope->tracer = tracer;
	if (!tracer->programs->links.walk_tasks)
		return 0;
	if (scope_ended(scope))
		return fail(err, ESRCH, "the job ended before the capture could begin");
	state->pid = scope->options->pid;
	state->helper_group = scope->helper_group;
	state->cgroup_fd = scope->cgroup_fd;
	state->folder_count = scope->folder_count;
	memcpy(state->folder_fds, scope->folder_fds, sizeof(state->folder_fds));
	return scope_adopt(scope, err);
}

int scope_refresh(struct scope *scope, struct error *err)
{
	uint64_t arrivals =
		__atomic_load_n(&scope->tracer->programs->bss->scope.arrivals, __ATOMIC_RELAXED);

	if (arrivals == scope->arrivals)
		return 0;
	scope->arrivals = arrivals;
	return scope_adopt(scope, err);
}

bool scope_ended(const struct scope *scope)
{
	if (scope->cgroup_fd >= 0)
		return faccessat(scope->cgroup_fd, "cgroup.procs", F_OK, 0) < 0 && errno == ENOENT;
	return scope->pidfd >= 0 && process_ended(scope->pidfd);
}

void scope_close(struct scope *scope)
{
	if (!scope->options)
		return;
	cleanup_fd(&scope->pidfd);
	cleanup_fd(&scope->cgroup_fd);
	for (uint32_t i = 0; i < scope->folder_count; i++)
		close(scope->folder_fds[i]);
	*scope = (struct scope){ 0 };
}
