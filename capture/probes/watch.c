/* Follows the notices of new code in the job, so that the draining of rings never has to. */
#include "watch.h"

#include <bpf/bpf.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/units.h"
#include "bpf/record.h"
#include "libraries.h"
#include "maps.h"
#include "processes.h"
#include "programs.skel.h"
#include "sweeper.h"

/* A notice comes before its mapping is made, so a process is looked at again, ever more rarely. */
#define FIRST_SCAN_NS NS_PER_MS
#define LAST_SCAN_NS NS_PER_S
#define SCAN_BACKOFF 8
/* Reading a process's mappings holds up its own changes to them. */
#define REST_PER_SCAN 4
#define REST_MAX_NS (20 * NS_PER_MS)
/* Removing probes holds up the attaching of others, and new workers follow those that end. */
#define STALE_NS (500 * NS_PER_MS)
/* A fork runs unprobed until this thread has had its turn. */
#define WATCH_NICENESS (-20)

#define AT(name) offsetof(struct user_regs_struct, name)

static const struct uprobe_settings native_settings = {
#ifdef __x86_64__
	{ AT(rdi), AT(rsi), AT(rdx), AT(rcx), AT(r8), AT(r9) },
	AT(rax),
	AT(rsp),
#else
	{ AT(regs[0]), AT(regs[1]), AT(regs[2]), AT(regs[3]), AT(regs[4]), AT(regs[5]) },
	AT(regs[0]),
	AT(sp),
#endif
};

struct watched {
	struct process process;
	int pidfd;
	int64_t due_ns; /* of its next scan; INT64_MAX for none */
	int64_t delay_ns, rested_ns;
	bool scanned; /* it, or the process that it is a fork of */
};

struct watch {
	struct programs *programs;
	struct libraries libraries;
	struct ring_buffer *notices;
	VECTOR(struct watched) watched;
	uprobe_links stale;   /* of processes that have ended */
	int64_t stale_due_ns; /* of their removal */
	struct sweeper sweeper;
	uint64_t noted, lost_notices;
	pthread_t thread;
	bool started;
	bool caught_up; /* read by the thread that follows the job */
	int stop;	/* an eventfd */
};

void watch_select(struct programs *programs, const struct capture_options *options,
		  struct warnings *warnings)
{
	struct uprobe_settings *settings =
		(struct uprobe_settings *)&programs->rodata->uprobe_settings;
	bool wanted = !options->no_cuda || !options->no_framework;
	enum uprobe_support support = wanted ? uprobes_support() : UPROBES_NONE;
	bool cuda = support && !options->no_cuda, frameworks = support && !options->no_framework;

	if (wanted && !support)
		warnings_add(
			warnings,
			"framework and accelerator calls are not recorded: that needs uprobes, in "
			"Linux 5.15 or later. Pass --no-framework and --no-cuda to do without "
			"them");
	*settings = native_settings;
	settings->enabled = support != UPROBES_NONE;
	settings->returns = cuda && options->cuda_returns;
	bpf_program__set_autoload(programs->progs.on_process_fork, settings->enabled);
	bpf_program__set_autoload(programs->progs.on_cuda_enter, cuda);
	bpf_program__set_autoload(programs->progs.on_cuda_return, settings->returns);
	bpf_program__set_autoload(programs->progs.on_framework_enter, frameworks);
	bpf_program__set_autoload(programs->progs.announce_probes, frameworks);
	uprobes_prepare(support, programs->progs.on_framework_enter);
	uprobes_prepare(support, programs->progs.on_cuda_enter);
	uprobes_prepare(support, programs->progs.on_cuda_return);
}

static bool watched_has_ended(const struct watched *watched)
{
	return poll(&(struct pollfd){ watched->pidfd, POLLIN }, 1, 0) > 0;
}

static void watch_drop(struct watch *watch, size_t index)
{
	struct watched *watched = &watch->watched.items[index];
	uprobe_links *links = &watched->process.links;

	if (!watch->stale.count)
		watch->stale_due_ns = clock_now_ns() + STALE_NS;
	for (size_t i = 0; i < links->count; i++)
		if (!vector_push(&watch->stale, links->items[i]))
			close(links->items[i]);
	process_free(&watched->process);
	close(watched->pidfd);
	*watched = watch->watched.items[--watch->watched.count];
}

/* NULL for one that is not watched. */
static struct watched *watch_look_up(struct watch *watch, pid_t pid)
{
	for (size_t i = 0; i < watch->watched.count; i++)
		if (watch->watched.items[i].process.pid == pid)
			return &watch->watched.items[i];
	return NULL;
}

static struct watched *watch_find(struct watch *watch, pid_t pid)
{
	struct watched added = { .process.pid = pid, .due_ns = INT64_MAX };
	struct watched *known = watch_look_up(watch, pid);

	if (known && !watched_has_ended(known))
		return known;
	if (known)
		watch_drop(watch, known - watch->watched.items);
	added.pidfd = syscall(SYS_pidfd_open, pid, 0);
	if (added.pidfd >= 0 && vector_push(&watch->watched, added))
		return &watch->watched.items[watch->watched.count - 1];
	cleanup_fd(&added.pidfd);
	return NULL;
}

static void watched_schedule(struct watched *watched)
{
	int64_t due_ns = clock_now_ns() + FIRST_SCAN_NS;

	watched->delay_ns = FIRST_SCAN_NS;
	watched->due_ns = min(watched->due_ns, max(due_ns, watched->rested_ns));
}

/* False for a process that is not the job's. */
static bool watch_read_thread(const struct watch *watch, int pidfd, struct thread *first)
{
	return bpf_map_lookup_elem(bpf_map__fd(watch->programs->maps.threads), &pidfd, first) == 0;
}

/* Puts in the trace that a process's frameworks are probed from now on. */
static void watch_announce(const struct watch *watch, struct watched *watched)
{
	struct process *process = &watched->process;
	struct thread first;

	if (!process->frameworks.count || !watch_read_thread(watch, watched->pidfd, &first) ||
	    !first.key || watched_has_ended(watched))
		return;
	while (process->frameworks.count) {
		uint64_t arguments[] = {
			first.key,
			FRAMEWORK_PROBED | process->frameworks.items[--process->frameworks.count]
		};
		LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments,
			    .ctx_size_in = sizeof(arguments));

		bpf_prog_test_run_opts(bpf_program__fd(watch->programs->progs.announce_probes),
				       &run);
	}
}

/*
 * A loader's worker has CUDA's libraries too, by a fork or an import. Only a process that drives a
 * GPU maps a device, and it does so while it makes its context, before any call that is probed.
 */
static void watch_follow(struct watch *watch, const struct notice *notice)
{
	struct watched *watched = watch_find(watch, notice->pid);
	struct watched *parent = notice->parent ? watch_look_up(watch, notice->parent) : NULL;
	struct process *process = watched ? &watched->process : NULL;

	if (!watched)
		return;
	if (parent) {
		watched->scanned |= parent->scanned;
		libraries_inherit(&watch->libraries, process, &parent->process);
		watch_announce(watch, watched);
	}
	if (notice->cause == NOTICE_MAPS_DEVICE && process->drives_gpu)
		return;
	process->drives_gpu |=
		notice->cause == NOTICE_MAPS_DEVICE ||
		(notice->cause == NOTICE_FOUND && maps_hold_own_device(process->pid));
	if (!parent || parent->due_ns != INT64_MAX)
		watched_schedule(watched);
}

static int watch_take_notice(void *context, void *data, size_t bytes)
{
	(void)bytes;
	watch_follow(context, data);
	return 0;
}

/* For when notices were lost. */
static void watch_rediscover(void *watch, pid_t pid, int pidfd)
{
	(void)pidfd;
	watch_follow(watch, &(struct notice){ pid, NOTICE_FOUND });
}

static void watch_scan(struct watch *watch, struct watched *watched)
{
	int64_t began_ns = clock_now_ns(), now_ns;

	libraries_scan(&watch->libraries, &watched->process);
	watch_announce(watch, watched);
	watched->scanned = true;
	now_ns = clock_now_ns();
	watched->rested_ns = now_ns + min((now_ns - began_ns) * REST_PER_SCAN, REST_MAX_NS);
	watched->delay_ns *= SCAN_BACKOFF;
	watched->due_ns = watched->delay_ns > LAST_SCAN_NS ? INT64_MAX : now_ns + watched->delay_ns;
}

/* Forgets the processes that have ended. NULL if none is left. */
static struct watched *watch_next_due(struct watch *watch)
{
	struct watched *next = NULL;

	for (size_t i = watch->watched.count; i--;)
		if (watched_has_ended(&watch->watched.items[i]))
			watch_drop(watch, i);
	for (size_t i = 0; i < watch->watched.count; i++)
		if (!next || watch->watched.items[i].due_ns < next->due_ns)
			next = &watch->watched.items[i];
	return next;
}

static bool watch_scanned_all(const struct watch *watch)
{
	for (size_t i = 0; i < watch->watched.count; i++)
		if (!watch->watched.items[i].scanned)
			return false;
	return true;
}

/* One scan at most, since a fork's notice cannot wait. Returns how long until more is due. */
static int64_t watch_work(struct watch *watch)
{
	uint64_t lost = __atomic_load_n(&watch->programs->bss->uprobe_tallies.lost_notices,
					__ATOMIC_RELAXED);
	struct watched *next;
	int64_t rest_ns;

	ring_buffer__consume(watch->notices);
	if (lost != watch->lost_notices)
		processes_visit(watch->programs, watch_rediscover, watch);
	watch->lost_notices = lost;
	next = watch_next_due(watch);
	if (!watch->caught_up && watch_scanned_all(watch))
		__atomic_store_n(&watch->caught_up, true, __ATOMIC_RELEASE);
	if (watch->stale.count && clock_now_ns() >= watch->stale_due_ns)
		sweeper_take(&watch->sweeper, &watch->stale);
	rest_ns = next ? next->due_ns - clock_now_ns() : STALE_NS;
	if (rest_ns > 0)
		return min(rest_ns, STALE_NS);
	watch_scan(watch, next);
	return 0;
}

static void *watch_run(void *context)
{
	struct watch *watch = context;
	struct pollfd polled[] = { { watch->stop, POLLIN },
				   { ring_buffer__epoll_fd(watch->notices), POLLIN } };

	setpriority(PRIO_PROCESS, gettid(), WATCH_NICENESS);
	while (!polled[0].revents)
		poll(polled, COUNT_OF(polled), (watch_work(watch) + NS_PER_MS - 1) / NS_PER_MS);
	while (watch->watched.count)
		watch_drop(watch, 0);
	sweeper_take(&watch->sweeper, &watch->stale);
	return NULL;
}

/* Signals are for the thread that follows the job. */
static int watch_start(struct watch *watch)
{
	sigset_t all, before;
	int rc;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	rc = sweeper_open(&watch->sweeper)
		     ?: pthread_create(&watch->thread, NULL, watch_run, watch);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	watch->started = rc == 0;
	return rc;
}

static const struct bpf_program *program_if_loaded(const struct bpf_program *program)
{
	return bpf_program__autoload(program) ? program : NULL;
}

int watch_open(struct watch **watch, struct programs *programs,
	       const struct capture_options *options, pid_t command, struct error *err)
{
	struct watch *opened;
	struct watched *first;
	int code;

	if (!programs->rodata->uprobe_settings.enabled)
		return 0;
	opened = malloc(sizeof(*opened));
	if (!opened)
		return fail_memory(err);
	*opened = (struct watch){
		.programs = programs,
		.libraries = {
			.options = options,
			.on_enter[TABLE_FRAMEWORKS] = program_if_loaded(programs->progs.on_framework_enter),
			.on_enter[TABLE_CUDA] = program_if_loaded(programs->progs.on_cuda_enter),
			.on_return[TABLE_CUDA] = program_if_loaded(programs->progs.on_cuda_return),
			.lock = PTHREAD_MUTEX_INITIALIZER,
			.changes = 1,
		},
		.stop = eventfd(0, EFD_CLOEXEC),
	};
	*watch = opened;
	first = command ? watch_find(opened, command) : NULL;
	if (first)
		libraries_foresee(&opened->libraries, &first->process, options->command[0]);
	opened->notices = ring_buffer__new(bpf_map__fd(programs->maps.notices), watch_take_notice,
					   opened, NULL);
	code = opened->stop < 0 || !opened->notices ? errno : watch_start(opened);
	if (code)
		return fail(
			err, code,
			"cannot watch the job's libraries: %m; try --no-framework with --no-cuda");
	return 0;
}

bool watch_caught_up(const struct watch *watch)
{
	return !watch || __atomic_load_n(&watch->caught_up, __ATOMIC_ACQUIRE);
}

int watch_note(struct watch *watch, bool last, struct trace_writer *writer, struct error *err)
{
	AUTO_JSON json_object *note = NULL;
	const struct uprobe_tallies *tallies;

	if (!watch)
		return 0;
	tallies = &watch->programs->bss->uprobe_tallies;
	pthread_mutex_lock(&watch->libraries.lock);
	if (watch->noted != watch->libraries.changes || (last && tallies->skipped_collations)) {
		watch->noted = watch->libraries.changes;
		note = json_object_new_object();
		libraries_describe(&watch->libraries, tallies, note);
	}
	pthread_mutex_unlock(&watch->libraries.lock);
	return note ? trace_writer_note(writer, note, err) : 0;
}

void watch_warn(struct watch *watch, struct warnings *warnings)
{
	const struct uprobe_tallies *tallies;

	if (!watch)
		return;
	tallies = &watch->programs->bss->uprobe_tallies;
	pthread_mutex_lock(&watch->libraries.lock);
	warnings_append(warnings, &watch->libraries.warnings);
	pthread_mutex_unlock(&watch->libraries.lock);
	if (tallies->file_calls && !watch->libraries.on_return[TABLE_CUDA])
		warnings_add(warnings, "the job used cuFile, whose calls were not timed, so its "
				       "waits for the drive will be counted as CPU time; capture "
				       "with --cuda-returns to replay it");
	if (tallies->unknown_handles)
		warnings_add(warnings,
			     "%s cuFile calls count as lost: their files were registered before "
			     "the probes were in place, or could not be identified",
			     units_count(tallies->unknown_handles).text);
}

void watch_stop(struct watch *watch)
{
	if (watch)
		eventfd_write(watch->stop, 1);
}

void watch_close(struct watch *watch)
{
	if (!watch)
		return;
	watch_stop(watch);
	if (watch->started)
		pthread_join(watch->thread, NULL);
	sweeper_close(&watch->sweeper);
	ring_buffer__free(watch->notices);
	cleanup_fd(&watch->stop);
	libraries_free(&watch->libraries);
	vector_free(&watch->watched);
	vector_free(&watch->stale);
	free(watch);
}
