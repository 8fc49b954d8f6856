/* Runs a capture: follows the job to its end, and records it on the way. */
#include "capture/capture.h"

#include <signal.h>

#include "base/clock.h"
#include "base/units.h"
#include "header.h"
#include "job.h"
#include "recorder.h"

#define DRAIN_PERIOD_NS (10 * NS_PER_MS)
/* A signal that reaches the tracer and the job within this time was meant for both. */
#define SAME_SIGNAL_NS (250 * NS_PER_MS)
#define SIGNAL_SETTLE_US 10000
/* How long readahead may outlast the job and still be recorded. */
#define LINGER_NS (250 * NS_PER_MS)

struct capture {
	const struct capture_options *options;
	struct probes probes;
	struct job job;
	struct recorder recorder;
	struct warnings warnings;
};

int capture_open(struct capture **capture, const struct capture_options *options, struct error *err)
{
	AUTO(capture_cleanup) struct capture *opened = calloc(1, sizeof(*opened));
	int rc;

	if (!opened)
		return fail_memory(err);
	opened->options = options;
	rc = probes_open(&opened->probes, options, &opened->warnings, err);
	if (!rc)
		rc = job_spawn(&opened->job, options, err);
	if (!rc)
		rc = probes_enrol_command(&opened->probes, opened->job.pid, err);
	if (!rc)
		*capture = take_pointer(&opened);
	return rc;
}

/* Ctrl-C reaches the job by itself, and a second SIGINT would cut its clean-up short. */
static void capture_pass_signal(struct capture *capture, int number, int64_t since_ns)
{
	int64_t *signalled_ns = &capture->probes.tallies->signalled_ns[number];

	usleep(SIGNAL_SETTLE_US);
	if (__atomic_load_n(signalled_ns, __ATOMIC_RELAXED) < since_ns - SAME_SIGNAL_NS)
		kill(capture->job.pid, number);
	__atomic_store_n(signalled_ns, 0, __ATOMIC_RELAXED);
}

/* After a failure the job runs on, untraced. */
static int capture_follow(struct capture *capture, struct error *err)
{
	int rc = 0;

	while (!capture->job.ended) {
		int64_t since_ns = clock_now_ns();
		int number;

		if (!rc) {
			rc = recorder_drain(&capture->recorder, err);
			if (rc)
				probes_detach(&capture->probes);
		}
		number = job_await_signal(&capture->job, DRAIN_PERIOD_NS);
		if (number)
			capture_pass_signal(capture, number, since_ns);
	}
	return rc;
}

static void capture_linger(const struct capture *capture)
{
	int64_t deadline_ns = clock_now_ns() + LINGER_NS;

	while (probes_requests_in_flight(&capture->probes) && clock_now_ns() < deadline_ns)
		usleep(NS_PER_MS / NS_PER_US);
}

static void capture_summarize(const struct capture *capture, struct capture_result *result)
{
	const struct recorder *recorder = &capture->recorder;
	const struct tallies *tallies = capture->probes.tallies;

	result->events = recorder->events;
	result->lost_events = recorder->lost_events;
	result->files = recorder->catalog.file_ids.count;
	result->threads = recorder->catalog.thread_ids.count;
	result->trace_bytes = trace_writer_bytes(recorder->writer);
	result->warnings = capture->warnings;
	if (result->lost_events)
		warnings_add(&result->warnings,
			     "%s events were lost, so the trace's totals are too low; leave the "
			     "tracer a free core and write the trace to a fast drive",
			     units_count(result->lost_events).text);
	if (tallies->lost_threads)
		warnings_add(&result->warnings,
			     "%s threads could not be followed, and nothing of theirs is recorded",
			     units_count(tallies->lost_threads).text);
	if (tallies->compat_calls)
		warnings_add(&result->warnings,
			     "the job made 32-bit system calls, which are not recorded");
}

int capture_run(struct capture *capture, int fd, const char *name, struct capture_result *result,
		struct error *err)
{
	AUTO_JSON json_object *header = header_describe(capture->options, &capture->probes);
	int rc = recorder_open(&capture->recorder, &capture->probes, fd, name, header, err);

	*result = (struct capture_result){ 0 };
	if (!rc)
		rc = job_release(&capture->job, err);
	if (rc) {
		result->exit_status = capture->job.exit_status;
		return rc;
	}
	rc = capture_follow(capture, err);
	result->ran = true;
	result->exit_status = capture->job.exit_status;
	result->duration_ns = clock_now_ns() - capture->recorder.origin_ns;
	if (!rc) {
		capture_linger(capture);
		rc = recorder_finish(&capture->recorder, err);
	}
	capture_summarize(capture, result);
	return rc;
}

void capture_close(struct capture *capture)
{
	if (!capture)
		return;
	recorder_close(&capture->recorder);
	job_close(&capture->job);
	probes_close(&capture->probes);
	free(capture);
}
