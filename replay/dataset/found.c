/* Looks at what stands under the name of a data set's file. */
#include "found.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"

/* Blocks that were reserved and then never written, as a crash leaves them, count as one too. */
static bool dataset_has_hole(int folder_fd, const char *name, off_t size_bytes)
{
	AUTO_FD int fd = openat(folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	off_t hole = lseek(fd, 0, SEEK_HOLE);

	return hole >= 0 && hole < size_bytes;
}

int dataset_look(int folder_fd, const char *name, const struct workload_file *file,
		 struct found *found)
{
	struct stat st;

	*found = (struct found){ .whole = !file->existed && file->type != FILE_FOLDER };
	if (fstatat(folder_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : -errno;
	if (file->type == FILE_FOLDER ? !S_ISDIR(st.st_mode) : !S_ISREG(st.st_mode))
		return -EEXIST;
	*found = (struct found){ .present = true, .whole = file->type == FILE_FOLDER };
	if (found->whole || !file->existed || (uint64_t)st.st_size > file->size_bytes)
		return 0;
	/* A write must not reach a file through a hard link that someone made to it. */
	if (st.st_nlink > 1 && (file->written || (uint64_t)st.st_size < file->size_bytes))
		return 0;
	if (dataset_has_hole(folder_fd, name, st.st_size))
		return 0;
	found->sound_bytes = st.st_size;
	found->whole = found->sound_bytes == file->size_bytes;
	return 0;
}
