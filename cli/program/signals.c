/* Turns the signals that stop a command into the stop flag. */
#include "signals.h"

#include <signal.h>
#include <stddef.h>

#include "base/progress.h"

static void signals_note(int number)
{
	stop_requested = number;
}

void signals_catch(void)
{
	struct sigaction action = { .sa_handler = signals_note, .sa_flags = SA_RESETHAND };
	struct sigaction before;

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	/* One hangup comes twice, from the shell and from the kernel. nohup has it ignored. */
	action.sa_flags = 0;
	if (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
}
