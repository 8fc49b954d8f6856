/* The stand-in's collectives, between processes that share memory. */
#include <fcntl.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "device.h"

#define NCCL_SYSTEM_ERROR 2
#define NCCL_INVALID_ARGUMENT 4
#define JOIN_POLL_US 1000

static struct standin_group only_group;

int ncclCommInitRank(ncclComm_t *group, int ranks, ncclUniqueId id, int rank)
{
	struct meetings *meetings;
	AUTO_FD int fd = -1;

	if (only_group.meetings || ranks > RANKS_MAX || rank < 0 || rank >= ranks)
		return NCCL_INVALID_ARGUMENT;
	id.internal[sizeof(id.internal) - 1] = '\0';
	fd = shm_open(id.internal, O_RDWR | O_CREAT, 0600);
	if (fd < 0 || ftruncate(fd, sizeof(*meetings)) < 0)
		return NCCL_SYSTEM_ERROR;
	meetings = mmap(NULL, sizeof(*meetings), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (meetings == MAP_FAILED)
		return NCCL_SYSTEM_ERROR;
	if (__atomic_add_fetch(&meetings->joined, 1, __ATOMIC_ACQ_REL) == (uint32_t)ranks)
		shm_unlink(id.internal);
	while (__atomic_load_n(&meetings->joined, __ATOMIC_ACQUIRE) < (uint32_t)ranks)
		usleep(JOIN_POLL_US);
	only_group = (struct standin_group){ meetings, rank, ranks };
	*group = &only_group;
	return 0;
}

int ncclAllReduce(const void *from, void *to, size_t count, int type, int operation,
		  ncclComm_t group, void *stream)
{
	(void)from, (void)to, (void)count, (void)type, (void)operation, (void)stream;
	if (!group)
		return NCCL_INVALID_ARGUMENT;
	return device_queue(0, group) ? NCCL_SYSTEM_ERROR : 0;
}
