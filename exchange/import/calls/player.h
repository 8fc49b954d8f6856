/* What is known while the gathered calls are played. */
#pragma once

#include "calls.h"
#include "descriptors.h"

#define PLAYER_WAKES 4096

/* A task while it lives. Its number may be used again. */
struct life {
	struct descriptors *table;
	uint32_t thread, process, pid, program;
	int64_t end_ns;	       /* of its last event */
	int64_t checkpoint_ns; /* until when it writes one */
	uint64_t made_inode;   /* of the channel that it made last */
};

struct file_state {
	uint64_t size_bytes; /* now */
	uint64_t mapped_bytes;
	bool executed, renamed, special;
};

/* The last to wake a futex or write to a pipe. */
struct wake {
	uint64_t key;
	int64_t ns;
	uint32_t thread;
};

struct player {
	struct call_log *calls;
	struct import *import;
	struct openings openings;
	VECTOR(struct life) lives;	 /* by task */
	VECTOR(uint32_t) files_of_names; /* that need no folder: a file plus one, or 0 */
	VECTOR(struct file_state) files;
	struct wake wakes[PLAYER_WAKES];
	struct map founders; /* from a space to the first task of it that no clone made */
	uint64_t inodes;     /* made up so far, for channels whose own the log lacks */
	uint64_t unknown_calls, unknown_bytes, unplaced_calls;
	int64_t second_ns;  /* of the last rough call */
	uint64_t in_second; /* rough calls so far */

	/* The call being played. */
	struct call call;
	struct input *input;
	struct life *life;
};

/* Writes an event with the call's times and thread. */
int player_write(struct player *player, struct event event, struct error *err);
struct wake *player_wake_slot(struct player *player, uint64_t key);
void player_wake(struct player *player, uint64_t key);

/* Each gives a file, 0 for what is not stored, or a negative errno. */
int paths_file(struct player *player, uint32_t folder, uint64_t name, struct error *err);
int paths_unnamed_file(struct player *player, struct error *err);

/* What the call's descriptor is, or NULL. The log's label counts for more than the table. */
int files_opening(struct player *player, struct opening **opening, struct error *err);
/* Plays a call on a file or a descriptor. */
int files_play(struct player *player, struct error *err);
