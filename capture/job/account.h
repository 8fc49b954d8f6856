/* Looks up users. The static program has static/account.c in place of account.c. */
#pragma once

#include "capture/caller.h"

/*
 * From the caller's ids, sets the name, the home and the groups, which have room for NGROUPS_MAX.
 * A user with no account gets none of them.
 */
int account_find(struct caller *caller, struct error *err);
