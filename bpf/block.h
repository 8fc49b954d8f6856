/* Follows the job's bios into requests, and records each request from issue to completion. */
#pragma once

#include "owners.h"

#define OWNED_BIOS 65536
#define ISSUED_REQUESTS 16384
#define BIOS_SEARCHED 32

/*
 * From a bio's address to its owner, and from a disk's to the thread that waits for its flush.
 * An entry outlives its bio, and is put right when the address is next queued.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, OWNED_BIOS);
	__type(key, uint64_t);
	__type(value, uint64_t);
} owners SEC(".maps");

/* From the address of a request that is at the drive to its record so far. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, ISSUED_REQUESTS);
	__type(key, uint64_t);
	__type(value, struct record);
} requests SEC(".maps");

static __always_inline uint64_t owner_get(const void *object)
{
	uint64_t address = (uint64_t)object;
	uint64_t *owner = bpf_map_lookup_elem(&owners, &address);

	return owner ? *owner : 0;
}

static __always_inline void owner_set(const void *object, uint64_t owner)
{
	uint64_t address = (uint64_t)object;
	uint64_t *known = bpf_map_lookup_elem(&owners, &address);

	if (known)
		*known = owner;
	else if (owner && bpf_map_update_elem(&owners, &address, &owner, BPF_ANY))
		count_lost();
}

SEC("tp_btf/block_bio_queue")
int BPF_PROG(on_block_bio_queue, struct bio *bio)
{
	uint64_t owner = owner_of_bio(bio);

	owner_set(bio, owner);
	if (owner && (bio->bi_opf & REQUEST_FLAG(PREFLUSH)))
		owner_set(BPF_CORE_READ(bio, bi_bdev, bd_disk), owner);
	return 0;
}

/* The front of a large bio goes on as a new one, chained to the rest and never queued itself. */
SEC("tp_btf/block_split")
int BPF_PROG(on_block_split, struct bio *front)
{
	owner_set(front, owner_get(BPF_CORE_READ(front, bi_private)));
	return 0;
}

/* 0 for what is not recorded, such as a driver's own commands. */
static __always_inline uint16_t request_kind(uint32_t flags)
{
	switch (flags & REQ_OP_MASK) {
	case REQ_OP_READ:
		return EVENT_BLOCK_READ;
	case REQ_OP_WRITE:
		return EVENT_BLOCK_WRITE;
	case REQ_OP_FLUSH:
		return EVENT_BLOCK_FLUSH;
	case REQ_OP_DISCARD:
		return EVENT_BLOCK_TRIM;
	default:
		return 0;
	}
}

static __always_inline uint16_t request_flags(uint32_t flags)
{
	return (flags & REQUEST_FLAG(RAHEAD) ? BLOCK_READAHEAD : 0) |
	       (flags & REQUEST_FLAG(META) ? BLOCK_METADATA : 0) |
	       (flags & REQUEST_FLAG(SYNC) ? BLOCK_SYNC : 0) |
	       (flags & REQUEST_FLAG(FUA) ? BLOCK_FUA : 0) |
	       (flags & REQUEST_FLAG(PREFLUSH) ? BLOCK_PREFLUSH : 0);
}

/* A flush is a request that the block layer makes, with no bio. */
static __always_inline uint64_t flush_take_owner(struct gendisk *disk)
{
	uint64_t owner = owner_get(disk);

	owner_set(disk, 0);
	return owner;
}

/* Merged bios may have several owners. The first has the request. */
static __always_inline uint64_t request_owner(struct request *request)
{
	struct bio *bio = BPF_CORE_READ(request, bio);

	for (int i = 0; i < BIOS_SEARCHED && bio; i++) {
		uint64_t owner = owner_get(bio);

		if (owner)
			return owner;
		bio = BPF_CORE_READ(bio, bi_next);
	}
	return 0;
}

/* A requeued request comes here again, and is timed from its last issue. */
SEC("tp_btf/block_rq_issue")
int BPF_PROG(on_block_rq_issue, struct request *request)
{
	struct gendisk *disk = kernel_request_disk(request);
	uint64_t address = (uint64_t)request;
	struct record record;

	__builtin_memset(&record, 0, sizeof(record));
	record.kind = request_kind(request->cmd_flags);
	if (record.kind == EVENT_BLOCK_FLUSH)
		record.thread = flush_take_owner(disk);
	else if (record.kind)
		record.thread = request_owner(request);
	if (!record.thread) {
		/* Left behind if the last request at this address had its completion missed. */
		if (bpf_map_lookup_elem(&requests, &address))
			bpf_map_delete_elem(&requests, &address);
		return 0;
	}
	record.flags = request_flags(request->cmd_flags);
	record.object = (uint32_t)BPF_CORE_READ(disk, major) << KERNEL_MINOR_BITS |
			(uint32_t)BPF_CORE_READ(disk, first_minor);
	record.start_ns = bpf_ktime_get_ns();
	if (bpf_map_update_elem(&requests, &address, &record, BPF_ANY))
		count_lost();
	return 0;
}

/* A request that completes in parts is an event for each, so that its bytes count once. */
SEC("tp_btf/block_rq_complete")
int BPF_PROG(on_block_rq_complete, struct request *request, int error, unsigned int bytes)
{
	uint64_t address = (uint64_t)request;
	struct record *record = bpf_map_lookup_elem(&requests, &address);

	if (!record)
		return 0;
	if (record->kind != EVENT_BLOCK_FLUSH) {
		record->offset = request->__sector << SECTOR_SHIFT;
		record->length = bytes;
	}
	record->result = kernel_block_errno(error);
	if (bytes || record->kind == EVENT_BLOCK_FLUSH)
		record_send(record);
	if (bytes >= request->__data_len)
		bpf_map_delete_elem(&requests, &address);
	return 0;
}
