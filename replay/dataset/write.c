/*
 * Makes a data set's files. Each is written from its start to its end by one thread, so its size
 * says how far it has come, whenever the program ends.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "../host/noise.h"
#include "base/arith.h"
#include "base/units.h"
#include "dataset.h"

#define WRITERS 8
/* Each has to make its own noise first, which less than this would not repay. */
#define LEAST_WRITER_BYTES (32 * MIB)
#define CHUNK_BYTES (4 * MIB)
#define DIRECT_BLOCK_BYTES (4 * KIB)
/* Smaller files go through the page cache, which merges their requests. */
#define LEAST_DIRECT_BYTES MIB
/* Allocated at once, so that files which are written side by side do not lie interleaved. */
#define EXTENT_BYTES (256 * MIB)

/* What the writers share. */
struct writing {
	const struct dataset *dataset;
	const struct progress *progress;
	uint64_t total_bytes;
	atomic_uint_fast64_t next;
	atomic_int rc; /* the first failure */
	uint32_t failed_file;
	pthread_mutex_t lock; /* of the progress */
	uint64_t done_bytes;
};

static void writing_count(struct writing *writing, uint64_t bytes)
{
	pthread_mutex_lock(&writing->lock);
	writing->done_bytes += bytes;
	progress_report(writing->progress, "writing the data set", writing->done_bytes,
			writing->total_bytes);
	pthread_mutex_unlock(&writing->lock);
}

/* Direct I/O takes only whole blocks, and a file system may want larger ones or refuse it. */
static ssize_t file_append(int fd, const void *noise, size_t length, uint64_t at, bool *direct)
{
	if (*direct && length >= DIRECT_BLOCK_BYTES) {
		ssize_t written = TEMP_FAILURE_RETRY(
			pwrite(fd, noise, round_down(length, DIRECT_BLOCK_BYTES), at));

		if (written >= 0 || errno != EINVAL)
			return written;
	}
	if (*direct)
		fcntl(fd, F_SETFL, 0);
	*direct = false;
	return TEMP_FAILURE_RETRY(pwrite(fd, noise, length, at));
}

static int file_fill(int fd, uint64_t at, uint64_t size_bytes, void **noise,
		     struct writing *writing)
{
	bool large = size_bytes - at >= LEAST_DIRECT_BYTES;
	bool direct = large && !fcntl(fd, F_SETFL, O_DIRECT);
	uint64_t allocated = at;

	if (!*noise && !(*noise = noise_make_contiguous(CHUNK_BYTES)))
		return -ENOMEM;
	while (at < size_bytes) {
		size_t length = min(size_bytes - at, CHUNK_BYTES);
		ssize_t written;

		/* This gives back what was allocated ahead. */
		if (writing && (stop_requested || writing->rc))
			return ftruncate(fd, at) < 0 ? -errno : -EINTR;
		if (large && at >= allocated) {
			allocated = min(at + EXTENT_BYTES, size_bytes);
			fallocate(fd, FALLOC_FL_KEEP_SIZE, at, allocated - at);
		}
		noise_renew(*noise, length);
		written = file_append(fd, *noise, length, at, &direct);
		if (written <= 0)
			return written ? -errno : -ENOSPC;
		at += written;
		if (writing)
			writing_count(writing, written);
	}
	return 0;
}

/* Without `writing` this is a repair between replays, which is synced at once and not stopped. */
static int file_make(int folder_fd, uint32_t index, const struct workload_file *file, void **noise,
		     struct writing *writing)
{
	struct store_name name = store_file_name(index);
	AUTO_FD int fd = -1;
	struct found found;
	int rc = dataset_look(folder_fd, name.text, file, &found);

	if (rc || found.whole)
		return rc;
	if (file->type == FILE_FOLDER)
		return mkdirat(folder_fd, name.text, 0755) < 0 ? -errno : 0;
	if (found.present && !found.sound_bytes && unlinkat(folder_fd, name.text, 0) < 0)
		return -errno;
	if (!file->existed)
		return 0;
	fd = openat(folder_fd, name.text,
		    O_WRONLY | O_NOFOLLOW | O_CLOEXEC | (found.sound_bytes ? 0 : O_CREAT | O_EXCL),
		    0644);
	if (fd < 0)
		return -errno;
	rc = file_fill(fd, found.sound_bytes, file->size_bytes, noise, writing);
	if (!rc && ((!writing && fdatasync(fd) < 0) || close(take_fd(&fd)) < 0))
		rc = -errno;
	return rc;
}

int dataset_restore(struct dataset *dataset, int folder_fd, uint32_t index,
		    const struct workload_file *file)
{
	return file_make(folder_fd, index, file, &dataset->noise, NULL);
}

/* Another writer or host may make the folder first. Trying to also makes NFS forget its absence. */
static int walk_or_make(struct store_walk *walk, uint32_t folder)
{
	if (store_walk_to(walk, folder) < 0 && errno == ENOENT &&
	    (!mkdirat(walk->set_fd, store_folder_name(folder).text, 0700) || errno == EEXIST))
		store_walk_to(walk, folder);
	return walk->fd;
}

uint64_t dataset_borrow(const struct dataset *dataset)
{
	AUTO(store_walk_end) struct store_walk walk = STORE_WALK(dataset->fd);
	uint64_t refused = 0;

	for (uint32_t i = 0; i < dataset->workload->files && !stop_requested; i++) {
		struct store_name name = store_file_name(i);
		struct workload_file file;
		AUTO_FD int from_fd = -1;

		if (!dataset_keeps(dataset, i))
			continue;
		workload_file(dataset->workload, i, &file);
		from_fd = shared_files_open(&dataset->shared_files, i, &file);
		if (from_fd >= 0 && (walk_or_make(&walk, file.folder) < 0 ||
				     linkat(from_fd, name.text, walk.fd, name.text, 0) < 0))
			refused += errno != EEXIST;
	}
	return refused;
}

/* Files are taken one at a time, so they reach the drive in about the workload's order. */
static void *writer_run(void *context)
{
	struct writing *writing = context;
	const struct dataset *dataset = writing->dataset;
	AUTO(store_walk_end) struct store_walk walk = STORE_WALK(dataset->fd);
	AUTO_FREE void *noise = NULL;

	for (uint64_t i; !writing->rc && (i = writing->next++) < dataset->workload->files;) {
		struct workload_file file;
		int rc, none = 0;

		if (!dataset_keeps(dataset, i))
			continue;
		workload_file(dataset->workload, i, &file);
		rc = walk_or_make(&walk, file.folder) < 0
			     ? -errno
			     : file_make(walk.fd, i, &file, &noise, writing);
		if ((rc || stop_requested) &&
		    atomic_compare_exchange_strong(&writing->rc, &none, rc ?: -EINTR))
			writing->failed_file = i;
	}
	return NULL;
}

int dataset_write(const struct dataset *dataset, uint64_t missing_bytes,
		  const struct progress *progress, uint64_t *written_bytes, struct error *err)
{
	struct writing writing = { dataset, progress, missing_bytes,
				   .lock = PTHREAD_MUTEX_INITIALIZER };
	size_t others = min(missing_bytes / LEAST_WRITER_BYTES, WRITERS - 1ULL), started = 0;
	pthread_t threads[WRITERS];

	while (started < others && !pthread_create(&threads[started], NULL, writer_run, &writing))
		started++;
	writer_run(&writing);
	while (started)
		pthread_join(threads[--started], NULL);
	*written_bytes += writing.done_bytes;
	if (writing.rc)
		return dataset_fail(dataset, writing.failed_file, writing.rc, err);
	/* Also if nothing was written: the run that did may have been killed before its sync. */
	if (syncfs(dataset->fd) < 0)
		return fail(err, errno, "cannot write the data set to %s: %m", dataset->target);
	return 0;
}
