/*
 * The store: the one folder under a target in which this program writes.
 *
 *   traintrace-data/marker        proves the store ours, and carries its lock
 *   traintrace-data/SET/manifest  names each file of a data set, before any is made
 *   traintrace-data/SET/dN/fI     file I of the workload, in its folder N
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "replay/target.h"
#include "workload/workload.h"

#define STORE_NAME "traintrace-data"
#define STORE_MARKER "marker"
#define STORE_MANIFEST "manifest"

struct store {
	int fd, marker_fd;
};

#define STORE_CLOSED ((struct store){ -1, -1 })

/*
 * Opens and locks the store in a target's folder, which messages call `target`. Without `create`,
 * a missing store is -ENOENT. One that is not ours is -EEXIST.
 */
int store_open(struct store *store, int target_fd, const char *target, bool create,
	       struct error *err);
void store_close(struct store *store);
/* Removes the store if it holds only its marker. */
bool store_remove_empty(struct store *store, int target_fd);
/* Opens a folder by one name, and follows no link. */
int store_open_folder(int parent_fd, const char *name);

struct store_name {
	char text[24];
};

struct store_name store_folder_name(uint32_t folder);
struct store_name store_file_name(uint32_t index);
/* Both of them, as a path from the data set's folder. */
struct store_name store_file_path(uint32_t folder, uint32_t index);

/* Keeps the folder of a data set that was last used open. */
struct store_walk {
	int set_fd, fd;
	uint32_t folder;
};

#define STORE_WALK(set_fd) ((struct store_walk){ (set_fd), -1, 0 })

/* The folder's descriptor, which lasts until the next call, or -1 with errno. */
int store_walk_to(struct store_walk *walk, uint32_t folder);
void store_walk_end(struct store_walk *walk);

/* A manifest is this line, then one entry a file. */
#define MANIFEST_TEXT "traintrace data set 1\n"

struct manifest_entry {
	uint32_t folder, is_folder; /* little-endian */
};

/* At its first entry; NULL unless it is one of ours. */
FILE *store_open_manifest(int set_fd);
/* Removes what a data set's manifest names, then the set if nothing else is in it. */
int store_remove_set(const struct store *store, const char *name, struct cleaning *cleaning,
		     struct error *err);
/* Removes the store in a folder, if it has one, and adds to `cleaning`. */
int store_clean(int target_fd, const char *folder, struct cleaning *cleaning,
		struct warnings *warnings, struct error *err);
