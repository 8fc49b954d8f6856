/* Where an output is to go: what its name stands for, and who may read what is written there. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"

/* Besides the owner, and before the umask. */
enum read_access {
	READERS_ANY,
	READERS_GROUP,
	READERS_NONE,
};

struct destination {
	const char *path; /* "-" is standard output */
	bool force;
	enum read_access readers;
	gid_t group; /* of READERS_GROUP */
	uid_t owner; /* of all the sources that not everyone may read; else 0 */
};

/*
 * Takes note of a file that the output is made from, and leaves the output only that file's
 * readers. Fails if the output is that file under any name: a link, or a redirection.
 */
int destination_add_source(struct destination *destination, const char *source, struct error *err);
/* Leaves it only those readers that this file has too. */
void destination_narrow(struct destination *destination, const char *path, const struct stat *st);
/* The permissions, before the umask, that keep an open file to the destination's readers. */
mode_t destination_mode(const struct destination *destination, int fd);

/* Under sudo, gives a new file to the caller, if only that keeps it readable to them. */
void destination_hand_back(const struct destination *destination, int fd);

/* The descriptor that a name such as "-", /dev/stdout or a link to /dev/fd/3 stands for, or -1. */
int destination_descriptor(const char *path);
/* Whether what is written there would be mixed with standard output. */
bool destination_is_stdout(const char *path);
/* Whether the descriptor is open on that file. */
bool descriptor_holds(int fd, const struct stat *st);
