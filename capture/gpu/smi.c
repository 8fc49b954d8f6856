/* Runs nvidia-smi, and reads what it has printed. */
#include "smi.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../kernel/privilege.h"
#include "base/cleanup.h"
#include "capture/environment.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
/* A flood of output must not keep the tracer from its rings. */
#define READS_MOST 8
#define REAP_TRIES 50
#define REAP_PAUSE_US 2000

/* The counter's period is 1/6 s or more, so each of its values is read. */
static char *const commands[QUERIES][6] = {
	[QUERY_GPUS] = { "nvidia-smi", "--query-gpu=uuid,utilization.gpu,name",
			 "--format=csv,nounits", "-lms", "100" },
	[QUERY_USERS] = { "nvidia-smi", "--query-compute-apps=gpu_uuid,pid", "--format=csv,nounits",
			  "-lms", "500" },
};

/* It keeps none of our descriptors, since one that hangs in the driver cannot be killed. */
static _Noreturn void smi_child(enum query query, pid_t group, int out, const struct caller *caller)
{
	int null = open("/dev/null", O_RDWR);
	sigset_t none;

	sigemptyset(&none);
	if (setpgid(0, group) || dup2(out, STDOUT_FILENO) < 0 || dup2(null, STDIN_FILENO) < 0 ||
	    dup2(null, STDERR_FILENO) < 0 || environment_restore_all() || caller_become(caller) ||
	    privilege_drop() || prctl(PR_SET_PDEATHSIG, SIGKILL) ||
	    sigprocmask(SIG_SETMASK, &none, NULL))
		_exit(STATUS_CANNOT_RUN);
	syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
	execvp(commands[query][0], commands[query]);
	/* A folder of PATH that may not be searched gives EACCES. */
	_exit(errno == ENOENT || errno == EACCES ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

/* A reading is timed by its arrival. To a terminal, unlike a pipe, stdio sends each line at once.
 */
static void smi_start(struct smi *smi, enum query query, const struct caller *caller)
{
	AUTO_FD int ours = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	AUTO_FD int theirs = ours < 0 || unlockpt(ours)
				     ? -1
				     : ioctl(ours, TIOCGPTPEER, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	pid_t pid = theirs < 0 ? -1 : fork();

	if (pid == 0)
		smi_child(query, smi->group, theirs, caller);
	if (pid < 0)
		return;
	smi->group = smi->group ?: pid;
	setpgid(pid, smi->group); /* whichever of the two runs first */
	smi->pids[query] = pid;
	smi->fds[query] = take_fd(&ours);
}

void smi_open(struct smi *smi, const struct caller *caller)
{
	for (enum query query = 0; query < QUERIES; query++)
		smi_start(smi, query, caller);
}

void smi_read(struct smi *smi, struct answers *answers, int64_t now_ns)
{
	char bytes[4096];
	ssize_t size;

	for (enum query query = 0; query < QUERIES; query++)
		for (int i = 0; smi->pids[query] && i < READS_MOST &&
				(size = read(smi->fds[query], bytes, sizeof(bytes))) > 0;
		     i++)
			answers_take(answers, query, bytes, size, now_ns);
}

/* One that has ended is not reaped before smi_close, so that no other gets its group's number. */
enum gpu_gap smi_gap(const struct smi *smi, enum query query)
{
	siginfo_t end = { 0 };

	if (!smi->pids[query] || waitid(P_PID, smi->pids[query], &end, WEXITED | WNOHANG | WNOWAIT))
		return GPU_GAP_QUERY_FAILED;
	if (!end.si_pid)
		return GPU_GAP_NO_ANSWER;
	return end.si_code == CLD_EXITED && end.si_status == STATUS_NOT_FOUND
		       ? GPU_GAP_NO_DRIVER
		       : GPU_GAP_QUERY_FAILED;
}

void smi_close(struct smi *smi)
{
	if (smi->group)
		kill(-smi->group, SIGKILL);
	for (enum query query = 0; query < QUERIES; query++) {
		if (!smi->pids[query])
			continue;
		close(smi->fds[query]);
		/* A container's first process may never reap what is left to it. */
		for (int i = 0; i < REAP_TRIES && !waitpid(smi->pids[query], NULL, WNOHANG); i++)
			usleep(REAP_PAUSE_US);
	}
	*smi = (struct smi){ 0 };
}
