/* The first pass over a trace: its files, threads and drives, and the events that show its steps.
 */
#pragma once

#include "base/arith.h"
#include "base/map.h"
#include "base/progress.h"
#include "base/table.h"
#include "format/trace.h"
#include "gpus.h"
#include "path_traits.h"
#include "thread_facts.h"

struct read_stamp {
	int64_t ns;
	uint32_t thread;
};

/* What each read looks at lies together, from `read_bytes` on, to take few cache lines. */
struct file_facts {
	char *path;
	struct path_traits path_traits;
	uint64_t inode;
	uint64_t first_size_bytes; /* when the trace first named it */
	uint64_t written_bytes;
	uint64_t written_extent_bytes;	   /* the end of the furthest write */
	int64_t last_write_ns, writing_ns; /* writing: from each opening to its last write */
	uint32_t writes, opens_for_writing;
	uint32_t writer;		   /* the last thread that wrote */
	uint64_t read_bytes, extent_bytes; /* extent: the end of the furthest read */
	struct read_stamp first_read, last_read;
	int64_t found_ns; /* the first call on it that succeeded */
	uint64_t size_bytes;
	uint32_t drive;
	uint8_t type, declared_role;
	bool in_memory, created, executed, mapped;
	bool opened_by_workers; /* by any process but a trainer's; the recording sets this */
	bool named_checkpoint;	/* by the trace, even if that only passes on what was found */
	bool saved;		/* by the framework */
	bool found;		/* some call on it succeeded */
	bool changed;		/* in its contents, size or name */

	/* Worked out after the first pass. */
	bool kept;		/* by --path */
	bool may_be_sample;	/* it may be data, and is not the system's */
	bool used;		/* a batch or a checkpoint has an operation on it */
	bool evaluated;		/* an evaluation has one */
	bool sampled;		/* and a batch read some of it */
	bool beside_data;	/* it is one of the data set's folders, or in one */
	bool like_samples;	/* it is data, of a kind that batches read if any is */
	bool like_checkpoint;	/* in how it was written */
	bool beside_checkpoint; /* it is a checkpoint's folder, or was made at one go in that */
	bool restored;		/* it is a checkpoint that was loaded before the first step */
	bool compiled;		/* a compiler's input, cache or scratch file */
	uint8_t role;		/* enum file_role */
	uint32_t visited_epoch; /* the last in which a batch read it, plus one */
};

struct drive_facts {
	char *name, *model;
	uint64_t requests;
	uint32_t group;
	bool holds_files;
	bool kept; /* by --path */
};

/* Who used a pipe. */
struct pipe_facts {
	uint64_t inode;
	uint32_t reader, writer;	 /* the first thread of each kind */
	bool many_readers, many_writers; /* of several processes */
	int64_t read_until_ns;		 /* the end of its last read or poll */
	bool framed; /* read as Python's multiprocessing does: a 4-byte length, then the message */
};

/* Each vector is indexed by id; item 0 stands for NO_ID. */
struct census {
	struct spill *spill;
	VECTOR(struct file_facts) files;
	VECTOR(struct thread_facts) threads;
	VECTOR(struct drive_facts) drives;
	VECTOR(struct pipe_facts) pipes; /* in the order found */
	struct map pipe_places;		 /* inode to index */
	struct gpus gpus;
	int64_t first_ns, last_ns;
	int64_t longest_request_ns;
	uint64_t frames;
	uint32_t page_bytes;	/* of the host */
	struct runs block_runs; /* of reads, until a file is read */
	bool reads_files, has_marks, calls_accelerator, calls_framework;
	unsigned libraries; /* enum library_kind: what the job loaded */
};

/* The census starts zeroed, but for its spill. */
int census_take(struct census *census, struct trace_reader *reader, const struct progress *progress,
		struct error *err);
/*
 * A worker's messages show its batches with no need of runs, so the census stops keeping those of
 * a process at its first message from an older one. This reads the trace again for the processes
 * that are marked, by id, or for all if that is NULL. It reads only the frames that they are in.
 */
int census_need_runs(struct census *census, const bool *processes, struct trace_reader *reader,
		     const struct progress *progress, struct error *err);
/* The cores that the captured job had, or 0. */
double header_cores(json_object *header);
/* Whether the trace holds the process's start, and its end. */
bool census_saw_start(const struct census *census, uint32_t process);
bool census_saw_end(const struct census *census, uint32_t process);
/* The thread of a process with the most signs of a kind and flags, if it has any; else NO_ID. */
uint32_t census_busiest(const struct census *census, uint32_t process, uint16_t kind, uint16_t mask,
			uint16_t flags);
const struct pipe_facts *census_pipe(const struct census *census, uint64_t inode);
void census_free(struct census *census);

static inline uint32_t census_process(const struct census *census, uint32_t thread)
{
	return census->threads.items[thread].process;
}

#define PREFETCH_EVENTS 512
#define PREFETCH_LEAST_FILES 4096

/*
 * A shuffled data set's files come in an order that the processor's cache cannot foresee. They are
 * fetched many at a time, so that their misses of the TLB overlap. Unless this is inlined first,
 * GCC takes it for a function with no effect, and drops the call.
 */
__attribute__((always_inline)) static inline void
census_prefetch(const struct census *census, const struct trace_frame *frame, size_t place)
{
	uint32_t opened[PREFETCH_EVENTS];
	size_t count = 0;

	if (place % PREFETCH_EVENTS || census->files.count < PREFETCH_LEAST_FILES)
		return;
	for (size_t i = place; i < place + PREFETCH_EVENTS && i < frame->event_count; i++) {
		opened[count] = frame->events[i].object;
		count += frame->events[i].kind == EVENT_OPEN;
	}
	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(&census->files.items[opened[i]].read_bytes);
		__builtin_prefetch(&census->files.items[opened[i]].size_bytes);
		__builtin_prefetch(&census->files.items[opened[i]].visited_epoch);
	}
}

/* The bytes that a file call moved, or a block request. */
static inline uint64_t event_moved_bytes(const struct event *event)
{
	if (event->result < 0)
		return 0;
	return event_is_block(event) ? event->length : (uint64_t)event->result;
}

static inline bool event_reads_file(const struct event *event)
{
	return event->kind == EVENT_READ ||
	       (event->kind == EVENT_FAULT && !(event->flags & FAULT_WRITE));
}

static inline bool event_changes_file(const struct event *event)
{
	const unsigned changing = 1 << EVENT_WRITE | 1 << EVENT_RENAME | 1 << EVENT_UNLINK |
				  1 << EVENT_TRUNCATE | 1 << EVENT_ALLOCATE;

	return (changing >> event->kind & 1) ||
	       (event->kind == EVENT_OPEN && (event->flags & OPEN_TRUNCATE));
}

/* The drive that stands for all that share a file system with this one. */
static inline uint32_t census_group(const struct census *census, uint32_t drive)
{
	return census->drives.items[drive].group ?: drive;
}

#define FOR_EACH_THREAD(id, census, process)                                                       \
	for (uint32_t id = (process); (id); (id) = (census)->threads.items[id].next_sibling)
