/* Creates output files without losing what was there. */
#include "output.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "base/cleanup.h"
#include "signals.h"

#define OUTPUT_BUFFER_BYTES (128 << 10)
#define PART_SUFFIX_BYTES sizeof(".4294967295.part")

/* A pipe or a device such as /dev/null is written to, never replaced. */
static int output_open_special(const char *path, const struct stat *st, struct error *err)
{
	int fd;

	if (!S_ISFIFO(st->st_mode) && !S_ISCHR(st->st_mode))
		return fail(err, EINVAL, "%s is a %s; name a file to write", path,
			    S_ISDIR(st->st_mode) ? "folder" : "device or socket");
	fd = open(path, O_WRONLY | O_CLOEXEC);
	return fd < 0 ? fail(err, errno, "cannot open %s: %m", path) : fd;
}

/* A killed run's file may be in the way, since process ids repeat in containers. */
static int output_create_part(struct output *output, mode_t mode)
{
	const char *path = output->path, *base = basename(path);
	size_t kept = base - path + min(strlen(base), (size_t)NAME_MAX - PART_SUFFIX_BYTES);

	for (unsigned number = getpid();; number++) {
		AUTO_FREE char *name = malloc(kept + PART_SUFFIX_BYTES);
		int fd;

		if (!name)
			return -1;
		snprintf(name, kept + PART_SUFFIX_BYTES, "%.*s.%u.part", (int)kept, path, number);
		fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
		if (fd >= 0)
			output->written = take_pointer(&name);
		if (fd >= 0 || errno != EEXIST)
			return fd;
	}
}

static int output_create_in_place(struct output *output, mode_t mode)
{
	AUTO_FREE char *name = strdup(output->path);
	int fd = name ? open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode) : -1;

	if (fd >= 0)
		output->written = take_pointer(&name);
	return fd;
}

/* Our own descriptors close on exec, and those that the caller gave us do not. */
static int output_open_descriptor(struct output *output, const struct destination *destination,
				  int given, struct error *err)
{
	struct stat st;
	int fd;

	if (given == STDOUT_FILENO)
		output->name = "standard output";
	if (fcntl(given, F_GETFD) != 0 || (fcntl(given, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return fail(err, EBADF, "cannot write to %s: %m", output->name);
	/* A shell has just made this file for the output, and knew nothing of its readers. */
	if (destination->readers != READERS_ANY && fstat(given, &st) == 0 && S_ISREG(st.st_mode) &&
	    !st.st_size)
		fchmod(given, st.st_mode & destination_mode(destination, given));
	fd = fcntl(given, F_DUPFD_CLOEXEC, 3);
	return fd < 0 ? fail(err, errno, "cannot write to %s: %m", output->name) : fd;
}

static bool folder_guards(const char *path, uid_t owner)
{
	AUTO_FREE char *name = NULL;
	struct stat st;

	return geteuid() && geteuid() != owner &&
	       asprintf(&name, "%.*s.", (int)(basename(path) - path), path) > 0 &&
	       stat(name, &st) == 0 && (st.st_mode & S_ISVTX) && st.st_uid != geteuid();
}

/* Why the name must not be replaced even with --force, or cannot be; or NULL. */
static const char *name_is_kept(const char *path)
{
	struct statx name;
	struct stat st;

	/* It may be /dev/stdout, where /proc is not mounted. */
	if (stat(path, &st) < 0)
		return "is a link that leads nowhere";
	if (descriptor_holds(STDOUT_FILENO, &st) || descriptor_holds(STDERR_FILENO, &st))
		return "is where standard output or standard error goes";
	if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_UID, &name) < 0)
		return NULL;
	if (name.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND))
		return "is immutable or append-only";
	if (name.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		return "is a mount point";
	return folder_guards(path, name.stx_uid) ? "is another user's" : NULL;
}

static mode_t umask_read(void)
{
	mode_t mask = umask(0077);

	umask(mask);
	return mask;
}

/* A file's group is known only once it exists, so one that is for a group begins private. */
static int output_create_file(struct output *output, const struct destination *destination,
			      mode_t most, bool in_place, struct error *err)
{
	mode_t mode = most & destination_mode(destination, -1);
	int fd = in_place ? output_create_in_place(output, mode) : output_create_part(output, mode);

	if (fd < 0)
		return fail(err, errno, "cannot create %s: %m", output->path);
	if (destination->readers == READERS_GROUP)
		fchmod(fd, most & destination_mode(destination, fd) & ~umask_read());
	destination_hand_back(destination, fd);
	return fd;
}

static int output_create(struct output *output, struct destination destination, bool in_place,
			 struct error *err)
{
	const char *path = destination.path, *reason;
	int given = destination_descriptor(path);
	struct stat st = { 0 };

	*output = (struct output){ .path = path, .name = path, .force = destination.force };
	if (given >= 0)
		return output_open_descriptor(output, &destination, given, err);
	if (stat(path, &st) == 0 && !S_ISREG(st.st_mode))
		return output_open_special(path, &st, err);
	if (lstat(path, &(struct stat){ 0 }) < 0)
		return errno == ENOENT && *path
			       ? output_create_file(output, &destination, 0666, in_place, err)
			       : fail(err, errno, "cannot create %s: %m", path);
	reason = name_is_kept(path);
	if (reason)
		return fail(err, EEXIST, "%s exists and %s; pick another name", path, reason);
	if (!destination.force)
		return fail(err, EEXIST, "%s exists; pick another name, or replace it with --force",
			    path);
	destination_narrow(&destination, path, &st);
	return output_create_file(output, &destination, st.st_mode & 0666, false, err);
}

static bool is_regular(int fd)
{
	struct stat st;

	return fstat(fd, &st) == 0 && S_ISREG(st.st_mode);
}

static int output_begin(struct output *output, const struct destination *destination, bool in_place,
			struct error *err)
{
	AUTO_FD int fd = output_create(output, *destination, in_place, err);

	/* A second descriptor of a pipe would keep its reader from seeing the end. */
	if (fd < 0 || !is_regular(fd))
		return take_fd(&fd);
	output->sync_fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
	return output->sync_fd < 0 ? fail(err, errno, "cannot write %s: %m", output->name)
				   : take_fd(&fd);
}

/* A pipe leaves nothing behind, so there a signal ends the program, even in a stalled write. */
int output_open(struct output *output, const struct destination *destination, struct error *err)
{
	struct stat st;

	if (destination_descriptor(destination->path) < 0 &&
	    (stat(destination->path, &st) < 0 || S_ISREG(st.st_mode)))
		signals_catch();
	return output_begin(output, destination, false, err);
}

int output_open_in_place(struct output *output, const struct destination *destination,
			 struct error *err)
{
	return output_begin(output, destination, true, err);
}

int output_open_stream(struct output *output, const struct destination *destination,
		       struct error *err)
{
	AUTO_FD int fd = output_open(output, destination, err);

	if (fd < 0)
		return fd;
	output->buffer = malloc(OUTPUT_BUFFER_BYTES);
	if (!output->buffer || !(output->stream = fdopen(fd, "w")))
		return fail(err, errno, "cannot write %s: %m", output->name);
	take_fd(&fd);
	setvbuf(output->stream, output->buffer, _IOFBF, OUTPUT_BUFFER_BYTES);
	return 0;
}

/* A drive's error, and on NFS a full disk, shows only here. Some file systems cannot sync. */
static bool sync_fails(int fd)
{
	return fsync(fd) < 0 && errno != EINVAL && errno != ENOTSUP && errno != ENOSYS;
}

bool output_flush_fails(FILE *stream)
{
	return fflush(stream) || ferror(stream) ||
	       (is_regular(fileno(stream)) && sync_fails(fileno(stream)));
}

int output_sync(struct output *output, struct error *err)
{
	AUTO_FD int fd = output->sync_fd > 0 ? take_fd(&output->sync_fd) : -1;

	if ((output->stream && (ferror(output->stream) || fclose(take_pointer(&output->stream)))) ||
	    (fd >= 0 && (sync_fails(fd) || close(take_fd(&fd)) < 0)))
		return fail(err, errno, "cannot write %s: %m", output->name);
	return 0;
}

/* Where the file system cannot refuse a name that is taken, as on NFS, it is looked up first. */
static int rename_to_new(const char *from, const char *to)
{
	struct stat st;
	int rc = renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE);

	if (!rc || errno == EEXIST)
		return rc;
	errno = EEXIST;
	return lstat(to, &st) == 0 ? -1 : rename(from, to);
}

int output_commit(struct output *output, struct error *err)
{
	int rc = output_sync(output, err);
	AUTO_FREE char *written = rc ? NULL : take_pointer(&output->written);

	if (written && strcmp(written, output->path) != 0 &&
	    (output->force ? rename : rename_to_new)(written, output->path) < 0)
		return fail(err, errno, "cannot write %s: %m; the new file is %s", output->path,
			    written);
	return rc;
}

void output_discard(struct output *output)
{
	if (output->stream)
		fclose(take_pointer(&output->stream));
	free(take_pointer(&output->buffer));
	if (output->sync_fd > 0)
		close(take_fd(&output->sync_fd));
	if (output->written)
		unlink(output->written);
	free(take_pointer(&output->written));
}

/* Opening a named pipe would wait for its reader, and closing it would send that away. */
int output_check(const struct destination *destination, struct error *err)
{
	AUTO(output_discard) struct output output = { 0 };
	const char *path = destination->path;
	AUTO_FD int fd = -1;
	struct stat st;

	if (destination_descriptor(path) < 0 && stat(path, &st) == 0 && S_ISFIFO(st.st_mode))
		return access(path, W_OK) < 0 ? fail(err, errno, "cannot open %s: %m", path) : 0;
	fd = output_create(&output, *destination, false, err);
	if (fd < 0)
		return fd;
	if (output.written && (write(fd, "", 1) < 0 || close(take_fd(&fd)) < 0))
		return fail(err, errno, "cannot write %s: %m", path);
	return 0;
}
