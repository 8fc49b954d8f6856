/* Runs a capture: follows the job to its end, and records it on the way. */
#include "capture/capture.h"

#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "gpu/sampler.h"
#include "header.h"
#include "host/gpus.h"
#include "job/job.h"
#include "job/signal_relay.h"
#include "probes/watch.h"
#include "record/recorder.h"

#define DRAIN_PERIOD_US 10000
/* How long a running job's probes are waited for. PyTorch's take a few tenths of a second. */
#define PROBING_MOST_NS (5 * NS_PER_S)
#define REPORT_PERIOD_NS (500 * NS_PER_MS)
/* How long readahead may outlast the job and still be recorded. */
#define LINGER_NS (250 * NS_PER_MS)

/* Why recording ended. */
enum stop {
	STOP_NONE,
	STOP_JOB,
	STOP_DURATION,
	STOP_SIZE,
	STOP_SIGNAL,
};

static const char *const stop_names[] = {
	[STOP_JOB] = "job",
	[STOP_DURATION] = "duration",
	[STOP_SIZE] = "size",
	[STOP_SIGNAL] = "signal",
};

struct capture {
	const struct capture_options *options;
	struct tracer tracer;
	struct scope scope;
	struct job job;
	struct relay relay;
	struct recorder recorder;
	struct sampler sampler;
	struct watch *watch;
	struct warnings warnings;
	enum stop stop;
	int64_t report_due_ns;
};

/* The relay comes after the fork, so that the job inherits none of its changes. */
static int capture_prepare_job(struct capture *capture, struct error *err)
{
	int rc = capture->options->command ? job_spawn(&capture->job, capture->options, err) : 0;

	if (!rc)
		rc = relay_open(&capture->relay, &capture->tracer, capture->job.pid, err);
	if (!rc && capture->job.pid)
		rc = tracer_enrol_command(&capture->tracer, capture->job.pid, err);
	return rc;
}

int capture_open(struct capture **capture, const struct capture_options *options, struct error *err)
{
	AUTO(capture_cleanup) struct capture *opened = calloc(1, sizeof(*opened));
	int rc;

	if (!opened)
		return fail_memory(err);
	opened->options = options;
	opened->recorder.tracer = &opened->tracer;
	rc = scope_open(&opened->scope, options, err);
	if (!rc)
		rc = tracer_open(&opened->tracer, options, &opened->warnings, err);
	if (!rc)
		rc = capture_prepare_job(opened, err);
	if (!rc)
		rc = tracer_start(&opened->tracer, err);
	if (rc)
		return rc;
	sampler_open(&opened->sampler, options);
	opened->scope.helper_group = opened->sampler.smi.group;
	*capture = take_pointer(&opened);
	return 0;
}

static struct capture_status capture_status(const struct capture *capture)
{
	const struct recorder *recorder = &capture->recorder;
	const struct survivors *survivors = &recorder->survivors;

	return (struct capture_status){
		.events = recorder->events,
		.lost_events = recorder->lost_events,
		.files = recorder->catalog.file_count,
		.threads = recorder->catalog.thread_ids.count,
		.trace_bytes = trace_writer_bytes(recorder->writer),
		.moved_bytes = recorder->moved_bytes,
		.duration_ns = clock_now_ns() - recorder->origin_ns,
		.background_ns = survivors->surveyed_ns - survivors->began_ns,
	};
}

/*
 * A signal that asks for a stop is the command's while that runs. If the command then ends, the
 * processes that it leaves are not waited for.
 */
static enum stop capture_why_stop(struct capture *capture, int64_t now_ns)
{
	const struct capture_options *options = capture->options;
	struct survivors *survivors = &capture->recorder.survivors;
	bool ended;

	job_check(&capture->job);
	ended = capture->job.ended || scope_ended(&capture->scope);
	if (capture->relay.asked && (survivors->followed || (!options->command && !ended)))
		return STOP_SIGNAL;
	if (ended && (capture->relay.asked || options->cgroup ||
		      !survivors_work(survivors, &capture->tracer, now_ns)))
		return STOP_JOB;
	return options->duration_ns && now_ns >= options->duration_ns ? STOP_DURATION : STOP_NONE;
}

static void capture_review(struct capture *capture)
{
	const struct capture_options *options = capture->options;
	struct capture_status status = capture_status(capture);

	if (status.duration_ns >= capture->report_due_ns) {
		capture->report_due_ns = status.duration_ns + REPORT_PERIOD_NS;
		options->report(options->report_context, &status);
	}
	capture->stop = capture->stop ?: capture_why_stop(capture, status.duration_ns);
}

static int capture_follow(struct capture *capture, struct error *err)
{
	capture->recorder.cut_ns = capture->options->duration_ns;
	for (capture_review(capture); !capture->stop; capture_review(capture)) {
		int rc = scope_refresh(&capture->scope, err);

		if (!rc)
			rc = watch_note(capture->watch, false, capture->recorder.writer, err);
		if (!rc)
			rc = recorder_drain(&capture->recorder, err);
		if (!rc)
			rc = sampler_record(&capture->sampler, &capture->recorder, err);
		if (trace_writer_full(capture->recorder.writer))
			capture->stop = STOP_SIZE;
		else if (rc)
			return rc;
		else
			usleep(DRAIN_PERIOD_US);
	}
	return 0;
}

/* What is still pending then ended unseen, as a request does that overflows io_uring's queue. */
static void capture_linger(struct capture *capture)
{
	const struct tracer *tracer = &capture->tracer;
	int64_t ended_ns = clock_now_ns();
	uint64_t pending;

	while (((pending = tracer_count_pending(tracer, ended_ns)) ||
		tracer_requests_in_flight(tracer)) &&
	       clock_now_ns() < ended_ns + LINGER_NS)
		usleep(NS_PER_MS / NS_PER_US);
	recorder_count_lost(&capture->recorder, pending);
	capture->recorder.ended_ns = ended_ns;
}

static int capture_finish(struct capture *capture, struct error *err)
{
	AUTO_JSON json_object *note = json_object_new_object();
	json_object *end = json_set_object(note, "capture_end");
	int rc;

	if (capture->stop == STOP_JOB)
		capture_linger(capture);
	else if (capture->stop != STOP_DURATION)
		capture->recorder.cut_ns = capture_status(capture).duration_ns;
	json_set_text(end, "cause", stop_names[capture->stop]);
	json_set_count(end, "skipped_probe_runs", tracer_skipped_runs(&capture->tracer));
	json_set_bool(end, "threads_unseen", capture->tracer.tallies->lost_threads);
	sampler_describe(&capture->sampler, note);
	rc = trace_writer_note(capture->recorder.writer, note, err);
	if (!rc)
		rc = watch_note(capture->watch, true, capture->recorder.writer, err);
	return rc ? rc : recorder_finish(&capture->recorder, err);
}

static const char *capture_why_empty(const struct capture *capture)
{
	if (!capture->recorder.catalog.thread_ids.count)
		return "no process was in the cgroup; see the job's /proc/PID/cgroup for its own";
	if (capture->options->path_count)
		return "the job used no file under --path; a file behind a symbolic link counts "
		       "under its real path";
	if (capture->options->command)
		return "if the command hands its work to a daemon, capture that work with "
		       "--cgroup or --pid";
	return "the job was idle, or its work is done by other processes; capture for longer, "
	       "or name their parent or their cgroup";
}

static void capture_warn(const struct capture *capture, struct warnings *warnings)
{
	const struct tallies *tallies = capture->tracer.tallies;
	uint64_t skipped = tracer_skipped_runs(&capture->tracer);

	if (trace_writer_full(capture->recorder.writer))
		warnings_add(warnings, "the trace reached --max-size, and ends there");
	if (capture->recorder.lost_events)
		warnings_add(warnings,
			     "%s events were lost, so the trace's totals are too low; raise "
			     "--ring-size, leave the capture a free core, and write the trace to a "
			     "fast drive",
			     units_count(capture->recorder.lost_events).text);
	else if (job_delegates(&capture->job))
		warnings_add(warnings,
			     "a daemon starts what %s is asked to run, so that is not in the "
			     "trace; capture it with --cgroup or --pid",
			     basename(capture->job.program));
	else if (!capture->recorder.file_transfers)
		warnings_add(warnings, "the capture is empty, with no file read or written: %s",
			     capture_why_empty(capture));
	if (skipped)
		warnings_add(warnings,
			     "the kernel skipped %s runs of a probe, which may have been for any "
			     "process; up to that many of the job's events are missing",
			     units_count(skipped).text);
	if (tallies->lost_threads)
		warnings_add(warnings, "%s threads could not be traced, so their I/O is missing",
			     units_count(tallies->lost_threads).text);
	if (tallies->compat_calls)
		warnings_add(warnings, "the job made 32-bit system calls, which are not recorded");
}

/* A running job goes on meanwhile. Its steps would not show yet, so its events are left out. */
static int capture_await_probes(struct capture *capture, struct error *err)
{
	int64_t until_ns = clock_now_ns() + PROBING_MOST_NS;
	int rc = recorder_skip(&capture->recorder, err);

	while (!rc && !watch_caught_up(capture->watch) && !capture->relay.asked) {
		if (clock_now_ns() >= until_ns) {
			warnings_add(&capture->warnings,
				     "recording began before all of the job's libraries were "
				     "probed, so its first steps may be missing");
			break;
		}
		usleep(NS_PER_MS / NS_PER_US);
		rc = scope_refresh(&capture->scope, err) ?: recorder_skip(&capture->recorder, err);
	}
	return rc;
}

static int capture_begin(struct capture *capture, int fd, const char *name, struct error *err)
{
	AUTO_JSON json_object *header = header_describe(&capture->scope, &capture->tracer);
	int rc;

	gpus_describe(header, capture->options->accelerator, &capture->warnings);
	rc = scope_apply(&capture->scope, &capture->tracer, err);
	if (!rc)
		rc = watch_open(&capture->watch, capture->tracer.programs, capture->options,
				capture->job.pid, err);
	if (!rc && !capture->job.pid)
		rc = capture_await_probes(capture, err);
	if (rc) {
		close(fd);
		return rc;
	}
	rc = recorder_open(&capture->recorder, fd, name, header, err);
	if (rc)
		return rc;
	trace_writer_limit(capture->recorder.writer, capture->options->max_bytes);
	for (uint32_t i = 0; i < capture->scope.folder_count && !rc; i++)
		rc = recorder_keep_drives(&capture->recorder, capture->scope.folder_fds[i], err);
	if (rc || !capture->job.pid)
		return rc;
	capture->relay.released = true;
	return job_release(&capture->job, err);
}

int capture_run(struct capture *capture, int fd, const char *name, struct capture_result *result,
		struct error *err)
{
	int rc = capture_begin(capture, fd, name, err);
	int64_t duration_ns;

	*result = (struct capture_result){ .ran = !rc };
	if (rc)
		return rc;
	rc = capture_follow(capture, err);
	duration_ns = capture_status(capture).duration_ns;
	if (!rc)
		rc = capture_finish(capture, err);
	if (rc) /* the job runs on, untraced */
		tracer_detach(&capture->tracer);
	sampler_close(&capture->sampler);
	watch_stop(capture->watch);
	result->status = capture_status(capture);
	result->status.duration_ns = duration_ns;
	result->warnings = capture->warnings;
	watch_warn(capture->watch, &result->warnings);
	warnings_append(&result->warnings, &capture->recorder.catalog.file_systems.warnings);
	survivors_warn(&capture->recorder.survivors, &result->warnings);
	capture_warn(capture, &result->warnings);
	return rc;
}

int capture_wait(struct capture *capture)
{
	job_wait(&capture->job);
	return capture->job.exit_status;
}

void capture_close(struct capture *capture)
{
	if (!capture)
		return;
	sampler_close(&capture->sampler);
	recorder_close(&capture->recorder);
	watch_close(capture->watch);
	job_close(&capture->job);
	relay_close(&capture->relay);
	scope_close(&capture->scope);
	tracer_close(&capture->tracer);
	free(capture);
}
