/*
 * Open files that several lanes of a rank use: one that workers inherit, or one that a reader opens
 * for another. The kernel keeps its readahead state in the open file, so with one each they would
 * wait for fewer or more requests than the job did.
 */
#pragma once

#include <pthread.h>

#include "base/map.h"

/* All the event loops share it. Starts as SHARED_FDS_EMPTY. */
struct shared_fds {
	pthread_mutex_t lock;
	struct map fds; /* a key, to its descriptor plus one */
};

#define SHARED_FDS_EMPTY ((struct shared_fds){ PTHREAD_MUTEX_INITIALIZER })

static inline uint64_t shared_fds_key(uint32_t rank, uint32_t file)
{
	return (uint64_t)rank << 32 | file;
}

/*
 * Makes `fd` refer to the open file that is kept under the key. If there is none, keeps its own,
 * unless `most` are kept already.
 */
void shared_fds_join(struct shared_fds *shared, uint64_t key, int fd, size_t most);
void shared_fds_drop(struct shared_fds *shared, uint64_t key);
void shared_fds_free(struct shared_fds *shared);
