/* Asks the BPF programs which of the processes in /proc they follow. */
#include "processes.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "bpf/record.h"
#include "programs.skel.h"

void processes_visit(const struct programs *programs,
		     void (*visit)(void *context, pid_t pid, int pidfd), void *context)
{
	int threads = bpf_map__fd(programs->maps.threads);
	DIR *folder = opendir("/proc");
	struct thread thread;

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		pid_t pid = strtol(entry->d_name, NULL, 10);
		AUTO_FD int pidfd = pid > 0 ? syscall(SYS_pidfd_open, pid, 0) : -1;

		if (pidfd >= 0 && bpf_map_lookup_elem(threads, &pidfd, &thread) == 0)
			visit(context, pid, pidfd);
	}
	closedir(folder);
}
