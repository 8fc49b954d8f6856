/* The stages of block requests as blktrace sees them, from all CPUs and so out of order. */
#pragma once

#include "block_records.h"
#include "requests.h"

#define STAGES_NAME_BYTES 32
#define STAGES_MAX_NS (INT64_MAX / 2)

/* A CPU's records of one device, which it numbers. */
struct cpu_stream {
	uint32_t sequence;
	int64_t ns;
	bool begun;
};

struct stage_name {
	char text[STAGES_NAME_BYTES];
};

/* Zeroed is empty. It comes first in an importer's state. */
struct stages {
	struct request_window requests;
	struct merge_sort records;
	struct map name_of, stream_of; /* places in the lists, plus one */
	VECTOR(struct stage_name) names;
	VECTOR(struct cpu_stream) streams;
	uint64_t repeated; /* sequence numbers that went back */
	int64_t origin_ns; /* of the trace, on the clock of the stages */
	bool issues[IMPORT_MAX_DRIVES + 1];
};

/* A pid keeps its first name. */
int stages_name(struct input *input, uint32_t pid, struct word name, struct error *err);
/* The stream lasts until the next call. */
int stages_stream(struct input *input, uint32_t device, uint32_t cpu, struct cpu_stream **stream,
		  struct error *err);
/* `stage` has the action, pid and status, and `event` the kind, drive, range and flags. */
int stages_add(struct input *input, struct block_record stage, const struct event *event,
	       int64_t ns, struct error *err);
/* As an importer's. */
int stages_finish(struct input *input, struct error *err);
void stages_release(void *state);
