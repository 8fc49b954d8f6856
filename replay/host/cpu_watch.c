/* Keeps a thread that only sleeps, and adds up how late it wakes. */
#include "cpu_watch.h"

#include <math.h>
#include <sched.h>
#include <signal.h>
#include <sys/sysinfo.h>

#include "base/arith.h"
#include "base/clock.h"

#define TICK_NS (5 * NS_PER_MS)
/* On an idle host too, a thread may wait out another's time slice. */
#define USUAL_DELAY_NS (5 * NS_PER_MS)

static struct cgroup_limits cpu_limits(void)
{
	struct cgroup_limits limits = { INFINITY, INFINITY };

	cgroup_limit_by_process(&limits, 0);
	return limits;
}

static double cpu_affine_cores(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof(allowed), &allowed) ? get_nprocs() : CPU_COUNT(&allowed);
}

double cpu_cores_allowed(void)
{
	return fmin(cpu_affine_cores(), cpu_limits().cores);
}

static void *cpu_watch_run(void *context)
{
	struct cpu_watch *watch = context;
	int64_t used_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);

	for (bool stopped = false; !stopped;) {
		int64_t due_ns = watch->woke_ns + TICK_NS, used_before_ns = used_ns, late_ns;
		struct timespec due = { due_ns / NS_PER_S, due_ns % NS_PER_S };

		stopped = !sem_clockwait(&watch->stop, CLOCK_MONOTONIC, &due);
		used_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
		watch->woke_ns = clock_now_ns();
		/* While this process's other threads had the cores, nothing was denied to it. */
		late_ns = watch->woke_ns - due_ns -
			  (int64_t)((double)(used_ns - used_before_ns) / watch->cores);
		if (late_ns > USUAL_DELAY_NS)
			watch->denied_ns += late_ns;
	}
	return NULL;
}

int cpu_watch_start(struct cpu_watch *watch, struct error *err)
{
	sigset_t all, before;
	int rc;

	*watch = (struct cpu_watch){ .cores = cpu_affine_cores(), .before = cpu_limits() };
	watch->woke_ns = clock_now_ns();
	sem_init(&watch->stop, 0, 0);
	/* Signals must end the waits of the threads that work. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	rc = pthread_create(&watch->thread, NULL, cpu_watch_run, watch);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return rc ? fail(err, rc, "cannot start a thread: %m; raise the limit on processes") : 0;
}

/*
 * A quota is dealt out core by core, so a thread that hardly works may be spared while the others
 * stand still. The kernel's own count covers that. It is a sum over the cores, which cannot have
 * stood still for longer than the periods in which the quota ran out.
 */
int64_t cpu_watch_stop(struct cpu_watch *watch)
{
	struct cgroup_limits after;

	sem_post(&watch->stop);
	pthread_join(watch->thread, NULL);
	sem_destroy(&watch->stop);
	after = cpu_limits();
	return max(watch->denied_ns,
		   (int64_t)fmin(after.throttled_ns - watch->before.throttled_ns,
				 after.throttled_periods_ns - watch->before.throttled_periods_ns));
}
