/* Sizes the ballast, and shrinks it. */
#include "ballast.h"

#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/arith.h"
#include "base/units.h"

/* A file system needs some room of its own to take the last writes. */
#define MOST_FILL_PCT 99

struct fullness ballast_fullness(int fd)
{
	struct statvfs fs;
	double used_bytes;

	if (fstatvfs(fd, &fs) < 0)
		return (struct fullness){ 0 };
	used_bytes = (double)(fs.f_blocks - fs.f_bfree) * (double)fs.f_frsize;
	return (struct fullness){ used_bytes,
				  used_bytes + (double)fs.f_bavail * (double)fs.f_frsize };
}

uint64_t ballast_present_bytes(const struct store *store)
{
	AUTO_FD int set_fd = store_open_folder(store->fd, BALLAST_NAME);
	AUTO_FD int fd = store_open_folder(set_fd, store_folder_name(0).text);
	uint64_t bytes = 0;
	struct stat st;

	for (uint32_t i = 0; !fstatat(fd, store_file_name(i).text, &st, AT_SYMLINK_NOFOLLOW); i++)
		bytes += st.st_size;
	return bytes;
}

double ballast_missing_bytes(int fd, double fill_pct)
{
	struct fullness now = ballast_fullness(fd);

	return fmin(fill_pct, MOST_FILL_PCT) / 100 * now.capacity_bytes - now.used_bytes;
}

/* Returns a negative errno. A file that someone made a hard link to is not cut. */
static int ballast_cut(int folder_fd, uint32_t index, uint64_t *bytes)
{
	struct store_name name = store_file_name(index);
	AUTO_FD int fd = -1;
	struct stat st;
	uint64_t kept;

	if (fstatat(folder_fd, name.text, &st, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(st.st_mode) ||
	    st.st_nlink > 1)
		return 0;
	kept = round_down(st.st_size - min((uint64_t)st.st_size, *bytes), 4 * KIB);
	*bytes -= min(st.st_size - kept, *bytes);
	fd = openat(folder_fd, name.text, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 || ftruncate(fd, kept) < 0 ? -errno : 0;
}

int ballast_shrink(const struct dataset *beside, double by_bytes, struct error *err)
{
	AUTO_FD int set_fd = store_open_folder(beside->store.fd, BALLAST_NAME);
	AUTO_FD int fd = store_open_folder(set_fd, store_folder_name(0).text);
	uint64_t bytes = (uint64_t)by_bytes;
	int rc = 0;

	if (!bytes)
		return 0;
	for (uint32_t i = BALLAST_FILES; i-- && bytes && !rc;)
		rc = ballast_cut(fd, i, &bytes);
	/* Some file systems free the blocks only when they commit. */
	if (rc || syncfs(fd) < 0)
		return fail(err, rc ? -rc : errno,
			    "cannot shrink %s/" STORE_NAME "/" BALLAST_NAME ": %m", beside->target);
	return 0;
}
