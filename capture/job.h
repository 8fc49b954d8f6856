/* The command's process: made waiting, released, sent signals and reaped. */
#pragma once

#include <sys/types.h>

#include "capture/capture.h"

/* Zeroed is no job. */
struct job {
	pid_t pid;
	int gate; /* the process waits on this socket, and reports a failed exec through it */
	bool released, ended;
	int exit_status; /* once ended: as a shell gives it */
	const char *program;
};

/* From here on, signals that would end this process wait for job_await_signal. */
void job_hold_signals(void);
/* Whether the signal asks a capture that has no command to stop. */
bool job_signal_stops(int number);
/* Holds the signals too. */
int job_spawn(struct job *job, const struct capture_options *options, struct error *err);
/* Returns once the command runs. If it cannot, the job has ended with 126 or 127. */
int job_release(struct job *job, struct error *err);
/* Sleeps until the job ends, a signal comes or the time is up. Returns the signal, or 0. */
int job_await_signal(struct job *job, int64_t timeout_ns);
/* Whether the command is known to have a daemon or another host start its work. */
bool job_delegates(const struct job *job);
/* Ends a job that was never released. One that runs is left alone. */
void job_close(struct job *job);
