/* Finds the files and drives that several inputs of a merge have in common. */
#pragma once

#include "part.h"

/* Zeroed is empty. */
struct sharing {
	struct map ids;	     /* what a file or drive is known by everywhere, to its merged id */
	struct map claims;   /* the merged files that each input has named */
	struct map networks; /* the file systems of each input that are on a network */
	struct map repeated; /* the merged files that several inputs name */
	uint32_t last_file, last_drive;
};

/* Each is false when memory ran out. */
bool sharing_add_part(struct sharing *sharing, const struct merge_input *part);
/* Sets `*id`, where the input's file has no merged id yet; and makes its inode and device unique.
 */
bool sharing_place_file(struct sharing *sharing, const struct merge_job *job,
			const struct merge_input *part, struct trace_file *file, uint32_t *id);
bool sharing_place_drive(struct sharing *sharing, const struct merge_input *part,
			 struct trace_drive *drive, uint32_t *id);
void sharing_free(struct sharing *sharing);
