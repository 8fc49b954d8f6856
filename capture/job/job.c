/* Starts the command as a shell would have, but only once the tracer is ready. */
#include "job.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "../kernel/privilege.h"
#include "base/arith.h"
#include "capture/environment.h"
#include "signal_relay.h"

enum {
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127,
	STATUS_SIGNAL_BASE = 128,
};

static _Noreturn void job_child(int gate, const struct capture_options *options,
				const sigset_t *mask)
{
	char go;
	int code;

	if (recv(gate, &go, sizeof(go), 0) != sizeof(go))
		_exit(STATUS_CANNOT_RUN);
	if (options->stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	sigprocmask(SIG_SETMASK, mask, NULL);
	if (!environment_restore_all() && !caller_become(options->caller) && !privilege_drop())
		execvp(options->command[0], options->command);
	code = errno;
	send(gate, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

int job_spawn(struct job *job, const struct capture_options *options, struct error *err)
{
	sigset_t mask;
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, errno, "cannot start the job: %m");
	AUTO_FD int ours = ends[0];
	AUTO_FD int theirs = ends[1];

	mask = relay_hold_signals();
	pid = fork();
	if (pid < 0)
		return fail(err, errno, "cannot start the job: %m");
	if (pid == 0) {
		close(ours);
		job_child(theirs, options, &mask);
	}
	*job = (struct job){ .pid = pid, .gate = take_fd(&ours), .program = options->command[0] };
	return 0;
}

static void job_reap(struct job *job, int flags)
{
	int status;

	if (!job->pid || job->ended ||
	    TEMP_FAILURE_RETRY(waitpid(job->pid, &status, flags)) != job->pid)
		return;
	job->ended = true;
	job->exit_status =
		WIFSIGNALED(status) ? STATUS_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

int job_release(struct job *job, struct error *err)
{
	AUTO_FD int gate = take_fd(&job->gate);
	int code;

	job->released = true;
	send(gate, "", 1, MSG_NOSIGNAL);
	if (recv(gate, &code, sizeof(code), 0) != sizeof(code))
		return 0;
	job_reap(job, 0);
	return fail(err, code, "cannot run %s: %m; check the command after --", job->program);
}

void job_check(struct job *job)
{
	job_reap(job, WNOHANG);
}

void job_wait(struct job *job)
{
	if (job->released)
		job_reap(job, 0);
}

bool job_delegates(const struct job *job)
{
	static const char *const clients[] = { "srun",	 "sbatch",  "qsub",    "bsub",
					       "docker", "nerdctl", "kubectl", "ssh" };

	for (size_t i = 0; job->program && i < COUNT_OF(clients); i++)
		if (strcmp(basename(job->program), clients[i]) == 0)
			return true;
	return false;
}

void job_close(struct job *job)
{
	if (job->pid && !job->released) {
		close(job->gate);
		job_reap(job, 0);
	}
	*job = (struct job){ 0 };
}
