/* Sends records and definitions to the tracer, and counts what could not be sent. */
#pragma once

#include "../kernel/types.h"

#include "bpf/record.h"

const volatile struct bpf_settings settings = {};
struct tallies tallies = {};

/* The tracer makes the rings, in the size that it wants. It reads them on a timer. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, RINGS_MAX);
	__type(key, uint32_t);
	__type(value, uint32_t);
} rings SEC(".maps");

/* A bijection that spreads every bit: the finalizer of MurmurHash3. */
static __always_inline uint64_t scramble(uint64_t value)
{
	value = (value ^ (value >> 33)) * 0xff51afd7ed558ccdULL;
	value = (value ^ (value >> 33)) * 0xc4ceb9fe1a85ec53ULL;
	return value ^ (value >> 33);
}

static __always_inline void count_lost(void)
{
	__sync_fetch_and_add(&tallies.lost_events, 1);
}

static __always_inline bool definition_send(void *definition, uint64_t bytes)
{
	uint32_t index = DEFINITIONS_RING;
	void *ring = bpf_map_lookup_elem(&rings, &index);

	return ring && bpf_ringbuf_output(ring, definition, bytes, BPF_RB_NO_WAKEUP) == 0;
}

/*
 * Sends a record that ends now, on its thread's ring, or counts it as lost. Returns its end, or 0.
 * The clock is read after the place is taken, so whatever the tracer has not yet seen in a ring
 * ends later than the moment at which it looked. The trace's watermarks rest on that.
 */
static __always_inline int64_t record_send(const struct record *record)
{
	uint32_t index = DEFINITIONS_RING + 1 + (uint32_t)record->thread % settings.event_rings;
	void *ring = bpf_map_lookup_elem(&rings, &index);
	struct record *sent = ring ? bpf_ringbuf_reserve(ring, sizeof(*sent), 0) : NULL;
	int64_t now_ns;

	if (!sent) {
		count_lost();
		return 0;
	}
	*sent = *record;
	now_ns = bpf_ktime_get_ns();
	sent->end_ns = record->kind == EVENT_FAULT && record->end_ns ? record->end_ns : now_ns;
	bpf_ringbuf_submit(sent, BPF_RB_NO_WAKEUP);
	return now_ns;
}
