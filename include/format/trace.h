/* Reading and writing traces as streams. docs/format.md specifies the file. */
#pragma once

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "format/event.h"

/* Times are kept to this resolution. */
#define TRACE_TICK_NS 100
/* No event ends later than this (about two years), so sums of a few times cannot overflow. */
#define TRACE_MAX_NS (1LL << 56)
/* Nor does an offset or length of a file call or block request, or a file's size, exceed this. */
#define TRACE_MAX_BYTES (1ULL << 60)
/* The length of a path, or of any other string in a definition. */
#define TRACE_MAX_PATH 4096
/* The range of any event's result. */
#define TRACE_MIN_RESULT (-4095)
#define TRACE_MAX_RESULT (1LL << 31)
/* The greatest ids, and count of lost events. */
#define TRACE_MAX_FILES (1U << 30)
#define TRACE_MAX_THREADS (1U << 24)
#define TRACE_MAX_DRIVES (1U << 16)
#define TRACE_MAX_LOST (1ULL << 62)

enum file_type {
	FILE_REGULAR = 0,
	FILE_FOLDER = 1,
	FILE_DEVICE = 2, /* a block device, opened as a file */
};

enum file_role {
	ROLE_UNDECLARED = 0, /* for the analyzer to work out */
	ROLE_DATA = 1,
	ROLE_CHECKPOINT = 2,
	ROLE_OTHER = 3,
};

/* What a file's name showed, for a trace that no longer has the name. */
enum file_trait {
	TRAITS_DECLARED = 1 << 0, /* these and `family` hold, whatever the path says */
	TRAIT_CODE = 1 << 1,
	TRAIT_SYSTEM = 1 << 2,
	TRAIT_ROLE_FOUND = 1 << 3, /* its role is what an analysis found, and no one's word */
	TRAIT_HELD_OUT_SHIFT = 8,  /* from here up: the words in its path such as "val" */
};

/*
 * Definitions. Ids are given in order from 1, and each is defined before an event names it.
 * Defining an id again replaces what was known: a file grew or was renamed, a thread ran exec.
 * Strings are bytes from a stranger, and never NULL when they come from the reader.
 */
struct trace_file {
	uint32_t id;
	uint32_t drive;	 /* the first drive that holds it, or NO_ID */
	uint8_t type;	 /* enum file_type */
	uint8_t role;	 /* enum file_role */
	bool in_memory;	 /* on tmpfs or the like */
	uint64_t device; /* of its file system: major << 32 | minor */
	uint64_t inode;
	uint64_t size_bytes;
	const char *path;
	uint32_t traits; /* enum file_trait */
	uint32_t family; /* files with one number had one extension */
};

struct trace_thread {
	uint32_t id;
	uint32_t process; /* the first thread of its process: itself or a lower id */
	uint32_t parent;  /* the thread that made it: a lower id, or NO_ID */
	uint32_t host;	  /* 0 but in merged traces */
	uint32_t pid, tid;
	const char *name;
	bool interpreter; /* it ran Python, though its name does not say so */
};

struct trace_drive {
	uint32_t id;
	uint32_t sector_bytes; /* 0 where unknown, as are the rest */
	uint32_t group;	       /* the first drive with which it shares a file system: a lower id */
	uint64_t device;       /* major << 32 | minor */
	uint64_t size_bytes;
	uint64_t readahead_bytes;
	const char *name, *model, *scheduler;
};

struct trace_writer;

/*
 * The writer takes over `fd`, which may be a pipe; `name` is for messages. The header is a JSON
 * object, which stays the caller's. docs/format.md lists its keys.
 */
int trace_writer_open(struct trace_writer **writer, int fd, const char *name, json_object *header,
		      struct error *err);
int trace_writer_file(struct trace_writer *writer, const struct trace_file *file,
		      struct error *err);
int trace_writer_thread(struct trace_writer *writer, const struct trace_thread *thread,
			struct error *err);
int trace_writer_drive(struct trace_writer *writer, const struct trace_drive *drive,
		       struct error *err);
/*
 * Threads may interleave in any way. Each thread's events come in the order in which they ended;
 * so do its block requests, which are a sequence of their own. Only a block request may have
 * NO_ID for its thread. An event, definition or note that a reader would refuse gets -EINVAL, and
 * the writer can go on; after any other error it writes no more.
 */
int trace_writer_event(struct trace_writer *writer, const struct event *event, struct error *err);
/* Adds keys to the header, or replaces them: for what is learnt while the trace is written. */
int trace_writer_note(struct trace_writer *writer, json_object *keys, struct error *err);
/* Counts events that happened and are not in the trace. */
void trace_writer_lost(struct trace_writer *writer, uint64_t count);
/* Promises that no event still to come ended before this time. */
void trace_writer_watermark(struct trace_writer *writer, int64_t ns);
/* Writes what is held back as a frame. The writer also does so whenever it holds enough. */
int trace_writer_flush(struct trace_writer *writer, struct error *err);
uint64_t trace_writer_bytes(const struct trace_writer *writer);
/*
 * Keeps the finished trace within a size. Once it is full, events and definitions get -ENOBUFS,
 * notes are kept while they fit in a small reserve, and the trace can still be finished.
 */
void trace_writer_limit(struct trace_writer *writer, uint64_t bytes);
bool trace_writer_full(const struct trace_writer *writer);
/* Writes the index and the end record, and closes the file with a check. */
int trace_writer_finish(struct trace_writer *writer, struct error *err);
/* Without trace_writer_finish first, this leaves a trace that reads as cut short. */
void trace_writer_close(struct trace_writer *writer);
DEFINE_CLEANUP(trace_writer)

/*
 * One frame, valid until the next is read. Its definitions come before its events. Events stand
 * in runs of one thread, in that thread's order. The reader has checked every id and limit, and
 * has left out kinds that it does not know.
 */
struct trace_frame {
	const struct trace_file *files;
	const struct trace_thread *threads;
	const struct trace_drive *drives;
	const struct event *events;
	size_t file_count, thread_count, drive_count, event_count;
	int64_t watermark_ns; /* events of later frames end no earlier */
};

/* What has been read so far. */
struct trace_status {
	uint32_t version;
	uint64_t frames, events, lost_events;
	uint64_t read_bytes, size_bytes; /* of the file */
	bool complete;			 /* the end record was reached, and it agrees */
	char damage[256]; /* at the end, when not complete: what is wrong, and where */
};

struct trace_reader;

/*
 * Fails for a file that is missing, is no trace, is of a newer version or has no whole header.
 * "-" is standard input.
 */
int trace_reader_open(struct trace_reader **reader, const char *path, struct error *err);
/* 1 with a frame, or 0 at the end. A cut or damage is an end, told by the status, not an error. */
int trace_reader_next(struct trace_reader *reader, struct trace_frame *frame, struct error *err);
/*
 * Keeps the last frame valid while more are read, until this has been called so many times more.
 * With fewer, two threads that share busy cores with others would mostly wait for each other.
 */
#define TRACE_KEPT_FRAMES 3
void trace_reader_keep(struct trace_reader *reader);
/*
 * Starts again from the first frame. After a pass that reached the end, later passes end at the
 * same frame, even if the file is still being written.
 */
int trace_reader_rewind(struct trace_reader *reader, struct error *err);
/*
 * Passes over the next frame at almost no cost, if an earlier pass reached the end. As
 * trace_reader_next, but for the frame. Later frames may name the ids that this one defined.
 */
int trace_reader_skip(struct trace_reader *reader, struct error *err);
/* The header, with the notes read so far. It belongs to the reader. */
json_object *trace_reader_header(const struct trace_reader *reader);
/* The size of a page on the host that a header describes; 4 KiB where it gives no possible one. */
uint32_t trace_page_bytes(json_object *header);
const struct trace_status *trace_reader_status(const struct trace_reader *reader);
void trace_reader_close(struct trace_reader *reader);
DEFINE_CLEANUP(trace_reader)

/* Hands out a reader's frames with their events in the order of their ends, across threads. */
struct trace_sorter;

int trace_sorter_open(struct trace_sorter **sorter, struct trace_reader *reader, struct error *err);
/* As trace_reader_next. Memory is bounded, so a trace with false watermarks is sorted in part. */
int trace_sorter_next(struct trace_sorter *sorter, struct trace_frame *frame, struct error *err);
void trace_sorter_close(struct trace_sorter *sorter);
DEFINE_CLEANUP(trace_sorter)

/* "read", "block_read" and so on; NULL for a kind that this version does not know. */
const char *event_kind_name(unsigned kind);
/* By enum framework_call, and then NULL. */
extern const char *const framework_call_names[];
