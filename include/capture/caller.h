/* The user who called sudo, whose job and trace these are. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Zeroed is no such user, and then each call does nothing. */
struct caller {
	uid_t uid;
	gid_t gid;
	gid_t *groups, *own_groups;
	int group_count, own_group_count;
	char *name, *home; /* NULL for a user with no account */
};

int caller_find(struct caller *caller, struct error *err);
/* Between these two, this process has the caller's rights and no more. */
int caller_borrow(const struct caller *caller, struct error *err);
int caller_return(const struct caller *caller, struct error *err);
/* For good, and with the caller's HOME, USER and LOGNAME. Returns 0, or -1 with errno. */
int caller_become(const struct caller *caller);
void caller_free(struct caller *caller);
