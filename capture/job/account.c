/* Looks up a user through the C library's name services. */
#include "account.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <string.h>

int account_find(struct caller *caller, struct error *err)
{
	const struct passwd *account = getpwuid(caller->uid);

	if (!account)
		return 0;
	caller->name = strdup(account->pw_name);
	caller->home = strdup(account->pw_dir);
	if (!caller->name || !caller->home)
		return fail_memory(err);
	caller->group_count = NGROUPS_MAX;
	if (getgrouplist(caller->name, caller->gid, caller->groups, &caller->group_count) < 0)
		return fail(err, E2BIG, "user %s is in too many groups", caller->name);
	return 0;
}
