/* Gives the kernel side's threads, files and drives their ids, and defines them in the trace. */
#pragma once

#include "../host/file_systems.h"
#include "base/map.h"
#include "base/vector.h"
#include "bpf/record.h"
#include "format/trace.h"

struct catalog_thread {
	uint32_t process, parent;
	int64_t last_end_ns[2]; /* of its own events, and of its block requests */
	int64_t exit_ns;	/* or 0 */
};

/* The namespace that a process's id is of. */
enum pid_view {
	PID_OF_HOST,
	PID_OF_TRACER,
	PID_VIEWS,
};

/* Zeroed is empty; set the writer before use. */
struct catalog {
	struct trace_writer *writer;
	struct map thread_ids, file_ids;   /* by key */
	struct map files_alike;		   /* ids by likeness */
	struct map process_ids[PID_VIEWS]; /* of the last process that had each pid */
	uint32_t file_count;
	struct drive_list drives;
	struct file_systems file_systems;
	VECTOR(struct catalog_thread) threads; /* by id */
};

/* Takes a definition from the kernel side. A ring_handler, whose context is the catalog. */
int catalog_define(void *context, const void *definition, size_t bytes, struct error *err);
void catalog_free(struct catalog *catalog);

/* NO_ID for a key that has not been defined. */
static inline uint32_t catalog_id(const struct map *ids, uint64_t key)
{
	const uint64_t *id = map_find(ids, key);

	return id ? *id : NO_ID;
}
