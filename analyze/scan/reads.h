/* What a process read of the files that may be data, in the order of time. */
#pragma once

#include "census.h"

struct data_read {
	struct run run;	   /* from its file's opening, if that came just before */
	int64_t closed_ns; /* the end of the last call on its file before the next read */
};

/* Zeroed is empty. */
struct reads {
	const struct census *census;
	uint32_t process; /* NO_ID for block requests */
	TABLE(struct data_read) list;
	TABLE(struct run) writes;
	uint64_t bytes, written_bytes;
	bool mapped;	       /* some were page faults */
	uint64_t opened_bytes; /* the sizes of the files, once for each opening */
};

int reads_of_process(struct reads *reads, const struct census *census, uint32_t process,
		     struct error *err);
/* The block reads of all threads. There are none if the trace has reads from files. */
int reads_of_drives(struct reads *reads, const struct census *census, struct error *err);
void reads_free(struct reads *reads);

static inline struct run reads_get(const struct reads *reads, uint64_t place)
{
	return table_get(&reads->list, place).run;
}

static inline bool run_reads_data(const struct run *run, const struct census *census)
{
	return run->bytes && !run->writes && census->files.items[run->object].may_be_sample;
}

/* Whether files are mostly read whole, as when each is a sample. */
static inline bool reads_are_whole(const struct reads *reads)
{
	return reads->opened_bytes && reads->bytes >= reads->opened_bytes / 2;
}

/* In how many runs a thread read what may be data, between two times. It stops at `enough`. */
uint64_t thread_count_data_reads(const struct census *census, uint32_t thread, int64_t from_ns,
				 int64_t to_ns, uint64_t enough);

static inline bool thread_reads_data(const struct census *census, uint32_t thread, int64_t from_ns,
				     int64_t to_ns)
{
	return thread_count_data_reads(census, thread, from_ns, to_ns, 1);
}

/* The processes that read a fair part of the data. */
struct reading_processes {
	VECTOR(uint32_t) processes;
	uint64_t data_bytes; /* of all files, with a byte read twice once, at the most */
};

/* Those that are `left_out` do not count. */
int reading_processes_find(struct reading_processes *readers, const struct census *census,
			   const struct map *left_out, struct error *err);
void reading_processes_free(struct reading_processes *readers);
