/* Reads a BPF ring buffer through its mapping. */
#include "ring.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "base/arith.h"
#include "base/cleanup.h"

#define UNFINISHED_RECORD_WAIT_US 20

/* The data follows the producer's page twice over, so no record wraps. */
static size_t ring_mapped_bytes(const struct record_ring *ring)
{
	return ring->page_bytes + 2 * ring->bytes;
}

int ring_open(struct record_ring *ring, size_t bytes)
{
	size_t page_bytes = sysconf(_SC_PAGESIZE);
	struct record_ring opened = { .bytes = max(bytes, page_bytes), .page_bytes = page_bytes };
	AUTO_FD int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "ring", 0, 0, opened.bytes, NULL);

	if (fd < 0)
		return fd;
	opened.consumed = mmap(NULL, page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (opened.consumed == MAP_FAILED)
		return -errno;
	opened.produced =
		mmap(NULL, ring_mapped_bytes(&opened), PROT_READ, MAP_SHARED, fd, page_bytes);
	if (opened.produced == MAP_FAILED) {
		int rc = -errno;

		munmap(opened.consumed, page_bytes);
		return rc;
	}
	opened.fd = take_fd(&fd);
	*ring = opened;
	return 0;
}

int ring_drain(struct record_ring *ring, ring_handler *handle, void *context, struct error *err)
{
	const char *data = (const char *)ring->produced + ring->page_bytes;
	uint64_t end = __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE);
	uint64_t position = *ring->consumed;
	int rc = 0;

	while (position < end && !rc) {
		const char *at = data + (position & (ring->bytes - 1));
		uint32_t header = __atomic_load_n((const uint32_t *)at, __ATOMIC_ACQUIRE);
		uint32_t bytes = header & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT;

		if (header & BPF_RINGBUF_BUSY_BIT) {
			usleep(UNFINISHED_RECORD_WAIT_US);
			continue;
		}
		if (!(header & BPF_RINGBUF_DISCARD_BIT))
			rc = handle(context, at + BPF_RINGBUF_HDR_SZ, bytes, err);
		position += round_up(BPF_RINGBUF_HDR_SZ + bytes, sizeof(uint64_t));
		__atomic_store_n(ring->consumed, position, __ATOMIC_RELEASE);
	}
	return rc;
}

void ring_close(struct record_ring *ring)
{
	if (!ring->bytes)
		return;
	munmap((void *)ring->produced, ring_mapped_bytes(ring));
	munmap(ring->consumed, ring->page_bytes);
	close(ring->fd);
	*ring = (struct record_ring){ 0 };
}
