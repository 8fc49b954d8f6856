/* Finds who called sudo, and acts as that user. */
#include "capture/caller.h"

#include <ctype.h>
#include <grp.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "account.h"

static int caller_parse_id(const char *variable, id_t *id, struct error *err)
{
	const char *text = getenv(variable);
	char *end = NULL;
	unsigned long number = text && isdigit((unsigned char)*text) ? strtoul(text, &end, 10) : 0;

	if (!end || *end || number >= (id_t)-1)
		return fail(err, EINVAL,
			    "%s is not an id, so the calling user is unknown; to run the job as "
			    "root, unset SUDO_UID",
			    variable);
	*id = number;
	return 0;
}

static int caller_find_account(struct caller *caller, struct error *err)
{
	caller->groups = calloc(NGROUPS_MAX, sizeof(gid_t));
	caller->own_groups = calloc(NGROUPS_MAX, sizeof(gid_t));
	if (!caller->groups || !caller->own_groups)
		return fail_memory(err);
	caller->own_group_count = getgroups(NGROUPS_MAX, caller->own_groups);
	return account_find(caller, err);
}

int caller_find(struct caller *caller, struct error *err)
{
	int rc;

	*caller = (struct caller){ 0 };
	if (getuid() != 0 || !getenv("SUDO_UID"))
		return 0;
	rc = caller_parse_id("SUDO_UID", &caller->uid, err);
	if (rc || !caller->uid)
		return rc;
	rc = caller_parse_id("SUDO_GID", &caller->gid, err);
	return rc ? rc : caller_find_account(caller, err);
}

int caller_borrow(const struct caller *caller, struct error *err)
{
	if (caller->uid && (setgroups(caller->group_count, caller->groups) ||
			    setegid(caller->gid) || seteuid(caller->uid)))
		return fail(err, errno,
			    "cannot act as user %u, who called sudo: %m; to act as root, unset "
			    "SUDO_UID",
			    caller->uid);
	return 0;
}

int caller_return(const struct caller *caller, struct error *err)
{
	if (caller->uid && (seteuid(0) || setegid(getgid()) ||
			    setgroups(caller->own_group_count, caller->own_groups)))
		return fail(err, errno, "cannot become root again: %m");
	return 0;
}

static int environment_set(const char *variable, const char *value)
{
	return value ? setenv(variable, value, true) : unsetenv(variable);
}

int caller_become(const struct caller *caller)
{
	if (caller->uid &&
	    (setgroups(caller->group_count, caller->groups) || setgid(caller->gid) ||
	     setuid(caller->uid) || environment_set("HOME", caller->home) ||
	     environment_set("USER", caller->name) || environment_set("LOGNAME", caller->name)))
		return -1;
	return 0;
}

void caller_free(struct caller *caller)
{
	free(caller->groups);
	free(caller->own_groups);
	free(caller->name);
	free(caller->home);
	*caller = (struct caller){ 0 };
}
