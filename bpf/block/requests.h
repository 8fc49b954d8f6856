/* Follows the job's bios into requests, and records each request from issue to completion. */
#pragma once

#include "owners.h"

#define ISSUED_REQUESTS 16384
#define BIOS_SEARCHED 32

/* From the address of a request that is at the drive to its record so far. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, ISSUED_REQUESTS);
	__type(key, uint64_t);
	__type(value, struct record);
} requests SEC(".maps");

/* A disk's device number. One that is named like nvme3c5n1 is a hidden path to nvme3n1. */
__noinline int disk_number(uint64_t address)
{
	struct gendisk *disk = (struct gendisk *)address;
	uint32_t subsystem = 0, number = 0;
	bool hidden = false;
	char name[24] = "";

	BPF_CORE_READ_STR_INTO(&name, disk, disk_name);
	if (name[0] == 'n' && name[1] == 'v' && name[2] == 'm' && name[3] == 'e') {
		for (uint32_t i = 4; i < sizeof(name) && name[i]; i++) {
			if (name[i] == 'c') {
				hidden = true;
				subsystem = number;
			}
			number = name[i] > '9' ? 0 : number * 10 + name[i] - '0';
		}
	}
	if (hidden)
		return (int)(DRIVE_MULTIPATH | subsystem << DRIVE_NAMESPACE_BITS | number);
	return BPF_CORE_READ(disk, major) << KERNEL_MINOR_BITS | BPF_CORE_READ(disk, first_minor);
}

SEC("tp_btf/block_bio_queue")
int BPF_PROG(on_block_bio_queue, struct bio *bio)
{
	uint64_t owner = owner_of_bio(bio);

	owner_set(bio, owner);
	owner_hand_down(bio, owner);
	if (owner && (bio->bi_opf & REQUEST_FLAG(PREFLUSH)))
		owner_set(BPF_CORE_READ(bio, bi_bdev, bd_disk), owner);
	return 0;
}

/* A multipath drive sends a bio on to one of its paths without queueing it again. */
SEC("tp_btf/block_bio_remap")
int BPF_PROG(on_block_bio_remap, struct bio *bio)
{
	uint64_t owner = bio->bi_opf & REQUEST_FLAG(PREFLUSH) ? owner_of_bio(bio) : 0;

	if (owner)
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

/*
 * Some kernels now and then run no program for a completion, and count no miss. That shows when the
 * request's address is next used. It is recorded then, with no duration, so that the totals hold.
 */
static __always_inline void request_settle_earlier(uint64_t address)
{
	struct record *record = bpf_map_lookup_elem(&requests, &address);

	if (!record)
		return;
	record->start_ns = 0;
	record_send(record);
	bpf_map_delete_elem(&requests, &address);
}

/* It will be issued again, and is timed from then. */
SEC("tp_btf/block_rq_requeue")
int BPF_PROG(on_block_rq_requeue, struct request *request)
{
	uint64_t address = (uint64_t)request;

	bpf_map_delete_elem(&requests, &address);
	return 0;
}

SEC("tp_btf/block_rq_issue")
int BPF_PROG(on_block_rq_issue, struct request *request)
{
	struct gendisk *disk = kernel_request_disk(request);
	uint64_t address = (uint64_t)request;
	struct record record;

	request_settle_earlier(address);
	__builtin_memset(&record, 0, sizeof(record));
	record.kind = request_kind(request->cmd_flags);
	if (record.kind == EVENT_BLOCK_FLUSH)
		record.thread = flush_take_owner(disk);
	else if (record.kind && request->__data_len)
		record.thread = request_owner(request);
	if (!record.thread)
		return 0;
	if (record.kind != EVENT_BLOCK_FLUSH) {
		record.offset = request->__sector << SECTOR_SHIFT;
		record.length = request->__data_len;
	}
	record.flags = request_flags(request->cmd_flags);
	record.object = (uint32_t)disk_number((uint64_t)disk);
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
	if (bytes >= request->__data_len) {
		bpf_map_delete_elem(&requests, &address);
		return 0;
	}
	record->offset += bytes;
	record->length = request->__data_len - bytes;
	return 0;
}
