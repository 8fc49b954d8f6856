/*
 * Logs of calls are not in the order of time, and one log's descriptors may come from another's. So
 * their importers gather all calls here, and those are then played in order, as a kernel would.
 */
#pragma once

#include "../input.h"
#include "base/merge_sort.h"
#include "call.h"

/* The latest time on a log's own clock. */
#define CALLS_MAX_NS (1LL << 62)

/* A thread or process, as the logs number it. */
struct logged_task {
	struct input *input;
	uint64_t space; /* within which its number is unique */
	uint32_t pid, tid;
	uint32_t process, parent; /* tasks, where no clone says so; or 0 */
	uint32_t program, folder; /* names: what it ran last, and where it began; or 0 */
	uint32_t host;
	uint32_t rank;	  /* plus one, where known ahead: such tasks get their ids in that order */
	int64_t first_ns; /* of its calls */
	bool reads, ignored;
};

struct call_log {
	struct merge_sort by_turn;
	struct names names; /* as the logs spell them */
	struct map aliases; /* from a name that stood in for one to come, to that one */
	struct map hashes;  /* from a log's hash of a name to the name */
	uint64_t unnamed;   /* names that stood in */
	VECTOR(struct logged_task) tasks; /* item 0 is none */
	struct map task_ids;
	struct map seconds; /* how many rough calls each has */
	uint64_t count;
	int64_t first_ns;
	int64_t first_clock_ns; /* the first time of day in any log, plus one */
};

/* Makes the import's `calls`, if need be. So do the next two. */
int calls_begin(struct input *input, struct error *err);
/* Each gives a number from 1, or a negative errno. What was seen before has the same number. */
int calls_name(struct input *input, struct word name, struct error *err);
int calls_task(struct input *input, uint64_t space, uint32_t tid, struct error *err);
/* Makes a task known by another number too. */
int calls_renumber_task(struct input *input, uint32_t task, uint32_t tid, struct error *err);
/* Checks it against the limits. A place of 0 becomes that of the input's line. */
int calls_add(struct input *input, struct call *call, struct error *err);

static inline struct logged_task *calls_get_task(const struct input *input, uint32_t task)
{
	return &input->import->calls->tasks.items[task];
}

static inline const char *calls_get_name(const struct call_log *calls, uint64_t name)
{
	return calls->names.list.items[name - 1].name;
}

static inline uint64_t calls_hash(struct word word)
{
	uint64_t hash = 0;

	for (const char *at = word.start; at < word.end; at++)
		hash = mix64(hash + (unsigned char)*at);
	return hash;
}

/* Seconds with a point or a comma, to the nanosecond. Over CALLS_MAX_NS where they are too many. */
bool calls_seconds(struct word word, int64_t *ns);

/* Once every log is read: writes the events. */
int calls_play(struct import *import, const struct progress *progress, struct error *err);
void calls_close(struct call_log *calls);
