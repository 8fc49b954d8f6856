/* What an importer works with: one input file, and the trace that all inputs go into. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "drive_choice.h"
#include "exchange/import.h"
#include "format/gaps.h"
#include "format/trace.h"
#include "read/lines.h"
#include "read/words.h"

#define IMPORT_MAX_FILES (1U << 22)
#define IMPORT_MAX_DRIVES (TRACE_MAX_DRIVES - 1)
#define IMPORT_MAX_THREADS (1U << 20)
/* Unix times that a log may have: from 2008 to 2039. */
#define IMPORT_LEAST_DATE_S 1200000000
#define IMPORT_MOST_DATE_S 2200000000
#define IMPORT_MAX_SKIPPED (1U << 20) /* lines of one file */

extern const struct importer importer_dftracer, importer_dxt, importer_strace;
extern const struct importer importer_blkparse, importer_fio;
extern const struct importer importer_blktrace, importer_msr, importer_alibaba, importer_tencent;

struct named {
	char *name;
	uint64_t extent_bytes;
	uint64_t requests; /* of a drive */
	bool read, in_memory;
	bool among_others; /* the log has a program's own files too, so a read makes it no data */
	uint8_t type, role;
};

/* Files or drives; an id is an index plus one. */
struct names {
	struct map ids; /* by a hash of the name */
	VECTOR(struct named) list;
	uint32_t last; /* found */
};

struct totals {
	uint64_t read_ops, read_bytes, write_ops, write_bytes;
	uint64_t trim_ops, trim_bytes, flush_ops;
};

/* One thread's reads and writes. */
struct pace_seen {
	int64_t first_ns, last_ns;
	uint64_t ops, bytes;
};

struct import {
	struct trace_writer *writer;
	struct warnings *warnings;
	struct warnings unknowns; /* what the sources could not tell */
	struct names files, drives;
	struct drive_choice choice;
	struct call_log *calls; /* gathered, to be played once all inputs are read */
	size_t input_count;
	uint32_t threads;
	uint64_t events;
	struct totals file_io, block_io;
	uint64_t records, damaged; /* lines or records that were read; those that made no sense */
	struct error first_damage;
	unsigned gaps;		 /* a bit for each enum log_gap */
	int64_t time_unit_ns;	 /* the user's, or 0 */
	int64_t assumed_unit_ns; /* a format's, which some input's times were taken to be in */
	VECTOR(struct pace_seen) paces; /* by thread */
	bool has_times, has_durations;	/* set by the importers */
	bool hides_steps;		/* any that were found in it would be false */
};

struct input {
	struct import *import;
	const struct importer *importer;
	void *state;
	const char *path;
	struct unpack *bytes;
	struct lines *lines;		 /* of a text format */
	struct line line;		 /* of a binary one, `number` counts the records */
	struct input *next;		 /* in the pool */
	uint64_t skipped, first_skipped; /* lines */
	uint64_t reversals;		 /* lines whose time went back */
	int64_t base_ns;		 /* where its own time 0 lies in the trace */
	int64_t now_ns;			 /* of the last line */
	int64_t settled_ns;		 /* set by the importer: no event to come ends earlier */
};

/* These fail with the file, the line and the cause. With the first two, only that record is lost.
 */
int input_refuse(struct input *input, struct error *err, const char *format, ...) PRINTF_LIKE(3);
int input_out_of_range(struct input *input, const char *what, uint64_t limit, const char *unit,
		       struct error *err);
int input_refuse_all(struct input *input, struct error *err, const char *format, ...)
	PRINTF_LIKE(3);
int input_over_limit(struct input *input, const char *what, uint64_t limit, const char *unit,
		     struct error *err);
/* Counts a record that was refused for this cause. */
void input_count_damage(struct input *input, const struct error *cause);
/* Of its times: the user's unit, or else the format's. */
int64_t input_time_unit_ns(struct input *input, int64_t usual_ns);
/* Warns if a log's first time is a date only in another unit than its format's. */
void input_check_date(struct input *input, uint64_t count, int64_t unit_ns);
/* Counts a line that holds nothing of the format. */
void input_skip(struct input *input);
/* Sets now_ns from a count of some unit on the log's own clock. It never goes back. */
int input_set_time(struct input *input, uint64_t count, int64_t unit_ns, struct error *err);
/* Sets an event's offset, length and result, from counts of some unit. */
int input_set_range(struct input *input, struct event *event, uint64_t offset, uint64_t length,
		    uint32_t unit_bytes, struct error *err);

/* Leaves the name's id in `last`, and gives 1 if it is new. */
int input_name(struct input *input, struct names *names, struct word name, uint32_t most,
	       struct error *err);
void names_free(struct names *names);
/* Each gives an id, or a negative errno. A name that was seen before has the same id. */
int input_file(struct input *input, struct word path, struct error *err);
/* Or 0, for a drive that the user did not choose. */
int input_drive(struct input *input, struct word name, uint64_t device, struct error *err);
/* A new process. */
int input_thread(struct input *input, struct word name, uint32_t pid, struct error *err);
int input_event(struct input *input, const struct event *event, struct error *err);

/* Counts records that the log is known to lack, or that could not be taken. */
void import_lose(struct import *import, uint64_t count);

static inline void import_note_gap(struct import *import, enum log_gap gap)
{
	import->gaps |= 1U << gap;
}

/* Warns if the times cannot be in the unit that was assumed. */
void import_check_pace(struct import *import);
/* Defines the files again, with the sizes and roles that their I/O showed. */
int import_settle_files(struct import *import, struct error *err);
void import_free(struct import *import);
