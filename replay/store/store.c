/* Claims, locks and names the store under a target. */
#include "store.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#define MARKER_TEXT "traintrace made this folder. To remove it: traintrace clean --target ..\n"

int store_open_folder(int parent_fd, const char *name)
{
	return openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Reads on from a file's position, and says whether that text is there. */
static bool store_has_text(int fd, const char *text)
{
	char found[128];
	size_t length = strlen(text);

	return read(fd, found, length) == (ssize_t)length && !memcmp(found, text, length);
}

FILE *store_open_manifest(int set_fd)
{
	AUTO_FD int fd =
		openat(set_fd, STORE_MANIFEST, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	FILE *manifest = fd >= 0 && store_has_text(fd, MANIFEST_TEXT) ? fdopen(fd, "r") : NULL;

	if (manifest)
		take_fd(&fd);
	return manifest;
}

static int store_write_marker(int store_fd)
{
	AUTO_FD int fd = openat(store_fd, STORE_MARKER,
				O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644);

	errno = fd < 0 ? errno : ENOSPC;
	if (fd < 0 || write(fd, MARKER_TEXT, strlen(MARKER_TEXT)) != strlen(MARKER_TEXT) ||
	    fsync(fd) < 0)
		return -errno;
	return 0;
}

/* Does nothing where the name is taken. */
static int store_create(int target_fd)
{
	AUTO_FD int fd = -1;
	int rc;

	if (!faccessat(target_fd, STORE_NAME, F_OK, AT_SYMLINK_NOFOLLOW))
		return 0;
	if (mkdirat(target_fd, STORE_NAME, 0755) < 0)
		return errno == EEXIST ? 0 : -errno;
	fd = store_open_folder(target_fd, STORE_NAME);
	rc = fd < 0 ? -errno : store_write_marker(fd);
	if (rc) {
		unlinkat(fd, STORE_MARKER, 0);
		unlinkat(target_fd, STORE_NAME, AT_REMOVEDIR);
	}
	return rc;
}

/* Whether it holds nothing, or only its marker. */
static bool store_is_bare(int store_fd)
{
	struct dirent **entries = NULL;
	int count = scandirat(store_fd, ".", &entries, NULL, NULL);
	bool empty = count > 0;

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		empty &= !strcmp(name, ".") || !strcmp(name, "..") || !strcmp(name, STORE_MARKER);
		free(entries[i]);
	}
	free(entries);
	return empty;
}

/* A kill while the store is made or removed leaves it empty, or with an empty marker. */
static void store_mend(int store_fd)
{
	struct stat st;
	bool unmarked = fstatat(store_fd, STORE_MARKER, &st, AT_SYMLINK_NOFOLLOW) < 0
				? errno == ENOENT
				: S_ISREG(st.st_mode) && !st.st_size && st.st_nlink == 1;

	if (unmarked && store_is_bare(store_fd))
		store_write_marker(store_fd);
}

/* Returns the marker's descriptor, or -1 with errno. */
static int store_open_marker(int store_fd)
{
	const int flags = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
	struct stat st;
	int fd;

	if (fstatat(store_fd, STORE_MARKER, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	errno = ENOENT;
	if (!S_ISREG(st.st_mode))
		return -1;
	/* NFS locks only what is open for writing; a read-only target may still hold a data set. */
	fd = openat(store_fd, STORE_MARKER, O_RDWR | flags);
	return fd >= 0 ? fd : openat(store_fd, STORE_MARKER, O_RDONLY | flags);
}

static int store_lock(const struct store *store, const char *target, struct error *err)
{
	struct stat st;
	int rc = flock(store->marker_fd, LOCK_EX | LOCK_NB);

	/* Some network file systems have no locks, and are targets all the same. */
	if (rc < 0 && errno != EWOULDBLOCK)
		return 0;
	if (rc < 0 || (!fstat(store->marker_fd, &st) && !st.st_nlink))
		return fail(err, EBUSY, "another traintrace is using %s; wait for it to end",
			    target);
	return 0;
}

int store_open(struct store *store, int target_fd, const char *target, bool create,
	       struct error *err)
{
	int rc = create ? store_create(target_fd) : 0;

	if (rc == -ENOSPC || rc == -EDQUOT)
		return fail(err, -rc, "target %s is full (%m); free some space or pick another",
			    target);
	if (rc)
		return fail(err, -rc,
			    "cannot write in target %s: %m; pick a folder that you can write in",
			    target);
	store->fd = store_open_folder(target_fd, STORE_NAME);
	if (store->fd < 0 && errno == ENOENT)
		return fail(err, ENOENT, "there is no " STORE_NAME " in %s", target);
	if (store->fd >= 0) {
		store_mend(store->fd);
		store->marker_fd = store_open_marker(store->fd);
	}
	if (store->marker_fd < 0 && errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
		return fail(err, errno, "cannot open %s/" STORE_NAME ": %m", target);
	if (store->marker_fd < 0 || !store_has_text(store->marker_fd, MARKER_TEXT))
		return fail(err, EEXIST,
			    "%s/" STORE_NAME " was not made by traintrace, and is left as it is; "
			    "move it away or pick another target",
			    target);
	return store_lock(store, target, err);
}

void store_close(struct store *store)
{
	cleanup_fd(&store->fd);
	cleanup_fd(&store->marker_fd);
	*store = STORE_CLOSED;
}

bool store_remove_empty(struct store *store, int target_fd)
{
	if (!store_is_bare(store->fd) || unlinkat(store->fd, STORE_MARKER, 0) < 0)
		return false;
	/* NFS keeps a removed file in its folder for as long as it is open. */
	store_close(store);
	return !unlinkat(target_fd, STORE_NAME, AT_REMOVEDIR);
}

struct store_name store_folder_name(uint32_t folder)
{
	struct store_name name;

	snprintf(name.text, sizeof(name.text), "d%u", folder);
	return name;
}

struct store_name store_file_name(uint32_t index)
{
	struct store_name name;

	snprintf(name.text, sizeof(name.text), "f%u", index);
	return name;
}

struct store_name store_file_path(uint32_t folder, uint32_t index)
{
	struct store_name name;

	snprintf(name.text, sizeof(name.text), "d%u/f%u", folder, index);
	return name;
}

int store_walk_to(struct store_walk *walk, uint32_t folder)
{
	if (walk->fd < 0 || walk->folder != folder) {
		cleanup_fd(&walk->fd);
		walk->folder = folder;
		walk->fd = store_open_folder(walk->set_fd, store_folder_name(folder).text);
	}
	return walk->fd;
}

void store_walk_end(struct store_walk *walk)
{
	cleanup_fd(&walk->fd);
}
