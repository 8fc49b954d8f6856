/* Keeps a duplicate of each shared descriptor. Only a lane's first use of a file takes the lock. */
#include "shared_fds.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/cleanup.h"

void shared_fds_join(struct shared_fds *shared, uint64_t key, int fd, size_t most)
{
	AUTO_FD int copy = -1;
	uint64_t *kept;

	pthread_mutex_lock(&shared->lock);
	kept = map_find(&shared->fds, key);
	if (kept)
		dup3((int)*kept - 1, fd, O_CLOEXEC);
	else if (shared->fds.count < most && (copy = fcntl(fd, F_DUPFD_CLOEXEC, 0)) >= 0 &&
		 (kept = map_put(&shared->fds, key)))
		*kept = take_fd(&copy) + 1;
	pthread_mutex_unlock(&shared->lock);
}

void shared_fds_drop(struct shared_fds *shared, uint64_t key)
{
	const uint64_t *kept;

	pthread_mutex_lock(&shared->lock);
	kept = map_find(&shared->fds, key);
	if (kept)
		close((int)*kept - 1);
	map_remove(&shared->fds, key);
	pthread_mutex_unlock(&shared->lock);
}

void shared_fds_free(struct shared_fds *shared)
{
	struct map_slot slot;

	for (size_t at = 0; map_next(&shared->fds, &at, &slot);)
		close((int)slot.value - 1);
	map_free(&shared->fds);
}
