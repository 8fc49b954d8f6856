/* The lanes' open files, within the process's limit on descriptors. The caller opens and closes. */
#pragma once

#include <sys/queue.h>

#include "base/map.h"
#include "engine.h"

struct open_file {
	uint64_t key;
	int fd;		/* negative until it is open */
	int flags;	/* of open(2) */
	uint32_t users; /* requests in flight on it, or waiting for it to open */
	uint32_t opens; /* the lane's opens of this file that it has not yet closed */
	bool shared;	/* with other lanes */
	bool listed;	/* else no new request finds it, and its last user closes it */
	TAILQ_ENTRY(open_file) link;
};

TAILQ_HEAD(open_file_list, open_file);

struct open_files {
	struct open_file *all;
	size_t capacity, touched;
	size_t most_shared; /* descriptors that are left for shared_fds */
	struct map by_key;
	struct open_file_list idle; /* listed, with no users; the least recently used is first */
	struct open_file_list spare;
};

/* A job's buffered and direct descriptors of one file are two open files. */
static inline uint64_t open_file_key(const struct request *request, bool direct)
{
	return (uint64_t)request->lane << 33 | (uint64_t)direct << 32 | request->op.file;
}

/* Whether the file that a request has to open is one that other lanes of its rank use too. */
static inline bool request_shares_file(const struct request *request,
				       const struct workload_file *file)
{
	const struct op *op = &request->op;

	if (op->kind == EVENT_OPEN)
		return op->passed_on;
	/* A plain read moves the open file's position, so no two lanes can have shared it. */
	return file->inherited && (op->kind != EVENT_READ || (op->flags & IO_POSITIONED));
}

/* Raises the limit on descriptors as far as allowed. False when memory ran out. */
bool open_files_init(struct open_files *files, const struct engine_setup *setup, int any_fd);
struct open_file *open_files_find(const struct open_files *files, uint64_t key);
/* Whether open_files_add() has room. If not, close the first of `idle`, or wait for one. */
bool open_files_have_room(const struct open_files *files);
/* Lists a new file, with one user, under a key that is not listed. NULL when memory ran out. */
struct open_file *open_files_add(struct open_files *files, uint64_t key);
void open_files_use(struct open_files *files, struct open_file *file);
void open_files_unlist(struct open_files *files, struct open_file *file);
/* Ends one use. Returns the descriptor if it must now be closed, else -1. */
int open_files_release(struct open_files *files, struct open_file *file);
/* With no users: closes every file. */
void open_files_close_all(struct open_files *files);
void open_files_free(struct open_files *files);
