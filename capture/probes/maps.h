/* Reads the list of the files that a process has mapped. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_mapping {
	uint64_t start, end, inode;
	uint64_t key; /* of its file */
	char *path;   /* as the process sees it; valid during the visit */
	bool is_code;
};

/* Stops at the first visit that does not return 0. Returns that, or a negative errno. */
int maps_visit(pid_t pid, int (*visit)(void *context, const struct process_mapping *mapping),
	       void *context);
/* Whether it has mapped a device, and not only inherited its parent's mappings of one. */
bool maps_hold_own_device(pid_t pid);
