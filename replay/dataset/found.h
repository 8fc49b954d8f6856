/* How much of a data set's file is there already. */
#pragma once

#include "workload/workload.h"

/* What stands under a file's name. */
struct found {
	bool present, whole;
	uint64_t sound_bytes; /* of its start, which need not be written again */
};

/* Returns a negative errno. */
int dataset_look(int folder_fd, const char *name, const struct workload_file *file,
		 struct found *found);
