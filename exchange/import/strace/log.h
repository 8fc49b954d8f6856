/* One log of strace: its clock, and which task each line is of. */
#pragma once

#include "line.h"

/* When a line was written, and where. */
struct line_stamp {
	int64_t ns;
	uint64_t place;
};

/* A task's lines. */
struct strace_task {
	uint32_t task;
	char *unfinished; /* a call's first part, from its name on */
	struct line_stamp began;
	bool exited, moved; /* moved: to another folder */
	bool holds;	    /* a wait without a duration, which lasts until the next line */
	struct call held;
};

struct strace_log {
	bool begun;
	uint64_t space;
	uint32_t file_pid; /* in its name, as under -ff */
	struct map places; /* from a pid to its strand, plus one */
	VECTOR(struct strace_task) strands;
	size_t alone;	    /* the strand of lines without a pid */
	bool alone_unnamed; /* its pid has not shown yet */
	uint32_t cloning;   /* tasks with an unfinished clone */
	size_t unfinished_bytes;

	enum clock clock;
	bool fine, relative, timeless, has_calls, timed_calls;
	int64_t now_ns, day_ns;
	int64_t last_ns; /* as written, under -r */
	uint64_t rises;
	bool falls;

	char *broken; /* a line that other output cut in two */
	uint64_t broken_line;
	uint64_t asynchronous;
};

int log_set_time(struct input *input, const struct prefix *prefix, struct error *err);
/* Each gives the index of a strand, or a negative errno. */
int log_strand(struct input *input, const struct prefix *prefix, bool resumes, struct error *err);
int log_child(struct input *input, uint32_t pid, struct error *err);
