/* The command's process: made waiting, released and reaped. */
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

/* Holds the signals that a relay takes. */
int job_spawn(struct job *job, const struct capture_options *options, struct error *err);
/* Returns once the command runs. If it cannot, the job has ended with 126 or 127. */
int job_release(struct job *job, struct error *err);
/* Sets `ended` if it has. */
void job_check(struct job *job);
/* Returns once a job that was released has ended. */
void job_wait(struct job *job);
/* Whether the command is known to have a daemon or another host start its work. */
bool job_delegates(const struct job *job);
/* Ends a job that was never released. One that runs is left alone. */
void job_close(struct job *job);
