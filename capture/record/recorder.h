/* Moves what the probes send into a trace. */
#pragma once

#include "../job/survivors.h"
#include "../kernel/tracer.h"
#include "catalog.h"

/* Zeroed but for `probes`, it is ready to skip or to open. */
struct recorder {
	struct tracer *tracer;
	struct trace_writer *writer;
	struct catalog catalog;
	struct survivors survivors;
	struct map iterators;		     /* tf.data's numbers, by key */
	VECTOR(struct record) announcements; /* of probes, from before the trace */
	int64_t origin_ns;		     /* the trace's time 0 */
	int64_t ended_ns; /* when the job ended, if it did and its requests were waited for */
	int64_t cut_ns;	  /* the trace's length, if it ends while the job goes on; else 0 */
	int64_t watermark_ns, flush_due_ns;
	bool filters_drives; /* keeps the requests only of drives that hold files */
	uint64_t events, lost_events;
	uint64_t file_transfers, moved_bytes; /* reads, writes and faults */
	uint64_t lost_by_probes; /* the part of lost_events that the kernel side counted */
};

/* Before the trace begins: empties the rings of events. Definitions stay in theirs. */
int recorder_skip(struct recorder *recorder, struct error *err);
/* Begins the trace. Takes over `fd`, and writes the header, with the time of the start. */
int recorder_open(struct recorder *recorder, int fd, const char *name, json_object *header,
		  struct error *err);
/* From here on, requests are kept only for the drives of such folders, and of recorded files. */
int recorder_keep_drives(struct recorder *recorder, int folder_fd, struct error *err);
/* Empties the rings once, and writes a frame if one is due. */
int recorder_drain(struct recorder *recorder, struct error *err);
/* After a drain: writes an event of no duration, as of then. It shifts none of its thread's own. */
int recorder_add_moment(struct recorder *recorder, struct event event, struct error *err);
/* Detaches the probes, and writes what is left and the trace's end. */
int recorder_finish(struct recorder *recorder, struct error *err);
void recorder_count_lost(struct recorder *recorder, uint64_t count);
void recorder_close(struct recorder *recorder);
