/* Tells what an output's name stands for, and works out its readers from those of its sources. */
#include "destination.h"

#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/cleanup.h"

#define LINKS_MAX 40 /* as in the kernel */
#define ACL_ATTRIBUTE "system.posix_acl_access"
#define OWNER_MODE 0600
#define GROUP_MODE 0660
#define ANY_MODE 0666

bool descriptor_holds(int fd, const struct stat *st)
{
	struct stat held;

	return fstat(fd, &held) == 0 && held.st_dev == st->st_dev && held.st_ino == st->st_ino;
}

/* With an access control list, a mode does not tell who may read. */
void destination_narrow(struct destination *destination, const char *path, const struct stat *st)
{
	bool closed = !(st->st_mode & S_IRGRP) || getxattr(path, ACL_ATTRIBUTE, NULL, 0) > 0;
	bool first = destination->readers == READERS_ANY;

	if (!closed && (st->st_mode & S_IROTH))
		return;
	destination->owner = first || destination->owner == st->st_uid ? st->st_uid : 0;
	if (closed || (!first && destination->group != st->st_gid))
		destination->readers = READERS_NONE;
	else if (first)
		destination->readers = READERS_GROUP;
	destination->group = st->st_gid;
}

/* Where it cannot be given away, as on NFS, it stays root's. */
void destination_hand_back(const struct destination *destination, int fd)
{
	const char *caller = getenv("SUDO_UID");

	if (!geteuid() && caller && destination->owner &&
	    strtoul(caller, NULL, 10) == destination->owner)
		(void)!fchown(fd, destination->owner, -1);
}

mode_t destination_mode(const struct destination *destination, int fd)
{
	struct stat st;

	if (destination->readers == READERS_ANY)
		return ANY_MODE;
	if (destination->readers == READERS_GROUP && fstat(fd, &st) == 0 &&
	    st.st_gid == destination->group && fgetxattr(fd, ACL_ATTRIBUTE, NULL, 0) <= 0)
		return GROUP_MODE;
	return OWNER_MODE;
}

static bool destination_stat(const char *path, struct stat *st)
{
	return (strcmp(path, "-") == 0 ? fstat(STDOUT_FILENO, st) : stat(path, st)) == 0;
}

/* A pipe's mode is its owner's alone, so what comes through one is taken to be private. */
int destination_add_source(struct destination *destination, const char *source, struct error *err)
{
	bool piped = strcmp(source, "-") == 0;
	struct stat in, out;

	/* Whoever opens the source says why it is missing. */
	if ((piped ? fstat(STDIN_FILENO, &in) : stat(source, &in)) < 0)
		return 0;
	if (S_ISREG(in.st_mode) && destination_stat(destination->path, &out) &&
	    in.st_dev == out.st_dev && in.st_ino == out.st_ino)
		return fail(err, EINVAL, "the output is the input %s itself; name another file",
			    source);
	destination_narrow(destination, piped ? "/proc/self/fd/0" : source, &in);
	return 0;
}

static bool folder_lists_our_descriptors(const char *folder)
{
	char real[PATH_MAX], ours[PATH_MAX];

	return realpath(folder, real) &&
	       ((realpath("/proc/self/fd", ours) && strcmp(real, ours) == 0) ||
		(realpath("/proc/thread-self/fd", ours) && strcmp(real, ours) == 0));
}

/* One link at a time, since the last leads on to the file that the descriptor is open on. */
int destination_descriptor(const char *path)
{
	char name[PATH_MAX], copy[PATH_MAX], next[PATH_MAX];

	if (strcmp(path, "-") == 0)
		return STDOUT_FILENO;
	snprintf(name, sizeof(name), "%s", path);
	for (int links = 0; links < LINKS_MAX; links++) {
		const char *folder = dirname(memcpy(copy, name, strlen(name) + 1));
		const char *slash = strrchr(name, '/'), *last = slash ? slash + 1 : name;
		char *end;
		long number = strtol(last, &end, 10);
		ssize_t length;

		if (*last && !*end && number <= INT_MAX && folder_lists_our_descriptors(folder))
			return (int)number;
		length = readlink(name, next, sizeof(next) - 1);
		if (length < 0)
			break;
		next[length] = '\0';
		snprintf(name, sizeof(name), "%s/%s", *next == '/' ? "" : folder, next);
	}
	return -1;
}

/* /dev/null may take any number of streams. */
bool destination_is_stdout(const char *path)
{
	int fd = destination_descriptor(path);
	struct stat st;

	return fd == STDOUT_FILENO ||
	       (stat(path, &st) == 0 && !S_ISCHR(st.st_mode) && (fd >= 0 || S_ISFIFO(st.st_mode)) &&
		descriptor_holds(STDOUT_FILENO, &st));
}
