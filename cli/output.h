/* Opening the file that -o names. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "base/error.h"

#define FORCE_OPTION                                                                               \
	{                                                                                          \
		"force", OPTION_FORCE, NULL, 0, "Replace the output if it exists", 0               \
	}

/* With --force, the old file stays until the new one is whole. */
struct output {
	const char *path;
	char *written; /* the file that is being written, if it is ours to remove */
	FILE *stream;
	char *buffer;
	const char *name; /* of the stream, for messages */
};

/* Returns a descriptor, which the caller closes, or a negative errno. "-" is standard output. */
int output_open(struct output *output, const char *path, bool force, struct error *err);
/* The same as `stream`, which output_commit or output_discard closes. */
int output_open_stream(struct output *output, const char *path, bool force, struct error *err);
/* Puts the file in its place. */
int output_commit(struct output *output, struct error *err);
/* Removes a file that was not committed. For AUTO(); the struct starts zeroed. */
void output_discard(struct output *output);
/* Fails if writing the output would destroy one of the inputs. */
int output_check_inputs(const char *output, char *const *inputs, size_t count, struct error *err);
/* Under any name: a link, or a redirection. */
bool output_is_input(const char *output, const char *input);
