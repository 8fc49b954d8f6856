/* Follows a log's clock and its pids, whichever options strace had. */
#include "log.h"

#include "base/clock.h"

#define DAY_NS (24 * 3600 * NS_PER_S)
/* No clock that has been set is below this, in seconds since 1970. */
#define SET_CLOCK_NS (100000000 * NS_PER_S)

/* Under -ff the logs are NAME.PID, and those of one NAME share their pids. */
static void log_begin(struct input *input, const struct prefix *prefix)
{
	struct strace_log *log = input->state;
	struct word stem = word_of(input->path);
	const char *dot;
	uint64_t pid = 0;

	log->begun = true;
	log->space = (uintptr_t)input;
	for (int i = 0;
	     i < 2 && !prefix->pid && (dot = memrchr(stem.start, '.', word_length(stem))); i++) {
		bool numbered = word_number((struct word){ dot + 1, stem.end }, &pid);

		stem.end = dot;
		if (numbered && pid && pid < 1U << (64 - CALL_LINE_BITS)) {
			log->file_pid = pid;
			log->space = calls_hash(stem);
			break;
		}
	}
	log->clock = prefix->clock;
	log->fine = prefix->fine;
	log->relative = prefix->clock == CLOCK_SECONDS && prefix->ns < NS_PER_S;
	/* There, each time counts from a line of some other log. */
	log->timeless =
		!prefix->clock || (log->file_pid && input->import->input_count > 1 &&
				   prefix->clock == CLOCK_SECONDS && prefix->ns < SET_CLOCK_NS);
}

/* A time of day is taken to be within half a day of the last, or of the first in any log. */
static void log_set_time_of_day(struct input *input, int64_t ns)
{
	struct strace_log *log = input->state;
	struct call_log *calls = input->import->calls;
	int64_t last_ns;

	calls->first_clock_ns = calls->first_clock_ns ?: ns + 1;
	last_ns = log->now_ns ?: calls->first_clock_ns + DAY_NS;
	log->day_ns = log->day_ns ?: DAY_NS;
	if (log->day_ns + ns < last_ns - DAY_NS / 2)
		log->day_ns += DAY_NS;
	else if (!log->now_ns && log->day_ns + ns > last_ns + DAY_NS / 2)
		log->day_ns -= DAY_NS;
	log->now_ns = log->day_ns + ns;
}

int log_set_time(struct input *input, const struct prefix *prefix, struct error *err)
{
	struct strace_log *log = input->state;

	if (prefix->clock != log->clock)
		return input_refuse(input, err,
				    "the line's time is not written as the first line's is; import "
				    "each run of strace from a file of its own");
	if (prefix->ns > CALLS_MAX_NS - (log->relative ? log->now_ns : log->day_ns))
		return input_out_of_range(input, "the time", CALLS_MAX_NS / NS_PER_S, " seconds",
					  err);
	if (log->timeless)
		return 0;
	if (log->relative)
		log->now_ns += prefix->ns;
	else if (log->clock == CLOCK_OF_DAY)
		log_set_time_of_day(input, prefix->ns);
	else if (log->now_ns < SET_CLOCK_NS && prefix->ns < log->now_ns / 2)
		return input_refuse(input, err,
				    "the time falls, as under -r, but the first line's is not near "
				    "0; import the log from its start");
	else
		log->now_ns = prefix->ns;
	/* Times since the start differ from those of -r only by never falling. */
	if (log->relative) {
		log->falls |= prefix->ns < log->last_ns;
		log->rises += prefix->ns > log->last_ns;
		log->last_ns = prefix->ns;
	}
	return 0;
}

int log_child(struct input *input, uint32_t pid, struct error *err)
{
	struct strace_log *log = input->state;
	uint64_t *place = map_put(&log->places, pid);
	int task;

	if (!place)
		return fail_memory(err);
	if (*place)
		return (int)*place - 1;
	task = calls_task(input, log->space, pid, err);
	if (task < 0)
		return task;
	if (!vector_push(&log->strands, (struct strace_task){ task }))
		return fail_memory(err);
	*place = log->strands.count;
	return (int)*place - 1;
}

/* On a terminal the first task has no pid until there is a second. Is this new pid its own? */
static bool log_names_first(const struct strace_log *log, const struct prefix *prefix, bool resumes)
{
	if (!prefix->bracketed || !log->alone_unnamed || map_find(&log->places, prefix->pid))
		return false;
	return log->strands.items[0].unfinished ? resumes : !log->cloning;
}

static int log_alone(struct input *input, struct error *err)
{
	struct strace_log *log = input->state;
	int rc;

	if (!log->strands.count) {
		rc = log_child(input, log->file_pid, err);
		if (rc < 0)
			return rc;
		log->alone_unnamed = !log->file_pid;
		calls_get_task(input, log->strands.items[0].task)->input = input;
	}
	while (!log->file_pid && log->strands.items[log->alone].exited &&
	       log->alone + 1 < log->strands.count)
		log->alone++;
	return (int)log->alone;
}

int log_strand(struct input *input, const struct prefix *prefix, bool resumes, struct error *err)
{
	struct strace_log *log = input->state;
	uint64_t *place;

	if (!log->begun)
		log_begin(input, prefix);
	if (!prefix->pid)
		return log_alone(input, err);
	if (!log_names_first(log, prefix, resumes))
		return log_child(input, prefix->pid, err);
	place = map_put(&log->places, prefix->pid);
	if (!place)
		return fail_memory(err);
	*place = 1;
	log->alone_unnamed = false;
	return calls_renumber_task(input, log->strands.items[0].task, prefix->pid, err);
}
