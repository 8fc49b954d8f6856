/* Creates output files without losing what was there. */
#include "output.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "base/cleanup.h"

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

static int output_create_in_place(struct output *output)
{
	AUTO_FREE char *name = strdup(output->path);
	int fd = name ? open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;

	if (fd >= 0)
		output->written = take_pointer(&name);
	return fd;
}

static int output_create(struct output *output, bool in_place, struct error *err)
{
	const char *path = output->path;
	struct stat st;
	bool exists;
	int fd = -1;

	if (strcmp(path, "-") == 0) {
		output->name = "standard output";
		fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
		return fd < 0 ? fail(err, errno, "cannot write to standard output: %m") : fd;
	}
	if (stat(path, &st) == 0 && !S_ISREG(st.st_mode))
		return output_open_special(path, &st, err);
	exists = lstat(path, &st) == 0;
	if (exists && !output->force)
		return fail(err, EEXIST, "%s exists; pick another name, or replace it with --force",
			    path);
	if (exists)
		fd = output_create_part(output, S_ISREG(st.st_mode) ? st.st_mode & 0666 : 0666);
	else if (errno == ENOENT && *path)
		fd = in_place ? output_create_in_place(output) : output_create_part(output, 0666);
	return fd < 0 ? fail(err, errno, "cannot create %s: %m", path) : fd;
}

static bool is_regular(int fd)
{
	struct stat st;

	return fstat(fd, &st) == 0 && S_ISREG(st.st_mode);
}

static int output_begin(struct output *output, const char *path, bool force, bool in_place,
			struct error *err)
{
	*output = (struct output){ .path = path, .name = path, .force = force };
	AUTO_FD int fd = output_create(output, in_place, err);

	/* A second descriptor of a pipe would keep its reader from seeing the end. */
	if (fd < 0 || !is_regular(fd))
		return take_fd(&fd);
	output->sync_fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
	return output->sync_fd < 0 ? fail(err, errno, "cannot write %s: %m", output->name)
				   : take_fd(&fd);
}

int output_open(struct output *output, const char *path, bool force, struct error *err)
{
	return output_begin(output, path, force, false, err);
}

int output_open_in_place(struct output *output, const char *path, bool force, struct error *err)
{
	return output_begin(output, path, force, true, err);
}

int output_open_stream(struct output *output, const char *path, bool force, struct error *err)
{
	AUTO_FD int fd = output_open(output, path, force, err);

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

static bool identify(const char *path, int standard_fd, struct stat *st)
{
	return (strcmp(path, "-") == 0 ? fstat(standard_fd, st) : stat(path, st)) == 0 &&
	       S_ISREG(st->st_mode);
}

bool output_is_input(const char *output, const char *input)
{
	struct stat in, out;

	return identify(input, STDIN_FILENO, &in) && identify(output, STDOUT_FILENO, &out) &&
	       in.st_dev == out.st_dev && in.st_ino == out.st_ino;
}

int output_check_inputs(const char *output, char *const *inputs, size_t count, struct error *err)
{
	for (size_t i = 0; i < count; i++)
		if (output_is_input(output, inputs[i]))
			return fail(err, EINVAL,
				    "the output is %s itself; name another file with -o",
				    inputs[i]);
	return 0;
}
