/* Creates output files without losing what was there. */
#include "output.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"

#define OUTPUT_BUFFER_BYTES (128 << 10)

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

int output_open(struct output *output, const char *path, bool force, struct error *err)
{
	AUTO_FREE char *name = NULL;
	struct stat st;
	bool exists;
	int fd;

	*output = (struct output){ .path = path };
	if (strcmp(path, "-") == 0) {
		fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
		return fd < 0 ? fail(err, errno, "cannot write to standard output: %m") : fd;
	}
	if (stat(path, &st) == 0 && !S_ISREG(st.st_mode))
		return output_open_special(path, &st, err);
	exists = lstat(path, &st) == 0;
	if (exists && !force)
		return fail(err, EEXIST, "%s exists; pick another name, or replace it with --force",
			    path);
	if ((exists ? asprintf(&name, "%s.%d.part", path, getpid()) : asprintf(&name, "%s", path)) <
	    0) {
		name = NULL;
		return fail_memory(err);
	}
	fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		  exists && S_ISREG(st.st_mode) ? st.st_mode & 0666 : 0666);
	if (fd < 0)
		return fail(err, errno, "cannot create %s: %m", path);
	output->written = take_pointer(&name);
	return fd;
}

int output_open_stream(struct output *output, const char *path, bool force, struct error *err)
{
	AUTO_FD int fd = output_open(output, path, force, err);

	if (fd < 0)
		return fd;
	output->name = strcmp(path, "-") == 0 ? "standard output" : path;
	output->buffer = malloc(OUTPUT_BUFFER_BYTES);
	if (!output->buffer || !(output->stream = fdopen(fd, "w")))
		return fail(err, errno, "cannot write %s: %m", output->name);
	take_fd(&fd);
	setvbuf(output->stream, output->buffer, _IOFBF, OUTPUT_BUFFER_BYTES);
	return 0;
}

int output_commit(struct output *output, struct error *err)
{
	AUTO_FREE char *written = NULL;

	if (output->stream && (ferror(output->stream) || fclose(take_pointer(&output->stream))))
		return fail(err, errno, "cannot write %s: %m", output->name);
	written = take_pointer(&output->written);
	if (written && strcmp(written, output->path) != 0 && rename(written, output->path) < 0)
		return fail(err, errno, "cannot replace %s: %m; the new file is %s", output->path,
			    written);
	return 0;
}

void output_discard(struct output *output)
{
	if (output->stream)
		fclose(take_pointer(&output->stream));
	free(take_pointer(&output->buffer));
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
