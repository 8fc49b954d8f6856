/* New numbers for a trace's channels, inodes and disk addresses, in the order of the true ones. */
#pragma once

#include "../secret.h"
#include "analyze/evidence.h"
#include "base/map.h"
#include "base/vector.h"
#include "messages.h"

/* Zeroed is empty. */
struct places {
	struct map channels;
	struct map devices;
	VECTOR(struct map) chunks; /* by drive: where a request begins, to that place's new one */
	VECTOR(uint32_t) inodes;   /* by file */
	VECTOR(uint32_t) largest_bytes; /* by file: of one transfer */
	struct blurred_messages messages;
	size_t chunk_count;
};

/* Reads the whole trace. */
int places_survey(struct places *places, struct analysis *analysis, const struct secret *secret,
		  const struct progress *progress, struct error *err);
uint64_t places_channel(const struct places *places, uint64_t channel);
uint64_t places_address(const struct places *places, const struct event *request);
/* Numbers devices from 1, as they come. 0 when memory ran out. */
uint64_t places_device(struct places *places, uint64_t device);
void places_free(struct places *places);
