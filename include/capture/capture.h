/* Running a command and recording what it and its descendants do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"

struct capture_options {
	char *const *command;	 /* ends with NULL */
	const char *accelerator; /* NULL if not known */
	bool stdout_to_stderr;	 /* for the job, when the trace takes standard output */
	uint64_t ring_bytes;	 /* of each ring: a power of two, or 0 for the default */
};

struct capture_result {
	bool ran;	 /* the command was started, so there is a trace to keep */
	int exit_status; /* as a shell gives it; 0 if the command was not tried */
	uint64_t events, lost_events, files, threads, trace_bytes;
	int64_t duration_ns;
	struct warnings warnings;
};

struct capture;

/*
 * Attaches the probes and makes the job's process, which waits. From here on the caller's
 * SIGINT, SIGTERM, SIGHUP and SIGQUIT are the job's. The options must outlive the capture.
 */
int capture_open(struct capture **capture, const struct capture_options *options,
		 struct error *err);
/*
 * Lets the job run, and writes its trace to `fd`, which it takes over; `name` is for messages.
 * Once the job runs, this returns only when it has ended, also if recording fails.
 */
int capture_run(struct capture *capture, int fd, const char *name, struct capture_result *result,
		struct error *err);
void capture_close(struct capture *capture);
DEFINE_CLEANUP(capture)
