/* Follows the notices of new code in the job, so that the draining of rings never has to. */
#include "cuda_watch.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/units.h"
#include "cuda_libraries.h"
#include "probes.h"
#include "programs.skel.h"

/* A notice comes before its mapping is made, so a process is looked at again, ever more rarely. */
#define FIRST_SCAN_NS NS_PER_MS
#define LAST_SCAN_NS NS_PER_S
#define SCAN_BACKOFF 8
/* Reading a process's mappings holds up its own changes to them. */
#define REST_PER_SCAN 4
#define REST_MAX_NS (20 * NS_PER_MS)
/* A job that keeps starting processes leaves no quiet moment in which to remove probes. */
#define STALE_MAX_NS NS_PER_S

#define AT(name) offsetof(struct user_regs_struct, name)

static const struct cuda_settings native_settings = {
#ifdef __x86_64__
	{ AT(rdi), AT(rsi), AT(rdx), AT(rcx), AT(r8) },
	AT(rax),
#else
	{ AT(regs[0]), AT(regs[1]), AT(regs[2]), AT(regs[3]), AT(regs[4]) },
	AT(regs[0]),
#endif
};

struct watched {
	struct cuda_process process;
	int pidfd;
	int64_t due_ns; /* of its next scan; INT64_MAX for none */
	int64_t delay_ns, rested_ns;
};

struct cuda_watch {
	struct programs *programs;
	struct cuda_libraries libraries;
	struct ring_buffer *notices;
	VECTOR(struct watched) watched;
	uprobe_links stale;   /* of processes that have ended */
	int64_t stale_due_ns; /* from then on they are removed whatever else is due */
	uint64_t noted, lost_notices;
	pthread_t thread;
	bool started;
	int stop; /* an eventfd */
};

void cuda_select(struct programs *programs, const struct capture_options *options,
		 struct warnings *warnings)
{
	struct cuda_settings *settings = (struct cuda_settings *)&programs->rodata->cuda_settings;
	enum uprobe_support support = options->no_cuda ? UPROBES_NONE : uprobes_support();

	if (!support && !options->no_cuda)
		warnings_add(warnings, "accelerator calls are not recorded: that needs uprobes, in "
				       "Linux 5.15 or later. Pass --no-cuda to do without them");
	*settings = native_settings;
	settings->enabled = support != UPROBES_NONE;
	settings->returns = settings->enabled && options->cuda_returns;
	bpf_program__set_autoload(programs->progs.on_cuda_fork, settings->enabled);
	bpf_program__set_autoload(programs->progs.on_cuda_enter, settings->enabled);
	bpf_program__set_autoload(programs->progs.on_cuda_return, settings->returns);
	uprobes_prepare(support, programs->progs.on_cuda_enter);
	uprobes_prepare(support, programs->progs.on_cuda_return);
}

static bool watched_has_ended(const struct watched *watched)
{
	return poll(&(struct pollfd){ watched->pidfd, POLLIN }, 1, 0) > 0;
}

/* Removing a probe takes the kernel a while, so that is left for when nothing else is due. */
static void watch_drop(struct cuda_watch *watch, size_t index)
{
	struct watched *watched = &watch->watched.items[index];
	uprobe_links *links = &watched->process.links;

	if (!watch->stale.count)
		watch->stale_due_ns = clock_now_ns() + STALE_MAX_NS;
	for (size_t i = 0; i < links->count; i++)
		if (!vector_push(&watch->stale, links->items[i]))
			close(links->items[i]);
	vector_free(links);
	map_free(&watched->process.seen);
	close(watched->pidfd);
	*watched = watch->watched.items[--watch->watched.count];
}

static struct watched *watch_find(struct cuda_watch *watch, pid_t pid)
{
	struct watched added = { .process.pid = pid, .due_ns = INT64_MAX };

	for (size_t i = 0; i < watch->watched.count; i++) {
		if (watch->watched.items[i].process.pid != pid)
			continue;
		if (!watched_has_ended(&watch->watched.items[i]))
			return &watch->watched.items[i];
		watch_drop(watch, i);
		break;
	}
	added.pidfd = syscall(SYS_pidfd_open, pid, 0);
	if (added.pidfd >= 0 && vector_push(&watch->watched, added))
		return &watch->watched.items[watch->watched.count - 1];
	cleanup_fd(&added.pidfd);
	return NULL;
}

static void watch_schedule(struct cuda_watch *watch, pid_t pid)
{
	struct watched *watched = watch_find(watch, pid);
	int64_t due_ns = clock_now_ns() + FIRST_SCAN_NS;

	if (!watched)
		return;
	watched->delay_ns = FIRST_SCAN_NS;
	watched->due_ns = min(watched->due_ns, max(due_ns, watched->rested_ns));
}

static int watch_take_notice(void *context, void *data, size_t bytes)
{
	(void)bytes;
	watch_schedule(context, *(const uint32_t *)data);
	return 0;
}

/* Finds the job's processes when notices were lost. */
static void watch_survey(struct cuda_watch *watch)
{
	const struct bpf_map *threads = watch->programs->maps.threads;
	AUTO_FREE void *value = malloc(bpf_map__value_size(threads));
	DIR *folder = value ? opendir("/proc") : NULL;

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		pid_t pid = strtol(entry->d_name, NULL, 10);
		AUTO_FD int pidfd = pid > 0 ? syscall(SYS_pidfd_open, pid, 0) : -1;

		if (pidfd >= 0 && bpf_map_lookup_elem(bpf_map__fd(threads), &pidfd, value) == 0)
			watch_schedule(watch, pid);
	}
	closedir(folder);
}

static void watch_scan(struct cuda_watch *watch, struct watched *watched)
{
	int64_t began_ns = clock_now_ns(), now_ns;

	cuda_libraries_scan(&watch->libraries, &watched->process);
	now_ns = clock_now_ns();
	watched->rested_ns = now_ns + min((now_ns - began_ns) * REST_PER_SCAN, REST_MAX_NS);
	watched->delay_ns *= SCAN_BACKOFF;
	watched->due_ns = watched->delay_ns > LAST_SCAN_NS ? INT64_MAX : now_ns + watched->delay_ns;
}

/* Does what is due, and returns how long there is until more is. */
static int64_t watch_work(struct cuda_watch *watch)
{
	uint64_t lost =
		__atomic_load_n(&watch->programs->bss->cuda_tallies.lost_notices, __ATOMIC_RELAXED);
	int64_t next_ns = clock_now_ns() + LAST_SCAN_NS;

	ring_buffer__consume(watch->notices);
	if (lost != watch->lost_notices)
		watch_survey(watch);
	watch->lost_notices = lost;
	for (size_t i = watch->watched.count; i--;) {
		struct watched *watched = &watch->watched.items[i];

		if (watched_has_ended(watched)) {
			watch_drop(watch, i);
			continue;
		}
		if (watched->due_ns <= clock_now_ns())
			watch_scan(watch, watched);
		next_ns = min(next_ns, watched->due_ns);
	}
	next_ns = max(next_ns - clock_now_ns(), 0);
	if (!watch->stale.count || (next_ns < REST_MAX_NS && clock_now_ns() < watch->stale_due_ns))
		return next_ns;
	close(watch->stale.items[--watch->stale.count]);
	return 0;
}

static void *watch_run(void *context)
{
	struct cuda_watch *watch = context;
	struct pollfd polled[] = { { watch->stop, POLLIN },
				   { ring_buffer__epoll_fd(watch->notices), POLLIN } };

	while (!polled[0].revents)
		poll(polled, COUNT_OF(polled), (watch_work(watch) + NS_PER_MS - 1) / NS_PER_MS);
	while (watch->watched.count)
		watch_drop(watch, 0);
	while (watch->stale.count)
		close(watch->stale.items[--watch->stale.count]);
	return NULL;
}

/* Old kernels need a descriptor for each probe in each process. The job has its limit already. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

/* Signals are for the thread that follows the job. */
static int watch_start(struct cuda_watch *watch)
{
	sigset_t all, before;
	int rc;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	rc = pthread_create(&watch->thread, NULL, watch_run, watch);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	watch->started = rc == 0;
	return rc;
}

int cuda_watch_open(struct cuda_watch **watch, struct programs *programs,
		    const struct capture_options *options, pid_t command, struct error *err)
{
	struct cuda_watch *opened;
	struct watched *first;
	int code;

	if (!programs->rodata->cuda_settings.enabled)
		return 0;
	opened = malloc(sizeof(*opened));
	if (!opened)
		return fail_memory(err);
	*opened = (struct cuda_watch){
		.programs = programs,
		.libraries = {
			.on_enter = programs->progs.on_cuda_enter,
			.on_return = options->cuda_returns ? programs->progs.on_cuda_return : NULL,
			.launches = options->cuda_launches,
			.lock = PTHREAD_MUTEX_INITIALIZER,
			.changes = 1,
		},
		.stop = eventfd(0, EFD_CLOEXEC),
	};
	*watch = opened;
	raise_descriptor_limit();
	first = command ? watch_find(opened, command) : NULL;
	if (first)
		cuda_libraries_foresee(&opened->libraries, &first->process, options->command[0]);
	opened->notices = ring_buffer__new(bpf_map__fd(programs->maps.cuda_notices),
					   watch_take_notice, opened, NULL);
	code = opened->stop < 0 || !opened->notices ? errno : watch_start(opened);
	if (code)
		return fail(err, code, "cannot watch for accelerator libraries: %m; try --no-cuda");
	return 0;
}

int cuda_watch_note(struct cuda_watch *watch, struct trace_writer *writer, struct error *err)
{
	AUTO_JSON json_object *note = NULL;

	if (!watch)
		return 0;
	pthread_mutex_lock(&watch->libraries.lock);
	if (watch->noted != watch->libraries.changes) {
		json_object *probes;

		watch->noted = watch->libraries.changes;
		note = json_object_new_object();
		probes = json_set_object(note, "accelerator_probes");
		json_set_bool(probes, "launches", watch->libraries.launches);
		json_set_bool(probes, "returns", watch->libraries.on_return);
		cuda_libraries_list(&watch->libraries, json_set_list(probes, "libraries"));
	}
	pthread_mutex_unlock(&watch->libraries.lock);
	return note ? trace_writer_note(writer, note, err) : 0;
}

void cuda_watch_warn(struct cuda_watch *watch, struct warnings *warnings)
{
	const struct cuda_tallies *tallies;

	if (!watch)
		return;
	tallies = &watch->programs->bss->cuda_tallies;
	pthread_mutex_lock(&watch->libraries.lock);
	warnings_append(warnings, &watch->libraries.warnings);
	pthread_mutex_unlock(&watch->libraries.lock);
	if (tallies->file_calls && !watch->libraries.on_return)
		warnings_add(
			warnings,
			"the job used cuFile, whose calls were not timed, so its waits for the "
			"drive will pass for work; capture with --cuda-returns to replay it");
	if (tallies->unknown_handles)
		warnings_add(
			warnings,
			"%s cuFile calls count as lost: their files were registered before the "
			"probes were in place, or could not be told",
			units_count(tallies->unknown_handles).text);
}

void cuda_watch_stop(struct cuda_watch *watch)
{
	if (watch)
		eventfd_write(watch->stop, 1);
}

void cuda_watch_close(struct cuda_watch *watch)
{
	if (!watch)
		return;
	cuda_watch_stop(watch);
	if (watch->started)
		pthread_join(watch->thread, NULL);
	ring_buffer__free(watch->notices);
	cleanup_fd(&watch->stop);
	cuda_libraries_free(&watch->libraries);
	vector_free(&watch->watched);
	vector_free(&watch->stale);
	free(watch);
}
