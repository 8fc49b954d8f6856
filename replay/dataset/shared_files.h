/*
 * The other data sets of a store, from which a new one takes hard links in place of writing files.
 * File I is only ever linked to another set's file I, so no set holds the same file twice.
 */
#pragma once

#include "../store/store.h"
#include "base/vector.h"

struct other_set {
	struct store_name name;
	VECTOR(uint32_t) folders; /* by file */
};

/* Zeroed, there are none. */
struct shared_files {
	int store_fd;
	VECTOR(struct other_set) list;
};

/* Finds all workloads' data sets but the one named. False on no memory. */
bool shared_files_find(struct shared_files *shared_files, const struct store *store,
		       const char *own_name);
/* The folder, for close(), in which one of them has this file whole; or -1. */
int shared_files_open(const struct shared_files *shared_files, uint32_t index,
		      const struct workload_file *file);
void shared_files_free(struct shared_files *shared_files);
