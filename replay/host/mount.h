/* The file system that holds a folder. */
#pragma once

#include "reach.h"

struct mount {
	char type[64];	   /* as mount(8) names it; empty where unknown */
	char options[512]; /* less those that name a path, a host or a user */
	int backing_fd; /* the folder itself, or on overlayfs the upper one if that is in reach */
	bool in_memory;
	bool local;	/* a call on what is cached asks no server or daemon */
	bool checksums; /* it verifies direct reads in the caller's buffer */
	uint64_t block_bytes;
	struct reach reach; /* as far as the kind of file system decides it */
};

void mount_find(struct mount *mount, int folder_fd);
void mount_close(struct mount *mount);
