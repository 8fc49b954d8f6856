/*
 * A host's home: the folder of a target in which it has its store. Host 0's is the target itself.
 * Host N's is traintrace-host-N in it, unless all hosts see one folder and can share its files.
 */
#pragma once

#include "replay/team.h"

struct home {
	int fd, target_fd; /* the second is borrowed */
	char *path;
	uint32_t host;	       /* whose name it has */
	bool common;	       /* to all hosts, of which there are several */
	uint32_t storage_host; /* the first host that sees the same target folder */
};

#define HOME_CLOSED ((struct home){ .fd = -1 })

/* Every host of the team calls this. */
int home_open(struct home *home, struct team *team, int target_fd, const char *target,
	      bool may_share, struct error *err);
/* Removes one that it made and that is empty. */
void home_close(struct home *home);
