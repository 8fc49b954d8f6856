/* Puts a data set back as it was prepared, with none of it in the page cache. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/arith.h"
#include "base/clock.h"
#include "dataset.h"

#ifndef SYS_cachestat
#define SYS_cachestat 451 /* Linux 6.5; the same on every architecture */
#endif

/* How long pages may refuse to leave, with none leaving, before they are taken to be pinned. */
#define PATIENCE_NS (3 * NS_PER_S)

struct eviction {
	bool drop, proves;
	int64_t stuck_files;
};

/* Unlike mincore, this counts pages that are still being read. 0 with errno where it cannot tell.
 */
static uint64_t evict_cached_pages(int fd)
{
	uint64_t whole_file[2] = { 0 }, pages[5] = { 0 };

	errno = 0;
	syscall(SYS_cachestat, fd, whole_file, pages, 0);
	return pages[0];
}

/* A file that cannot be looked at counts as cached. */
static uint64_t evict_resident_pages(int fd)
{
	size_t page_bytes = getpagesize(), size_bytes = max(lseek(fd, 0, SEEK_END), 1L);
	size_t pages = divide_up(size_bytes, page_bytes);
	void *view = mmap(NULL, size_bytes, PROT_READ, MAP_SHARED, fd, 0);
	AUTO_FREE unsigned char *flags = malloc(pages);
	uint64_t resident = pages;

	if (view == MAP_FAILED)
		return resident;
	if (flags && !mincore(view, size_bytes, flags))
		for (size_t i = 0; i < pages; i++)
			resident -= !(flags[i] & 1);
	munmap(view, size_bytes);
	return resident;
}

bool dataset_sees_cache(const struct dataset *dataset)
{
	return evict_cached_pages(dataset->store.marker_fd) || !errno;
}

/* The advice passes over pages under readahead, so it is repeated until they have arrived. */
static void evict_pages(int fd, struct eviction *eviction)
{
	uint64_t fewest = UINT64_MAX;
	int64_t give_up_ns = 0;

	for (;;) {
		uint64_t pages;

		posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
		pages = evict_cached_pages(fd) ?: eviction->proves ? evict_resident_pages(fd) : 0;
		if (!pages)
			return;
		if (pages < fewest) {
			fewest = pages;
			give_up_ns = clock_now_ns() + PATIENCE_NS;
		}
		if (eviction->stuck_files || stop_requested || clock_now_ns() > give_up_ns)
			break;
		usleep(500);
	}
	eviction->stuck_files++;
}

static int evict_file(struct dataset *dataset, int folder_fd, uint32_t index,
		      const struct workload_file *file, struct eviction *eviction)
{
	AUTO_FD int fd = -1;
	bool kept = dataset_keeps(dataset, index), changes = file->written || !file->existed;
	int rc = changes && kept ? dataset_restore(dataset, folder_fd, index, file) : 0;

	if (rc || !eviction->drop || !file->existed || file->type == FILE_FOLDER)
		return rc;
	fd = openat(folder_fd, store_file_name(index).text,
		    O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	/* The host that keeps it may be making it anew. */
	if (fd < 0 || (file->written && fdatasync(fd) < 0))
		return changes && !kept ? 0 : -errno;
	evict_pages(fd, eviction);
	return 0;
}

int64_t dataset_evict(struct dataset *dataset, bool drop, struct error *err)
{
	AUTO(store_walk_end) struct store_walk walk = STORE_WALK(dataset->fd);
	struct eviction eviction = { .drop = drop, .proves = dataset->proves_eviction };

	for (uint32_t i = 0; i < dataset->workload->files; i++) {
		struct workload_file file;
		int rc;

		if (!dataset_needs(dataset, i) && !dataset_keeps(dataset, i))
			continue;
		workload_file(dataset->workload, i, &file);
		if (store_walk_to(&walk, file.folder) < 0)
			return dataset_fail(dataset, i, -errno, err);
		rc = evict_file(dataset, walk.fd, i, &file, &eviction);
		if (rc)
			return dataset_fail(dataset, i, rc, err);
	}
	return eviction.stuck_files;
}
