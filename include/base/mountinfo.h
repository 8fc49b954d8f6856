/* This process's mounts. Not through libmount, of which Debian has no static build. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/* Zeroed is before the first. The texts last until the next. */
struct mountinfo {
	uint64_t id;
	dev_t device;
	const char *root, *point, *type, *source;
	/* Lists with commas. The mount's own, and its file system's, whose values are escaped. */
	char *options, *super_options;

	FILE *file;
	char *line;
	size_t capacity;
};

/* False at the end, or where /proc cannot be read. */
bool mountinfo_next(struct mountinfo *mount);
/* Undoes in place the kernel's \ooo, which stands for a space, a comma and such. */
char *mountinfo_unescape(char *text);
void mountinfo_close(struct mountinfo *mount);
