/*
 * Looks up a user for the static program. Name services such as LDAP are modules of the host's C
 * library, which only that library can load. So this asks the host's getent, and else reads /etc.
 */
#include "../job/account.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/cleanup.h"

/* What getent prints, or NULL if that is nothing. It runs as root, so PATH has no say. */
static FILE *account_ask(const char *database, const char *key)
{
	const char *const words[] = { "getent", "--", database, key, NULL };
	const char *program = access("/usr/bin/getent", X_OK) ? "/bin/getent" : "/usr/bin/getent";
	AUTO_FD int fd = memfd_create("getent", MFD_CLOEXEC);
	AUTO(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
	FILE *answer;
	pid_t child;

	posix_spawn_file_actions_init(&actions);
	if (fd < 0 || posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO) ||
	    posix_spawn_file_actions_addclose(&actions, STDERR_FILENO) ||
	    posix_spawn(&child, program, &actions, NULL, (char *const *)words, environ))
		return NULL;
	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	if (lseek(fd, 0, SEEK_END) <= 0 || lseek(fd, 0, SEEK_SET) || !(answer = fdopen(fd, "r")))
		return NULL;
	take_fd(&fd);
	return answer;
}

/* Counts on beyond the room that there is. */
static void account_join(struct caller *caller, gid_t group)
{
	if (caller->group_count && group == caller->gid)
		return;
	if (caller->group_count < NGROUPS_MAX)
		caller->groups[caller->group_count] = group;
	caller->group_count++;
}

/* The answer is the name, and then numbers. */
static bool account_ask_groups(struct caller *caller)
{
	AUTO_FILE FILE *answer = account_ask("initgroups", caller->name);
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	if (!answer || getline(&line, &size, answer) < (ssize_t)strlen(caller->name))
		return false;
	for (char *at = line + strlen(caller->name), *end;; at = end) {
		gid_t group = strtoul(at, &end, 10);

		if (end == at)
			return true;
		account_join(caller, group);
	}
}

static void account_read_groups(struct caller *caller)
{
	AUTO_FILE FILE *groups = fopen("/etc/group", "re");

	for (const struct group *group; groups && (group = fgetgrent(groups));)
		for (char **member = group->gr_mem; *member; member++)
			if (!strcmp(*member, caller->name))
				account_join(caller, group->gr_gid);
}

static const struct passwd *account_find_user(uid_t uid)
{
	AUTO_FILE FILE *users = NULL;
	const struct passwd *user = NULL;
	char key[16];

	snprintf(key, sizeof(key), "%u", uid);
	users = account_ask("passwd", key) ?: fopen("/etc/passwd", "re");
	while (users && (user = fgetpwent(users)) && user->pw_uid != uid)
		continue;
	return user;
}

int account_find(struct caller *caller, struct error *err)
{
	const struct passwd *user = account_find_user(caller->uid);

	if (!user)
		return 0;
	caller->name = strdup(user->pw_name);
	caller->home = strdup(user->pw_dir ?: "/");
	if (!caller->name || !caller->home)
		return fail_memory(err);
	account_join(caller, caller->gid);
	if (!account_ask_groups(caller))
		account_read_groups(caller);
	if (caller->group_count > NGROUPS_MAX)
		return fail(err, E2BIG, "user %s is in too many groups", caller->name);
	return 0;
}
