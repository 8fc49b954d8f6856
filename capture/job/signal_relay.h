/* Takes the tracer's signals on a thread that never waits for the trace's output. */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "../kernel/tracer.h"

/* Zeroed is closed. */
struct relay {
	struct tracer *tracer;
	int pidfd; /* of the command, or -1 */
	pthread_t thread;
	bool started;
	_Atomic bool released; /* the command has been let run */
	_Atomic bool asked;    /* a signal has asked the job or the capture to stop */
	_Atomic bool closing;
};

/* Blocks the signals that a relay takes, and gives the mask as it was. */
sigset_t relay_hold_signals(void);
/* Passes them on to the command. With a `command` of 0, no process is ever sent one. */
int relay_open(struct relay *relay, struct tracer *tracer, pid_t command, struct error *err);
void relay_close(struct relay *relay);
