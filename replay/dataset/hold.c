/* Reads a part of a data set into the page cache. */
#include <fcntl.h>

#include "../engine/memory.h"
#include "base/arith.h"
#include "base/units.h"
#include "dataset.h"

/* The kernel cuts advice short at a drive's readahead or its longest request. */
#define PIECE_BYTES (128 * KIB)

static int hold_run(int fd, struct held_run run, void *buffer)
{
	for (uint64_t done = 0; done < run.bytes && !stop_requested; done += PIECE_BYTES) {
		size_t bytes = min(run.bytes - done, PIECE_BYTES);
		off_t offset = (off_t)(run.offset + done);

		if (!buffer)
			posix_fadvise(fd, offset, (off_t)bytes, POSIX_FADV_WILLNEED);
		else if (pread(fd, buffer, bytes, offset) < 0)
			return -errno;
	}
	return 0;
}

/* Without a buffer it only asks for the pages, so that many are on their way at once. */
static int hold_all(const struct dataset *dataset, const struct memory *memory, void *buffer,
		    struct error *err)
{
	AUTO(store_walk_end) struct store_walk walk = STORE_WALK(dataset->fd);
	struct held_run run;

	for (size_t position = 0; !stop_requested && memory_next_held(memory, &position, &run);) {
		struct workload_file file;
		AUTO_FD int fd = -1;
		int rc;

		workload_file(dataset->workload, run.file, &file);
		if (store_walk_to(&walk, file.folder) < 0 ||
		    (fd = openat(walk.fd, store_file_name(run.file).text,
				 O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)) < 0)
			return dataset_fail(dataset, run.file, -errno, err);
		posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
		rc = hold_run(fd, run, buffer);
		if (rc)
			return dataset_fail(dataset, run.file, rc, err);
	}
	return 0;
}

int dataset_hold(const struct dataset *dataset, const struct memory *memory, struct error *err)
{
	AUTO_FREE void *buffer = malloc(PIECE_BYTES);

	if (!buffer)
		return fail_memory(err);
	return hold_all(dataset, memory, NULL, err) ?: hold_all(dataset, memory, buffer, err);
}
