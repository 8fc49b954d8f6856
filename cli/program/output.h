/* Opening the file that -o names. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "destination.h"

#define FORCE_OPTION                                                                               \
	{                                                                                          \
		"force", OPTION_FORCE, NULL, 0, "Replace the output if it exists", 0               \
	}

/* A file is written as NAME.NUMBER.part, and gets its name once it is whole and on the drive. */
struct output {
	const char *path;
	char *written; /* the file that is being written, if it is ours to remove */
	FILE *stream;
	char *buffer;
	const char *name; /* for messages */
	int sync_fd;	  /* above 0 while a regular file is yet to be synced */
	bool force;
};

/*
 * Returns a descriptor, which the caller closes, or a negative errno. Call it before the work.
 * Where it makes a file, it catches the signals that would leave that behind.
 */
int output_open(struct output *output, const struct destination *destination, struct error *err);
/* The same, but a file that replaces none has its name at once, and keeps it after a kill. */
int output_open_in_place(struct output *output, const struct destination *destination,
			 struct error *err);
/* The same as `stream`, which output_commit or output_discard closes. */
int output_open_stream(struct output *output, const struct destination *destination,
		       struct error *err);
/* Fails where output_open or a first write would, and leaves nothing. For a file written late. */
int output_check(const struct destination *destination, struct error *err);
/* Waits until the drive has all that was written. */
int output_sync(struct output *output, struct error *err);
/* Syncs the file, and puts it in its place. */
int output_commit(struct output *output, struct error *err);
/* Removes a file that was not committed. For AUTO(); the struct starts zeroed. */
void output_discard(struct output *output);
/* Flushes a stream such as stdout, and syncs it if it is a file. True, with errno, on failure. */
bool output_flush_fails(FILE *stream);
