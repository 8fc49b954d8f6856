/* Who made a record: the threads and processes of a run, and their parents. */
#pragma once

#include "../calls/calls.h"
#include "record.h"

/* A thread of the log that is being read. */
struct dftracer_thread {
	uint32_t task;
	struct call sample; /* the last, which a longer one may yet enclose */
};

struct dftracer_log {
	struct map places; /* from pid and tid to a lane, plus one */
	VECTOR(struct dftracer_thread) lanes;
	struct map heads;    /* from a pid to its first task */
	uint64_t host;	     /* the first that it names */
	VECTOR(char) spread; /* a record over several lines, so far */
	int depth;	     /* of its braces */
	bool broken;	     /* or it ends within a string */
	struct error why_broken;
	int64_t unit_ns;
	uint64_t aggregates;
	uint64_t strays, first_stray; /* transfers that are left out; a line */
};

/* A process, whose parent is looked for once all logs are read. */
struct dftracer_process {
	uint32_t task, ppid;
	uint64_t host;
};

struct dftracer {
	struct dftracer_log log;
	VECTOR(struct dftracer_process) processes;
	struct map hosts;
	uint64_t steps, samples;
};

static inline bool name_ends(struct word name, const char *end)
{
	return word_length(name) >= strlen(end) &&
	       word_is((struct word){ name.end - strlen(end), name.end }, end);
}

/* The index of the record's lane, or a negative errno. */
int lanes_find(struct input *input, const struct dftracer_record *record, struct error *err);
/* Takes in what tells a process from a thread, and who made it. */
void lanes_note_kin(struct input *input, const struct dftracer_record *record,
		    const struct dftracer_thread *lane);
/* Once all logs are read. */
int lanes_find_parents(struct input *input, struct error *err);
