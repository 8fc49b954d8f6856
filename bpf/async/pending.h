/* Keeps asynchronous requests from their submission to their completion. */
#pragma once

#include "../calls/files.h"

#define PENDING_REQUESTS 32768

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, PENDING_REQUESTS);
	__type(key, uint64_t);
	__type(value, struct pending_request);
} pendings SEC(".maps");

/* One that is still there under the same key completed unseen. */
static __always_inline void pending_add(uint64_t key, const struct pending_request *pending)
{
	if (!pending->record.thread) {
		count_lost();
	} else if (bpf_map_update_elem(&pendings, &key, pending, BPF_NOEXIST)) {
		count_lost();
		bpf_map_update_elem(&pendings, &key, pending, BPF_EXIST);
	}
}

/* False if there is none, or another thread took it first. */
static __always_inline bool pending_take(uint64_t key, struct pending_request *pending)
{
	struct pending_request *found = bpf_map_lookup_elem(&pendings, &key);

	if (!found)
		return false;
	*pending = *found;
	return bpf_map_delete_elem(&pendings, &key) == 0;
}

/* The flags of a read or write, from its file's and from its own RWF_ flags. */
static __always_inline uint16_t pending_flags(struct file *file, uint32_t call_flags)
{
	return transfer_flags(BPF_CORE_READ(file, f_flags)) |
	       (call_flags & (RWF_DSYNC | RWF_SYNC) ? IO_SYNCED : 0);
}
