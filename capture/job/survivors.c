/*
 * Tells a job that a launcher put in the background from a daemon that a job left behind. A daemon
 * may wake, poll a file and add to its log. Work is reading something new, a call to an accelerator
 * or a loader, or the lasting use of files or of a core.
 */
#include "survivors.h"

#include <poll.h>
#include <time.h>

#include "../probes/processes.h"
#include "base/arith.h"
#include "base/clock.h"
#include "base/units.h"

/* Processes that have computed may be waiting for other hosts, and may rest for longer. */
#define REST_PER_COMPUTE 10
#define REST_MIN_NS (5 * NS_PER_S)
#define REST_MAX_NS (300 * NS_PER_S)
/* Over such a rest, the least that is work. Log lines and programs' headers are smaller calls. */
#define WORK_CORE_SHARE 0.05
#define WORK_BYTES_PER_S (16.0 * KIB)
#define WORK_CALL_BYTES (4 * KIB)

#define SURVEY_PERIOD_MAX_NS (250 * NS_PER_MS)
#define REST_PER_SURVEY 20 /* it takes long on a host with many processes */

static void survivors_mark_work(struct survivors *survivors, int64_t ns)
{
	survivors->worked_ns = max(survivors->worked_ns, ns);
	survivors->cpu_ns = 0;
	survivors->moved_bytes = 0;
}

static double survivors_rest_s(const struct survivors *survivors, int64_t now_ns)
{
	return (double)max(now_ns - survivors->worked_ns, REST_MIN_NS) / NS_PER_S;
}

static bool survivors_read_further(struct survivors *survivors, const struct event *event)
{
	uint64_t *furthest = map_put(&survivors->furthest_bytes, event->object);
	uint64_t end = event->offset + event->result;

	if (furthest && end <= *furthest)
		return false;
	if (furthest)
		*furthest = end;
	return true;
}

void survivors_note(struct survivors *survivors, const struct event *event)
{
	bool reads = event->kind == EVENT_READ || event->kind == EVENT_FAULT;
	bool calls = event->kind == EVENT_READ || event->kind == EVENT_WRITE;
	int64_t end_ns = event_end_ns(event);

	if (!survivors->followed || end_ns < survivors->began_ns)
		return;
	if (event->kind == EVENT_MARK || event->kind == EVENT_ACCELERATOR ||
	    event->kind == EVENT_FRAMEWORK)
		survivors_mark_work(survivors, end_ns);
	if (calls && event->result >= (int64_t)WORK_CALL_BYTES)
		survivors->moved_bytes += event->result;
	if ((reads && event->result > 0 && survivors_read_further(survivors, event)) ||
	    (double)survivors->moved_bytes >=
		    WORK_BYTES_PER_S * survivors_rest_s(survivors, end_ns)) {
		survivors->used_files = true;
		survivors_mark_work(survivors, end_ns);
	}
}

struct cpu_survey {
	struct survivors *survivors;
	struct map first_cpu_ns, last_cpu_ns; /* of those that are still there */
	int64_t computed_ns;		      /* by those, since the first process ended */
};

static void survey_visit(void *context, pid_t pid, int pidfd)
{
	struct cpu_survey *survey = context;
	struct survivors *survivors = survey->survivors;
	const uint64_t *was_first = map_find(&survivors->first_cpu_ns, pid);
	const uint64_t *was_last = map_find(&survivors->last_cpu_ns, pid);
	uint64_t *first, *last;
	struct timespec used;
	clockid_t clock;

	/* One that has ended is listed until it is reaped. */
	if (poll(&(struct pollfd){ pidfd, POLLIN }, 1, 0) > 0)
		return;
	survivors->count++;
	survivors->example = survivors->example ?: pid;
	if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &used) < 0 ||
	    !(first = map_put(&survey->first_cpu_ns, pid)) ||
	    !(last = map_put(&survey->last_cpu_ns, pid)))
		return;
	*last = used.tv_sec * NS_PER_S + used.tv_nsec;
	*first = was_first ? *was_first : survivors->followed ? 0 : *last;
	survivors->cpu_ns += max((int64_t)(*last - (was_last ? *was_last : *first)), 0);
	survey->computed_ns += (int64_t)(*last - *first);
}

static void survivors_survey(struct survivors *survivors, const struct tracer *tracer,
			     int64_t now_ns)
{
	struct cpu_survey survey = { survivors };
	int64_t began_ns = clock_now_ns(), rest_ns;

	survivors->count = survivors->example = 0;
	/* A process that forks and ends during one pass may hide its child from it. */
	for (int pass = 0; pass < 2 && !survivors->count; pass++)
		processes_visit(tracer->programs, survey_visit, &survey);
	map_free(&survivors->first_cpu_ns);
	map_free(&survivors->last_cpu_ns);
	survivors->first_cpu_ns = survey.first_cpu_ns;
	survivors->last_cpu_ns = survey.last_cpu_ns;
	if ((double)survivors->cpu_ns / NS_PER_S >=
	    WORK_CORE_SHARE * survivors_rest_s(survivors, now_ns))
		survivors_mark_work(survivors, now_ns);
	rest_ns = min(max(REST_PER_COMPUTE * survey.computed_ns, REST_MIN_NS), REST_MAX_NS);
	survivors->idle = survivors->count && now_ns - survivors->worked_ns >= rest_ns;
	survivors->surveyed_ns = now_ns;
	/* Most end just after the first process, so the early surveys are close together. */
	survivors->survey_due_ns =
		now_ns + max(min(now_ns - survivors->began_ns, SURVEY_PERIOD_MAX_NS),
			     REST_PER_SURVEY * (clock_now_ns() - began_ns));
}

bool survivors_work(struct survivors *survivors, const struct tracer *tracer, int64_t now_ns)
{
	if (!survivors->followed)
		survivors->began_ns = survivors->worked_ns = now_ns;
	if (now_ns >= survivors->survey_due_ns)
		survivors_survey(survivors, tracer, now_ns);
	survivors->followed = true;
	return survivors->count && !survivors->idle;
}

static struct quantity span_text(int64_t ns)
{
	return units_time((double)ns / NS_PER_S);
}

void survivors_warn(const struct survivors *survivors, struct warnings *warnings)
{
	if (survivors->used_files)
		warnings_add(
			warnings,
			"the job's first process ended after %s and left work in the "
			"background, which was followed for %s more; its exit status is not known",
			span_text(survivors->began_ns).text,
			span_text(survivors->surveyed_ns - survivors->began_ns).text);
	if (survivors->idle)
		warnings_add(warnings,
			     "the job left %u process%s running, idle for the last %s; if there is "
			     "work to come, capture it with --pid %d",
			     survivors->count, survivors->count == 1 ? "" : "es",
			     span_text(survivors->surveyed_ns - survivors->worked_ns).text,
			     survivors->example);
}

void survivors_free(struct survivors *survivors)
{
	map_free(&survivors->first_cpu_ns);
	map_free(&survivors->last_cpu_ns);
	map_free(&survivors->furthest_bytes);
}
