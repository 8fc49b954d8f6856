/* Puts probes on the accelerator libraries that a process has mapped. */
#pragma once

#include <pthread.h>

#include "base/json.h"
#include "base/map.h"
#include "cuda_symbols.h"
#include "uprobes.h"

struct cuda_library {
	char name[64];
	cuda_symbols symbols;
	uint64_t processes; /* that it was probed in */
};

/* Set the programs, `launches` and the lock; the rest starts zeroed. */
struct cuda_libraries {
	const struct bpf_program *on_enter, *on_return; /* the second may be NULL */
	bool launches;
	struct map files; /* by identity: 0 if of no interest, else the library's index + 1 */
	/* For all below, which another thread reads. Never held across a system call. */
	pthread_mutex_t lock;
	VECTOR(struct cuda_library) found;
	struct warnings warnings;
	uint64_t changes;
};

/* Zeroed but for its pid, a process has no probes. */
struct cuda_process {
	pid_t pid;
	struct map seen; /* each mapping's hash, and each library's index + 1, once dealt with */
	uprobe_links links;
};

/* Deals with the mappings that are new since the last time. May block on the job's files. */
void cuda_libraries_scan(struct cuda_libraries *libraries, struct cuda_process *process);
/* For a process that is about to run this command: probes the libraries that it is linked to. */
void cuda_libraries_foresee(struct cuda_libraries *libraries, struct cuda_process *process,
			    const char *command);
/* Appends the libraries that were probed. The caller holds the lock. */
void cuda_libraries_list(const struct cuda_libraries *libraries, json_object *list);
void cuda_libraries_free(struct cuda_libraries *libraries);
