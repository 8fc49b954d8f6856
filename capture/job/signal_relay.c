/* Passes each signal on to the command once, and notes those that ask for a stop. */
#include "signal_relay.h"

#include <poll.h>
#include <sys/syscall.h>

#include "base/arith.h"
#include "base/clock.h"

#define WAKE_PERIOD_NS (50 * NS_PER_MS)
/* A signal that reaches the tracer and the job within this time was meant for both. */
#define SAME_SIGNAL_NS (250 * NS_PER_MS)
#define SIGNAL_SETTLE_US 10000
/* Of a capture that was asked to stop, before one more such signal ends the program. */
#define WIND_UP_NS (2 * NS_PER_S)
#define WAKE_SIGNAL SIGCHLD

static sigset_t relay_signals(void)
{
	static const int numbers[] = { SIGINT,	SIGTERM, SIGHUP,     SIGQUIT,
				       SIGUSR1, SIGUSR2, WAKE_SIGNAL };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		sigaddset(&set, numbers[i]);
	return set;
}

sigset_t relay_hold_signals(void)
{
	sigset_t signals = relay_signals(), before;

	sigprocmask(SIG_BLOCK, &signals, &before);
	return before;
}

static bool signal_stops(int number)
{
	struct sigaction action;

	if (number == SIGHUP) /* but not under nohup */
		return sigaction(number, NULL, &action) < 0 || action.sa_handler != SIG_IGN;
	return number == SIGINT || number == SIGTERM || number == SIGQUIT;
}

static _Noreturn void signal_obey(int number)
{
	sigset_t set;

	signal(number, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, number);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
	_exit(EXIT_FAILURE); /* a container's first process outlives its own signals */
}

/* Ctrl-C reaches the job by itself, and a second SIGINT would cut its clean-up short. */
static void relay_pass(const struct relay *relay, int number, int64_t since_ns)
{
	int64_t *signalled_ns = &relay->tracer->tallies->signalled_ns[number];

	since_ns -= relay->tracer->clock_lead_ns;
	usleep(SIGNAL_SETTLE_US);
	if (__atomic_load_n(signalled_ns, __ATOMIC_RELAXED) < since_ns - SAME_SIGNAL_NS)
		syscall(SYS_pidfd_send_signal, relay->pidfd, number, NULL, 0);
	__atomic_store_n(signalled_ns, 0, __ATOMIC_RELAXED);
}

static bool relay_command_runs(const struct relay *relay)
{
	return relay->released && !poll(&(struct pollfd){ relay->pidfd, POLLIN }, 1, 0);
}

static void *relay_run(void *context)
{
	const sigset_t signals = relay_signals();
	struct relay *relay = context;
	int64_t busy_ns = clock_now_ns(); /* when the tracer last had reason to stay */

	while (!relay->closing) {
		int64_t since_ns = clock_now_ns();
		int number = sigtimedwait(&signals, NULL, &(struct timespec){ 0, WAKE_PERIOD_NS });

		if (!relay->asked || relay_command_runs(relay))
			busy_ns = clock_now_ns();
		if (number < 0 || number == WAKE_SIGNAL)
			continue;
		if (signal_stops(number) && clock_now_ns() > busy_ns + WIND_UP_NS)
			signal_obey(number);
		if (signal_stops(number))
			relay->asked = true;
		if (relay->pidfd >= 0)
			relay_pass(relay, number, since_ns);
	}
	return NULL;
}

int relay_open(struct relay *relay, struct tracer *tracer, pid_t command, struct error *err)
{
	AUTO_FD int pidfd = command ? syscall(SYS_pidfd_open, command, 0) : -1;
	int code = command && pidfd < 0 ? errno : 0;

	relay_hold_signals();
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	relay->tracer = tracer;
	relay->pidfd = pidfd;
	code = code ?: pthread_create(&relay->thread, NULL, relay_run, relay);
	if (code)
		return fail(err, code, "cannot start a thread to take signals: %m");
	take_fd(&pidfd);
	relay->started = true;
	return 0;
}

void relay_close(struct relay *relay)
{
	if (!relay->started)
		return;
	relay->closing = true;
	pthread_kill(relay->thread, WAKE_SIGNAL);
	pthread_join(relay->thread, NULL);
	cleanup_fd(&relay->pidfd);
	relay->started = false;
}
